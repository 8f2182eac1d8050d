"""Which LiDAR point, if any, lies where a radar return says that something is."""

import math

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import (
    Vector,
    across,
    advance,
    bearing,
    cross,
    dot,
    load,
    load_row,
    norm,
    subtract,
    unit,
)

RANGE_GATE = 0.6  # m
ELEVATION_GATE = math.radians(4.0)
CLOCK_GATE = 0.08  # s
STALE = 0.5  # s from a sweep, beyond which it cannot support a return
SHELL, SHELLS, SECTORS = 0.5, 512, 32  # m of range; round the radar


@kernel
def supporting_points(returns: np.ndarray, xyz: np.ndarray, among: np.ndarray, up: np.ndarray) -> np.ndarray:
    """For each return, the point that fits it best `among` those marked, or -1. In the LiDAR frame."""
    found = np.full(len(returns), -1)
    if len(returns) == 0:
        return found
    origin, vertical, flat = load(returns[0].origin), load(up), xyz.ravel()
    ranges, cells = np.empty(len(xyz), np.float32), np.empty(len(xyz), np.int32)
    for i in range(len(xyz)):
        offset = subtract(load_row(flat, i), origin)
        ranges[i] = norm(offset)
        shell = int(min(norm(offset) / SHELL, SHELLS - 1.0))
        cells[i] = shell * SECTORS + int(_sector(offset, vertical)) % SECTORS
    first, following = np.full(SHELLS * SECTORS, -1, np.int32), np.empty(len(xyz), np.int32)
    for i, cell in enumerate(cells):
        if among[i]:
            following[i], first[cell] = first[cell], i
    for number, echo in enumerate(returns):
        distance = echo.range - echo.range_rate * echo.time  # at the middle of the sweep
        gate, least = RANGE_GATE + CLOCK_GATE * abs(echo.range_rate), 1.0
        if not (abs(echo.time) < STALE and 0 < distance < SHELL * SHELLS and gate < 10.0):
            continue
        width = 0.3 + (echo.yaw_error + 2 * BEARING_NOISE) * distance
        middle = _sector(load(echo.direction), vertical)
        spread = min(1.3 * width / max(distance - gate, 0.1) / math.tau, 0.48) * SECTORS
        nearest = max(int((distance - gate) / SHELL), 0)
        farthest = min(int((distance + gate) / SHELL), SHELLS - 1)
        for shell in range(nearest, farthest + 1):
            for sector in range(math.floor(middle - spread), math.floor(middle + spread) + 1):
                i = first[shell * SECTORS + sector % SECTORS]
                while i >= 0:
                    miss = subtract(load_row(flat, i), advance(origin, load(echo.direction), ranges[i]))
                    sideways = across(miss, vertical)
                    cost = ((ranges[i] - distance) / gate) ** 2 + dot(sideways, sideways) / width**2
                    if cost < least and abs(dot(miss, vertical)) < 1.0 + ELEVATION_GATE * distance:
                        found[number], least = i, cost
                    i = following[i]
    return found


@inlined
def _sector(offset: Vector, up: Vector) -> float:
    ahead = unit(across((1.0, 0.0, 0.0) if abs(up[0]) < 0.7 else (0.0, 1.0, 0.0), up))
    return SECTORS * bearing(dot(offset, ahead), dot(offset, cross(up, ahead)))
