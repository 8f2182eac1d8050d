"""Spatial hashing: one index for neighbours, and one for exact voxels."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import fetch_ahead, inlined, kernel
from aquila_slam.core.vectors import Vector, load, load_row

NONE = -1
AHEAD = 16  # elements, by which a loop asks for memory before it needs it
_AXIS_BITS = 21  # a million voxels to each side of the origin


@inlined
def _pack(x: int, y: int, z: int) -> int:
    mask = (1 << _AXIS_BITS) - 1
    return ((x & mask) << (2 * _AXIS_BITS)) | ((y & mask) << _AXIS_BITS) | (z & mask)


@inlined
def voxel_key(point: Vector, size: float) -> int:
    return _pack(math.floor(point[0] / size), math.floor(point[1] / size), math.floor(point[2] / size))


@inlined
def slot_of(key: int, slots: int) -> int:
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
    slot = slot_of(voxel_key(point, buckets.size), len(buckets.first))
    buckets.following[item] = buckets.first[slot]
    buckets.first[slot] = item


@kernel
def _link_all(buckets: Buckets, points: np.ndarray) -> None:
    for item in range(len(points)):
        link(buckets, item, load(points[item]))


@inlined
def first_near(buckets: Buckets, point: Vector, corner: int, squared_reach: float) -> int:
    """The start of a chain, unless its voxel is out of reach.

    Corner 0 is the point's own voxel. With corners 1 to 7, it holds every item within half a voxel.
    """
    x, x_gap = _beside(point[0] / buckets.size, corner & 1)
    y, y_gap = _beside(point[1] / buckets.size, corner >> 1 & 1)
    z, z_gap = _beside(point[2] / buckets.size, corner >> 2)
    if (x_gap**2 + y_gap**2 + z_gap**2) * buckets.size**2 > squared_reach:
        return NONE
    return buckets.first[slot_of(_pack(x, y, z), len(buckets.first))]


@inlined
def _beside(place: float, step: int) -> tuple[int, float]:
    """Along one axis, in voxels: the place's own or, with a step, its nearer neighbour, and the gap to it."""
    own = math.floor(place)
    return own + step * (1 if place - own > 0.5 else -1), step * (0.5 - abs(place - own - 0.5))


VOXEL_SLOT = np.dtype([("key", "i8"), ("item", "i8")])


def voxel_table(capacity: int) -> np.ndarray:
    """An empty table from voxel keys to items, which stays quick up to `capacity` of them."""
    return np.full(2 << (capacity * 3 // 2).bit_length(), NONE, np.int64).view(VOXEL_SLOT)


@inlined
def _claim(table: np.ndarray, key: int, new_item: int) -> int:
    """The item in a voxel. A vacant voxel is given `new_item`."""
    slot = slot_of(key, len(table))
    while table[slot].key != key and table[slot].item != NONE:
        slot = (slot + 1) & (len(table) - 1)
    if table[slot].item == NONE:
        table[slot].key, table[slot].item = key, new_item
    return table[slot].item


@kernel
def enter(table: np.ndarray, count: int, points: np.ndarray, size: float) -> np.ndarray:
    """Each point's item. Vacant voxels are given new ones, from `count` on."""
    flat, items = points.ravel(), np.empty(len(points), np.int64)
    for i in range(len(points)):
        items[i] = voxel_key(load_row(flat, i), size)
    for i in range(len(points)):
        fetch_ahead(table, slot_of(items[min(i + AHEAD, len(items) - 1)], len(table)))
        items[i] = _claim(table, items[i], count)
        count += items[i] == count
    return items


def thinned(points: np.ndarray, size: float) -> np.ndarray:
    """The index of the first point in each voxel."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(number_voxels(points, size)), prepend=-1))


def number_voxels(points: np.ndarray, size: float) -> np.ndarray:
    """Each point's voxel, numbered from 0 in order of first appearance."""
    return enter(voxel_table(len(points)), 0, np.ascontiguousarray(points, np.float64), size)
