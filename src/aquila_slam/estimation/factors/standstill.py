"""Wheels shake a robot, so a gyro that feels nothing at all says that it stands."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.estimation.gate import FEW
from aquila_slam.estimation.state import NOW, TWIST, Linearized, State, blank

QUIET = 0.005  # rad/s of standard deviation, in the gyro and so in what may be left of the twist


class Standstill(NamedTuple):
    sensor: str = "standstill"

    def linearize(self, before: State, now: State) -> Linearized:
        jacobian = blank(6)
        jacobian[:, NOW, TWIST] = np.eye(6) / QUIET
        return Linearized(now.motion.twist / QUIET, jacobian)


def feels_nothing(frame: Frame) -> bool:
    rates = frame.imu["turn_rate"]
    return len(rates) >= FEW and bool(rates.std(axis=0).max() < QUIET)
