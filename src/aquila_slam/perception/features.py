"""Edges and planes, found where ring segments agree with the rings above and below them.

One ring alone shows neither: its shape travels with the robot.
"""

import math

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, RangeImage, wrap
from aquila_slam.core.records import FEATURE
from aquila_slam.core.vectors import (
    ZERO,
    Vector,
    across,
    cross,
    dot,
    load,
    norm,
    scale,
    store,
    subtract,
    unit,
)
from aquila_slam.perception.segments import cut_rings

BASELINE = 0.15  # m between two segments that give a normal
PARALLEL = math.cos(math.radians(25.0))
IN_LINE = math.cos(math.radians(7.0))
PLUMB = math.cos(math.radians(12.0))
UPRIGHT = math.cos(math.radians(45.0))


def ring_features(image: RangeImage, up: np.ndarray) -> np.ndarray:
    return _classify(image, *cut_rings(image), up)


def is_upright(features: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.abs(features["normal"] @ up) < UPRIGHT


@kernel
def _classify(image: RangeImage, segments: np.ndarray, numbers: np.ndarray, up: np.ndarray) -> np.ndarray:
    features, count = np.zeros(len(segments), FEATURE), 0
    point_in_pixel = np.zeros(numbers.size + 1, np.int32)
    for index, pixel in enumerate(image.pixel):
        point_in_pixel[pixel] = index
    for segment in segments:
        normal = _plane_normal(segments, numbers, segment, load(up)) if segment.straight else ZERO
        is_edge = segment.sharp and _continues_upward(image, segment, load(up))
        if is_edge or norm(normal) > 0:
            feature = features[count]
            store(feature.point, load(segment.mean))
            store(feature.normal, normal)
            feature.time, feature.is_edge = segment.time, is_edge
            feature.index = point_in_pixel[segment.row * numbers.shape[1] + segment.column]
            count += 1
    return features[:count]


@inlined
def _next_parallel(segments: np.ndarray, numbers: np.ndarray, segment: Record, side: int) -> int:
    """The first like segment a baseline away, on the rings above (+1) or below (-1); -1 if they differ."""
    row = segment.row + side
    while 0 <= row < len(numbers) and numbers[row, segment.column] >= 0:
        other = segments[numbers[row, segment.column]]
        if not other.straight or dot(load(other.tangent), load(segment.tangent)) < PARALLEL:
            break
        if norm(_gap(segment, other)) > BASELINE:
            return numbers[row, segment.column]
        row += side
    return -1


@inlined
def _gap(segment: Record, other: Record) -> Vector:
    return across(subtract(load(other.mean), load(segment.mean)), load(segment.tangent))


@inlined
def _plane_normal(segments: np.ndarray, numbers: np.ndarray, segment: Record, up: Vector) -> Vector:
    """Any two parallel lines span a plane, so ask for three, unless the two lie one above the other."""
    above = _next_parallel(segments, numbers, segment, 1)
    below = _next_parallel(segments, numbers, segment, -1)
    if above >= 0 and below >= 0:
        rise, fall = unit(_gap(segment, segments[above])), unit(_gap(segment, segments[below]))
        if -dot(rise, fall) > IN_LINE:
            near_rise = norm(_gap(segment, segments[above])) / norm(_gap(segment, segments[below]))
            return _facing_sensor(segment, subtract(rise, scale(fall, near_rise)))
    for side, neighbour in ((-1, below), (1, above)):
        if neighbour >= 0:
            gap = _gap(segment, segments[neighbour])
            normal = _facing_sensor(segment, gap)
            if norm(across(normal, up)) > PLUMB and abs(dot(unit(gap), up)) > UPRIGHT:
                return normal
            third = _next_parallel(segments, numbers, segments[neighbour], side)
            if third >= 0 and dot(unit(gap), unit(subtract(_gap(segment, segments[third]), gap))) > IN_LINE:
                return normal
    return ZERO


@inlined
def _facing_sensor(segment: Record, gap: Vector) -> Vector:
    normal = unit(cross(load(segment.tangent), gap))
    return scale(normal, -math.copysign(1.0, dot(normal, load(segment.mean))))


@inlined
def _continues_upward(image: RangeImage, segment: Record, up: Vector) -> bool:
    """Whether a neighbouring ring has a return straight above or below."""
    allowed = BASELINE + COLUMN_ANGLE * norm(load(segment.mean))
    for row in (segment.row - 1, segment.row + 1):
        if 0 <= row < len(image.range):
            for step in (0, -1, 1):
                offset = subtract(load(image.xyz[row, wrap(segment.column + step)]), load(segment.mean))
                if norm(across(offset, up)) < allowed:
                    return True
    return False
