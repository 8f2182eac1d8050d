"""The four stages, called in turn."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from aquila_slam.core.logbook import Logbook
from aquila_slam.core.prefetch import prefetched
from aquila_slam.core.records import Estimate, JudgedScan, RadarScan, RadarTargets, Rig, Scan, SegmentedScan
from aquila_slam.core.settings import Settings
from aquila_slam.doppler.stage import DopplerFilter
from aquila_slam.doppler.targets import judge_targets
from aquila_slam.mapping.stage import Mapper
from aquila_slam.segmentation.stage import Segmenter
from aquila_slam.sync.stage import Synchronizer, UnusableScan

STAGES = ("sync", "segmentation", "doppler", "mapping")


class Result(NamedTuple):
    estimate: Estimate
    scan: JudgedScan


class Pipeline:
    def __init__(self, rig: Rig | None = None, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.synchronizer = Synchronizer(self.settings, rig or Rig())
        self.segmenter = Segmenter(self.settings)
        self.doppler = DopplerFilter(self.settings)
        self.mapper = Mapper(self.settings)
        self.logbook = Logbook()
        self._last_segmented: SegmentedScan | None = None

    def feed(self, message: Scan | RadarScan) -> Result | None:
        """Take the next message. A LiDAR scan gives a result, unless it has to be skipped."""
        segmented = self._segment(message)
        return self._map(segmented) if segmented else None

    def stream(self, messages: Iterable[Scan | RadarScan]) -> Iterator[tuple[Scan, Result | None]]:
        """Each LiDAR scan with what `feed` would give for it, on two cores."""
        steps = ((message, self._segment(message)) for message in messages)
        for scan, segmented in prefetched(
            (scan, segmented) for scan, segmented in steps if isinstance(scan, Scan)
        ):
            yield scan, self._map(segmented) if segmented else None

    def _segment(self, message: Scan | RadarScan) -> SegmentedScan | None:
        if isinstance(message, RadarScan):
            self.logbook.timed("sync", self.synchronizer.add_radar, message)
            return None
        try:
            synced = self.logbook.timed("sync", self.synchronizer.process, message)
        except UnusableScan as reason:
            self.logbook.skipped[str(reason)] += 1
            return None
        self._last_segmented = self.logbook.timed("segmentation", self.segmenter.process, synced)
        return self._last_segmented

    def _map(self, segmented: SegmentedScan) -> Result:
        judged = self.logbook.timed("doppler", self.doppler.process, segmented)
        estimate = self.logbook.timed("mapping", self.mapper.process, judged)
        self.logbook.add(estimate)
        return Result(estimate, judged)

    def leftover_targets(self) -> RadarTargets | None:
        """The radar returns that came after the last scan, judged by that scan."""
        last = self._last_segmented
        return judge_targets(self.synchronizer.take_radar(), last) if last else None

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        """Stamps, and T_map_lidar at each."""
        return self.logbook.trajectory()
