"""Which of the speeds that the Doppler allows, if any, to believe."""

import numpy as np

from aquila_slam.core.doppler import speed_error
from aquila_slam.core.records import EgoVelocity
from aquila_slam.odometry.registration import BLIND, Alignment

STANDSTILL, CREEPING = 0.35, 0.7  # m/s
GATE = 3.0  # standard deviations
CHANGE = 0.15  # m/s, as a standard deviation: of the prediction
CONVINCING = 5  # returns
PERSISTENT = 2  # scans


def disagreement(radar: EgoVelocity, twist: np.ndarray) -> float:
    """In standard deviations."""
    return abs(speed_error(radar, twist)) / (radar.variance + CHANGE**2) ** 0.5


def agreeing(candidates: list[EgoVelocity], twist: np.ndarray, last: Alignment | None) -> EgoVelocity | None:
    """Traffic that keeps pace reads as a standstill, so that reading counts only for a blind LiDAR."""
    blind = last is not None and len(last.blind_directions) > 0
    usable = [radar for radar in candidates if blind or abs(radar.speed) > CREEPING]
    nearest = min(usable, key=lambda radar: disagreement(radar, twist), default=None)
    return nearest if nearest and disagreement(nearest, twist) < GATE else None


class RadarVeto:
    """Walls going by on both sides outweigh a LiDAR that has nothing to hold on to."""

    def __init__(self) -> None:
        self._protests = 0

    def corrected(self, twist: np.ndarray, candidates: list[EgoVelocity], last: Alignment) -> np.ndarray:
        best = next((radar for radar in candidates if abs(radar.speed) > STANDSTILL), None)
        if not best or not best.flanking or best.support < CONVINCING or disagreement(best, twist) < GATE / 2:
            self._protests = 0
            return twist
        slip = best.direction @ np.linalg.solve(last.grip + np.eye(3), best.direction)
        self._protests = self._protests + 1 if slip > 1 / (4 * BLIND) else 0
        if self._protests < PERSISTENT:
            return twist
        return twist - np.r_[speed_error(best, twist) * best.direction, 0.0, 0.0, 0.0]
