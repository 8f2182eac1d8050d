"""Leaves and long grass, known by how their returns scatter. They stay, but sway, and make poor landmarks."""

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMNS, wrap

SCATTER = 0.15  # m, in the second difference of range along a ring
NEAR = 6.0  # m, beyond which a sway is too small an angle to matter
SPAN = 7  # pixels to each side


@kernel
def is_leafy(ranges: np.ndarray, objects: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """For each of these flat pixels. The edges of a trunk, or the legs of a chair, are too few to count."""
    leafy = np.zeros(len(pixels), np.bool_)
    for i, pixel in enumerate(pixels):
        row, scattered = pixel // COLUMNS, 0
        for step in range(-SPAN, SPAN + 1):
            ring, column = ranges[row], wrap(pixel % COLUMNS + step)
            if objects[row * COLUMNS + column] >= 0:
                scattered += abs(ring[wrap(column - 1)] + ring[wrap(column + 1)] - 2 * ring[column]) > SCATTER
        leafy[i] = scattered > SPAN + 1 and ranges[row, pixel % COLUMNS] < NEAR
    return leafy
