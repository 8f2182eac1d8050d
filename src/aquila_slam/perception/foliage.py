"""Leaves and long grass, known by how their returns scatter. They stay, but sway, and make poor landmarks."""

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMNS, wrap

SCATTER = 0.15  # m, in the second difference of range along a ring
SPAN = 7  # pixels to each side


@kernel
def is_leafy(ranges: np.ndarray, objects: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """For each of these flat pixels. The two edges of a trunk are too few to count."""
    leafy = np.zeros(len(pixels), np.bool_)
    for i, pixel in enumerate(pixels):
        row, scattered, upright = pixel // COLUMNS, 0, 0
        for step in range(-SPAN, SPAN + 1):
            ring, column = ranges[row], wrap(pixel % COLUMNS + step)
            if objects[row * COLUMNS + column] >= 0:
                upright += 1
                scattered += abs(ring[wrap(column - 1)] + ring[wrap(column + 1)] - 2 * ring[column]) > SCATTER
        leafy[i] = 2 * scattered > max(upright, SPAN + 2)
    return leafy
