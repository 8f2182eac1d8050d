"""Align one scan's features with a map, solving for the motion within the scan as well.

The anchors find the pose. What has been seen standing still refines it, where it agrees with them. What
has not yet been has only a faint say, so long as it could mislead weak anchors or another sensor.
"""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import brief
from aquila_slam.core.motion import Motion
from aquila_slam.estimation.factors import lidar
from aquila_slam.estimation.factors.lidar import RESIDUAL, Standing, Threshold
from aquila_slam.estimation.gate import GATE
from aquila_slam.estimation.local_map import Patches
from aquila_slam.estimation.state import POSE, POSITION, ROTATION, apart

MOST_ROUNDS = 10
CONVERGED = 0.015  # m moved in a round, under which its correspondences still hold
WEAK_SHARE = lidar.GLANCING**2  # of the position information: what glancing normals alone could give
DEGENERATE = 0.05  # m or rad of standard deviation
UNNOTICED = (0.0, 0.02, 0.2)  # m by which an object may have moved, by its `Standing`
CRAWL = 0.2  # m/s
TIGHT = (0.0, 0.0)
POSE_SIZE = POSE.stop


class Prior(NamedTuple):
    """What is known of the motion before the scan is looked at."""

    mean: Motion
    information: np.ndarray
    has_speed: bool = True  # from the radar or the wheels

    def at(self, motion: Motion) -> np.ndarray:
        return np.column_stack([self.information, self.information @ motion.minus(self.mean)])


class Registration(NamedTuple):
    motion: Motion
    equations: np.ndarray  # the normal equations at that motion
    anchors: np.ndarray  # their own share of those
    degenerate: np.ndarray  # unit rows in the LiDAR frame
    turns_freely: bool  # about some axis, as between two bare walls
    deviation: float  # m, of the position, in the direction held least
    inliers: np.ndarray  # for each feature, from 0 to 1


def register(
    patches: Patches, features: np.ndarray, guess: Motion, prior: Prior, threshold: Threshold
) -> Registration:
    """Associate, step and associate again, with a tighter threshold each round, until the motion settles."""
    motion = guess
    for _ in range(MOST_ROUNDS):
        start, pairs = motion, lidar.associate(patches, features, motion, threshold)
        strength, directions = np.linalg.eigh(lidar.anchor_information(pairs, motion))
        weak = np.ascontiguousarray(directions.T[strength <= WEAK_SHARE * strength.sum()])
        # Firm anchors would show at once if what agrees with them were moving. Absent ones leave no choice.
        is_believed = strength[0] > UNNOTICED[1] ** -2 or (
            strength[0] < DEGENERATE**-2 and not prior.has_speed
        )
        unnoticed = np.array(UNNOTICED)[[0, 1, 2 - is_believed, 2]]
        for _ in range(2):
            pulls = prior.at(motion)
            equations = _equations(pairs, motion, pulls, threshold, weak, unnoticed)
            total = equations[0] + pulls
            step = -np.linalg.solve(total[:, :RESIDUAL], total[:, RESIDUAL])
            motion = motion.plus(step)
        unrest = apart(start.pose, motion.pose) / CONVERGED
        if threshold == TIGHT and unrest < 1:
            break
        threshold = TIGHT if unrest < GATE else (threshold[0] / 2, threshold[1] / 2)
    equations[:, :, RESIDUAL] += equations[:, :, :RESIDUAL] @ step
    # Keeping pace looks like a standstill. So there, even what was seen still cannot vouch for the pose.
    vouching = np.array(UNNOTICED)[[0, 1 if np.linalg.norm(motion.twist[:3]) > CRAWL else 2, 2, 2]]
    held = _equations(pairs, motion, prior.at(motion), threshold, weak, vouching)[0]
    strength, directions = np.linalg.eigh(held[POSITION, POSITION])
    return Registration(
        motion._replace(pose=se3.orthonormal(motion.pose)),
        equations[0],
        equations[1],
        directions.T[strength < DEGENERATE**-2],
        np.linalg.eigvalsh(held[ROTATION, ROTATION])[0] < DEGENERATE**-2,
        max(strength[0], 1.0) ** -0.5,
        lidar.inliers(pairs, motion, len(features)),
    )


def _equations(
    pairs: np.ndarray,
    motion: Motion,
    prior: np.ndarray,
    threshold: Threshold,
    weak: np.ndarray,
    unnoticed: np.ndarray,
) -> np.ndarray:
    """Those of all the correspondences, and those of the anchors alone."""
    terms, weights = lidar.linearize(pairs, motion, threshold, weak)
    anchors = lidar.normal_equations(terms, weights * (pairs["standing"] == Standing.ANCHOR))
    covariance = np.linalg.inv(anchors[:, :RESIDUAL] + prior[:, :RESIDUAL])
    step = -covariance @ (anchors[:, RESIDUAL] + prior[:, RESIDUAL])
    movable = lidar.normal_equations(
        terms, _weights_of_movables(pairs, terms, weights, step, covariance, unnoticed)
    )
    return np.stack([anchors + movable, anchors])


@brief
def _weights_of_movables(
    pairs: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    step: np.ndarray,
    covariance: np.ndarray,
    unnoticed: np.ndarray,
) -> np.ndarray:
    """Given the step that the anchors alone would take. An object's correspondences share one say."""
    result = np.zeros(len(pairs))
    information = np.zeros((len(unnoticed), 2 + (pairs["object"].max() if len(pairs) else 0)))
    for pair in pairs:
        information[pair.standing, pair.object] += 1 / pair.variance
    for i, pair in enumerate(pairs):
        if pair.standing == Standing.ANCHOR.value:
            continue
        innovation, variance = terms[RESIDUAL, i], 1.0
        for row in range(RESIDUAL):
            innovation += terms[row, i] * step[row]
        for row in range(POSE_SIZE):
            for column in range(POSE_SIZE):
                variance += terms[row, i] * covariance[row, column] * terms[column, i]
        if innovation**2 < GATE**2 * variance:
            result[i] = weights[i] / (
                1 + unnoticed[pair.standing] ** 2 * information[pair.standing, pair.object]
            )
    return result
