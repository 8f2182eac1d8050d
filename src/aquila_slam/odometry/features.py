"""Edges and planes, found where ring segments agree with the rings above and below them.

One ring alone shows neither: its shape travels with the robot.
"""

import math

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.range_image import RangeImage, wrap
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
from aquila_slam.core.voxels import number_voxels
from aquila_slam.odometry.segments import cut_rings

MOST_RINGS = 20  # denser sensors lend only some of their rings
BASELINE = 0.15  # m between two segments that give a normal
PARALLEL = math.cos(math.radians(25.0))
IN_LINE = math.cos(math.radians(7.0))
UPRIGHT = math.cos(math.radians(12.0))
REGION = 2.0  # m
DOUBT = 0.2  # m by which a region within COMPANY may have moved unnoticed
COMPANY = 12.0  # m

FEATURE = np.dtype(
    [
        ("point", "f8", 3),
        ("normal", "f8", 3),  # toward the sensor; zero for an upright edge
        ("time", "f8"),
        ("doubt", "f8"),  # variance added until the map has shown that this is no mover
        ("pixel", "i4"),
        ("is_edge", "?"),
    ],
    align=True,
)


def extract_features(image: RangeImage, up: np.ndarray) -> np.ndarray:
    features = _classify(image, *cut_rings(image), up)
    # A vehicle that pulls away with the robot would outvote the landmarks by sheer number of features.
    # So each region nearby has a limited say, however many it holds.
    squared_range = np.einsum("ij,ij->i", features["point"], features["point"])
    features["doubt"] *= neighbours(features, up) * (DOUBT * np.minimum(COMPANY**2 / squared_range, 1.0)) ** 2
    return features


def without_times(features: np.ndarray) -> np.ndarray:
    """As if the whole sweep had been taken at one instant."""
    features = features.copy()
    features["time"] = 0.0
    return features


def is_upright(features: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.abs(features["normal"] @ up) < 0.7


def neighbours(features: np.ndarray, up: np.ndarray) -> np.ndarray:
    """For each upright feature, how many share its region. Zero for level ones."""
    upright = is_upright(features, up)
    regions = number_voxels(features["point"], REGION)
    return upright * np.bincount(regions, upright)[regions]


@kernel
def _classify(image: RangeImage, segments: np.ndarray, numbers: np.ndarray, up: np.ndarray) -> np.ndarray:
    features, count = np.empty(len(segments), FEATURE), 0
    stride = (len(numbers) - 1) // MOST_RINGS + 1
    for segment in segments:
        if segment.row % stride:
            continue
        normal = _plane_normal(segments, numbers, segment, load(up)) if segment.straight else ZERO
        is_edge = segment.sharp and _continues_upward(image, segment, load(up))
        if is_edge or norm(normal) > 0:
            feature = features[count]
            store(feature.point, load(segment.mean))
            store(feature.normal, normal)
            feature.time, feature.is_edge = segment.time, is_edge
            feature.doubt = segment.in_front
            feature.pixel = segment.row * numbers.shape[1] + segment.column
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
            if 1.0 - dot(normal, up) ** 2 > UPRIGHT**2 and abs(dot(unit(gap), up)) > 0.5:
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
    allowed = 0.2 + 0.01 * norm(load(segment.mean))
    for row in (segment.row - 1, segment.row + 1):
        if 0 <= row < len(image.range):
            for step in (0, -1, 1):
                offset = subtract(load(image.xyz[row, wrap(segment.column + step)]), load(segment.mean))
                if norm(across(offset, up)) < allowed:
                    return True
    return False
