"""Scores for trajectories, labels and maps."""
