"""The third stage: compensated radar targets, ghosts and the verdict on each object."""
