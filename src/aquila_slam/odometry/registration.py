"""Align one scan's features with the local map, solving for the motion within the scan as well."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.odometry.local_map import Patches
from aquila_slam.odometry.matching import (
    ERROR,
    POSE,
    TURN_ACCELERATION,
    TWIST,
    UNKNOWNS,
    Slack,
    agreement,
    linearise,
    match,
    multiply_out,
    position_information,
)
from aquila_slam.odometry.priors import KnownTwist, Prior

NO_SLACK = (0.0, 0.0)
MAX_ROUNDS, STEPS_PER_ROUND = 8, 2
SETTLED = (0.01, 0.002)  # m and rad moved in a round, under which its matches still hold
WEAK_SHARE = 0.05  # of the position information, under which a direction is guarded against noise
BLIND = 0.05**-2  # position information, under which a direction counts as unconstrained
NEAR_REST = 0.6  # m/s
NOWHERE = np.empty((0, 3))  # no directions


class Alignment(NamedTuple):
    motion: Motion
    covariance: np.ndarray
    blind_directions: np.ndarray
    grip: np.ndarray  # the position information of the features, doubts included
    agreement: np.ndarray  # for each feature


def register(
    patches: Patches, features: np.ndarray, guess: Motion, prior: Prior | KnownTwist, slack: Slack
) -> Alignment:
    """Match, step and match again, with less slack each round, until the motion settles."""
    motion, near_rest = guess, math.hypot(*prior.previous.twist[:3]) < NEAR_REST
    for _ in range(MAX_ROUNDS):
        coarse, start = slack != NO_SLACK, motion
        matches = match(patches, features, motion, slack, 2 if coarse else 1)
        strength, directions = np.linalg.eigh(position_information(matches, motion, slack, NOWHERE))
        weak = np.ascontiguousarray(directions.T[strength <= WEAK_SHARE * strength.sum()])
        held, weakest = position_information(matches, motion, slack, weak), directions[:, 0]
        for _ in range(STEPS_PER_ROUND):
            equations = multiply_out(linearise(matches, motion, slack, weak))
            grip = equations[:3, :3].copy()
            # Near rest nothing is proven yet. Doubt then shares out the say, but none goes to the prediction.
            undoubted = (weakest @ grip @ weakest + BLIND) / (weakest @ held @ weakest + BLIND)
            equations += prior.normal_equations(motion, stiffness=undoubted if near_rest else 1.0)
            motion = _stepped(motion, equations)
        moved = se3.log(se3.between(start.pose, motion.pose))
        unrest = max(math.hypot(*moved[:3]) / SETTLED[0], math.hypot(*moved[3:]) / SETTLED[1])
        if not coarse and unrest < 1:
            break
        slack = NO_SLACK if unrest < 5 else (slack[0] / 2, slack[1] / 2)
    return Alignment(
        motion._replace(pose=se3.orthonormal(motion.pose)),
        np.linalg.inv(equations[:UNKNOWNS, :UNKNOWNS])[: TWIST.stop, : TWIST.stop],
        weak[np.diag(weak @ held @ weak.T) < BLIND],
        grip,
        agreement(matches, motion, NO_SLACK, len(features)),
    )


def _stepped(motion: Motion, equations: np.ndarray) -> Motion:
    step = -np.linalg.solve(equations[:UNKNOWNS, :UNKNOWNS], equations[:UNKNOWNS, ERROR])
    pose, twist = motion.pose @ se3.exp(step[POSE]), motion.twist + step[TWIST]
    return Motion(pose, twist, motion.angular_acceleration + step[TURN_ACCELERATION:])
