"""Drivers disagree on the signs of azimuth and of Doppler. The drive tells which this one uses."""

from dataclasses import replace

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.support import supporting_points
from aquila_slam.sync.returns import placed

MEMORY = 400.0  # votes
QUORUM, MAJORITY = 15.0, 2.0
TELLING = 0.15  # of the supported returns, that must be supported under one sign only
SLAB = (-0.15, 1.5)  # m above the radar, between which there is little ground or canopy


class Ballot:
    def __init__(self, sign: float) -> None:
        self.sign = sign
        self._votes = np.zeros(3)  # as reported, reversed, and either

    def add(self, as_reported: np.ndarray, when_reversed: np.ndarray, weight: float = 1.0) -> None:
        """Which returns make sense each way."""
        votes = [as_reported & ~when_reversed, when_reversed & ~as_reported, as_reported & when_reversed]
        fading = min(1.0, MEMORY / max(self._votes.sum(), 1.0))
        self._votes = fading * self._votes + weight * np.sum(votes, axis=1)
        fewer, more = sorted(self._votes[:2])
        if more > max(MAJORITY * fewer + QUORUM, TELLING * self._votes.sum()):
            self.sign = float(np.sign(self._votes[0] - self._votes[1]))


def supported_either_way(
    rows: np.ndarray, xyz: np.ndarray, calibration: Calibration, stamp: float
) -> list[np.ndarray]:
    """Which returns the LiDAR has something for: with their azimuths as reported, and reversed."""
    up, origin = calibration.T_lidar_radar[:3, 2].copy(), calibration.T_lidar_radar[:3, 3]
    height = xyz @ up - origin @ up
    xyz, in_slab = xyz.copy(), (height > SLAB[0]) & (height < SLAB[1])
    readings = (replace(calibration, signs=np.array([sign, calibration.signs[1]])) for sign in (1.0, -1.0))
    return [supporting_points(placed(rows, reading, stamp), xyz, in_slab, up) >= 0 for reading in readings]
