"""Returns from rain, snow and dust. Left in, they would break up every surface behind them."""

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import SAME_SURFACE, range_image, wrap
from aquila_slam.core.records import Sweep

REACH = 20.0  # m, beyond which a drop gives no return, and a thin thing may give just one
FOLIAGE = 0.5  # m of range, over which leaves scatter
FALLING = 0.004  # of the returns. In clear weather, real scenes give up to 0.003.


def airborne(sweep: Sweep) -> np.ndarray:
    """Which points hang alone in the air, if so many do so in front of a surface that something is falling.

    In clear weather, lone returns are the last from dark paint, twigs and wires.
    """
    image = range_image(sweep)
    alone, backed = _alone(image.range)
    return image.to_points(alone & (np.count_nonzero(backed) > FALLING * np.count_nonzero(image.range)))


@kernel
def _alone(ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Three returns in a row are a surface or a rod, and five near each other are foliage."""
    alone, backed = np.zeros(ranges.shape, np.bool_), np.zeros(ranges.shape, np.bool_)
    for row, ring in enumerate(ranges):
        for column, distance in enumerate(ring):
            left, right = ring[wrap(column - 1)], ring[wrap(column + 1)]
            if 0 < distance < REACH and max(abs(left - distance), abs(right - distance)) > SAME_SURFACE:
                on_rod = _near(ranges, row, column, SAME_SURFACE, 2) >= 3
                alone[row, column] = not on_rod and _near(ranges, row, column, FOLIAGE, 1) < 5
                behind = left > distance + 2 * FOLIAGE and abs(left - right) < SAME_SURFACE + left / 100
                backed[row, column] = alone[row, column] and behind
    return alone.ravel(), backed.ravel()


@inlined
def _near(ranges: np.ndarray, row: int, column: int, gap: float, rings: int) -> int:
    """How many returns round a pixel lie within `gap` of its range, itself among them."""
    count = 0
    for other in range(max(row - rings, 0), min(row + rings + 1, len(ranges))):
        for step in range(-2, 3):
            count += abs(ranges[other, wrap(column + step)] - ranges[row, column]) < gap
    return count
