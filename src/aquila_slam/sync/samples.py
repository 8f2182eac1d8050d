"""A time buffer for a sensor that reports many times a scan."""

from collections import deque

import numpy as np

from aquila_slam.core.records import SAMPLE_GAP, ImuSample, WheelSample

CAPACITY = 4000  # samples


class SampleBuffer:
    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._samples: deque[ImuSample | WheelSample] = deque(maxlen=CAPACITY)

    def add(self, sample: ImuSample | WheelSample) -> None:
        """One that is no later than the last takes the place of those that it repeats."""
        if np.isfinite(sample[0]) and np.isfinite(sample[1]).all():
            while self._samples and self._samples[-1].stamp >= sample.stamp:
                self._samples.pop()
            self._samples.append(sample)

    def between(self, start: float, end: float) -> np.ndarray:
        """With a sample beyond each end. Earlier ones are forgotten."""
        while self._samples and self._samples[0].stamp < start - SAMPLE_GAP:
            self._samples.popleft()
        return np.array([tuple(each) for each in self._samples if each.stamp < end + SAMPLE_GAP], self._dtype)
