"""One scan's landmarks, and how well they lie on a submap's."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.mapping.submap import Submap
from aquila_slam.odometry.matching import Slack
from aquila_slam.odometry.priors import KnownTwist
from aquila_slam.odometry.registration import register
from aquila_slam.odometry.search import coverage_weights

LANDMARK_RANGE = 35.0  # m
NEAR = (0.1, 0.005)  # m and rad of slack, for a pose that is being followed
MATCHED = 0.1  # agreement, above which a feature lies on the map
FEWEST = 30  # upright features, without which nothing is proven


class Fix(NamedTuple):
    T_submap_lidar: np.ndarray
    fit: float  # the share of the upright things in view that the submap has
    pinned: bool  # in every direction


class Glance(NamedTuple):
    features: np.ndarray
    motion: Motion  # in the odometry frame
    mount: np.ndarray  # T_robot_lidar

    @staticmethod
    def of(features: np.ndarray, motion: Motion, mount: np.ndarray) -> "Glance":
        near = features.compress(
            np.einsum("ij,ij->i", features["point"], features["point"]) < LANDMARK_RANGE**2
        )
        near["doubt"] = 0.0
        return Glance(near, motion, mount)

    def fix_in(self, submap: Submap, T_submap_lidar: np.ndarray, slack: Slack = NEAR) -> Fix:
        guess = self.motion._replace(pose=T_submap_lidar)
        aligned = register(submap.landmarks.patches, self.features, guess, KnownTwist(guess), slack)
        weights = coverage_weights(self.features, self.mount[2, :3])
        fit = float(weights @ (aligned.agreement > MATCHED)) if np.count_nonzero(weights) >= FEWEST else 0.0
        return Fix(aligned.motion.pose, fit, len(aligned.blind_directions) == 0)


def are_close(pose: np.ndarray, other: np.ndarray, metres: float, radians: float) -> bool:
    step = se3.log(se3.between(pose, other))
    return math.dist(pose[:3, 3], other[:3, 3]) < metres and math.hypot(*step[3:]) < radians
