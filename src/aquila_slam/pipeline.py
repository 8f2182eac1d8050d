"""The four stages, called in turn."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import (
    Estimate,
    JudgedScan,
    Message,
    RadarTargets,
    Rig,
    Scan,
    SegmentedScan,
    SyncedScan,
)
from aquila_slam.core.settings import Settings
from aquila_slam.doppler.stage import DopplerFilter
from aquila_slam.mapping.stage import Mapper
from aquila_slam.outputs.results import Results
from aquila_slam.outputs.saved_map import saved_map
from aquila_slam.segmentation.stage import Segmenter
from aquila_slam.sync.stage import Synchronizer, UnusableScan

STAGES = ("sync", "segmentation", "doppler", "mapping")
LEAD = 3  # scans. Calibration leaves the last second's poses aside, and so never misses them.


class Result(NamedTuple):
    estimate: Estimate | None  # None while the robot is lost
    scan: JudgedScan


class Pipeline:
    def __init__(self, rig: Rig | None = None, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.synchronizer = Synchronizer(self.settings, rig or Rig())
        self.segmenter = Segmenter(self.settings)
        self.doppler = DopplerFilter(self.settings)
        self.mapper = Mapper(self.settings, saved_map(self.settings))
        self.logbook = Logbook()

    def feed(self, message: Message) -> Result | None:
        """Take the next message. A LiDAR scan gives a result, unless it has to be skipped."""
        segmented = self.segment(message)
        return self._map(segmented) if segmented else None

    def stream(self, messages: Iterable[Message]) -> Iterator[tuple[Scan, Result | None]]:
        """Each LiDAR scan with what `feed` would give for it. Segmentation, half of the work, runs ahead."""
        begun: deque[tuple[Scan, Future[SegmentedScan] | None]] = deque()
        with ThreadPoolExecutor(1) as segmenting:
            for message in messages:
                synced = self._synchronize(message)
                if isinstance(message, Scan):
                    begun.append((message, segmenting.submit(self._segment, synced) if synced else None))
                if len(begun) > LEAD:
                    yield self._finish(*begun.popleft())
            while begun:
                yield self._finish(*begun.popleft())

    def segment(self, message: Message) -> SegmentedScan | None:
        """The first two stages alone."""
        if not (synced := self._synchronize(message)):
            return None
        segmented = self._segment(synced)
        self.synchronizer.learn(segmented.estimate)
        return segmented

    def track(self, message: Message) -> JudgedScan | None:
        """The first three stages alone: labels, radar targets and tracks, with no map."""
        segmented = self.segment(message)
        return self._judge(segmented) if segmented else None

    def _synchronize(self, message: Message) -> SyncedScan | None:
        if not isinstance(message, Scan):
            self.logbook.timed("sync", self.synchronizer.add, message)
            return None
        try:
            return self.logbook.timed("sync", self.synchronizer.process, message)
        except UnusableScan as reason:
            self.logbook.skipped[str(reason)] += 1
            return None

    def _segment(self, synced: SyncedScan) -> SegmentedScan:
        return self.logbook.timed("segmentation", self.segmenter.process, synced)

    def _finish(self, scan: Scan, job: Future[SegmentedScan] | None) -> tuple[Scan, Result | None]:
        if job is None:
            return scan, None
        self.synchronizer.learn(job.result().estimate)
        return scan, self._map(job.result())

    def _judge(self, segmented: SegmentedScan) -> JudgedScan:
        return self.logbook.timed("doppler", self.doppler.process, segmented)

    def _map(self, segmented: SegmentedScan) -> Result:
        judged = self._judge(segmented)
        placement = self.logbook.timed("mapping", self.mapper.process, judged)
        self.logbook.add(placement, judged)
        return Result(placement.estimate if placement else None, judged)

    def leftover_targets(self) -> RadarTargets | None:
        """The radar returns that came after the last scan, judged by that scan."""
        return self.doppler.judge(self.synchronizer.leftover_returns()) if self.logbook.stamps else None

    def results(self) -> Results:
        return Results(self.settings, self.logbook, self.mapper.atlas())

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        """Stamps, and T_map_lidar at each."""
        return self.logbook.trajectory(self.mapper.frames())
