"""A robot on wheels follows the ground: it neither rises from that nor tumbles."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.estimation.state import NOW, TWIST, Linearized, State, blank

ROCKING = 0.1  # m/s and rad/s, as a standard deviation


class Rolling(NamedTuple):
    T_robot_lidar: np.ndarray
    sensor: str = "ground"

    def linearize(self, before: State, now: State) -> Linearized:
        """The residuals are the robot's climb, and its rates of roll and pitch."""
        jacobian = blank(3)
        jacobian[:, NOW, TWIST] = se3.adjoint(self.T_robot_lidar)[2:5] / ROCKING
        return Linearized(jacobian[:, NOW, TWIST] @ now.motion.twist, jacobian)
