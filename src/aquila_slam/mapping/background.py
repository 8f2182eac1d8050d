"""Slow work beside the odometry."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

LAG = 3  # scans


class BackgroundJob[Outcome]:
    """One job at a time. A patient caller gets its outcome a fixed number of scans later, so runs repeat.

    A live one gets it when it is ready, and never waits.
    """

    def __init__(self, patient: bool) -> None:
        self._patient, self._worker = patient, ThreadPoolExecutor(1)
        self._job: Future[Outcome | None] | None = None
        self._age = 0

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, work: Callable[[], Outcome | None]) -> None:
        self._job, self._age = self._worker.submit(work), 0

    def poll(self) -> Outcome | None:
        """Call this once for each scan."""
        self._age += 1
        if self._job is None or self._age < LAG or not (self._patient or self._job.done()):
            return None
        job, self._job = self._job, None
        return job.result()
