"""The odometry: one estimator, anchored on what cannot move."""
