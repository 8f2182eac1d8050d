"""Every scan's tracks. They wait on disk, since an hour in a crowd makes a million rows."""

import os
import tempfile
from collections.abc import Iterator

import numpy as np

from aquila_slam.core.records import TRACK
from aquila_slam.core.tables import table

ROW = np.dtype([("scan", "i8"), ("track", TRACK)])
CHUNK = 10_000 * ROW.itemsize


class TrackLog:
    """A copy shares the file, and reads only as far as it went then."""

    def __init__(self) -> None:
        self._file, self._size = tempfile.TemporaryFile(buffering=0), 0  # noqa: SIM115

    def add(self, scan: int, tracks: np.ndarray) -> None:
        self._size += self._file.write(table(ROW, len(tracks), scan=scan, track=tracks).tobytes())

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, self._size, CHUNK):
            yield np.frombuffer(os.pread(self._file.fileno(), min(CHUNK, self._size - start), start), ROW)
