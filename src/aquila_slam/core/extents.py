"""The sizes of objects."""

import math

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.vectors import load, norm, subtract

VEHICLE, LONGEST_MOVER = 2.6, 22.0  # m of length


@kernel
def extents(xyz: np.ndarray, objects: np.ndarray, count: int) -> np.ndarray:
    """The diagonal of each object's bounding box. Points of object -1 are ignored."""
    low, high, diagonals = np.full((count, 3), math.inf), np.full((count, 3), -math.inf), np.empty(count)
    for i, number in enumerate(objects):
        for axis in range(3 if number >= 0 else 0):
            low[number, axis] = min(low[number, axis], xyz[i, axis])
            high[number, axis] = max(high[number, axis], xyz[i, axis])
    for number in range(count):
        diagonals[number] = norm(subtract(load(high[number]), load(low[number])))
    return diagonals
