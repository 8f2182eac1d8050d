"""Wall between two shadows. It travels with the movers who cast them, and passes for a vehicle's side."""

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage
from aquila_slam.core.vectors import Vector, cross, dot, load, subtract, unit
from aquila_slam.segmentation.evidence import Evidence

ESTABLISHED = 1.0  # s in place
FLUSH = 0.05  # m
CLEAR = 2  # columns from the edge of what is established, where returns may be mixed


@kernel
def wall_ages(image: RangeImage, evidence: Evidence, moving: np.ndarray, up: np.ndarray) -> np.ndarray:
    """For each pixel in line with established wall on both sides, how long that has stood. Else zero."""
    ages, posts = np.zeros(len(moving), np.float32), np.empty(COLUMNS, np.int64)
    established = min(ESTABLISHED, max(evidence.standing_for.max(), 0.01))
    for row, ring in enumerate(image.xyz):
        first, count = row * COLUMNS, 0
        for column in range(COLUMNS):
            posts[count] = column
            count += (evidence.standing_for[first + column] >= established) & ~moving[first + column]
        for i in range(count if count > 2 * CLEAR + 1 else 0):
            start, end = posts[i - 1 if i else count - 1], posts[i]
            if end == start + 1:
                continue
            left, right = posts[(i - 1 - CLEAR) % count], posts[(i + CLEAR) % count]
            normal = unit(cross(subtract(load(ring[right]), load(ring[left])), load(up)))
            offset = dot(normal, load(ring[left]))
            age = min(evidence.standing_for[first + left], evidence.standing_for[first + right])
            for step in range(1, (end - start) % COLUMNS):
                column = (start + step) % COLUMNS
                if not evidence.arrived[first + column] and _on(normal, offset, load(ring[column])):
                    ages[first + column] = age
    return ages


@inlined
def _on(normal: Vector, offset: float, point: Vector) -> bool:
    return abs(dot(normal, point) - offset) < FLUSH
