"""What is known of a scan's motion before its points are looked at: the last motion, and the radar."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import sensor_velocity
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import EgoVelocity
from aquila_slam.odometry.matching import POSE, TURN_ACCELERATION, TWIST, UNKNOWNS

# Soft, so that a turn on the spot or a bump is the LiDAR's to judge.
ACCELERATION = np.repeat([3.0, 3.0], 3)  # m/s^2, rad/s^2
TURN_RATE = 0.3  # rad/s: with nothing to see, a turn dies away
RADAR_FLOOR = 0.04  # m/s, left by clock error however many returns agree
RADAR_OUTLIER = 3.0  # standard deviations


class Prior(NamedTuple):
    previous: Motion
    elapsed: float
    ego_velocity: EgoVelocity | None = None
    knows_twist: bool = True  # false at the start, and after losing track

    def mean_twist(self, pose: np.ndarray) -> np.ndarray:
        return se3.log(se3.between(self.previous.pose, pose)) / self.elapsed

    def normal_equations(self, motion: Motion, stiffness: float) -> tuple[np.ndarray, np.ndarray]:
        """The twist, at both ends of the interval between the scans, should be close to its mean."""
        mean = self.mean_twist(motion.pose)
        now, before = _TWIST_ROWS - _POSE_ROWS / self.elapsed, _POSE_ROWS / self.elapsed
        weight = (ACCELERATION * self.elapsed / 2) ** -2.0
        jacobian = np.concatenate([now, before, _ACCELERATION_ROWS, before[3:]])
        error = np.concatenate([motion.twist - mean, mean - self.previous.twist, motion.angular_acceleration, mean[3:]])
        weights = np.concatenate([weight, weight * (stiffness if self.knows_twist else 1e-4), ACCELERATION[3:] ** -2.0, np.full(3, stiffness / TURN_RATE**2)])
        weighted = jacobian.T * weights
        if self.ego_velocity is not None:
            return self._with_radar(weighted @ jacobian, weighted @ error, motion, self.ego_velocity)
        return weighted @ jacobian, weighted @ error

    def _with_radar(
        self, hessian: np.ndarray, gradient: np.ndarray, motion: Motion, radar: EgoVelocity
    ) -> tuple[np.ndarray, np.ndarray]:
        information = softened(radar)
        error = sensor_velocity(motion.twist, radar.origin) - radar.velocity
        x, y, z = radar.origin
        jacobian = np.array([[1, 0, 0, 0, z, -y], [0, 1, 0, -z, 0, x], [0, 0, 1, y, -x, 0]])
        weighted = jacobian.T @ information / (1.0 + error @ information @ error / RADAR_OUTLIER**2)
        hessian[TWIST, TWIST] += weighted @ jacobian
        gradient[TWIST] += weighted @ error
        return hessian, gradient


def softened(radar: EgoVelocity) -> np.ndarray:
    """The radar's information, less for what its age and clock error can have changed."""
    floor = RADAR_FLOOR**2 + (0.5 * radar.time) ** 2
    return np.linalg.solve(np.eye(3) + floor * radar.information, radar.information)


_POSE_ROWS, _TWIST_ROWS, _ACCELERATION_ROWS = (np.eye(UNKNOWNS)[part] for part in (POSE, TWIST, TURN_ACCELERATION))
