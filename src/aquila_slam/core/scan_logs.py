"""What moved in each scan, in that scan's frame, so that it follows the final poses."""

import os
import tempfile
from collections.abc import Iterator

import numpy as np

from aquila_slam.core.records import TRACK
from aquila_slam.core.tables import table

ROW = np.dtype([("scan", "i8"), ("track", TRACK)])
CHUNK = 10_000 * ROW.itemsize
TRAIL = np.dtype([("scan", "i4"), ("xyz", "f4", 3)])
MOST_TRAIL_POINTS = 120_000


class TrackLog:
    """On disk, since an hour in a crowd makes a million rows. A copy reads only as far as it went then."""

    def __init__(self) -> None:
        self._file, self._size = tempfile.TemporaryFile(buffering=0), 0  # noqa: SIM115

    def add(self, scan: int, tracks: np.ndarray) -> None:
        self._size += self._file.write(table(ROW, len(tracks), scan=scan, track=tracks).tobytes())

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, self._size, CHUNK):
            yield np.frombuffer(os.pread(self._file.fileno(), min(CHUNK, self._size - start), start), ROW)


class Trails:
    """An even sample of the points that were left out of the map, thinned as the drive goes on."""

    def __init__(self) -> None:
        self._rows, self._count, self._stride = np.empty(MOST_TRAIL_POINTS, TRAIL), 0, 3

    def add(self, scan: int, xyz: np.ndarray, removed: np.ndarray) -> None:
        chosen = np.flatnonzero(removed)[scan * 7 % self._stride :: self._stride][: MOST_TRAIL_POINTS // 2]
        if self._count + len(chosen) > MOST_TRAIL_POINTS:  # into a new array, which copies do not share
            self._rows = np.resize(self.sample()[::2], MOST_TRAIL_POINTS)
            self._count, self._stride = (self._count + 1) // 2, 2 * self._stride
        added = self._rows[self._count : self._count + len(chosen)]
        added["scan"], added["xyz"] = scan, xyz.take(chosen, axis=0)
        self._count += len(chosen)

    def sample(self) -> np.ndarray:
        return self._rows[: self._count]
