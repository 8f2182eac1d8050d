"""The network's input: the evidence as an image, with what is known of each object painted on its pixels.

There is no intensity and no bearing, so that it means the same for any LiDAR on any mount.
"""

import math
from enum import IntEnum

import numpy as np

from aquila_slam.core.extents import extents
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage, wrap
from aquila_slam.segmentation.evidence import AGES, DWELL_VOXELS, Evidence

FULL_SCALE = 127.0  # channels are bytes, in training as in use
VIEWS = len(AGES)
STANDING = 0.6  # s
FLUSH = 0.08  # m of range


class Channel(IntEnum):
    SURFACE = 0  # +1 for an object, -1 for ground, 0 for no return
    RANGE = 1
    HEIGHT = 2
    STEP_LEFT = 3  # in range, to the neighbouring pixels
    STEP_RIGHT = 4
    STEP_UP = 5
    BULGE = 6  # toward the sensor, from the ring a little way off on both sides
    ARRIVED = 7
    VACATED = 8
    HISTORY = 9  # how far back the views go
    OBJECT_ARRIVED = 10  # shares of the object's pixels
    OBJECT_STANDING = 11
    OBJECT_PACING = 12
    OBJECT_PIXELS = 13
    OBJECT_SIZE = 14
    OBJECT_FOOT = 15
    DOPPLER_MOVING = 16  # returns on the object
    DOPPLER_STATIC = 17
    SEEN = 18  # for each view: +1 where it saw empty space, -1 where it saw this surface
    HIDDEN = SEEN + VIEWS  # for each view: how fast this surface would have had to recede
    DWELL = HIDDEN + VIEWS  # for each size of voxel. Models of version 1 take only the channels before.
    OBJECT_DWELL = DWELL + len(DWELL_VOXELS)
    OBJECT_TOP = OBJECT_DWELL + len(DWELL_VOXELS)
    OBJECT_LEADING = OBJECT_TOP + 1  # a bus that pulls away shows it only at its two ends
    OBJECT_TRAILING = OBJECT_LEADING + 1
    SPEED = OBJECT_TRAILING + 1  # the robot's


CHANNELS = Channel.SPEED + 1
POOLED = Channel.SEEN - Channel.OBJECT_ARRIVED


def channels(evidence: Evidence, image: RangeImage) -> np.ndarray:
    """Channels by beams by columns."""
    stack = np.zeros((CHANNELS, image.range.size), np.int8)
    _paint_shape(stack, image.range, evidence.height, evidence.objects)
    _paint_views(stack, evidence.residuals, evidence.ages)
    stack[Channel.ARRIVED] = evidence.arrived * np.int8(FULL_SCALE)
    stack[Channel.VACATED] = np.minimum(3 * evidence.vacated, 1.0) * FULL_SCALE
    stack[Channel.HISTORY] = FULL_SCALE * math.sqrt(min(evidence.ages.max(initial=0) / AGES[-1], 1.0))
    sizes = extents(image.xyz.reshape(-1, 3), evidence.objects, evidence.objects.max() + 1)
    _paint_objects(stack, evidence, sizes)
    _paint_dwell(stack, evidence, len(sizes))
    _paint_ends(stack, evidence, image.range, len(sizes))
    return stack.reshape(CHANNELS, -1, COLUMNS)


@inlined
def _squashed(value: float, half: float) -> int:
    """Half of full scale at `half`, and never more than all of it."""
    return int(FULL_SCALE * value / (abs(value) + half))


@kernel
def _paint_shape(stack: np.ndarray, ranges: np.ndarray, height: np.ndarray, objects: np.ndarray) -> None:
    for row in range(len(ranges)):
        for column in range(COLUMNS):
            pixel, here, ring = row * COLUMNS + column, ranges[row, column], ranges[row]
            if here == 0:
                continue
            above = ranges[row + 1, column] if row + 1 < len(ranges) else 0.0
            around = min(ring[wrap(column - 6)] or here, ring[wrap(column + 6)] or here)
            stack[Channel.SURFACE.value, pixel] = FULL_SCALE if objects[pixel] >= 0 else -FULL_SCALE
            stack[Channel.RANGE.value, pixel] = _squashed(here, 10.0)
            stack[Channel.HEIGHT.value, pixel] = _squashed(height[pixel], 1.0)
            stack[Channel.STEP_LEFT.value, pixel] = _squashed((ring[wrap(column + 1)] or here) - here, 0.2)
            stack[Channel.STEP_RIGHT.value, pixel] = _squashed((ring[wrap(column - 1)] or here) - here, 0.2)
            stack[Channel.STEP_UP.value, pixel] = _squashed(above - here, 0.15) if above else FULL_SCALE
            stack[Channel.BULGE.value, pixel] = _squashed(around - here, 0.15)


@kernel
def _paint_views(stack: np.ndarray, residuals: np.ndarray, ages: np.ndarray) -> None:
    for view in range(len(ages)):
        for pixel, residual in enumerate(residuals[view]):
            if residual > 0:
                stack[Channel.SEEN.value + view, pixel] = (
                    FULL_SCALE / 2 + _squashed(min(residual, 1e3), 0.5) / 2
                )
            elif residual == 0:
                stack[Channel.SEEN.value + view, pixel] = -FULL_SCALE
            elif residual < 0:
                stack[Channel.HIDDEN.value + view, pixel] = _squashed(-residual / ages[view], 2.0)


TALLY = np.dtype(
    [(name, "f8") for name in ("pixels", "arrived", "standing", "pacing", "foot", "moving", "static")]
)


@kernel
def _paint_objects(stack: np.ndarray, evidence: Evidence, sizes: np.ndarray) -> None:
    tallies, painted = np.zeros(len(sizes), TALLY), np.empty((len(sizes), POOLED), np.int8)
    for pixel, number in enumerate(evidence.objects):
        if number >= 0:
            tally = tallies[number]
            tally.foot = min(tally.foot, evidence.height[pixel]) if tally.pixels else evidence.height[pixel]
            tally.pixels += 1
            tally.arrived += evidence.arrived[pixel]
            tally.standing += evidence.standing_for[pixel] > STANDING
            tally.pacing += evidence.pacing[pixel]
            tally.moving += evidence.doppler[pixel] > 0
            tally.static += evidence.doppler[pixel] < 0
    for number in range(len(tallies)):
        tally = tallies[number]
        values = (  # in the order of `Channel`
            int(FULL_SCALE * math.sqrt(tally.arrived / tally.pixels)),
            int(FULL_SCALE * tally.standing / tally.pixels),
            int(FULL_SCALE * tally.pacing / tally.pixels),
            _squashed(math.sqrt(tally.pixels), 6.0),
            _squashed(sizes[number], 4.0),
            _squashed(tally.foot, 0.7),
            _squashed(tally.moving, 1.5),
            _squashed(tally.static, 1.5),
        )
        for i in range(POOLED):
            painted[number, i] = values[i]
    for pixel, number in enumerate(evidence.objects):
        for i in range(POOLED if number >= 0 else 0):
            stack[Channel.OBJECT_ARRIVED.value + i, pixel] = painted[number, i]


@kernel
def _paint_dwell(stack: np.ndarray, evidence: Evidence, count: int) -> None:
    totals, pixels, tops = np.zeros((count, len(evidence.dwell))), np.zeros(count), np.zeros(count)
    for pixel, number in enumerate(evidence.objects):
        stack[Channel.SPEED.value, pixel] = _squashed(evidence.speed[0], 3.0)
        if number >= 0:
            pixels[number], tops[number] = pixels[number] + 1, max(tops[number], evidence.height[pixel])
            for size in range(len(evidence.dwell)):
                stack[Channel.DWELL.value + size, pixel] = _squashed(evidence.dwell[size, pixel], 1.0)
                totals[number, size] += stack[Channel.DWELL.value + size, pixel]
    for pixel, number in enumerate(evidence.objects):
        if number >= 0:
            stack[Channel.OBJECT_TOP.value, pixel] = _squashed(tops[number], 1.5)
            for size in range(len(evidence.dwell)):
                stack[Channel.OBJECT_DWELL.value + size, pixel] = totals[number, size] / pixels[number]


@kernel
def _paint_ends(stack: np.ndarray, evidence: Evidence, ranges: np.ndarray, count: int) -> None:
    leading, rings, last_ring = np.zeros(count), np.zeros(count), np.full(count, -1)
    trailing, pixels = np.zeros(count), np.zeros(count)
    for row, ring in enumerate(ranges):
        span = slice(row * COLUMNS, (row + 1) * COLUMNS)
        objects, arrived = evidence.objects[span], evidence.arrived[span]
        for column, number in enumerate(objects):
            if number >= 0:
                rings[number], last_ring[number] = rings[number] + (last_ring[number] != row), row
                trailing[number] += evidence.trailing[row * COLUMNS + column]
                pixels[number] += 1
                for side in (-1, 1):
                    if arrived[column] and objects[wrap(column + side)] != number:
                        leading[number] += _carries_on(ring, objects, arrived, column, -side)
    for pixel, number in enumerate(evidence.objects):
        if number >= 0:
            stack[Channel.OBJECT_LEADING.value, pixel] = FULL_SCALE * min(
                leading[number] / (rings[number] + 2), 1
            )
            stack[Channel.OBJECT_TRAILING.value, pixel] = _squashed(trailing[number] / pixels[number], 2.0)


@inlined
def _carries_on(ring: np.ndarray, objects: np.ndarray, arrived: np.ndarray, end: int, inward: int) -> bool:
    """Whether an object's end that has just arrived is flush with a part of it that has not."""
    column = end
    for _ in range(COLUMNS // 4):
        column = wrap(column + inward)
        if ring[column] > 0 and (objects[column] != objects[end] or not arrived[column]):
            break
    outer, inner, farther = wrap(column - inward), wrap(column + inward), wrap(column + 2 * inward)
    bend = abs(ring[outer] - ring[column] - ring[inner] + ring[farther])
    return objects[farther] == objects[end] and not arrived[farther] and bend < FLUSH
