"""A sweep as an image: beams by azimuth."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.records import Sweep
from aquila_slam.core.vectors import Vector, advance, bearing, load, load_row, norm, store, subtract

COLUMNS = 900
COLUMN_ANGLE = 2 * np.pi / COLUMNS
SAME_SURFACE = 0.1  # m in range, within one pixel
SAME_PASS = 0.01  # s: a sweep of over a full turn sees its seam twice


class RangeImage(NamedTuple):
    """Each pixel holds the mean of the points on its nearest surface."""

    xyz: np.ndarray
    range: np.ndarray  # zero without a return
    time: np.ndarray
    pixel: np.ndarray  # for each point of the sweep, the flat index of the pixel that stands for it, or -1

    def to_points(self, values: np.ndarray, otherwise: float = 0) -> np.ndarray:
        """Hand each pixel's value to its points."""
        return np.append(values, values.dtype.type(otherwise)).take(self.pixel)


@inlined
def column_of(point: Vector) -> np.int32:
    return np.int32(min(bearing(point[0], point[1]) * COLUMNS, COLUMNS - 0.5))


@inlined
def wrap(column: int) -> int:
    return column + COLUMNS if column < 0 else column - COLUMNS if column >= COLUMNS else column


@kernel
def locate(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's column and range."""
    columns, ranges, flat = np.empty(len(xyz), np.int32), np.empty(len(xyz), np.float32), xyz.ravel()
    for i in range(len(xyz)):
        point = load_row(flat, i)
        columns[i], ranges[i] = column_of(point), norm(point)
    return columns, ranges


@kernel
def project(sweep: Sweep, beams: int) -> RangeImage:
    image = RangeImage(
        np.zeros((beams, COLUMNS, 3), np.float32),
        np.zeros((beams, COLUMNS), np.float32),
        np.zeros((beams, COLUMNS), np.float32),
        np.empty(len(sweep.xyz), np.int64),
    )
    counts = np.zeros((beams, COLUMNS), np.int32)
    columns, ranges = locate(sweep.xyz)
    for i in range(len(sweep.xyz)):
        _add_point(image, counts, sweep.beam[i], columns[i], load(sweep.xyz[i]), ranges[i], sweep.time[i])
    for i in range(len(sweep.xyz)):
        image.pixel[i] = _pixel_at_range(image, sweep.beam[i], columns[i], ranges[i])
    return image


@inlined
def _add_point(
    image: RangeImage, counts: np.ndarray, row: int, column: int, point: Vector, distance: float, time: float
) -> None:
    behind = distance - image.range[row, column]
    if counts[row, column] == 0 or behind < -SAME_SURFACE:
        counts[row, column] = 1
        store(image.xyz[row, column], point)
        image.range[row, column], image.time[row, column] = distance, time
    elif behind < SAME_SURFACE and abs(time - image.time[row, column]) < SAME_PASS:
        counts[row, column] += 1
        share, mean = 1.0 / counts[row, column], load(image.xyz[row, column])
        store(image.xyz[row, column], advance(mean, subtract(point, mean), share))
        image.range[row, column] += behind * share


@inlined
def _pixel_at_range(image: RangeImage, row: int, column: int, distance: float) -> int:
    """A point that lost its pixel to a nearer surface belongs with a neighbour at its own range, if any."""
    best, least = -1, 3 * SAME_SURFACE + 0.02 * distance
    for step in (0, -1, 1, -2, 2):
        other = wrap(column + step)
        if image.range[row, other] > 0 and abs(image.range[row, other] - distance) < least:
            best, least = row * COLUMNS + other, abs(image.range[row, other] - distance)
            if least < SAME_SURFACE:
                break
    return best


def range_image(sweep: Sweep) -> RangeImage:
    return project(sweep, int(sweep.beam.max(initial=0)) + 1)
