"""What is known of a scan's motion before its points are looked at: the last motion, and other sensors."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import speed_error
from aquila_slam.core.jit import brief, inlined
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import EgoVelocity
from aquila_slam.core.vectors import dot, load, rotate, scale, store, subtract
from aquila_slam.odometry.matching import (
    ERROR,
    POSITION,
    ROTATION,
    TURN_ACCELERATION,
    UNKNOWNS,
    VELOCITY,
    multiply_out,
)

# As usual for a wheeled robot, along and about its own axes. It shakes far more than it steers.
ACCELERATION = ((1.0, 1.0, 3.0), (3.0, 3.0, 0.3))  # m/s^2, rad/s^2
TURN_RATE = 0.15  # rad/s: with nothing to see, a turn dies away
GYRO_NOISE = 0.02  # rad/s, its bias included
OUTLIER = 2.0  # standard deviations
TERMS = 16


class Prior(NamedTuple):
    previous: Motion
    twist_covariance: np.ndarray  # of the previous twist
    elapsed: float
    axes: np.ndarray  # rows, in the LiDAR frame: two level ones, then the robot's vertical
    ego_velocity: EgoVelocity | None = None
    turn_rate: float = math.nan  # a gyro's, about the robot's vertical

    def mean_twist(self, pose: np.ndarray) -> np.ndarray:
        return se3.log(se3.between(self.previous.pose, pose)) / self.elapsed

    def normal_equations(self, motion: Motion, stiffness: float) -> np.ndarray:
        """Nearly every term has heavy tails (Cauchy), so a jolt or a sudden turn is the LiDAR's to judge."""
        without_radar = self._replace(ego_velocity=None)  # one type, so that the kernel compiles once
        equations = multiply_out(_smoothness(without_radar, motion, self.mean_twist(motion.pose), stiffness))
        if radar := self.ego_velocity:
            miss = speed_error(radar, motion.twist)
            pull = radar.direction / (radar.variance + (miss / OUTLIER) ** 2)
            equations[VELOCITY : VELOCITY + 3, VELOCITY : VELOCITY + 3] += pull[:, None] * radar.direction
            equations[VELOCITY : VELOCITY + 3, ERROR] += pull * miss
        if not math.isnan(self.turn_rate):
            up, turning = self.axes[2], slice(VELOCITY + 3, VELOCITY + 6)
            miss = float(motion.twist[3:] @ up) - self.turn_rate
            pull = up / (GYRO_NOISE**2 + (miss / OUTLIER) ** 2)
            equations[turning, turning] += pull[:, None] * up
            equations[turning, ERROR] += pull * miss
        return equations


class KnownTwist(NamedTuple):
    """For placing a scan in a map, when odometry has already found the motion within it."""

    previous: Motion

    def normal_equations(self, motion: Motion, stiffness: float) -> np.ndarray:
        """No pull on the pose, but enough drag that it stays put where nothing holds it."""
        return np.diag(np.repeat([25.0, 1e9, 0.0], [VELOCITY, UNKNOWNS - VELOCITY, 1]))


@brief
def _smoothness(prior: Prior, motion: Motion, mean: np.ndarray, stiffness: float) -> np.ndarray:
    """The twist, at both ends of the interval between the scans, should be close to its mean."""
    terms, elapsed = np.zeros((UNKNOWNS + 1, TERMS)), prior.elapsed
    blank = iter(range(TERMS))
    for i in range(3):
        axis = load(prior.axes[i])
        for part in (0, 3):  # linear, then angular
            change, average = ACCELERATION[part // 3][i] * elapsed / 2, load(mean[part:])

            # Traffic alongside would drag the velocity ever farther from the poses, if that were forgiven.
            now = terms[:, next(blank)]
            store(now[VELOCITY + part :], axis)
            store(now[POSITION + part :], scale(axis, -1.0 / elapsed))
            _weigh(now, dot(axis, subtract(load(motion.twist[part:]), average)), change**2, part > 0)

            before = terms[:, next(blank)]
            store(before[POSITION + part :], scale(axis, 1.0 / elapsed))
            variance = (change**2 + dot(axis, rotate(prior.twist_covariance[part:, part:], axis))) / stiffness
            _weigh(before, dot(axis, subtract(average, load(prior.previous.twist[part:]))), variance)

        steadiness = terms[:, next(blank)]
        store(steadiness[TURN_ACCELERATION:], axis)
        _weigh(steadiness, dot(axis, load(motion.angular_acceleration)), ACCELERATION[1][i] ** 2)

    straightness, up = terms[:, next(blank)], load(prior.axes[2])
    store(straightness[ROTATION:], scale(up, 1.0 / elapsed))
    _weigh(straightness, dot(up, load(mean[3:])), TURN_RATE**2 / stiffness)
    return terms


@inlined
def _weigh(term: np.ndarray, error: float, variance: float, forgiving: bool = True) -> None:
    term[ERROR] = error
    for i in range(len(term)):
        term[i] /= math.sqrt(variance + forgiving * (error / OUTLIER) ** 2)
