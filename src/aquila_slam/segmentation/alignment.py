"""Segmentation's own quick alignment, which also finds out whether inferred point times are real."""

from dataclasses import replace

import numpy as np

from aquila_slam.core.records import Estimate, SyncedScan
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.features import without_times
from aquila_slam.odometry.odometry import Odometry

MEMORY = 10.0  # s
LEAD = 0.03  # of summed fit, for one reading to take over
DECISIVE = 0.4
LONGEST_TRIAL = 50.0  # m


class QuickAlignment:
    """Clouds without times may be skewed, or already compensated. Both are tried until one fits better."""

    def __init__(self, settings: Settings, T_map_lidar: np.ndarray, times_inferred: bool) -> None:
        readings = (True, False) if times_inferred else (True,)
        self._odometries = {skewed: Odometry(settings, T_map_lidar, MEMORY) for skewed in readings}
        self._advantage = self._travelled = 0.0  # of the skewed reading
        self.skewed = True
        self.latest: Estimate | None = None
        self.previous: Estimate | None = None

    def align(self, features: np.ndarray, scan: SyncedScan) -> Estimate:
        estimates = {
            skewed: odometry.align(
                features if skewed else without_times(features),
                scan.stamp,
                scan.ego_velocities,
                aids=scan.aids,
            )
            for skewed, odometry in self._odometries.items()
        }
        if len(estimates) > 1 and self.latest:
            self._weigh(estimates[True], estimates[False], scan.stamp - self.latest.stamp)
        estimate, before = estimates[self.skewed], self._odometries[self.skewed].previous
        if before and self.latest:  # chained, so that a change of reading makes no jump
            pose = self.latest.motion.pose
            self.previous = replace(before, motion=before.motion._replace(pose=pose))
            estimate = replace(estimate, motion=estimate.motion.carried(before.motion.pose, pose))
        self.latest = estimate
        return estimate

    def insert(self, features: np.ndarray) -> None:
        for skewed, odometry in self._odometries.items():
            odometry.insert(features if skewed else without_times(features))

    def _weigh(self, skewed: Estimate, rigid: Estimate, elapsed: float) -> None:
        step = float(np.linalg.norm(skewed.motion.twist)) * elapsed
        if step < 0.02:  # at rest the two are the same
            return
        self._advantage += skewed.fit - rigid.fit
        self._travelled += step
        if abs(self._advantage) > LEAD:
            self.skewed = self._advantage > 0
        if abs(self._advantage) > DECISIVE or self._travelled > LONGEST_TRIAL:
            del self._odometries[not self.skewed]
