"""Refine the pose on static points alone, and add them to the map."""

from collections import deque

import numpy as np

from aquila_slam.core.records import Estimate, JudgedScan, Verdict
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.submap import Submap
from aquila_slam.odometry.odometry import Odometry

MEMORY = 120.0  # s
AT_REST = 0.06  # m over the last 20 scans


class Mapper:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._atlas = Atlas(settings)
        self._odometry: Odometry | None = None
        self._last_quick_pose = np.eye(4)
        self._recent_positions: deque[np.ndarray] = deque(maxlen=20)
        self._unmapped: JudgedScan | None = None  # each scan waits for the next, which may correct its twist

    def process(self, scan: JudgedScan) -> Estimate:
        segmented, quick = scan.segmented, scan.segmented.estimate
        odometry = self._odometry = self._odometry or Odometry(self._settings, quick.motion.pose, MEMORY)
        guess = None
        if odometry.latest:
            guess = quick.motion.carried(self._last_quick_pose, odometry.latest.motion.pose)
        features = segmented.features.compress(scan.verdict[segmented.feature_points] == Verdict.STATIC)
        if self._at_rest(quick):  # nothing can keep pace with a robot at rest
            features["doubt"] = 0.0
        radar = [scan.ego_velocity] if scan.ego_velocity else []
        estimate = odometry.align(features, quick.stamp, radar, guess)
        odometry.insert(features)
        if self._unmapped and odometry.previous:
            self._atlas.add(self._unmapped, odometry.previous.motion)
        self._unmapped, self._last_quick_pose = scan, quick.motion.pose
        return estimate

    def _at_rest(self, quick: Estimate) -> bool:
        self._recent_positions.append(quick.motion.pose[:3, 3])
        return bool(np.linalg.norm(self._recent_positions[-1] - self._recent_positions[0]) < AT_REST)

    def submaps(self) -> list[Submap]:
        """With every scan so far in them."""
        if self._unmapped and self._odometry and self._odometry.latest:
            self._atlas.add(self._unmapped, self._odometry.latest.motion)
            self._unmapped = None
        return self._atlas.submaps
