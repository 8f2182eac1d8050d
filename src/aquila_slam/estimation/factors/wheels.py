"""Wheel odometry measures the speed of the robot's origin, along its x axis."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import SAMPLE_GAP
from aquila_slam.estimation.state import NOW, TWIST, Factor, Linearized, State, blank

NOISE = 0.03  # m/s, and as much again for each m/s


class Wheels(NamedTuple):
    speed: float
    T_robot_lidar: np.ndarray
    sensor: str = "wheels"

    def linearize(self, before: State, now: State) -> Linearized:
        forward = se3.adjoint(self.T_robot_lidar)[:1]
        jacobian, deviation = blank(1), NOISE * (1 + abs(self.speed))
        jacobian[:, NOW, TWIST] = forward / deviation
        return Linearized((forward @ now.motion.twist - self.speed) / deviation, jacobian)


def wheel_factors(frame: Frame) -> list[Factor]:
    ages = frame.wheels["stamp"] - frame.stamp
    if not (np.abs(ages) < SAMPLE_GAP).any():
        return []
    return [Wheels(float(np.interp(0.0, ages, frame.wheels["speed"])), frame.mount)]
