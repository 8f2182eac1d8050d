"""Evidence of motion: what earlier scans saw where each return is now."""

from collections import deque
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.motion import deskew
from aquila_slam.core.range_image import RangeImage
from aquila_slam.core.records import Estimate
from aquila_slam.core.vectors import load, transform
from aquila_slam.core.view import View, look, make_view

# The short ages catch what is quick. A bus takes the longest to clear its own length.
AGES = np.array([0.1, 0.3, 0.7, 1.5, 3.0, 6.0])  # s
REACH = 0.5  # m from the nearest beam


class Evidence(NamedTuple):
    """Geometry alone, so that it means the same for any LiDAR. Pixels are flat."""

    residuals: np.ndarray  # ages by pixels, as `look` gives them
    ages: np.ndarray  # s, youngest first; fewer than AGES while the history is short
    height: np.ndarray
    objects: np.ndarray  # -1 for ground and for no return


class History:
    """The views of the last few seconds."""

    def __init__(self) -> None:
        self._views: deque[tuple[Estimate, View]] = deque()

    def add(self, image: RangeImage, estimate: Estimate) -> None:
        filled = np.flatnonzero(image.range)
        xyz = deskew(estimate.motion, image.xyz.reshape(-1, 3).take(filled, axis=0), image.time.take(filled))
        rows = (filled // image.range.shape[1]).astype(np.int16)
        self._views.append((estimate, make_view(xyz, rows, len(image.range))))
        while estimate.stamp - self._views[0][0].stamp > AGES[-1]:
            self._views.popleft()

    def evidence(self, image: RangeImage, estimate: Estimate, height: np.ndarray, objects: np.ndarray) -> Evidence:
        ages = np.array([estimate.stamp - earlier.stamp for earlier, _ in self._views])
        chosen = np.unique(np.abs(ages - AGES[:, None]).argmin(axis=1))[::-1] if len(ages) else np.empty(0, int)
        xyz = deskew(estimate.motion, image.xyz.reshape(-1, 3), image.time.ravel())
        residuals = np.full((len(chosen), len(xyz)), np.nan, np.float32)
        for row, (earlier, view) in zip(residuals, (self._views[index] for index in chosen), strict=True):
            _look_back(view, se3.between(earlier.motion.pose, estimate.motion.pose), xyz, objects, row)
        return Evidence(residuals, ages[chosen], height.ravel(), objects)


@kernel
def _look_back(view: View, T_then_now: np.ndarray, xyz: np.ndarray, objects: np.ndarray, residuals: np.ndarray) -> None:
    for pixel in range(len(xyz)):
        if objects[pixel] >= 0:
            residuals[pixel] = look(view, transform(T_then_now, load(xyz[pixel])), REACH)
