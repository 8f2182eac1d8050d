"""What the four nodes share: a bounded queue, one worker that empties it, and a watch on both."""

import contextlib
import queue
import time
from typing import Any

from std_msgs.msg import Header

from aquila_slam.core.logbook import Logbook
from aquila_slam.jobs.warm_up import is_ready, warm_up
from aquila_slam.pipeline import STAGES
from aquila_slam.ros.health import Health
from aquila_slam.ros.lifetime import ConfiguredNode
from aquila_slam.ros.links import Inlet, Outlet

WATCH_PERIOD = 0.5  # s
SILENCE = 2.0  # s


class StageNode(ConfiguredNode):
    """Callbacks only queue. So a slow stage costs the oldest scans, each one counted, not more delay."""

    def __init__(self, stage: str) -> None:
        super().__init__(f"{stage}_node")
        self.stage, self.logbook, self.health = stage, Logbook(), Health(self)
        if not is_ready():
            self.get_logger().info("Compiling the kernels, once for this machine. That takes about a minute.")
        warm_up(stage)
        self.outlet = Outlet(self, stage) if stage != STAGES[-1] else None
        self._hears, self._listening = (None, *STAGES)[STAGES.index(stage)], False
        self._queue: queue.Queue[tuple[Header, Any]] = queue.Queue(self.settings.queue_size)
        self._heard_at = time.monotonic()
        self._worker = self.in_background(self._work)
        self.every(WATCH_PERIOD, self._watch)

    def process(self, header: Header, record: Any) -> None:
        raise NotImplementedError

    def listen(self) -> None:
        assert self._hears
        self._inlet = Inlet(self, self._hears, self.accept)

    def watch(self, silent: bool) -> None:
        """Look for trouble. `silent` says that no scan has come for a while."""
        if silent and self._hears:
            self.health.warn("input", f"No scans are coming from {self._hears}_node.")

    def accept(self, header: Header, record: Any) -> None:
        self._heard_at = time.monotonic()
        if self._queue.full():
            with contextlib.suppress(queue.Empty):
                self._queue.get_nowait()
                self.logbook.skipped[f"no time for them in {self.get_name()}"] += 1
                self.health.warn(
                    "load", f"{self.get_name()} cannot keep up, and is dropping the oldest scans."
                )
        self._queue.put((header, record))

    def finish(self) -> None:
        self._worker.join()

    def _work(self) -> None:
        while not (self.stopping.is_set() and self._queue.empty()):
            with contextlib.suppress(queue.Empty):
                self.process(*self._queue.get(timeout=WATCH_PERIOD))

    def _watch(self) -> None:
        """A node listens only once the next one does, so that the first scan heard reaches the map."""
        silent = time.monotonic() - self._heard_at > SILENCE
        if self._listening:
            self.watch(silent)
        elif self.outlet is None or self.outlet.is_heard():
            self.listen()
            self._listening, self._heard_at = True, time.monotonic()
            self.get_logger().info("Listening.")
        if silent and self.outlet and not self.outlet.is_heard():
            self.health.warn("output", f"The node after {self.get_name()} is not running yet.")
        self.health.publish(self.logbook)
