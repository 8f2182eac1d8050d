"""What a run remembers of each scan, in a few bytes, since a robot may run for days."""

import copy
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.records import JudgedScan, Placement, Verdict
from aquila_slam.core.scan_logs import TrackLog, Trails


class Logbook:
    def __init__(self) -> None:
        self.stamps = array("d")
        self._submaps, self._poses = array("i"), array("d")
        self.tracks, self.trails = TrackLog(), Trails()
        self.calibration: Calibration | None = None
        self.unconstrained = self.radar_set_aside = 0  # scans
        self.skipped: Counter[str] = Counter()  # by reason
        self.seconds: dict[str, float] = defaultdict(float)  # by stage

    def add(self, placement: Placement | None, scan: JudgedScan) -> None:
        if placement is None:
            self.skipped["no known place in the map"] += 1
            return
        estimate = placement.estimate
        self.tracks.add(len(self.stamps), scan.tracks)
        self.trails.add(len(self.stamps), scan.segmented.xyz, scan.verdict != Verdict.STATIC)
        self.stamps.append(estimate.stamp)
        self._submaps.append(placement.submap)
        self._poses.extend(placement.T_submap_lidar.flat)
        self.unconstrained += len(estimate.blind_directions) > 0
        synced = scan.segmented.synced
        if synced.calibration and len(synced.radar):
            self.calibration = synced.calibration
            self.radar_set_aside += not synced.calibration.trusted

    def snapshot(self) -> "Logbook":
        """A copy that later scans leave alone."""
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def trajectory(self, frames: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Stamps, and T_map_lidar at each, given the submaps' poses."""
        T_map_submap = np.reshape(frames, (-1, 4, 4))[self._submaps]
        return np.array(self.stamps), T_map_submap @ np.reshape(self._poses, (-1, 4, 4))

    def timed[Given, Made](self, stage: str, step: Callable[[Given], Made], given: Given) -> Made:
        start = time.perf_counter()
        made = step(given)
        self.seconds[stage] += time.perf_counter() - start
        return made
