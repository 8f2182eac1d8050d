"""Records, geometry and settings that every stage shares."""
