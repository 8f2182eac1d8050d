"""LiDAR and radar SLAM for places where things move."""
