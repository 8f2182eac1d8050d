"""Features paired with patches of the map, as distances to planes. An edge lies on two."""

import math

import numpy as np

from aquila_slam.core.jit import Record, brief, inlined, kernel
from aquila_slam.core.motion import Motion, at_mid_sweep
from aquila_slam.core.vectors import (
    Vector,
    across,
    cross,
    dot,
    load,
    norm,
    rotate_back,
    scale,
    store,
    subtract,
    transform,
)
from aquila_slam.core.voxels import NONE
from aquila_slam.odometry.local_map import EDGE_GATE, PLANE_GATE, Patches, in_map, nearest_patch

PLANE_NOISE, EDGE_NOISE = 0.008, 0.04  # m
ANGLE_NOISE = 0.0007  # rad
NORMAL_NOISE = 0.04  # rad, for a patch seen once
PROOF = 0.6  # m of baseline, after which a patch cannot be on something that keeps pace
OUTLIER = 3.0  # standard deviations
GLANCING = 0.25  # a normal with less than this along a direction says nothing of it but noise

# Where each 3-vector of unknowns starts. All are in the LiDAR frame.
POSITION, ROTATION, VELOCITY, TURN_RATE, TURN_ACCELERATION = range(0, 15, 3)
UNKNOWNS = ERROR = 15
POSE, TWIST = slice(POSITION, VELOCITY), slice(VELOCITY, TURN_ACCELERATION)

MATCH = np.dtype(
    [
        ("point", "f8", 3),
        ("time", "f8"),
        ("normal", "f8", 3),  # with offset, the plane in the map frame
        ("offset", "f8"),
        ("variance", "f8"),
        ("weight", "f8"),
        ("range", "f8"),
        ("feature", "i8"),
    ]
)

Slack = tuple[float, float]  # how far off the motion may still be: metres, radians


@kernel
def match(patches: Patches, features: np.ndarray, motion: Motion, slack: Slack, stride: int) -> np.ndarray:
    matches, count = np.empty(2 * len(features), MATCH), 0
    for number, feature in enumerate(features):
        if number % stride and not feature.is_edge:
            continue
        point, normal = in_map(feature, motion)
        distance = norm(load(feature.point))
        gate = (EDGE_GATE if feature.is_edge else 2 * PLANE_GATE) + 2.0 * (slack[0] + slack[1] * distance)
        index = nearest_patch(patches, point, normal, feature.is_edge, gate)
        if index == NONE:
            continue
        patch, noise = patches.items[index], (ANGLE_NOISE * distance) ** 2
        normal, mean = load(patch.normal), load(patch.mean)
        doubt = feature.doubt if patch.baseline < PROOF else 0.0
        if feature.is_edge:
            noise += EDGE_NOISE**2
            sideways = (normal[1], -normal[0], 0.0)
            _fill(matches[count], feature, number, sideways, mean, patch.cross_variance + noise, doubt)
            count += 1
        else:
            noise += PLANE_NOISE**2 + (NORMAL_NOISE * norm(subtract(point, mean))) ** 2 / patch.scans
        _fill(matches[count], feature, number, normal, mean, patch.variance + noise, doubt)
        count += 1
    return matches[:count]


@inlined
def _fill(
    pair: Record,
    feature: Record,
    number: int,
    normal: Vector,
    on_plane: Vector,
    variance: float,
    doubt: float,
) -> None:
    store(pair.point, load(feature.point))
    store(pair.normal, normal)
    pair.time, pair.offset, pair.variance = feature.time, dot(normal, on_plane), variance
    pair.weight, pair.range, pair.feature = 1.0 / (variance + doubt), norm(load(feature.point)), number


@inlined
def _residual(pair: Record, motion: Motion, slack: Slack) -> tuple[Vector, float, float]:
    """The deskewed point, its distance from the plane, and how far to believe the pair, from 0 to 1."""
    point = at_mid_sweep(motion, load(pair.point), pair.time)
    error = dot(load(pair.normal), transform(motion.pose, point)) - pair.offset
    tolerance = OUTLIER**2 * pair.variance + (slack[0] + slack[1] * pair.range) ** 2
    return point, error, (tolerance / (tolerance + error * error)) ** 2  # Geman-McClure


@kernel
def agreement(matches: np.ndarray, motion: Motion, slack: Slack, features: int) -> np.ndarray:
    """For each feature, how well it lies on the map, from 0 to 1."""
    result = np.zeros(features)
    for i, pair in enumerate(matches):
        second_plane = i > 0 and matches[i - 1].feature == pair.feature
        result[pair.feature] = _residual(pair, motion, slack)[2] * (
            result[pair.feature] if second_plane else 1.0
        )
    return result


@kernel
def position_information(matches: np.ndarray, motion: Motion, slack: Slack, weak: np.ndarray) -> np.ndarray:
    """How firmly the matches hold each direction of the LiDAR frame, if nothing that they lie on moves."""
    information = np.zeros((3, 3))
    for pair in matches:
        normal = _without_noise(rotate_back(motion.pose, load(pair.normal)), weak)
        weight = _residual(pair, motion, slack)[2] / pair.variance
        for row in range(3):
            for column in range(3):
                information[row, column] += weight * normal[row] * normal[column]
    return information


@inlined
def _without_noise(normal: Vector, weak: np.ndarray) -> Vector:
    """Thousands of slightly tilted walls would outvote the one that faces down a corridor."""
    for direction in weak:
        if abs(dot(normal, load(direction))) < GLANCING:
            normal = across(normal, load(direction))
    return normal


@kernel
def linearise(matches: np.ndarray, motion: Motion, slack: Slack, weak: np.ndarray) -> np.ndarray:
    """A weighted term for each match, as a column: its derivatives by the unknowns, then its error."""
    terms = np.empty((UNKNOWNS + 1, len(matches)))
    for i, pair in enumerate(matches):
        point, error, belief = _residual(pair, motion, slack)
        weight = math.sqrt(belief * pair.weight)
        shift = scale(_without_noise(rotate_back(motion.pose, load(pair.normal)), weak), weight)
        turn = cross(point, shift)
        store(terms[POSITION:, i], shift)
        store(terms[ROTATION:, i], turn)
        store(terms[VELOCITY:, i], scale(shift, pair.time))
        store(terms[TURN_RATE:, i], scale(turn, pair.time))
        store(terms[TURN_ACCELERATION:, i], scale(turn, pair.time**2 / 2))
        terms[ERROR, i] = error * weight
    return terms


@brief
def multiply_out(terms: np.ndarray) -> np.ndarray:
    """The normal equations: the Hessian, then the gradient as a column. BLAS would wake its threads."""
    equations = np.empty((len(terms), len(terms)))
    for i in range(len(terms)):
        for j in range(i + 1):
            total = 0.0
            for k in range(terms.shape[1]):
                total += terms[i, k] * terms[j, k]
            equations[i, j] = equations[j, i] = total
    return equations
