"""Where movers have been. What was only glimpsed there, before or after, was one of them."""

import math

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import Vector, load, transform
from aquila_slam.mapping.voxel_map import GONE

CELL, HALF = 0.2, 256  # m; cells to each side of a submap's origin
SOLES, HAT = 0.07, 0.25  # m above the ground, and above a mover's highest point
MARGIN = 0.1  # m
UNNOTICED = 0.7  # s for which a mover is in view before it has a track
GLIMPSED = 12  # hits
COLUMN = np.dtype([("hits", "u1"), ("low", "f4"), ("high", "f4")])


def blank_wake() -> np.ndarray:
    return np.zeros((2 * HALF, 2 * HALF), COLUMN)


@inlined
def _cell(place: Vector) -> tuple[int, int]:
    """Whatever lies outside falls on the rim, which is never marked."""
    row, column = math.floor(place[1] / CELL) + HALF, math.floor(place[0] / CELL) + HALF
    return min(max(row, 0), 2 * HALF - 1), min(max(column, 0), 2 * HALF - 1)


@kernel
def mark_wake(wake: np.ndarray, xyz: np.ndarray, heights: np.ndarray, weight: int) -> None:
    for i in range(len(xyz)):
        # Each point leans toward one of four corners in turn, so that together they mark a margin.
        cell = _cell((xyz[i, 0] + MARGIN * (1 - 2 * (i & 1)), xyz[i, 1] + MARGIN * (1 - (i & 2)), 0.0))
        if min(cell) > 0 and max(cell) < 2 * HALF - 1:
            column, low, high = wake[cell], xyz[i, 2] - heights[i] + SOLES, xyz[i, 2] + HAT
            column.low = min(column.low, low) if column.hits else low
            column.high = max(column.high, high) if column.hits else high
            column.hits = min(column.hits + weight, GLIMPSED + 1)


def path_before(track: np.void, up: np.ndarray) -> np.ndarray:
    """Points over the top of a new track's box, and back along the way that it came before it was noticed."""
    length, width, height = track["size"] + (2 * MARGIN, 2 * MARGIN, 0)
    along = np.arange(
        -length / 2 - UNNOTICED * max(track["velocity"] @ track["heading"], 0), length / 2, CELL / 2
    )
    along, across = (
        each.reshape(-1, 1) for each in np.meshgrid(along, np.arange(-width / 2, width / 2, CELL / 2))
    )
    return (
        track["xyz"] + up * height / 2 + along * track["heading"] + across * np.cross(up, track["heading"])
    ).astype(np.float32)


@kernel
def sweep_away(voxels: np.ndarray, T_wake_voxels: np.ndarray, wake: np.ndarray) -> None:
    for voxel in voxels:
        if voxel.hits <= GLIMPSED and voxel.misses != GONE:
            place = transform(T_wake_voxels, load(voxel.xyz))
            column = wake[_cell(place)]
            if column.hits > voxel.hits and column.low < place[2] < column.high:
                voxel.misses = GONE
