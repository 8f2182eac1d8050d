"""Spatial hashing: one index for neighbours, and one for exact voxels."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import Vector, load

NONE = -1
_AXIS_BITS = 21  # a million voxels to each side of the origin


@inlined
def _pack(x: int, y: int, z: int) -> int:
    mask = (1 << _AXIS_BITS) - 1
    return ((x & mask) << (2 * _AXIS_BITS)) | ((y & mask) << _AXIS_BITS) | (z & mask)


@inlined
def voxel_key(point: Vector, size: float) -> int:
    return _pack(math.floor(point[0] / size), math.floor(point[1] / size), math.floor(point[2] / size))


@inlined
def _slot(key: int, slots: int) -> int:
    """Fibonacci hashing into a table whose size is a power of two."""
    return (((key ^ (key >> 31)) * -7046029254386353131) >> 36) & (slots - 1)


class Buckets(NamedTuple):
    """Items chained by voxel. Voxels may share a chain, so searches check distances themselves."""

    first: np.ndarray
    following: np.ndarray
    size: float

    @staticmethod
    def empty(capacity: int, size: float) -> "Buckets":
        slots = 4 << capacity.bit_length()
        return Buckets(np.full(slots, NONE, np.int32), np.empty(capacity, np.int32), size)

    @staticmethod
    def of(points: np.ndarray, size: float, capacity: int = 0) -> "Buckets":
        buckets = Buckets.empty(max(capacity, len(points)), size)
        _link_all(buckets, np.ascontiguousarray(points, np.float64))
        return buckets


@inlined
def link(buckets: Buckets, item: int, point: Vector) -> None:
    slot = _slot(voxel_key(point, buckets.size), len(buckets.first))
    buckets.following[item] = buckets.first[slot]
    buckets.first[slot] = item


@kernel
def _link_all(buckets: Buckets, points: np.ndarray) -> None:
    for item in range(len(points)):
        link(buckets, item, load(points[item]))


@inlined
def first_near(buckets: Buckets, point: Vector, corner: int) -> int:
    """The start of a chain. Corners 0 to 7 together hold every item within half a voxel of the point."""
    x = math.floor(point[0] / buckets.size - 0.5) + (corner & 1)
    y = math.floor(point[1] / buckets.size - 0.5) + (corner >> 1 & 1)
    z = math.floor(point[2] / buckets.size - 0.5) + (corner >> 2)
    return buckets.first[_slot(_pack(x, y, z), len(buckets.first))]


VOXEL_SLOT = np.dtype([("key", "i8"), ("item", "i8")])


def voxel_table(capacity: int) -> np.ndarray:
    """An empty table from voxel keys to items, which stays quick up to `capacity` of them."""
    return np.full(2 << (capacity * 3 // 2).bit_length(), NONE, np.int64).view(VOXEL_SLOT)


@inlined
def claim(table: np.ndarray, key: int, new_item: int) -> int:
    """The item in a voxel. A vacant voxel is given `new_item`."""
    slot = _slot(key, len(table))
    while table[slot].key != key and table[slot].item != NONE:
        slot = (slot + 1) & (len(table) - 1)
    if table[slot].item == NONE:
        table[slot].key, table[slot].item = key, new_item
    return table[slot].item


@kernel
def _number_voxels(table: np.ndarray, points: np.ndarray, size: float) -> np.ndarray:
    numbers, count = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        numbers[i] = claim(table, voxel_key(load(points[i]), size), count)
        count += numbers[i] == count
    return numbers


def thinned(points: np.ndarray, size: float) -> np.ndarray:
    """The index of the first point in each voxel."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(number_voxels(points, size)), prepend=-1))


def number_voxels(points: np.ndarray, size: float) -> np.ndarray:
    """Each point's voxel, numbered from 0 in order of first appearance."""
    return _number_voxels(voxel_table(len(points)), np.ascontiguousarray(points, np.float64), size)
