"""Movers that keep pace with the robot. They alone can mislead its alignment, and they keep their pixels."""

import numpy as np

from aquila_slam.segmentation.evidence import Frame

PATIENCE = 2.0  # m that the robot drives before a companion who seems to have stopped is trusted


class Companions:
    def __init__(self) -> None:
        self._frame: Frame | None = None
        self._patience = np.empty(0)  # for each pixel, in metres; it does not run down while all wait

    def among(self, ranges: np.ndarray) -> np.ndarray:
        """The pixels of a new range image that still show one."""
        if self._frame is None or len(ranges) != len(self._patience):
            return np.zeros(len(ranges), bool)
        return (self._patience > 0) & self._frame.keeps_pace_with(ranges)

    def update(self, frame: Frame, moving: np.ndarray) -> None:
        remaining = np.zeros(len(moving))
        if self._frame and len(moving) == len(self._patience):
            step = np.linalg.norm(frame.estimate.motion.pose[:3, 3] - self._frame.estimate.motion.pose[:3, 3])
            remaining = (self._patience - step) * self._frame.keeps_pace_with(frame.range)
        self._frame, self._patience = frame, np.where(moving, PATIENCE, remaining)
