"""The one loop that turns a recording's messages into frames."""

from collections.abc import Iterable, Iterator

from aquila_slam.core.frame import Frame
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import Message, Scan
from aquila_slam.sync.stage import Synchronizer, UnusableScan


def frames(
    messages: Iterable[Message], synchronizer: Synchronizer, logbook: Logbook
) -> Iterator[tuple[Scan, Frame | None]]:
    """Each scan with its frame. One that cannot be used has none, and is counted in the logbook."""
    for message in messages:
        if not isinstance(message, Scan):
            logbook.timed("sync", synchronizer.add, message)
            continue
        try:
            frame = logbook.timed("sync", synchronizer.process, message)
        except UnusableScan as reason:
            frame = None
            logbook.skipped[str(reason)] += 1
        yield message, frame
