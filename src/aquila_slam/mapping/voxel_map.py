"""A submap's 3-D part: voxels that count how often they were hit, and how often seen through since."""

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import advance, dot, load, store, subtract, transform
from aquila_slam.core.view import View, look
from aquila_slam.core.voxels import claim, voxel_key, voxel_table

CLEARING_RANGE = 35.0  # m
CLEARING_REACH = 0.08  # m: only a beam through the voxel itself can clear it
MOST_HITS = 200
GONE = 255

VOXEL = np.dtype(
    [
        ("xyz", "f4", 3),  # the mean of its points
        ("intensity", "f4"),
        ("height", "i1"),  # above the ground in HEIGHT_STEPs, as seen from nearest; zero for ground itself
        ("nearest", "u1"),  # m
        ("hits", "u1"),
        ("misses", "u1"),  # in a row, or GONE
    ]
)
HEIGHT_STEP = 0.04  # m


def as_voxels(xyz: np.ndarray, intensity: np.ndarray, height: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Points as voxels of one hit each."""
    voxels = np.zeros(len(xyz), VOXEL)
    voxels["xyz"], voxels["intensity"], voxels["nearest"], voxels["hits"] = xyz, intensity, ranges, 1
    voxels["height"] = np.clip(np.rint(height / HEIGHT_STEP), -127, 127)
    return voxels


class VoxelMap:
    def __init__(self, size: float) -> None:
        self._size, self._count = size, 0
        self._voxels = np.empty(0, VOXEL)
        self._table: np.ndarray | None = None

    def add(self, voxels: np.ndarray) -> None:
        if self._table is None or self._count + len(voxels) > len(self._voxels):
            standing, capacity = self.standing(), 2 * (self._count + len(voxels))
            self._voxels, self._table = np.empty(capacity, VOXEL), voxel_table(capacity)
            self._count = _merge(self._voxels, 0, self._table, standing, self._size)
        self._count = _merge(self._voxels, self._count, self._table, voxels, self._size)

    def clear_seen_through(self, view: View, T_lidar_submap: np.ndarray, part: int, parts: int) -> None:
        """Check one of `parts` equal shares of the voxels."""
        _check(self._voxels[self._count * part // parts : self._count * (part + 1) // parts], view, T_lidar_submap)

    def standing(self) -> np.ndarray:
        voxels = self._voxels[: self._count]
        return voxels.compress(voxels["misses"] != GONE)

    def pack(self) -> None:
        """Free the room for growth, until the next `add`."""
        self._voxels, self._table = self.standing(), None
        self._count = len(self._voxels)


@kernel
def _merge(voxels: np.ndarray, count: int, table: np.ndarray, additions: np.ndarray, size: float) -> int:
    for i, addition in enumerate(additions):
        index = claim(table, voxel_key(load(addition.xyz), size), count)
        if index == count or voxels[index].misses == GONE:
            voxels[index] = additions[i]
            count += index == count
        else:
            _absorb(voxels[index], addition)
    return count


@inlined
def _absorb(voxel: np.record, addition: np.record) -> None:
    share = addition.hits / (voxel.hits + addition.hits)
    store(voxel.xyz, advance(load(voxel.xyz), subtract(load(addition.xyz), load(voxel.xyz)), share))
    voxel.intensity += (addition.intensity - voxel.intensity) * share
    voxel.hits, voxel.misses = min(voxel.hits + addition.hits, MOST_HITS), 0
    if addition.nearest < voxel.nearest or (addition.nearest == voxel.nearest and addition.height == 0):
        voxel.height, voxel.nearest = addition.height, addition.nearest


@kernel
def _check(voxels: np.ndarray, view: View, T_lidar_submap: np.ndarray) -> None:
    for voxel in voxels:
        if voxel.height == 0 or voxel.misses == GONE:  # beams skim the ground too closely to clear it
            continue
        point = transform(T_lidar_submap, load(voxel.xyz))
        if dot(point, point) < CLEARING_RANGE**2:
            residual = look(view, point, CLEARING_REACH)
            if residual > 0:
                voxel.misses = GONE if voxel.misses > (voxel.hits > 10) + (voxel.hits > 100) else voxel.misses + 1
            elif residual == 0:
                voxel.misses = 0
