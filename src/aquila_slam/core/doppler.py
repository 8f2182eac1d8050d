"""Doppler geometry: what a static target reads, and what static targets say of the robot's velocity."""

import numpy as np

from aquila_slam.core.records import EgoVelocity

RANGE_RATE_NOISE = 0.1  # m/s
BEARING_NOISE = np.radians(1.0)
OFF_AXIS = 0.08  # of its azimuth, by which a real radar misplaces a target toward the edge of its view
MOUNT_YAW_ERROR = np.radians(4.0)  # of a radar mounted by eye; common to all its returns
CLOCK_NOISE = 0.04  # m/s, left by late stamps however many returns agree
ACCELERATION = 0.5  # m/s^2, as usual
FRESH = 0.2  # s from the middle of a sweep, within which a return speaks for its velocity


def sensor_velocity(twist: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The velocity of one place on the robot, or of several."""
    wx, wy, wz = twist[3:]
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


def fit_ego_velocity(returns: np.ndarray, T_lidar_radar: np.ndarray) -> EgoVelocity:
    """The radar's velocity in its own plane, by least squares over returns taken as static."""
    plane = T_lidar_radar[:3, :2].T
    sight, closing = returns["direction"] @ plane.T, -returns["range_rate"]
    # A faint pull against sideways motion settles what returns at a single bearing leave open.
    solver = np.linalg.solve(sight.T @ sight + np.diag([1e-6, 1e-2]), sight.T)
    velocity = solver @ closing
    speed = np.hypot(*velocity)
    heading = velocity / speed if speed > 3 * RANGE_RATE_NOISE else np.array([1.0, 0.0])

    gain, passing = heading @ solver, sight @ (velocity[1], -velocity[0])
    variance = gain**2 @ (RANGE_RATE_NOISE**2 + (BEARING_NOISE * passing) ** 2)
    variance += (returns["yaw_error"][0] * gain @ passing) ** 2
    variance += CLOCK_NOISE**2 + (ACCELERATION * returns["time"].mean()) ** 2

    ahead, left = sight.T * returns["range"]
    on_both_sides = min((left > 0.5).sum(), (left < -0.5).sum()) >= 2
    flanking = on_both_sides and np.ptp(ahead) > 4.0 and abs(heading[0]) > 0.95
    origin = returns["origin"][0]
    return EgoVelocity(heading @ velocity, variance, heading @ plane, origin, len(returns), flanking)


def speed_error(radar: EgoVelocity, twist: np.ndarray) -> float:
    """How much faster than the radar measured a twist would carry it."""
    return float(sensor_velocity(twist, radar.origin) @ radar.direction - radar.speed)
