"""The four stages, called in turn."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import Estimate, Message, RadarTargets, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.doppler.stage import DopplerFilter
from aquila_slam.estimation.movers import Movers, TrackFeedback
from aquila_slam.mapping.stage import Mapper
from aquila_slam.outputs.results import Results
from aquila_slam.outputs.saved_map import saved_map
from aquila_slam.segmentation.stage import Judge, Segmenter
from aquila_slam.sync.frames import frames
from aquila_slam.sync.stage import Synchronizer

STAGES = ("sync", "segmentation", "doppler", "mapping")


class Result(NamedTuple):
    estimate: Estimate | None  # None while the robot is lost
    scan: Frame


class Pipeline:
    def __init__(
        self, rig: Rig | None = None, settings: Settings | None = None, judge: Judge | None = None
    ) -> None:
        """A `judge` takes the place of the model that the settings name."""
        settings = settings or Settings()
        self.mapper = Mapper(settings, saved_map(settings))
        self.settings = self.mapper.settings
        self.synchronizer = Synchronizer(self.settings, rig or Rig())
        self.segmenter = Segmenter(self.settings, judge)
        self.doppler = DopplerFilter(self.settings)
        self.logbook, self._feedback = Logbook(), TrackFeedback()

    def feed(self, message: Message) -> Result | None:
        """Take the next message. A LiDAR scan gives a result, unless it has to be skipped."""
        tracked = self.track(message)
        return self.map(tracked) if tracked else None

    def stream(self, messages: Iterable[Message]) -> Iterator[tuple[Scan, Result | None]]:
        """Each LiDAR scan with what `feed` would give for it. Segmentation, half of the work, runs ahead."""
        begun: deque[tuple[Scan, Future[Frame] | None]] = deque()
        with ThreadPoolExecutor(1) as segmenting:
            for scan, frame in frames(messages, self.synchronizer, self.logbook):
                job = segmenting.submit(self._segment, frame, self._feedback.due(frame)) if frame else None
                begun.append((scan, job))
                if len(begun) == TrackFeedback.LAG:
                    yield self._finish(*begun.popleft())
            while begun:
                yield self._finish(*begun.popleft())

    def segment(self, message: Message) -> Frame | None:
        """The first two stages alone."""
        for _, frame in frames([message], self.synchronizer, self.logbook):
            if frame:
                self.synchronizer.learn(frame := self._segment(frame, self._feedback.due(frame)))
                return frame
        return None

    def track(self, message: Message) -> Frame | None:
        """The first three stages alone: labels, radar targets and tracks, with no map."""
        segmented = self.segment(message)
        return self._track(segmented) if segmented else None

    def _segment(self, frame: Frame, movers: Movers | None) -> Frame:
        return self.logbook.timed("segmentation", lambda each: self.segmenter.process(each, movers), frame)

    def _finish(self, scan: Scan, job: Future[Frame] | None) -> tuple[Scan, Result | None]:
        if job is None:
            return scan, None
        self.synchronizer.learn(job.result())
        return scan, self.map(self._track(job.result()))

    def _track(self, segmented: Frame) -> Frame:
        self._feedback.add(tracked := self.logbook.timed("doppler", self.doppler.process, segmented))
        return tracked

    def map(self, tracked: Frame) -> Result:
        """The last stage alone, on what `track` gave."""
        placement = self.logbook.timed("mapping", self.mapper.process, tracked)
        self.logbook.add(placement, tracked)
        return Result(placement.estimate if placement else None, tracked)

    def leftover_targets(self) -> RadarTargets | None:
        """The radar returns that came after the last scan, judged by that scan."""
        return self.doppler.judge(self.synchronizer.leftover_returns()) if self.logbook.stamps else None

    def results(self, complete: bool = True) -> Results:
        """Unless `complete`, it leaves out the latest scans, and changes nothing."""
        return Results(self.logbook, self.mapper.atlas(complete))

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        """Stamps, and T_map_lidar at each."""
        return self.results(complete=False).trajectory()
