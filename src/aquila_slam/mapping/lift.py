"""A ride in a lift, of which a LiDAR sees nothing: only that doors shut the robot in, and open again."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.core.records import SAMPLE_GAP, Estimate
from aquila_slam.estimation.registration import CRAWL
from aquila_slam.mapping.graph import HEADROOM

SHUFFLE = 1.0  # m that a robot may move in one
SHORTEST, LONGEST = 4.0, 300.0  # s


class Ride(NamedTuple):
    estimates: list[Estimate]  # of the scans since the doors shut
    heights: np.ndarray | None  # at each of those, above the floor that it left, if an IMU felt them


class Lift:
    def __init__(self) -> None:
        self._was_outside = False
        self._estimates: list[Estimate] = []
        self._lifts: list[np.ndarray] = []  # rows of a stamp, and the specific force upward

    @property
    def is_shut(self) -> bool:
        return bool(self._estimates)

    def process(self, frame: Frame) -> Ride | None:
        """The ride, as the doors open."""
        estimates, estimate = self._estimates, frame.estimate
        if frame.is_enclosed:
            place = estimate.motion.pose[:2, 3]
            if estimates and math.dist(place, estimates[0].motion.pose[:2, 3]) > SHUFFLE:
                self._estimates, self._lifts, self._was_outside = [], [], False  # it is only a small room
            elif self._was_outside and (not estimates or estimate.stamp - estimates[0].stamp < LONGEST):
                estimates.append(estimate)
                self._lifts.append(np.c_[frame.imu["stamp"], frame.imu["force"] @ frame.up])
            return None
        lifts, self._estimates, self._lifts, self._was_outside = self._lifts, [], [], True
        if not estimates or estimate.stamp - estimates[0].stamp < SHORTEST:
            return None
        if math.hypot(*estimates[-1].motion.twist[:3]) > CRAWL:  # it drove into the open by itself
            return None
        heights = _heights(
            np.unique(np.concatenate(lifts), axis=0), np.array([each.stamp for each in estimates])
        )
        return None if heights is not None and abs(heights[-1]) < HEADROOM / 2 else Ride(estimates, heights)


def _heights(lifts: np.ndarray, stamps: np.ndarray) -> np.ndarray | None:
    """The car is at rest at both ends, so the mean force is gravity and bias together."""
    times, force = lifts.T
    if len(times) < 2 or np.diff(np.r_[stamps[0], times, stamps[-1]]).max() > SAMPLE_GAP or force.mean() < 5:
        return None
    spans = np.gradient(times)
    speeds = np.cumsum((force - np.average(force, weights=spans)) * spans)
    return np.interp(stamps, times, np.cumsum(speeds * spans))
