"""A robot's twist changes gradually, and its sensors' biases slowly."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.estimation.state import (
    ACCELERATION,
    BEFORE,
    BIASES,
    NOW,
    POSE,
    SIZE,
    TURN_ACCELERATION,
    TWIST,
    VELOCITY,
    Linearized,
    State,
)

LEAST_ACCELERATION = 0.7  # m/s^2 and rad/s^2, as a standard deviation
ANGLE_DRIFT, FORCE_DRIFT = 2e-4, 3e-3  # rad/s or rad, and m/s^2, in a second. Gravity turns as the map tilts.
SURGE = 2.0  # s for which an acceleration lasts
JERK = LEAST_ACCELERATION * math.sqrt(2 / SURGE)  # the drift that keeps its deviation steady
DRIFT = np.repeat([ANGLE_DRIFT, FORCE_DRIFT, ANGLE_DRIFT, JERK], [3, 6, 2, 3])

_CONSTANT = np.zeros((SIZE, 2, SIZE))
_CONSTANT[:, NOW] = np.eye(SIZE)
_CONSTANT[POSE, :, TWIST] = -np.eye(6)[:, None] / 2
_CONSTANT[TWIST, BEFORE, TWIST] = -np.eye(6)
_CONSTANT[BIASES, BEFORE, BIASES] = -np.eye(len(DRIFT))


class Smoothness(NamedTuple):
    """The acceleration is a part that lasts, as in pulling away, and white noise on top of that."""

    acceleration: np.ndarray  # its standard deviation along and about each axis, as lately seen
    elapsed: float

    def linearize(self, before: State, now: State) -> Linearized:
        moved = se3.log(se3.between(before.motion.pose, now.motion.pose))
        residuals, jacobian = np.empty(SIZE), _CONSTANT.copy()
        residuals[POSE] = moved / self.elapsed - (before.motion.twist + now.motion.twist) / 2
        residuals[TWIST] = now.motion.twist - before.motion.twist
        residuals[TURN_ACCELERATION] = now.motion.angular_acceleration
        residuals[BIASES] = now.biases - before.biases
        lasting = math.exp(-self.elapsed / SURGE)
        residuals[VELOCITY] -= now.bias(ACCELERATION) * self.elapsed
        residuals[ACCELERATION] = now.bias(ACCELERATION) - lasting * before.bias(ACCELERATION)
        jacobian[VELOCITY, NOW, ACCELERATION] = -self.elapsed * np.eye(3)
        jacobian[ACCELERATION, BEFORE, ACCELERATION] *= lasting
        jacobian[POSE, NOW, POSE] = se3.log_jacobian(moved) / self.elapsed
        jacobian[POSE, BEFORE, POSE] = -se3.log_jacobian(-moved) / self.elapsed
        change = self.acceleration * self.elapsed
        deviations = np.concatenate(
            [change / 12**0.5, change, self.acceleration[3:], DRIFT * self.elapsed**0.5]
        )
        return Linearized(residuals / deviations, jacobian / deviations[:, None, None])
