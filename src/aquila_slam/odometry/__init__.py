"""Edge and plane features, the local map and the one registration routine."""
