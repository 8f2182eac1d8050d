"""Features paired with patches of the map, as distances to planes. An edge lies on two."""

import math
from enum import IntEnum

import numpy as np

from aquila_slam.core.jit import Record, brief, inlined, kernel
from aquila_slam.core.motion import Motion, at_mid_sweep, true_time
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
from aquila_slam.estimation.gate import FEW, GATE
from aquila_slam.estimation.local_map import EDGE_GATE, PLANE_GATE, RADIUS, Patches, in_map, nearest_patch
from aquila_slam.estimation.state import MOTION

PLANE_NOISE, EDGE_NOISE = 0.008, 0.04  # m
ANGLE_NOISE = 0.0007  # rad
NORMAL_NOISE = PLANE_GATE / GATE / RADIUS  # rad: a patch's thickness over its radius
PROOF = RADIUS + PLANE_GATE  # m of the robot's travel, after which what keeps pace has left its patch
GLANCING = 0.25  # a normal with less than this along a direction says nothing of it but noise
RESIDUAL = MOTION.stop  # the row after the Jacobian's


class Standing(IntEnum):
    """How sure it is that what a correspondence lies on does not move."""

    ANCHOR = 0
    SEEN_STILL = 1
    UNPROVEN = 2
    TRACKED = 3  # or swaying


CORRESPONDENCE = np.dtype(
    [
        ("point", "f8", 3),
        ("time", "f8"),
        ("normal", "f8", 3),  # with offset, the plane in the map frame
        ("offset", "f8"),
        ("variance", "f8"),
        ("range", "f8"),
        ("feature", "i4"),
        ("patch", "i4"),
        ("object", "i4"),
        ("standing", "i4"),
    ]
)

type Threshold = tuple[float, float]  # of correspondence: how far off the pose may still be, in m and rad


@kernel
def associate(patches: Patches, features: np.ndarray, motion: Motion, threshold: Threshold) -> np.ndarray:
    pairs, count = np.empty(2 * len(features), CORRESPONDENCE), 0
    for number, feature in enumerate(features):
        point, normal = in_map(feature, motion)
        distance = norm(load(feature.point))
        gate = EDGE_GATE if feature.is_edge else 2 * PLANE_GATE
        reach = gate + 2 * (threshold[0] + threshold[1] * distance)
        index = nearest_patch(patches, point, normal, feature.is_edge, reach)
        if index == NONE:
            continue
        patch, pair = patches.items[index], pairs[count]
        noise = (EDGE_NOISE if feature.is_edge else PLANE_NOISE) ** 2 + (ANGLE_NOISE * distance) ** 2
        normal, mean = load(patch.normal), load(patch.mean)
        store(pair.point, load(feature.point))
        pair.time, pair.range, pair.object = feature.time, distance, feature.object
        pair.feature, pair.patch = number, index
        if feature.is_tracked or feature.sways:
            pair.standing = Standing.TRACKED.value
        elif patch.anchor_votes > 0:
            pair.standing = Standing.ANCHOR.value if feature.is_anchor else Standing.SEEN_STILL.value
        else:
            pair.standing = Standing.SEEN_STILL.value if patch.baseline > PROOF else Standing.UNPROVEN.value
        if feature.is_edge:
            # Leaves fill the whole gate, so some patch is always near. Such a match says next to nothing.
            clutter = min((patch.variance + patch.cross_variance) / (EDGE_GATE**2 / 2), 1.0)
            if patch.count >= FEW:
                noise += (2 * EDGE_GATE * clutter**2) ** 2
            count += 1
            pairs[count] = pair
            _lay(pairs[count], (normal[1], -normal[0], 0.0), mean, patch.cross_variance + noise)
        else:
            noise += (NORMAL_NOISE * norm(subtract(point, mean))) ** 2
        _lay(pair, normal, mean, patch.variance + noise)
        count += 1
    return pairs[:count]


@inlined
def _lay(pair: Record, normal: Vector, on_plane: Vector, variance: float) -> None:
    store(pair.normal, normal)
    pair.offset, pair.variance = dot(normal, on_plane), variance


@inlined
def residual(pair: Record, motion: Motion, threshold: Threshold) -> tuple[Vector, float, float]:
    """The deskewed point, its distance from the plane, and its robust weight (Geman-McClure)."""
    point = at_mid_sweep(motion, load(pair.point), pair.time)
    distance = dot(load(pair.normal), transform(motion.pose, point)) - pair.offset
    tolerance = GATE**2 * pair.variance + (threshold[0] + threshold[1] * pair.range) ** 2
    return point, distance, (tolerance / (tolerance + distance**2)) ** 2


@kernel
def inliers(pairs: np.ndarray, motion: Motion, features: int) -> np.ndarray:
    """For each feature, how well it lies on the map, from 0 to 1."""
    result = np.zeros(features)
    for i, pair in enumerate(pairs):
        first_plane = result[pair.feature] if i > 0 and pairs[i - 1].feature == pair.feature else 1.0
        result[pair.feature] = first_plane * residual(pair, motion, (0.0, 0.0))[2]
    return result


@kernel
def anchor_information(pairs: np.ndarray, motion: Motion) -> np.ndarray:
    """How firmly the anchors would hold each direction of the LiDAR frame, if all were inliers."""
    information = np.zeros((3, 3))
    for pair in pairs:
        if pair.standing == Standing.ANCHOR.value:
            normal = rotate_back(motion.pose, load(pair.normal))
            for row in range(3):
                for column in range(3):
                    information[row, column] += normal[row] * normal[column] / pair.variance
    return information


@kernel
def linearize(
    pairs: np.ndarray, motion: Motion, threshold: Threshold, weak: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A whitened column for each correspondence, with its Jacobian and then its residual; and the weights.

    Thousands of slightly tilted walls would outvote the one that faces down a corridor. So a normal that is
    nearly square to one of the `weak` directions is taken as exactly square.
    """
    terms, weights = np.empty((RESIDUAL + 1, len(pairs))), np.empty(len(pairs))
    for i, pair in enumerate(pairs):
        point, distance, weights[i] = residual(pair, motion, threshold)
        normal, whitener = rotate_back(motion.pose, load(pair.normal)), 1 / math.sqrt(pair.variance)
        for direction in weak:
            if abs(dot(normal, load(direction))) < GLANCING:
                normal = across(normal, load(direction))
        shift, time = scale(normal, whitener), true_time(motion, pair.time)
        turn = cross(point, shift)
        blocks = (shift, turn, scale(shift, time), scale(turn, time), scale(turn, time**2 / 2))
        for block, values in enumerate(blocks):
            store(terms[3 * block :, i], values)
        terms[RESIDUAL, i] = distance * whitener
    return terms, weights


@brief
def normal_equations(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The information, with the gradient as a last column. BLAS would wake its threads."""
    size, weighted = len(terms) - 1, np.empty(len(weights))
    equations = np.empty((size + 1, size + 1))
    for i in range(size + 1):
        for k in range(len(weights)):
            weighted[k] = weights[k] * terms[i, k]
        for j in range(i + 1):
            total = 0.0
            for k in range(len(weights)):
                total += weighted[k] * terms[j, k]
            equations[i, j] = equations[j, i] = total
    return equations[:size]
