"""Doppler geometry: what a static target reads."""

import numpy as np

RANGE_RATE_NOISE = 0.1  # m/s
BEARING_NOISE = np.radians(1.0)
OFF_AXIS = 0.08  # of its azimuth, by which a real radar misplaces a target toward the edge of its view
MOUNT_YAW_ERROR = np.radians(4.0)  # of a radar mounted by eye; common to all its returns
FRESH = 0.2  # s from the middle of a sweep, within which a return speaks for its velocity


def sensor_velocity(twist: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The velocity of one place on the robot, or of several."""
    wx, wy, wz = twist[3:].tolist()
    return twist[:3] + origin @ np.array([[0.0, wz, -wy], [-wz, 0.0, wx], [wy, -wx, 0.0]])


def compensate(returns: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """Each target's own radial speed: its range rate, less what the robot's motion accounts for."""
    velocity = sensor_velocity(twist, returns["origin"])
    return returns["range_rate"] + (returns["direction"] * velocity).sum(axis=1)


def static_tolerance(returns: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """The compensated speed that a static target can show. Bearing errors tell most when passing fast."""
    velocity = sensor_velocity(twist, returns["origin"])
    radial = (returns["direction"] * velocity).sum(axis=1)
    passing = np.sqrt(np.maximum((velocity**2).sum(axis=1) - radial**2, 0.0))
    bearing_error = returns["yaw_error"] + 2.0 * BEARING_NOISE + OFF_AXIS * np.abs(returns["azimuth"])
    return 3.0 * RANGE_RATE_NOISE + passing * bearing_error
