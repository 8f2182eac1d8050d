"""A robot on wheels follows the ground: it neither rises from that nor tumbles, and seldom skids."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.estimation.factors.doppler import Doppler
from aquila_slam.estimation.state import NOW, TWIST, Factor, Linearized, State, blank

ROCKING = 0.1  # m/s and rad/s, as a standard deviation
SLIP, AXLE = 0.02, 1.0  # rad from its heading to its course, and m from its origin to what it turns about


class Rolling(NamedTuple):
    T_robot_lidar: np.ndarray
    sensor: str = "ground"

    def linearize(self, before: State, now: State) -> Linearized:
        """The residuals are the robot's climb, and its rates of roll and pitch."""
        jacobian = blank(3)
        jacobian[:, NOW, TWIST] = se3.adjoint(self.T_robot_lidar)[2:5] / ROCKING
        return Linearized(jacobian[:, NOW, TWIST] @ now.motion.twist, jacobian)


class Grip(NamedTuple):
    """It drives the way that it faces. The gate sets this aside for a robot that can move sideways."""

    T_base_lidar: np.ndarray
    twist: np.ndarray  # roughly the LiDAR's
    sensor: str = "grip"

    def linearize(self, before: State, now: State) -> Linearized:
        to_base = se3.adjoint(self.T_base_lidar)
        forward, *_, turn_rate = to_base @ self.twist
        jacobian = blank(1)
        jacobian[:, NOW, TWIST] = to_base[1] / math.hypot(ROCKING, SLIP * forward, AXLE * turn_rate)
        return Linearized(jacobian[:, NOW, TWIST] @ now.motion.twist, jacobian)


def grip_factors(T_base_lidar: np.ndarray, twist: np.ndarray, measured: list[Factor]) -> list[Factor]:
    """None beside a radar that faces more sideways than not: an assumption must not pull at a measurement."""
    for factor in measured:
        if isinstance(factor, Doppler):
            ahead, aside, _ = np.abs(T_base_lidar[:3, :3] @ factor.calibration.T_lidar_radar[:3, 0])
            if aside > ahead:
                return []
    return [Grip(T_base_lidar, twist)]
