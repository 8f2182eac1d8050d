"""What one scan saw, kept so that any point can be asked about: did the beams pass through it?"""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, column_of, locate, wrap
from aquila_slam.core.vectors import load_row, norm, transform

SKY_RANGE = 30.0  # m: anything nearer would have given a return
SKY_WIDTH = 4  # columns to each side without a return, so that a dropout is not taken for sky
NEAR_MISS = 0.05  # m between a beam and a point, within which that beam alone can speak for it
GRAZING = 40.0  # m that a beam runs on above a surface, for each metre by which it clears it
SIDESTEP = 0.05  # m beside a return, within which nothing counts as seen empty
ELEVATION_STEPS = 1024

BEAM = np.dtype([("range", "f4"), ("clear", "f4"), ("rise", "f4"), ("depth", "f4")])


class View(NamedTuple):
    """A deskewed range image. `clear` is the least range over a pixel and its neighbours in the ring."""

    beams: np.ndarray  # of BEAM, columns by rows; rise is the sine of the elevation
    row_below: np.ndarray  # by steps of rise


@kernel
def make_view(xyz: np.ndarray, beam: np.ndarray, depth: np.ndarray, rows: int) -> View:
    """`depth` is zero for a static point, and otherwise how far its mover reaches behind it."""
    beams = np.zeros((COLUMNS, rows), BEAM)
    rises, counts = np.zeros(rows), np.zeros(rows)
    columns, ranges = locate(xyz)
    for i in range(len(xyz)):
        pixel = beams[columns[i], beam[i]]
        if pixel.range == 0 or ranges[i] < pixel.range:
            pixel.range, pixel.rise, pixel.depth = ranges[i], xyz[i, 2] / ranges[i], depth[i]
        rises[beam[i]] += pixel.rise
        counts[beam[i]] += 1
    row_below = np.zeros(ELEVATION_STEPS + 1, np.int32)
    for row in range(rows):
        rises[row] = rises[row] / counts[row] if counts[row] else rises[row - 1] if row else -1.0
        for step in range(_step_of(rises[row]), len(row_below)):
            row_below[step] = row
    for column in range(COLUMNS):
        for row in range(rows):
            pixel = beams[column, row]
            pixel.rise = pixel.rise if pixel.range > 0 else rises[row]
            pixel.clear = _clear_range(beams, column, row)
    for column in range(COLUMNS):
        for row in range(rows):
            _widen(beams, column, row)
    return View(beams, row_below)


@inlined
def _step_of(rise: float) -> int:
    return int((rise + 1.0) * 0.5 * ELEVATION_STEPS)


@inlined
def _clear_range(beams: np.ndarray, column: int, row: int) -> float:
    nearest = math.inf
    for step in range(-1, 2) if beams[column, row].range > 0 else range(-SKY_WIDTH, SKY_WIDTH + 1):
        nearest = min(nearest, beams[wrap(column + step), row].range or math.inf)
    if nearest < math.inf:
        return nearest
    # Sky lies above a beam that reached far, which rules out blind sectors and things too near to measure.
    below = beams[column, row - 1].clear if row > 0 else 0.0
    if below < SKY_RANGE / 3:
        return 0.0
    # A beam that points down ends somewhere. If it gave no return, then paint or water took it.
    return SKY_RANGE if beams[column, row].rise > 0 else min(below, SKY_RANGE)


@inlined
def _widen(beams: np.ndarray, column: int, row: int) -> None:
    """Close up, one column is less than the error of a pose."""
    distance = beams[column, row].range
    if distance > 0:
        for step in range(2, min(int(SIDESTEP / (distance * COLUMN_ANGLE) + 1.5), 6)):
            for other in (wrap(column - step), wrap(column + step)):
                beams[other, row].clear = min(beams[other, row].clear, distance)


@inlined
def _clear_beside_shadow(view: View, column: int, row: int, nearest: float) -> float:
    """A neighbour that ended on something far in front is not the point's own surface, misplaced."""
    clear = max(view.beams[column, row].range, SKY_RANGE)
    for step in (-1, 0, 1):
        other = view.beams[wrap(column + step), row].range
        clear = min(clear, other) if other > nearest else clear
    return clear


@inlined
def _margin(distance: float) -> float:
    """How far two measurements of one surface can differ in range."""
    return 0.1 + 0.008 * distance


@inlined
def _within(beam: Record, distance: float) -> bool:
    """Whether a place on the beam is inside the mover that it ended on."""
    return beam.depth > 0 and -_margin(distance) < distance - beam.range < beam.depth


@kernel
def look(view: View, T_view_points: np.ndarray, points: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    """How far the beams ran on past each point, if one came within `reach` of it.

    Positive: the place was empty. Zero: a surface was there. Negative: it was hidden, by something that
    much nearer. Infinite: it was within a mover. NaN: the view cannot say.
    """
    flat, pose, columns = points.ravel(), T_view_points.copy(), np.empty(len(points), np.int32)
    ranges, rises = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    for i in range(len(points)):  # apart from the rest, which the compiler cannot take several at a time
        point = transform(pose, load_row(flat, i))
        columns[i], ranges[i], rises[i] = column_of(point), norm(point), point[2] / max(norm(point), 1e-3)
    residuals, reaches = np.empty_like(ranges), np.broadcast_to(reach, len(points))
    for i in range(len(points)):
        residuals[i] = _residual(view, columns[i], rises[i], ranges[i], reaches[i])
    return residuals


@inlined
def _residual(view: View, column: int, rise: float, distance: float, reach: float) -> float:
    beams = view.beams[column]
    row = view.row_below[_step_of(rise)]
    while row > 0 and beams[row].rise > rise:
        row -= 1
    while row + 1 < len(beams) and beams[row + 1].rise <= rise:
        row += 1
    above = min(row + 1, len(beams) - 1)
    lower, upper = beams[row], beams[above]
    nearest_row = row if abs(lower.rise - rise) <= abs(upper.rise - rise) else above
    nearest = beams[nearest_row]
    miss, tolerance = abs(nearest.rise - rise) * distance, _margin(distance)
    enclosed = lower.rise <= rise < upper.rise and _within(lower, distance) and _within(upper, distance)
    if enclosed or (miss <= reach and _within(nearest, distance)):
        return math.inf
    if miss > reach:
        return math.nan
    if nearest.range > 0 and abs(nearest.range - distance) < tolerance:
        return 0.0
    if miss < NEAR_MISS:
        clear = nearest.clear
        if (nearest.range > distance or nearest.range == 0) and 0 < clear < distance - 2 * tolerance:
            clear = _clear_beside_shadow(view, column, nearest_row, distance - 2 * tolerance)
        if clear - distance > tolerance + GRAZING * miss:
            return clear - distance
    if lower.rise <= rise < upper.rise and min(lower.clear, upper.clear) - distance > tolerance:
        return min(lower.clear, upper.clear) - distance
    if 0 < nearest.range < distance and max(lower.range, upper.range) < distance + tolerance:
        return nearest.range - distance
    return math.nan
