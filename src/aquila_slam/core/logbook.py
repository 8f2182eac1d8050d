"""What a run remembers of each scan, in a few bytes, since a robot may run for days."""

import copy
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import Placement, Support
from aquila_slam.core.scan_logs import TrackLog, Trails
from aquila_slam.core.support_log import SupportLog, latest_index


class Logbook:
    def __init__(self) -> None:
        self.stamps = array("d")
        self._submaps, self._poses = array("i"), array("d")
        self.tracks, self.trails = TrackLog(), Trails()
        self.supports = SupportLog()
        self.calibration: Calibration | None = None
        self.unconstrained = self.radar_set_aside = 0  # scans
        self.knows_ground = True
        self.skipped: Counter[str] = Counter()  # by reason
        self.seconds: dict[str, float] = defaultdict(float)  # by stage

    def add(self, placement: Placement | None, frame: Frame) -> None:
        self.supports.add(frame.stamp, frame.estimate.support if placement else Support.LOST)
        if placement is None:
            self.skipped["no known place in the map"] += 1
            return
        for estimate, T_old_new in placement.revised:
            place = slice(start := 16 * latest_index(self.stamps, estimate.stamp), start + 16)
            self._poses[place] = array("d", (np.reshape(self._poses[place], (4, 4)) @ T_old_new).flat)
            self.supports.revise(estimate.stamp, estimate.support)
        self.tracks.add(len(self.stamps), frame.tracks)
        self.trails.add(len(self.stamps), frame.deskewed, frame.moving)
        self.stamps.append(frame.stamp)
        self._submaps.append(placement.submap)
        self._poses.extend(placement.T_submap_lidar.flat)
        self.unconstrained += len(frame.estimate.blind_directions) > 0
        self.knows_ground = frame.knows_ground
        if frame.calibration and len(frame.radar):
            self.calibration = frame.calibration
            self.radar_set_aside += not frame.calibration.trusted

    def entered(self, submap: int) -> float | None:
        """The stamp of the first scan in a submap."""
        return self.stamps[self._submaps.index(submap)] if submap in self._submaps else None

    def snapshot(self) -> "Logbook":
        """A copy that later scans leave alone."""
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def trajectory(self, in_map: list[Callable[[np.ndarray], np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Stamps, and T_map_lidar at each, given what takes poses from each submap to the map."""
        poses, submaps = np.array(self._poses).reshape(-1, 4, 4), np.array(self._submaps)
        for index in np.unique(submaps):
            poses[submaps == index] = in_map[index](poses[submaps == index])
        return np.array(self.stamps), poses

    def timed[Given, Made](self, stage: str, step: Callable[[Given], Made], given: Given) -> Made:
        start = time.perf_counter()
        made = step(given)
        self.seconds[stage] += time.perf_counter() - start
        return made
