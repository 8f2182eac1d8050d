"""For how long each small piece of space has lately held a return.

Leaves, glass and dark paint come and go from one beam to the next, but always in the same place. A mover
does not stay.
"""

import math

import numpy as np

from aquila_slam.core.jit import fetch_ahead, kernel
from aquila_slam.core.vectors import load, transform
from aquila_slam.core.voxels import AHEAD, slot_of, voxel_key

VOXEL = np.dtype([("key", "i8"), ("dwell", "f4"), ("clock", "f4")])


class Dwell:
    """The clock may count seconds or metres. What is `memory` old counts for a third."""

    def __init__(self, size: float, memory: float, voxels: int) -> None:
        self._size, self._memory, self._clock = size, memory, 0.0
        self._table = np.zeros(
            1 << voxels.bit_length(), VOXEL
        )  # of two that share a slot, the later keeps it
        self.longest = 0.0  # that any place can have

    def at(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        return _visit(self._table, points, pose, self._size, self._memory, self._clock, 0.0)

    def add(self, points: np.ndarray, pose: np.ndarray, step: float) -> np.ndarray:
        """Advance the clock, with these points in place. Returns the dwell of each until now."""
        self._clock += step
        self.longest = self.longest * math.exp(-step / self._memory) + step
        if self._clock > 100 * self._memory:  # before single precision tells
            self._table["clock"] -= self._clock - step
            self._clock = step
        return _visit(self._table, points, pose, self._size, self._memory, self._clock, step)


@kernel
def _visit(
    table: np.ndarray,
    points: np.ndarray,
    pose: np.ndarray,
    size: float,
    memory: float,
    clock: float,
    step: float,
) -> np.ndarray:
    keys, dwells, now = np.empty(len(points), np.int64), np.zeros(len(points), np.float32), np.float32(clock)
    for i, point in enumerate(points):
        x, y, z = transform(pose, load(point))
        keys[i] = voxel_key((x, y, z / 2), size)  # tall, since rings lie far apart
    for i in range(len(keys)):
        key = keys[i]
        fetch_ahead(table, slot_of(keys[min(i + AHEAD, len(keys) - 1)], len(table)))
        voxel = table[slot_of(key, len(table))]
        if voxel.key == key and voxel.clock == now:
            dwells[i] = voxel.dwell - step
            continue
        if voxel.key == key:
            dwells[i] = voxel.dwell * math.exp((voxel.clock - now) / memory)
        if step > 0:
            voxel.key, voxel.dwell, voxel.clock = key, dwells[i] + step, now
    return dwells
