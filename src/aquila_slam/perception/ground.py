"""Ground on slopes: walk outward along each column, and follow what continues the ground so far."""

import math

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage
from aquila_slam.core.vectors import load, store, transform

ROUGHNESS = 0.05  # m
BEND = 0.16  # change of slope from one ring to the next
STEEPEST = 0.2
SLOPE_REACH = 6.0  # m over which a slope is taken to continue
BUMP = 0.15  # m above the ring on both sides, which makes it a thing and not ground
BLOCK, BLOCKS_ASIDE = 6, 5  # columns, and blocks of them: "both sides" is 12 degrees

FOOTING = np.dtype([("reach", "f8"), ("z", "f8"), ("slope", "f8")])


@kernel
def find_ground(image: RangeImage, T_ground_lidar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which pixels are ground, and each pixel's height above the ground before it."""
    rows = len(image.range)
    levelled = np.empty((rows, COLUMNS, 3), np.float32)
    for row in range(rows):
        for column in range(COLUMNS):
            store(levelled[row, column], transform(T_ground_lidar, load(image.xyz[row, column])))
    is_ground, height = np.zeros((rows, COLUMNS), np.bool_), np.zeros((rows, COLUMNS), np.float32)
    footings, lowest = np.zeros(COLUMNS, FOOTING), np.empty(COLUMNS // BLOCK)
    for step in range(rows):
        row = step if T_ground_lidar[2, 2] > 0 else rows - 1 - step
        _lowest_in_blocks(image.range[row], levelled[row], lowest)
        for column in range(COLUMNS):
            if image.range[row, column] == 0:
                continue
            footing, (x, y, z) = footings[column], load(levelled[row, column])
            run = math.sqrt(x * x + y * y) - footing.reach
            above = z - footing.z - footing.slope * min(run, SLOPE_REACH)
            allowed = ROUGHNESS
            if run > 0 and not _on_wall(image, levelled, row, column) and not _on_bump(lowest, column, z):
                allowed += min(BEND * run, 0.4 + 0.05 * run)
            is_ground[row, column] = abs(above) < allowed
            height[row, column] = 0.0 if is_ground[row, column] else above
            if is_ground[row, column] and allowed > ROUGHNESS and run > 0.3:
                footing.slope = min(max((z - footing.z) / run, -STEEPEST), STEEPEST)
                footing.reach, footing.z = footing.reach + run, z
    return is_ground, height


@inlined
def _on_wall(image: RangeImage, levelled: np.ndarray, row: int, column: int) -> bool:
    for other in (row - 1, row + 1):
        if 0 <= other < len(levelled) and image.range[other, column] > 0:
            here, there = levelled[row, column], levelled[other, column]
            if (there[0] - here[0]) ** 2 + (there[1] - here[1]) ** 2 < (there[2] - here[2]) ** 2:
                return True
    return False


@inlined
def _lowest_in_blocks(ranges: np.ndarray, ring: np.ndarray, lowest: np.ndarray) -> None:
    for block in range(len(lowest)):
        lowest[block] = math.inf
        for column in range(block * BLOCK, (block + 1) * BLOCK):
            if ranges[column] > 0:
                lowest[block] = min(lowest[block], ring[column, 2])


@inlined
def _on_bump(lowest: np.ndarray, column: int, z: float) -> bool:
    left = right = math.inf
    for step in range(1, BLOCKS_ASIDE + 1):
        left = min(left, lowest[column // BLOCK - step])
        right = min(right, lowest[column // BLOCK + step - len(lowest)])
    return z - max(left, right) > BUMP
