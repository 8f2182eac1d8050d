"""The first stage: LiDAR and radar onto one clock and into one frame."""
