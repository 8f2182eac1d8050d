"""Slide a scan's upright things over a map's, seen from above, at many headings."""

import math

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.voxels import thinned

CELL = 0.5  # m
MOST_PROBES = 120  # each scores up to 2, and the sum must fit in a byte


@kernel
def plan_of(places: np.ndarray, side: int) -> np.ndarray:
    """An image, flat, by y and then x, with the origin in the middle: 2 at each place, and 1 beside it."""
    plan = np.zeros(side * side, np.uint8)
    for place in places:
        x, y = place[0] / CELL + side // 2, place[1] / CELL + side // 2
        if 1 <= x < side - 1 and 1 <= y < side - 1:
            for row in range(int(y) - 1, int(y) + 2):
                for column in range(int(x) - 1, int(x) + 2):
                    near = math.hypot(column + 1 / 2 - x, row + 1 / 2 - y) < 1
                    plan[row * side + column] = max(plan[row * side + column], 1 + near)
    return plan


@kernel
def correlate(
    plan: np.ndarray,
    probes: np.ndarray,
    headings: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
) -> np.ndarray:
    """Scores by heading, row and column. The probes, in metres, must stay within the plan."""
    side = round(len(plan) ** (1 / 2))
    scores = np.zeros((len(headings), rows[1] - rows[0], columns[1] - columns[0]), np.uint8)
    for number, heading in enumerate(headings):
        cosine, sine = math.cos(heading) / CELL, math.sin(heading) / CELL
        for probe in probes:
            x, y = round(cosine * probe[0] - sine * probe[1]), round(sine * probe[0] + cosine * probe[1])
            for row in range(rows[0], rows[1]):
                total, shifted = scores[number, row - rows[0]], plan[(row + y) * side + columns[0] + x :]
                for cell in range(len(total)):
                    total[cell] += shifted[cell]
    return scores


def spread_out(xyz: np.ndarray, reach: float) -> np.ndarray:
    """Probes: as many of the points within `reach` as can be used, evenly spaced as seen from above."""
    flat, spacing = xyz[np.hypot(xyz[:, 0], xyz[:, 1]) < reach] * (1, 1, 0), CELL
    while len(chosen := thinned(flat, spacing)) > MOST_PROBES:
        spacing += CELL
    return flat[chosen]
