"""Each ring, cut into short pieces. Their means carry all the points at a tenth of the count."""

import math

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, SAME_PASS, SAME_SURFACE, RangeImage
from aquila_slam.core.vectors import ZERO, across, add, dot, load, norm, scale, store, subtract, unit

LENGTH = 0.4  # m
FEWEST = 5  # pixels, where LENGTH would give fewer
RANGE_ERROR = 0.03  # m, in a point, and for each metre in a surface that is called straight
LONGEST_DROPOUT = 3  # pixels
POLE_WIDTH = 0.6  # m, at most
SHARP = 0.1  # of its length, by which a segment bulges
STEEPEST_STEP = 6.0  # range gained per metre across, beyond which a surface is too oblique to follow

SEGMENT = np.dtype(
    [
        ("mean", "f8", 3),
        ("tangent", "f8", 3),
        ("time", "f8"),
        ("row", "i4"),
        ("column", "i4"),
        ("straight", "?"),
        ("sharp", "?"),  # it stands out toward the sensor: a pole, a corner or a tuft
    ],
    align=True,
)


@kernel
def cut_rings(image: RangeImage) -> tuple[np.ndarray, np.ndarray]:
    """The segments, and an image of their numbers (-1 where there is none)."""
    segments, count = np.empty(image.range.size, SEGMENT), 0
    numbers = np.full(image.range.shape, -1, np.int32)
    columns = np.empty(COLUMNS, np.int64)
    for row in range(len(image.range)):
        filled = 0
        for column in range(COLUMNS):
            columns[filled] = column
            filled += image.range[row, column] > 0
        start = 0
        for end in range(1, filled + 1):
            if end == filled or not _continues(image, row, columns[end - 1], columns[end]):
                count = _cut_run(image, row, columns[start:end], segments, count, numbers)
                start = end
    return segments[:count], numbers


@inlined
def _continues(image: RangeImage, row: int, before: int, after: int) -> bool:
    near, gap = min(image.range[row, before], image.range[row, after]), after - before
    step = abs(image.range[row, after] - image.range[row, before])
    unbroken = gap <= LONGEST_DROPOUT and abs(image.time[row, after] - image.time[row, before]) < SAME_PASS
    return unbroken and step < SAME_SURFACE + STEEPEST_STEP * COLUMN_ANGLE * near


@inlined
def _cut_run(
    image: RangeImage, row: int, run: np.ndarray, segments: np.ndarray, count: int, numbers: np.ndarray
) -> int:
    start, free_ends = 0, _stands_out(image, row, run[0], -1) + _stands_out(image, row, run[-1], 1)
    while start < len(run):
        first, end = load(image.xyz[row, run[start]]), min(start + FEWEST, len(run))
        while end < len(run) and norm(subtract(load(image.xyz[row, run[end]]), first)) < LENGTH:
            end += 1
        end = len(run) if len(run) - end <= max(FEWEST, end - start) // 2 else end
        segment = segments[count]
        _describe(image, row, run[start:end], segment)
        if end - start == len(run) and free_ends == 2:
            width = norm(subtract(load(image.xyz[row, run[-1]]), first))
            if width < POLE_WIDTH:
                _make_pole(segment, len(run))
        for column in range(run[start], run[end - 1] + 1):
            numbers[row, column] = count
        count, start = count + 1, end
    return count


@inlined
def _describe(image: RangeImage, row: int, columns: np.ndarray, segment: Record) -> None:
    """LOAM's curvature, taken between the means of the thirds so that range noise does not swamp it."""
    third, time = max(len(columns) // 3, 1), 0.0
    head, tail, total = ZERO, ZERO, ZERO
    for i in range(len(columns)):
        point = load(image.xyz[row, columns[i]])
        total, time = add(total, point), time + image.time[row, columns[i]]
        head = add(head, point) if i < third else head
        tail = add(tail, point) if i >= len(columns) - third else tail
    mean, chord = scale(total, 1.0 / len(columns)), scale(subtract(tail, head), 1.0 / third)
    store(segment.mean, mean)
    store(segment.tangent, unit(chord))
    segment.time, segment.row, segment.column = time / len(columns), row, columns[len(columns) // 2]
    segment.straight = segment.sharp = False
    if len(columns) >= 3:
        body = scale(subtract(total, add(head, tail)), 1.0 / (len(columns) - 2 * third))
        bulge = across(subtract(body, scale(head, 1.0 / third)), unit(chord))
        segment.straight = norm(bulge) < RANGE_ERROR * (1 / math.sqrt(third) + norm(chord))
        segment.sharp = norm(bulge) > RANGE_ERROR + SHARP * norm(chord) and dot(bulge, mean) < 0


@inlined
def _make_pole(segment: Record, pixels: int) -> None:
    """Its axis, which stays put, lies behind the side that we see by pi/8 of its width."""
    segment.sharp, segment.straight = True, False
    store(segment.mean, scale(load(segment.mean), 1.0 + math.pi / 8 * (pixels - 1 / 2) * COLUMN_ANGLE))


@inlined
def _stands_out(image: RangeImage, row: int, column: int, side: int) -> bool:
    """An end made by something in front, or by an oblique surface, would travel with the robot."""
    for step in range(1, LONGEST_DROPOUT + 2):
        beyond = image.range[row, (column + side * step) % COLUMNS]
        if beyond > 0:
            return beyond > image.range[row, column] + SAME_SURFACE
    return True
