"""Refine the pose on static points alone, and add them to the map."""

from collections import deque

import numpy as np

from aquila_slam.core.records import Estimate, JudgedScan, SegmentedScan, Verdict
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.submap import Submap
from aquila_slam.odometry.odometry import Odometry

MEMORY = 120.0  # s
AT_REST = 0.06  # m over the last 20 scans


class Mapper:
    def __init__(self, settings: Settings, from_here: bool = False) -> None:
        """The map frame is segmentation's odometry frame or, with `from_here`, starts at the next scan."""
        self._settings, self._from_here = settings, from_here
        self._atlas = Atlas(settings)
        self._odometry: Odometry | None = None
        self._last: SegmentedScan | None = None
        self._recent_positions: deque[np.ndarray] = deque(maxlen=20)
        self._unmapped: JudgedScan | None = None  # each scan waits for the next, which may correct its twist

    def process(self, scan: JudgedScan) -> Estimate:
        estimate = self.locate(scan)
        self.extend(scan)
        return estimate

    def locate(self, scan: JudgedScan) -> Estimate:
        segmented, quick = scan.segmented, scan.segmented.estimate
        origin = segmented.mount if self._from_here else quick.motion.pose
        odometry = self._odometry = self._odometry or Odometry(self._settings, origin, MEMORY)
        guess = None
        if odometry.latest and self._last and self._last.began == segmented.began:
            guess = quick.motion.carried(self._last.estimate.motion.pose, odometry.latest.motion.pose)
        features = segmented.features.compress(scan.verdict[segmented.feature_points] == Verdict.STATIC)
        if self._at_rest(quick):  # nothing can keep pace with a robot at rest
            features["doubt"] = 0.0
        radar = [scan.ego_velocity] if scan.ego_velocity else []
        estimate = odometry.align(features, quick.stamp, radar, guess)
        odometry.insert(features)
        self._last = segmented
        return estimate

    def extend(self, scan: JudgedScan) -> None:
        """Add to the maps. This follows `locate`, so that a pose need not wait for it."""
        if self._unmapped and self._odometry and self._odometry.previous:
            self._atlas.add(self._unmapped, self._odometry.previous.motion)
        self._unmapped = scan

    def _at_rest(self, quick: Estimate) -> bool:
        self._recent_positions.append(quick.motion.pose[:3, 3])
        return bool(np.linalg.norm(self._recent_positions[-1] - self._recent_positions[0]) < AT_REST)

    def submaps(self, complete: bool = True) -> list[Submap]:
        """Safe to read while mapping goes on. Only if `complete` is the latest scan in them."""
        if complete and self._unmapped and self._odometry and self._odometry.latest:
            self._atlas.add(self._unmapped, self._odometry.latest.motion)
            self._unmapped = None
        return [submap.snapshot() for submap in self._atlas.submaps]
