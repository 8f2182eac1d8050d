"""The second stage: ground, objects and evidence of motion."""
