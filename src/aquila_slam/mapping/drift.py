"""How far the odometry may have drifted since a keyframe."""

import math

import numpy as np

from aquila_slam.core.records import Estimate, Support

# The estimator's covariance has only what is independent from scan to scan. These are the errors that last.
SCALE_ERROR, BLIND_SCALE_ERROR, CURVATURE_ERROR = 0.005, 0.03, 1e-4  # m and rad, for each m
LASTING = 100.0  # m, for which they do
LEAST = 0.1  # m of travel that any edge is charged for


class Drift:
    def __init__(self, estimate: Estimate) -> None:
        self._first, self._latest = estimate, estimate
        self._blind = np.zeros((3, 3))  # m travelled along each direction that the geometry left free
        self.travelled = 0.0

    def add(self, estimate: Estimate) -> None:
        pose = estimate.motion.pose
        step = math.dist(pose[:3, 3], self._latest.motion.pose[:3, 3])
        free = np.eye(3) if estimate.support != Support.HELD else estimate.blind_directions @ pose[:3, :3].T
        self._blind += step * free.T @ free
        self._latest, self.travelled = estimate, self.travelled + step

    def covariance(self, T_odom_robot: np.ndarray) -> np.ndarray:
        """Along the robot's axes: what the estimator's covariance has grown by, and what lasts."""
        growth, directions = np.linalg.eigh(_in_odom(self._latest) - _in_odom(self._first))
        covariance = directions * np.maximum(growth, 0.0) @ directions.T
        covariance += usual_drift(self.travelled)
        covariance[:3, :3] += LASTING * BLIND_SCALE_ERROR**2 * self._blind
        turn = np.kron(np.eye(2), T_odom_robot[:3, :3])
        return turn.T @ covariance @ turn


def usual_drift(travelled: float) -> np.ndarray:
    """The covariance that so many metres add, however well each scan is held."""
    return LASTING * max(travelled, LEAST) * np.diag(np.repeat([SCALE_ERROR, CURVATURE_ERROR], 3) ** 2)


def _in_odom(estimate: Estimate) -> np.ndarray:
    turn = np.kron(np.eye(2), estimate.motion.pose[:3, :3])
    return turn @ estimate.covariance[:6, :6] @ turn.T
