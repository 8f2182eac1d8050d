"""The LiDAR's stamps: which are in order, how far apart they usually are, and when time has started again."""

import math
from collections import deque

from aquila_slam.core.records import LONGEST_SWEEP

JUMP = 3  # scans in order among themselves but behind the rest. Fewer are merely late.


class Timeline:
    def __init__(self, rate: float) -> None:
        self.stamp, self._nominal = -math.inf, 1.0 / rate
        self._intervals: deque[float] = deque(maxlen=15)
        self._late: list[float] = []

    def admit(self, stamp: float) -> bool:
        if stamp > self.stamp:
            self._intervals.append(stamp - self.stamp)
        else:
            follows = self._late and 0 < stamp - self._late[-1] < LONGEST_SWEEP and stamp < self.stamp
            self._late = [*self._late, stamp] if follows else [stamp]
            if len(self._late) < JUMP:
                return False
        self.stamp, self._late = stamp, []
        return True

    def period(self) -> float:
        """A dropped scan does not lengthen the next sweep."""
        intervals = sorted(interval for interval in self._intervals if interval < LONGEST_SWEEP)
        return intervals[len(intervals) // 3] if intervals else self._nominal
