"""Where the movers were a moment ago, so that one who pauses stays out of the odometry and the map."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.extents import extents
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.records import SegmentedScan
from aquila_slam.core.vectors import Vector, dot, load, subtract
from aquila_slam.core.voxels import NONE, Buckets, first_near, thinned

NEAR = 0.3  # m
SAMPLE = 2500  # points looked at, at most
CREDIBLE = 0.45  # s of motion, before an object can be held
SETTING_OFF = 1.5  # s
OCCLUSION = 1.0  # s for which a place is remembered
SETTLING = 1.5  # s by which a mover's surface can be in place before it stops
VEHICLE = 3.5  # m: the side of a longer mover is in place for far longer than that
RECOGNISED = 0.5  # share of an object that must lie where a mover was
NEWLY_THERE = 0.2  # share of it that must not have stood there before that mover came
RESTING = 0.8  # share of it that stands still, once it has stopped
SHRINKAGE = 0.98  # of a mover's remembered size, each scan

TRACE = np.dtype(
    [("place", "f8", 3), ("size", "f8"), ("moved_for", "f8"), ("moved_at", "f8"), ("seen_at", "f8")]
)


class Recall(NamedTuple):
    """For each object."""

    held: np.ndarray
    setting_off: np.ndarray


class MoverMemory:
    def __init__(self, hold_time: float) -> None:
        self._hold_time = hold_time
        self._traces = np.empty(0, TRACE)  # newest first
        self._stamp: float | None = None

    def recall(self, scan: SegmentedScan, moving: np.ndarray) -> Recall:
        """Given which objects move now, say which others have only paused, and remember both."""
        stamp, sample = scan.estimate.stamp, np.flatnonzero(scan.object >= 0)
        sample = sample[:: len(sample) // SAMPLE + 1]
        places = se3.apply(scan.estimate.motion.pose, scan.xyz.take(sample, axis=0))
        nearest = _nearest_traces(self._traces, Buckets.of(self._traces["place"], 2 * NEAR), places)
        objects, traced = scan.object[sample], np.flatnonzero(nearest != NONE)
        traces = self._traces.take(nearest[traced])
        counts = np.bincount(objects[traced], minlength=len(moving))

        def recalled(values: np.ndarray) -> np.ndarray:
            return np.bincount(objects[traced], values, len(moving)) / np.maximum(counts, 1)

        size, known_size = extents(scan.xyz, scan.object, len(moving)), recalled(traces["size"])
        moved_for = recalled(traces["moved_for"])
        paused_for = stamp - traces["moved_at"]
        # `standing_for` comes in doubling steps.
        newly_there = recalled(scan.standing_for[sample[traced]] < 2 * paused_for + SETTLING) > NEWLY_THERE
        held = ~moving & (counts > RECOGNISED * np.bincount(objects, minlength=len(moving)))
        held &= (size < 1.3 * known_size + 0.5) & (newly_there | (known_size > VEHICLE))
        held &= (moved_for > CREDIBLE) & (recalled(paused_for) < self._hold_time)

        # A held object only renews its traces: were it to leave new ones, a mistake could creep along a wall.
        self._traces["seen_at"][nearest[traced[held[objects[traced]]]]] = stamp
        on_movers = np.flatnonzero(moving[objects])
        fresh = np.empty(len(on_movers), TRACE)
        fresh["place"], fresh["seen_at"] = places[on_movers], stamp
        fresh["moved_at"] = stamp - scan.standing_for[sample[on_movers]].astype(float)
        fresh["size"] = np.maximum(size, SHRINKAGE * known_size)[objects[on_movers]]
        fresh["moved_for"] = moved_for[objects[on_movers]] + stamp - (self._stamp or stamp)
        self._remember(fresh, stamp)
        # Evidence of arrival outlasts the motion by some seconds.
        resting = recalled(scan.standing_for[sample[traced]] > CREDIBLE) > RESTING
        return Recall(
            held | (moving & resting & (size < VEHICLE)), moving & (moved_for > 0) & (moved_for < SETTING_OFF)
        )

    def _remember(self, fresh: np.ndarray, stamp: float) -> None:
        recent = self._traces.compress(self._traces["seen_at"] > stamp - OCCLUSION)
        traces = np.concatenate([fresh, recent], dtype=TRACE)
        self._traces, self._stamp = traces.take(thinned(traces["place"], NEAR / 2)), stamp


@kernel
def _nearest_traces(traces: np.ndarray, buckets: Buckets, places: np.ndarray) -> np.ndarray:
    nearest = np.empty(len(places), np.int64)
    for i in range(len(places)):
        nearest[i] = _nearest_trace(traces, buckets, load(places[i]))
    return nearest


@inlined
def _nearest_trace(traces: np.ndarray, buckets: Buckets, place: Vector) -> int:
    nearest, least = NONE, NEAR**2
    for corner in range(8):
        index = first_near(buckets, place, corner)
        while index != NONE:
            offset = subtract(place, load(traces[index].place))
            if dot(offset, offset) < least:
                nearest, least = index, dot(offset, offset)
            index = buckets.following[index]
    return nearest
