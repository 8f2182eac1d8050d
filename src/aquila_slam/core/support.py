"""Which LiDAR point, if any, lies where a radar return says that something is."""

import math

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE
from aquila_slam.core.jit import kernel
from aquila_slam.core.vectors import across, advance, dot, load, norm, subtract

RANGE_GATE = 0.6  # m
ELEVATION_GATE = math.radians(4.0)
CLOCK_GATE = 0.08  # s
STALE = 0.5  # s from a sweep, beyond which it cannot support a return
SHELL, SHELLS = 0.5, 512  # m of range


@kernel
def supporting_points(returns: np.ndarray, xyz: np.ndarray, up: np.ndarray) -> np.ndarray:
    """For each return, the index of the point that fits it best, or -1. `xyz` is in the LiDAR frame."""
    found = np.full(len(returns), -1)
    if len(returns) == 0:
        return found
    origin, ranges = load(returns[0].origin), np.empty(len(xyz), np.float32)
    first, following = np.full(SHELLS, -1), np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        ranges[i] = norm(subtract(load(xyz[i]), origin))
        shell = min(int(ranges[i] / SHELL), SHELLS - 1)
        following[i], first[shell] = first[shell], i
    for number, echo in enumerate(returns):
        distance = echo.range - echo.range_rate * echo.time  # at the middle of the sweep
        gate, least = RANGE_GATE + CLOCK_GATE * abs(echo.range_rate), 1.0
        if not (abs(echo.time) < STALE and 0 < distance < SHELL * SHELLS and gate < 10.0):
            continue
        width = 0.3 + (echo.yaw_error + 2 * BEARING_NOISE) * distance
        for shell in range(
            max(int((distance - gate) / SHELL), 0), min(int((distance + gate) / SHELL) + 1, SHELLS)
        ):
            i = first[shell]
            while i >= 0:
                miss = subtract(load(xyz[i]), advance(origin, load(echo.direction), ranges[i]))
                sideways = across(miss, load(up))
                cost = ((ranges[i] - distance) / gate) ** 2 + dot(sideways, sideways) / width**2
                if cost < least and abs(dot(miss, load(up))) < 1.0 + ELEVATION_GATE * distance:
                    found[number], least = i, cost
                i = following[i]
    return found
