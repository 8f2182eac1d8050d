"""Align one scan's features with the local map, solving for the motion within the scan as well."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.odometry.local_map import Patches
from aquila_slam.odometry.matching import (
    POSE,
    POSITION,
    ROTATION,
    TURN_ACCELERATION,
    TWIST,
    Slack,
    agreement,
    match,
    normal_equations,
    position_information,
)
from aquila_slam.odometry.priors import Prior

NO_SLACK = (0.0, 0.0)
MAX_ROUNDS, STEPS_PER_ROUND = 8, 2
SETTLED = (0.01, 0.002)  # m and rad moved in a round, under which its matches still hold
WEAK_SHARE = 0.05  # of the position information, under which a direction is guarded against noise
BLIND_SIGMA = 0.05  # m


class Alignment(NamedTuple):
    motion: Motion
    covariance: np.ndarray
    blind_directions: np.ndarray
    agreement: np.ndarray  # for each feature


def register(patches: Patches, features: np.ndarray, guess: Motion, prior: Prior, slack: Slack) -> Alignment:
    """Match, step and match again, with less slack each round, until the motion settles."""
    motion, unguarded = guess, np.empty((0, 3))
    for _ in range(MAX_ROUNDS):
        coarse = slack != NO_SLACK
        matches = match(patches, features, motion, slack, 2 if coarse else 1)
        strength, directions = np.linalg.eigh(position_information(matches, motion, slack, unguarded))
        weak = np.ascontiguousarray(directions.T[strength <= WEAK_SHARE * strength.sum()])
        held = position_information(matches, motion, slack, weak)
        weakest, moved = directions[:, 0], np.zeros(6)
        for _ in range(STEPS_PER_ROUND):
            hessian, gradient = normal_equations(matches, motion, slack, weak)
            # Doubt shares out the say among the features. It must not hand that say to the prediction.
            stiffness = (weakest @ hessian[POSITION, POSITION] @ weakest + BLIND_SIGMA**-2) / (weakest @ held @ weakest + BLIND_SIGMA**-2)
            prior_hessian, prior_gradient = prior.normal_equations(motion, stiffness)
            step = -np.linalg.solve(hessian + prior_hessian, gradient + prior_gradient)
            motion = Motion(
                motion.pose @ se3.exp(step[POSE]),
                motion.twist + step[TWIST],
                motion.angular_acceleration + step[TURN_ACCELERATION],
            )
            moved += step[POSE]
        shift, turn = (float(np.linalg.norm(moved[part])) for part in (POSITION, ROTATION))
        if not coarse and shift < SETTLED[0] and turn < SETTLED[1]:
            break
        slack = NO_SLACK if shift < 5 * SETTLED[0] and turn < 5 * SETTLED[1] else (slack[0] / 2, slack[1] / 2)
    return Alignment(
        motion._replace(pose=se3.orthonormal(motion.pose)),
        np.linalg.inv(hessian + prior_hessian)[: TWIST.stop, : TWIST.stop],
        weak[np.diag(weak @ held @ weak.T) < BLIND_SIGMA**-2],
        agreement(matches, motion, NO_SLACK, len(features)),
    )
