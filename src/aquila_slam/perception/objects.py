"""Objects: neighbouring returns belong together unless the line between them runs nearly along the beam."""

import math

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage, wrap
from aquila_slam.core.vectors import across, dot, load, norm, subtract

ALONG_RING = math.tan(math.radians(10.0))
ACROSS_RINGS = math.tan(math.radians(30.0))  # rings are far apart, so their angle proves less
RANGE_NOISE = 0.06  # m
PLUMB = 0.02  # m
LONGEST_DROPOUT = 2  # pixels


@kernel
def find_objects(image: RangeImage, members: np.ndarray) -> np.ndarray:
    """For each pixel, flat, its object's number from 0. Pixels that are not `members` get -1."""
    rows = len(image.range)
    parents = np.arange(rows * COLUMNS)
    for row in range(rows):
        for column in range(COLUMNS):
            if not members[row, column]:
                continue
            pixel, beside = row * COLUMNS + column, wrap(column + 1)
            for _ in range(LONGEST_DROPOUT):
                beside = beside if image.range[row, beside] > 0 else wrap(beside + 1)
            if members[row, beside] and _joined(image, (row, column), (row, beside), ALONG_RING):
                _unite(parents, pixel, row * COLUMNS + beside)
            if (
                row
                and members[row - 1, column]
                and _joined(image, (row, column), (row - 1, column), ACROSS_RINGS)
            ):
                _unite(parents, pixel, pixel - COLUMNS)
    numbers, count = np.full(rows * COLUMNS, -1), 0
    for pixel in range(len(numbers)):
        if members[pixel // COLUMNS, pixel % COLUMNS]:
            root = _root(parents, pixel)
            numbers[pixel] = count if root == pixel else numbers[root]
            count += root == pixel
    return numbers


def parted(image: RangeImage, objects: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """The objects again, with the movers set apart from whatever they touch, and given their feet."""
    movers = find_objects(image, moving.reshape(image.range.shape))
    return np.where(moving, objects.max() + 1 + movers, objects)


@kernel
def down_to_feet(image: RangeImage, objects: np.ndarray, odds: np.ndarray, up: np.ndarray) -> None:
    """Feet and wheels pass for ground. They lie straight below their owner, and are given its odds."""
    xyz, beneath = image.xyz.reshape(-1, 3), -COLUMNS if up[2] > 0 else COLUMNS
    for pixel in range(len(odds)):
        foot = pixel + beneath
        if objects[pixel] >= 0 and odds[pixel] > 0 and 0 <= foot < len(odds) and objects[foot] < 0:
            aside = norm(across(subtract(load(xyz[foot]), load(xyz[pixel])), load(up)))
            odds[foot] = max(odds[foot], odds[pixel]) if aside < PLUMB else odds[foot]


@inlined
def _joined(image: RangeImage, first: tuple[int, int], second: tuple[int, int], least_slope: float) -> bool:
    gap = subtract(load(image.xyz[first]), load(image.xyz[second]))
    depth = abs(image.range[first] - image.range[second])
    return depth < RANGE_NOISE or ((depth - RANGE_NOISE) * least_slope) ** 2 < dot(gap, gap) - depth * depth


@inlined
def _root(parents: np.ndarray, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@inlined
def _unite(parents: np.ndarray, first: int, second: int) -> None:
    first, second = _root(parents, first), _root(parents, second)
    parents[max(first, second)] = min(first, second)
