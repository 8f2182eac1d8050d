"""Where movers have been. What was only glimpsed there, before or after, was one of them."""

import math

import numpy as np

from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import Vector, advance, cross, dot, load, transform

CELL, HALF = 0.2, 256  # m; cells to each side of a submap's origin
SOLES, HAT = 0.07, 0.25  # m above the ground, and above a mover's highest point
UNEVEN = 0.2  # m by which the ground under a box may lie above the robot's own plane
MARGIN, STEP = 0.1, 0.7 * CELL  # m
UNNOTICED = 0.7  # s for which a mover is in view before it has a track
GLIMPSED = 12  # hits
COLUMN = np.dtype([("hits", "u1"), ("low", "f4"), ("high", "f4")])


@inlined
def column_at(place: Vector) -> tuple[int, int]:
    """Whatever lies outside falls on the rim, which is never marked."""
    row, column = math.floor(place[1] / CELL) + HALF, math.floor(place[0] / CELL) + HALF
    return min(max(row, 0), 2 * HALF - 1), min(max(column, 0), 2 * HALF - 1)


@kernel
def mark_wake(wake: np.ndarray, xyz: np.ndarray, heights: np.ndarray) -> None:
    for i in range(len(xyz)):
        # Each point leans toward one of four corners in turn, so that together they mark a margin.
        x, y = xyz[i, 0] + MARGIN * (1 - 2 * (i & 1)), xyz[i, 1] + MARGIN * (1 - (i & 2))
        _mark(wake, (x, y, np.float64(xyz[i, 2])), heights[i], 1)


@kernel
def mark_boxes(
    wake: np.ndarray, tracks: np.ndarray, newest: int, T_wake_lidar: np.ndarray, mount: np.ndarray
) -> None:
    """A vehicle's box holds fragments that no label caught. Any new track came some way unnoticed."""
    for track in tracks:
        (length, width, height), heading, up = load(track.size), load(track.heading), load(mount[2])
        if track.id > newest or (length > VEHICLE and not track.held):
            top, left = advance(load(track.xyz), up, height / 2), cross(up, heading)
            behind = UNNOTICED * max(dot(load(track.velocity), heading), 0.0)
            weight = GLIMPSED if track.id > newest else 1
            for along in np.arange(-length / 2 - MARGIN - behind, length / 2 + MARGIN, STEP):
                for across in np.arange(-width / 2 - MARGIN, width / 2 + MARGIN, STEP):
                    point = advance(advance(top, heading, along), left, across)
                    _mark(wake, transform(T_wake_lidar, point), transform(mount, point)[2] - UNEVEN, weight)


@inlined
def _mark(wake: np.ndarray, place: Vector, height: float, weight: int) -> None:
    """From the ground up to a place at `height` above it."""
    cell = column_at(place)
    if min(cell) > 0 and max(cell) < 2 * HALF - 1:
        column, low, high = wake[cell], place[2] - height + SOLES, place[2] + HAT
        column.low = min(column.low, low) if column.hits else low
        column.high = max(column.high, high) if column.hits else high
        column.hits = min(column.hits + weight, 255)


@inlined
def movers_at(wake: np.ndarray, place: Vector) -> int:
    """How often one has been seen there."""
    column = wake[column_at(place)]
    return column.hits if column.low < place[2] < column.high else 0
