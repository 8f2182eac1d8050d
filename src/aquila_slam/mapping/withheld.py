"""Points that were kept out of the map on suspicion, and go back in if their track turns out to stand."""

from collections import deque

import numpy as np

from aquila_slam.mapping.submap import Submap

LONGEST = 50  # scans


class Withheld:
    def __init__(self) -> None:
        self._scans: deque[tuple[Submap, np.ndarray, np.ndarray]] = deque(maxlen=LONGEST)

    def add(self, destination: Submap, voxels: np.ndarray, tracks: np.ndarray) -> None:
        """For each scan, with the serial number of each voxel's track."""
        self._scans.append((destination, voxels, tracks))

    def restore(self, standing: np.ndarray) -> None:
        for destination, voxels, tracks in self._scans if len(standing) else ():
            if (due := np.isin(tracks, standing)).any():
                destination.change()
                destination.voxels.add(voxels[due])
                tracks[due] = 0
