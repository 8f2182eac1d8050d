"""Doppler geometry: what a static target reads, and what static targets say of the robot's velocity."""

import math

import numpy as np

from aquila_slam.core.jit import brief, inlined
from aquila_slam.core.records import EgoVelocity
from aquila_slam.core.vectors import load, rotate_back

RANGE_RATE_NOISE = 0.1  # m/s
BEARING_NOISE = np.radians(1.0)
OFF_AXIS = 0.08  # of its azimuth, by which a real radar misplaces a target toward the edge of its view
MOUNT_YAW_ERROR = np.radians(4.0)  # of a radar mounted by eye; common to all its returns
CLOCK_NOISE = 0.04  # m/s, left by late stamps however many returns agree
ACCELERATION = 0.5  # m/s^2, as usual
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


def fit_ego_velocity(returns: np.ndarray, T_lidar_radar: np.ndarray) -> EgoVelocity:
    """The radar's velocity in its own plane, by least squares over returns taken as static."""
    (forward, leftward), speed, variance, flanking = _fit(returns, T_lidar_radar)
    direction = T_lidar_radar[:3, :2] @ (forward, leftward)
    return EgoVelocity(speed, variance, direction, returns["origin"][0], len(returns), flanking)


@brief
def _fit(returns: np.ndarray, T_lidar_radar: np.ndarray) -> tuple[tuple[float, float], float, float, bool]:
    """The heading in the radar's frame, the speed along it, its variance, and whether they flank the way."""
    # A faint pull against sideways motion settles what returns at a single bearing leave open.
    xx, xy, yy, closing_x, closing_y = 1e-6, 0.0, 1e-2, 0.0, 0.0
    for echo in returns:
        x, y, _ = rotate_back(T_lidar_radar, load(echo.direction))
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        closing_x, closing_y = closing_x - x * echo.range_rate, closing_y - y * echo.range_rate
    vx, vy = _solved(xx, xy, yy, closing_x, closing_y)
    speed = math.hypot(vx, vy)
    heading = (vx / speed, vy / speed) if speed > 3 * RANGE_RATE_NOISE else (1.0, 0.0)

    (gain_x, gain_y), variance, shared, time = _solved(xx, xy, yy, *heading), CLOCK_NOISE**2, 0.0, 0.0
    on_left, on_right, nearest, farthest = 0, 0, math.inf, -math.inf
    for echo in returns:
        x, y, _ = rotate_back(T_lidar_radar, load(echo.direction))
        gain, passing = gain_x * x + gain_y * y, x * vy - y * vx
        variance += gain**2 * (RANGE_RATE_NOISE**2 + (BEARING_NOISE * passing) ** 2)
        shared, time = shared + echo.yaw_error * gain * passing, time + echo.time / len(returns)
        on_left, on_right = on_left + (y * echo.range > 0.5), on_right + (y * echo.range < -0.5)
        nearest, farthest = min(nearest, x * echo.range), max(farthest, x * echo.range)
    flanking = min(on_left, on_right) >= 2 and farthest - nearest > 4.0 and abs(heading[0]) > 0.95
    variance += shared**2 + (ACCELERATION * time) ** 2
    return heading, heading[0] * vx + heading[1] * vy, variance, flanking


@inlined
def _solved(xx: float, xy: float, yy: float, x: float, y: float) -> tuple[float, float]:
    determinant = xx * yy - xy * xy
    return (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant


def speed_error(radar: EgoVelocity, twist: np.ndarray) -> float:
    """How much faster than the radar measured a twist would carry it."""
    return float(sensor_velocity(twist, radar.origin) @ radar.direction - radar.speed)
