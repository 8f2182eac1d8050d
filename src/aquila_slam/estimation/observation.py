"""What the estimator is given of one scan."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.core.voxels import number_voxels
from aquila_slam.estimation.factors.doppler import Doppler
from aquila_slam.estimation.factors.standstill import feels_nothing
from aquila_slam.estimation.gate import FEW
from aquila_slam.estimation.state import Factor
from aquila_slam.perception.features import is_upright

REGION = 2.0  # m


class Observation(NamedTuple):
    stamp: float
    features: np.ndarray
    votes: np.ndarray  # each feature's say in how well the scan fits
    span: float  # s, of its stated times
    up: np.ndarray
    factors: list[Factor]  # of the other sensors
    shaking: np.ndarray  # the standard deviation of the acceleration that an IMU feels, by part of the twist
    is_quiet: bool  # its gyro feels nothing

    @staticmethod
    def of(frame: Frame, factors: list[Factor]) -> "Observation":
        features, up = frame.features, frame.up.copy()
        shaking = np.r_[frame.imu["force"].std(axis=0) if len(frame.imu) else np.zeros(3), np.zeros(3)]
        votes = votes_of(features, up)
        return Observation(
            frame.stamp, features, votes, frame.span, up, factors, shaking, feels_nothing(frame)
        )

    @property
    def doppler(self) -> Doppler | None:
        return next((each for each in self.factors if isinstance(each, Doppler)), None)

    @property
    def static_returns(self) -> int:
        """How many of the radar's agree on a speed, up to as many as make that sure."""
        return min(len(self.doppler.returns), 2 * FEW) if self.doppler else 0

    def fit(self, inliers: np.ndarray) -> float:
        """The share of the votes that are for inliers. With next to no votes, it is a half."""
        return float((self.votes @ inliers + FEW / 2) / (self.votes.sum() + FEW))


def votes_of(features: np.ndarray, up: np.ndarray) -> np.ndarray:
    """One for each region of upright anchors, and at most one for each object that could move.

    Level ground fits wherever the robot is, and has none.
    """
    upright, anchor = is_upright(features, up) & ~features["is_tracked"], features["is_anchor"]
    groups = np.where(
        anchor, number_voxels(features["point"], REGION), len(features) + 1 + features["object"]
    )
    return upright / np.maximum(np.bincount(groups, upright)[groups], np.where(anchor, 1, FEW))
