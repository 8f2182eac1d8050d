"""What is known of the radar's mount, clock and conventions."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from aquila_slam.core import se3


class Unknown(IntEnum):
    X = 0
    Y = 1
    YAW = 2
    DELAY = 3


BY_EYE = np.array([0.25, 0.25, math.radians(5.0), 0.1])  # standard deviations, by `Unknown`


@dataclass(frozen=True)
class Calibration:
    T_lidar_radar: np.ndarray
    delay: float = 0.0  # s by which the radar's stamps trail the LiDAR's clock
    deviations: np.ndarray = field(default_factory=BY_EYE.copy)
    estimated: np.ndarray = field(default_factory=lambda: np.zeros(len(Unknown), bool))
    learnt: np.ndarray = field(default_factory=lambda: np.zeros(len(Unknown)))  # by how much, in this run
    # For azimuth, then Doppler: 1 as the messages have it, -1 reversed, and 0 while taken on trust.
    signs: np.ndarray = field(default_factory=lambda: np.zeros(2))
    trusted: bool = True  # False while it disagrees with the LiDAR, and is set aside

    @property
    def yaw(self) -> float:
        return math.atan2(self.T_lidar_radar[1, 0], self.T_lidar_radar[0, 0])

    @property
    def factors(self) -> np.ndarray:
        """What to multiply azimuth and Doppler by."""
        return np.where(self.signs < 0, -1.0, 1.0)


def mounted_at(x: float, y: float, z: float, yaw: float, like: np.ndarray | None) -> np.ndarray:
    """T_lidar_radar. Its roll and pitch, which driving does not reveal, are those of `like`."""
    like = np.eye(4) if like is None else like
    mount = se3.from_parts((0, 0, 0), (0, 0, yaw - math.atan2(like[1, 0], like[0, 0]))) @ like
    mount[:3, 3] = x, y, z
    return mount
