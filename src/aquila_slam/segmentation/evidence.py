"""Evidence of motion: what earlier scans saw where each return is now, and the other way round."""

from collections import deque
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import compensate, static_tolerance
from aquila_slam.core.jit import kernel
from aquila_slam.core.motion import deskew
from aquila_slam.core.range_image import COLUMNS, RangeImage
from aquila_slam.core.records import Estimate
from aquila_slam.core.support import supporting_points
from aquila_slam.core.view import View, look, make_view
from aquila_slam.segmentation.dwell import Dwell

# The short ages catch what is quick. A bus takes the longest to clear its own length.
AGES = np.array([0.1, 0.3, 0.7, 1.5, 3.0, 6.0])  # s
REACH = 0.5  # m from the nearest beam
VACATING_AGE, VACATING_TRAVEL = 0.7, 0.3  # s, m
SMALL = 200  # pixels, among which a share is mostly noise
KEEPING_PACE = 0.3  # m by which the range in a pixel may change
RECEDING_SPEED = (0.4, 45.0)  # m/s
RECEDING_AGE = 2.0  # s
WHOLLY = 0.4  # of an object
STILL = 0.25  # s in place
DWELL_VOXELS = (0.3, 0.8)  # m


class Snapshot(NamedTuple):
    """A scan as the history keeps it. Pixels are flat."""

    estimate: Estimate
    range: np.ndarray
    objects: np.ndarray  # -1 for ground and for no return
    off_ground: np.ndarray  # the pixels of objects
    xyz: np.ndarray  # of those pixels, deskewed
    view: View

    @staticmethod
    def of(image: RangeImage, estimate: Estimate, objects: np.ndarray) -> "Snapshot":
        xyz = deskew(estimate.motion, image.xyz.reshape(-1, 3), image.time.ravel())
        filled, beam, off_ground = _by_column(image.range, objects)
        depth = np.zeros(len(filled), np.float32)
        view = make_view(xyz.take(filled, axis=0), beam, depth, len(image.range))
        return Snapshot(
            estimate, image.range.ravel(), objects, off_ground, xyz.take(off_ground, axis=0), view
        )

    def keeps_pace_with(self, ranges: np.ndarray) -> np.ndarray:
        """The pixels of another range image in which the range is much the same as here."""
        if len(ranges) != len(self.range):
            return np.zeros(len(ranges), bool)
        return np.abs(self.range - ranges) < KEEPING_PACE


@kernel
def _by_column(ranges: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels with returns, their beams, and those of objects: in the order in which views are stored."""
    filled = np.empty_like(objects)
    beams = np.empty(len(objects), np.int16)
    off_ground = np.empty_like(objects)
    returns = things = 0
    for column in range(COLUMNS):
        for row in range(len(ranges)):
            filled[returns] = off_ground[things] = pixel = row * COLUMNS + column
            beams[returns] = row
            returns, things = returns + (ranges[row, column] > 0), things + (objects[pixel] >= 0)
    return filled[:returns], beams[:returns], off_ground[:things]


class Evidence(NamedTuple):
    """Geometry alone, so that it means the same for any LiDAR. Pixels are flat."""

    residuals: np.ndarray  # ages by pixels, as `look` gives them
    ages: np.ndarray  # s, youngest first; fewer than AGES while the history is short
    arrived: np.ndarray  # the surface has entered space seen empty, or is receding
    standing_for: np.ndarray  # s for which it has been seen in place
    dwell: np.ndarray  # by DWELL_VOXELS: the s for which something has lately been about there
    pacing: np.ndarray  # it has kept its place in the image, while the robot has driven on
    vacated: np.ndarray  # for what keeps pace, the share of its earlier self that is now seen through
    trailing: np.ndarray  # the same in columns, and also while the robot stands
    doppler: np.ndarray  # +1 under a radar return that moves, -1 under one that does not
    height: np.ndarray
    objects: np.ndarray
    speed: np.ndarray  # the robot's, as one number


class History:
    """The last few seconds of scans."""

    def __init__(self) -> None:
        self.snapshots: deque[Snapshot] = deque()
        self._unsettled: dict[float, RangeImage] = {}  # by stamp
        self._dwells = [Dwell(size, AGES[-1], int(50_000 / size)) for size in DWELL_VOXELS]

    def revise(self, estimates: list[Estimate]) -> None:
        """Take the odometry's corrections to the past."""
        revised = {each.stamp: each for each in estimates if each.stamp in self._unsettled}
        for index, old in enumerate(list(self.snapshots)):
            if estimate := revised.get(old.estimate.stamp):
                self.snapshots[index] = Snapshot.of(self._unsettled[estimate.stamp], estimate, old.objects)

    def add(self, snapshot: Snapshot, image: RangeImage | None = None) -> None:
        """With its image, if its estimate may yet be revised."""
        self._unsettled = {} if image is None else self._unsettled | {snapshot.estimate.stamp: image}
        self.snapshots.append(snapshot)
        # The first scan's twist is only a guess from the second, so it bears witness only while it must.
        if len(self.snapshots) > 2 and not self.snapshots[0].estimate.knows_twist:
            self.snapshots.popleft()
        while snapshot.estimate.stamp - self.snapshots[0].estimate.stamp > AGES[-1]:
            self.snapshots.popleft()

    def evidence(self, now: Snapshot, height: np.ndarray, radar: np.ndarray, up: np.ndarray) -> Evidence:
        """Once for each scan, before it is added."""
        ages = np.array([now.estimate.stamp - snapshot.estimate.stamp for snapshot in self.snapshots])
        chosen = sorted({np.abs(ages - age).argmin() for age in AGES if self.snapshots}, reverse=True)
        residuals = np.array([_residuals(now, self.snapshots[index]) for index in chosen], np.float32)
        residuals = residuals.reshape(len(chosen), len(now.range))
        entered, receding, standing_for = _read_residuals(residuals, ages[chosen])
        # A thing recedes as a whole. A strip of wall that a mover has just uncovered only seems to.
        slots = now.objects + 1
        share = np.bincount(slots, entered | receding) / np.maximum(np.bincount(slots), 1)
        arrived = entered | (receding & (share > WHOLLY).take(slots))
        pacing, vacated, trailing = _pacing(
            self.snapshots[np.abs(ages - VACATING_AGE).argmin()] if chosen else now, now
        )
        doppler = _doppler_votes(now, radar, up)
        doppler[(doppler > 0) & (standing_for > STILL) & ~arrived] = 0  # a mirror image, or a mover beside it
        dwell, motion = np.zeros((len(self._dwells), len(now.range)), np.float32), now.estimate.motion
        for row, places in zip(dwell, self._dwells, strict=True):
            row[now.off_ground] = places.add(now.xyz, motion.pose, min(ages.min(initial=AGES[1]), AGES[1]))
        return Evidence(
            residuals,
            ages[chosen],
            arrived,
            standing_for,
            dwell,
            pacing,
            vacated,
            trailing,
            doppler,
            height.ravel(),
            now.objects,
            np.linalg.norm(motion.twist[:3], keepdims=True),
        )


def _residuals(seen: Snapshot, seer: Snapshot) -> np.ndarray:
    residuals = np.full(len(seen.range), np.nan, np.float32)
    T_seer_seen = se3.between(seer.estimate.motion.pose, seen.estimate.motion.pose)
    residuals[seen.off_ground] = look(seer.view, T_seer_seen, seen.xyz, REACH)
    return residuals


def _pacing(then: Snapshot, now: Snapshot) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A bus alongside and ahead may never enter space seen empty, but its tail leaves some."""
    pacing = then.keeps_pace_with(now.range)
    if then is now or not pacing.any():
        return np.zeros(len(now.range), bool), np.zeros(len(now.range)), np.zeros(len(now.range))
    gone, sizes = _gone(_residuals(then, now).reshape(-1, COLUMNS), then.objects)
    trailing = (gone * COLUMNS / len(now.range)).take(then.objects) * pacing
    pacing &= (
        np.linalg.norm(now.estimate.motion.pose[:3, 3] - then.estimate.motion.pose[:3, 3]) > VACATING_TRAVEL
    )
    return pacing, (gone / (sizes + SMALL)).take(then.objects) * pacing, trailing


@kernel
def _gone(residuals: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each object's pixels that are seen through, and all of them.

    Only whole columns count: a fence's top is seen through at times.
    """
    balance, gone, sizes = np.zeros(COLUMNS), np.zeros(objects.max() + 2), np.zeros(objects.max() + 2)
    for ring in residuals:
        for column in range(COLUMNS):
            balance[column] += (ring[column] > 0) - 3 * (ring[column] == 0)
    for row, ring in enumerate(residuals):
        for column in range(COLUMNS):
            sizes[objects[row * COLUMNS + column]] += 1
            if balance[column] > 2 and ring[column] > 0:
                gone[objects[row * COLUMNS + column]] += 1
    return gone, sizes


def _doppler_votes(now: Snapshot, radar: np.ndarray, up: np.ndarray) -> np.ndarray:
    votes, twist = np.zeros(len(now.range), np.int8), now.estimate.motion.twist
    if len(radar) and now.estimate.knows_twist:
        found = supporting_points(radar, now.xyz, np.ones(len(now.xyz), bool), up)
        moves = np.abs(compensate(radar, twist)) > static_tolerance(radar, twist)
        votes[now.off_ground[found[found >= 0]]] = np.where(moves, 1, -1)[found >= 0]
    return votes


@kernel
def _read_residuals(residuals: np.ndarray, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each pixel has entered space seen empty, whether it recedes, and how long it has stood."""
    entered, receding = np.zeros(residuals.shape[1], np.bool_), np.zeros(residuals.shape[1], np.bool_)
    standing_for = np.zeros(residuals.shape[1], np.float32)
    for pixel in range(len(entered)):
        empty, hidden, returned, last_speed = 0, 0, 0, 0.0
        for view in range(len(ages)):
            residual = residuals[view, pixel]
            # What moves straight away enters no space seen empty: it is hidden by its earlier selves.
            speed = -residual / ages[view]
            steady = RECEDING_SPEED[0] < speed < RECEDING_SPEED[1] and abs(speed - last_speed) < 0.3 * speed
            hidden += steady and ages[view] < RECEDING_AGE and standing_for[pixel] < 0.2 and residual < -0.25
            empty, last_speed = empty + (residual > 0), speed
            if residual == 0 and empty + hidden:
                returned += 1  # it was there before it was absent: it flickers, as leaves do
            elif residual == 0:
                standing_for[pixel] = ages[view]
        entered[pixel], receding[pixel] = empty > returned, hidden > 0 and empty + hidden > returned
    return entered, receding, standing_for
