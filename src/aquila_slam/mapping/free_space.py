"""The cells of a submap that beams have crossed below the robot's height."""

import math

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, column_of, wrap
from aquila_slam.core.vectors import load, rotate

FREE_RANGE, CELL = 25.0, 0.1  # m
EARLIER, NOW = 1, 2  # in a drive that was saved, and in this one


@kernel
def free_reach(xyz: np.ndarray, pose: np.ndarray, low: np.ndarray, blocking: np.ndarray) -> np.ndarray:
    """How far each heading is free: to its farthest `low` return, unless a `blocking` one is nearer."""
    farthest, blocked = np.zeros(COLUMNS), np.full(COLUMNS, FREE_RANGE)
    for i in range(len(xyz)):
        if low[i]:
            point = rotate(pose, load(xyz[i]))
            column, distance = int(column_of(point)), math.sqrt(point[0] ** 2 + point[1] ** 2)
            farthest[column] = max(farthest[column], distance)
            if blocking[i]:
                blocked[column] = min(blocked[column], distance)
    for column in range(COLUMNS):  # a dropout on a wall must not let a ray through
        farthest[column] = min(
            farthest[column], blocked[wrap(column - 1)], blocked[column], blocked[wrap(column + 1)]
        )
    return farthest


@kernel
def cross(crossed: np.ndarray, place: np.ndarray, reach: np.ndarray) -> None:
    """Mark the cells along each heading. `crossed` is square, by y and then x, round the origin."""
    x, y = place[0] / CELL + len(crossed) // 2, place[1] / CELL + len(crossed) // 2
    room = min(x, y, len(crossed) - 1 - x, len(crossed) - 1 - y)
    for column in range(COLUMNS):
        length = min(reach[column] / CELL, room)
        rays = int(length * COLUMN_ANGLE * 1.3) + 1
        for ray in range(rays):
            heading = (column + (ray + 0.5) / rays) * COLUMN_ANGLE
            dx, dy = math.cos(heading), math.sin(heading)
            for step in range(int(ray and 0.5 / COLUMN_ANGLE), int(length + 0.5)):
                crossed[int(y + dy * step), int(x + dx * step)] = NOW
