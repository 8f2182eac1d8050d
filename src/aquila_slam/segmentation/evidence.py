"""Evidence of motion: what earlier scans saw where each return is now, and the other way round."""

from collections import deque
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import deskew
from aquila_slam.core.range_image import COLUMNS, RangeImage
from aquila_slam.core.records import Estimate
from aquila_slam.core.view import View, look, make_view

# The short ages catch what is quick. A bus takes the longest to clear its own length.
AGES = np.array([0.1, 0.3, 0.7, 1.5, 3.0, 6.0])  # s
REACH = 0.5  # m from the nearest beam
VACATING_AGE, VACATING_TRAVEL = 0.7, 0.3  # s, m
SMALL = 200  # pixels, among which a share is mostly noise
KEEPING_PACE = 0.3  # m by which the range in a pixel may change


class Frame(NamedTuple):
    """A scan as the history keeps it. Pixels are flat."""

    estimate: Estimate
    range: np.ndarray
    objects: np.ndarray  # -1 for ground and for no return
    off_ground: np.ndarray  # the pixels of objects
    xyz: np.ndarray  # of those pixels, deskewed
    view: View

    @staticmethod
    def of(image: RangeImage, estimate: Estimate, objects: np.ndarray) -> "Frame":
        xyz = deskew(estimate.motion, image.xyz.reshape(-1, 3), image.time.ravel())
        filled, off_ground = np.flatnonzero(image.range), np.flatnonzero(objects >= 0)
        beam, depth = (filled // COLUMNS).astype(np.int16), np.zeros(len(filled), np.float32)
        view = make_view(xyz.take(filled, axis=0), beam, depth, len(image.range))
        return Frame(estimate, image.range.ravel(), objects, off_ground, xyz.take(off_ground, axis=0), view)

    def keeps_pace_with(self, ranges: np.ndarray) -> np.ndarray:
        """The pixels of another range image in which the range is much the same as here."""
        if len(ranges) != len(self.range):
            return np.zeros(len(ranges), bool)
        return np.abs(self.range - ranges) < KEEPING_PACE


class Evidence(NamedTuple):
    """Geometry alone, so that it means the same for any LiDAR. Pixels are flat."""

    residuals: np.ndarray  # ages by pixels, as `look` gives them
    ages: np.ndarray  # s, youngest first; fewer than AGES while the history is short
    vacated: np.ndarray  # for what keeps pace, the share of its earlier self that is now seen through
    height: np.ndarray
    objects: np.ndarray


class History:
    """The last few seconds of scans."""

    def __init__(self) -> None:
        self.frames: deque[Frame] = deque()

    def add(self, frame: Frame) -> None:
        self.frames.append(frame)
        while frame.estimate.stamp - self.frames[0].estimate.stamp > AGES[-1]:
            self.frames.popleft()

    def evidence(self, now: Frame, height: np.ndarray) -> Evidence:
        if not self.frames:
            unseen = np.empty((0, len(now.range)), np.float32)
            return Evidence(unseen, np.empty(0), np.zeros(len(now.range)), height.ravel(), now.objects)
        ages = np.array([now.estimate.stamp - frame.estimate.stamp for frame in self.frames])
        chosen = np.unique(np.abs(ages - AGES[:, None]).argmin(axis=1))[::-1]
        residuals = np.array([_residuals(now, self.frames[index]) for index in chosen])
        vacated = _vacated(self.frames[np.abs(ages - VACATING_AGE).argmin()], now)
        return Evidence(residuals, ages[chosen], vacated, height.ravel(), now.objects)


def _residuals(seen: Frame, seer: Frame) -> np.ndarray:
    residuals = np.full(len(seen.range), np.nan, np.float32)
    T_seer_seen = se3.between(seer.estimate.motion.pose, seen.estimate.motion.pose)
    residuals[seen.off_ground] = look(seer.view, T_seer_seen, seen.xyz, REACH)
    return residuals


def _vacated(then: Frame, now: Frame) -> np.ndarray:
    """A bus alongside and ahead may never enter space seen empty, but its tail leaves some."""
    travel = np.linalg.norm(now.estimate.motion.pose[:3, 3] - then.estimate.motion.pose[:3, 3])
    if travel < VACATING_TRAVEL or len(then.range) != len(now.range):
        return np.zeros(len(now.range))
    residuals = _residuals(then, now).reshape(-1, COLUMNS)
    # Only whole columns count: the top of a fence is seen through at times, though it stays.
    gone = (residuals > 0) & ((residuals > 0).sum(axis=0) > 2 + 3 * (residuals == 0).sum(axis=0))
    slots = then.objects + 1
    share = np.bincount(slots, gone.ravel()) / (np.bincount(slots) + SMALL)
    return share[slots] * then.keeps_pace_with(now.range)
