"""What is known of a scan's motion before its points are looked at: the last motion, and the radar."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import speed_error
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import EgoVelocity
from aquila_slam.odometry.matching import POSE, TURN_ACCELERATION, TWIST, UNKNOWNS, VELOCITY

# As usual for a wheeled robot: along x, y and z, then about them. It shakes far more than it steers.
ACCELERATION = np.array([1.0, 1.0, 3.0, 3.0, 3.0, 0.3])  # m/s^2, rad/s^2
TURN_RATE = 0.15  # rad/s: with nothing to see, a turn dies away
OUTLIER = 2.0  # standard deviations

_POSE, _TWIST, _TURN_ACCELERATION = (np.eye(UNKNOWNS)[part] for part in (POSE, TWIST, TURN_ACCELERATION))


class Prior(NamedTuple):
    previous: Motion
    elapsed: float
    levelling: np.ndarray  # 6x6: turns a twist into axes whose z is the robot's vertical
    twist_covariance: np.ndarray  # of the previous twist
    ego_velocity: EgoVelocity | None = None

    def mean_twist(self, pose: np.ndarray) -> np.ndarray:
        return se3.log(se3.between(self.previous.pose, pose)) / self.elapsed

    def normal_equations(self, motion: Motion, stiffness: float) -> tuple[np.ndarray, np.ndarray]:
        """The twist, at both ends of the interval between the scans, should be close to its mean.

        Every term has heavy tails (Cauchy), so a jolt or a turn on the spot is still the LiDAR's to judge.
        """
        mean, change = self.mean_twist(motion.pose), ACCELERATION * self.elapsed / 2
        in_steps, by_pose = self.levelling / change[:, None], _POSE / self.elapsed
        doubt = np.diag(self.levelling @ self.twist_covariance @ self.levelling.T)
        remembered = self.levelling * np.sqrt(stiffness / (change**2 + doubt))[:, None]
        steadiness = self.levelling[3:, 3:] / ACCELERATION[3:, None]
        straightness = self.levelling[5:] * stiffness**0.5 / TURN_RATE
        jacobian = np.concatenate([in_steps @ (_TWIST - by_pose), remembered @ by_pose, steadiness @ _TURN_ACCELERATION, straightness @ by_pose])
        error = np.concatenate([in_steps @ (motion.twist - mean), remembered @ (mean - self.previous.twist), steadiness @ motion.angular_acceleration, straightness @ mean])
        weighted = jacobian.T / (1.0 + (error / OUTLIER) ** 2)
        hessian, gradient = weighted @ jacobian, weighted @ error
        if radar := self.ego_velocity:
            miss = speed_error(radar, motion.twist)
            pull = radar.direction / (radar.variance + (miss / OUTLIER) ** 2)
            hessian[VELOCITY, VELOCITY] += np.outer(pull, radar.direction)
            gradient[VELOCITY] += pull * miss
        return hessian, gradient
