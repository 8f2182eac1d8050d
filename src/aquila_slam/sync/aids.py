"""Wheel odometry and a gyro, brought to the middle of each sweep."""

from collections import deque

import numpy as np

from aquila_slam.core.records import Aids, Reading

BUFFER = 2000  # readings
LONGEST_LEAD = 15.0  # s, beyond which a reading is from before time jumped back
FRESH = 0.07  # s from the middle of a sweep


class AidBuffer:
    def __init__(self) -> None:
        self._readings: dict[str, deque[Reading]] = {sensor: deque(maxlen=BUFFER) for sensor in Aids._fields}

    def add(self, reading: Reading) -> None:
        if np.isfinite(reading.value).all():
            self._readings[reading.sensor].append(reading)

    def at(self, stamp: float) -> Aids:
        return Aids(*(self._mean(readings, stamp) for readings in self._readings.values()))

    @staticmethod
    def _mean(readings: deque[Reading], stamp: float) -> np.ndarray:
        while readings and not -FRESH < readings[0].stamp - stamp < LONGEST_LEAD:
            readings.popleft()
        fresh = [each.value for each in readings.copy() if abs(each.stamp - stamp) < FRESH]
        return np.mean(fresh, axis=0) if fresh else np.full(3, np.nan)
