"""Where the movers were a moment ago, so that one who pauses stays out of the odometry and the map."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.records import SegmentedScan
from aquila_slam.core.vectors import dot, load, subtract
from aquila_slam.core.voxels import NONE, Buckets, first_near, number_voxels

NEAR = 0.3  # m
SAMPLING = 3  # points for each one looked at
CREDIBLE = 0.45  # s of motion, before an object can be held
OCCLUSION = 1.0  # s for which a place is remembered
SETTLING = 1.5  # s by which a mover's surface can be in place before it stops
RECOGNISED = 0.5  # share of an object that must lie where a mover was
NEWLY_THERE = 0.2  # share of it that must not have stood there before that mover came

TRACE = np.dtype([("place", "f8", 3), ("moved_for", "f8"), ("moved_at", "f8"), ("seen_at", "f8")])
RECALL = np.dtype([("points", "i8"), ("traced", "i8"), ("new", "i8"), ("moved_for", "f8"), ("moved_at", "f8")])


class MoverMemory:
    def __init__(self, hold_time: float) -> None:
        self._hold_time = hold_time
        self._traces = np.empty(0, TRACE)
        self._stamp: float | None = None

    def held(self, scan: SegmentedScan, moving: np.ndarray) -> np.ndarray:
        """Given which objects move now, say which others have only paused, and remember both."""
        stamp, sample = scan.estimate.stamp, np.flatnonzero(scan.object >= 0)[::SAMPLING]
        places, objects = se3.apply(scan.estimate.motion.pose, scan.xyz.take(sample, axis=0)), scan.object[sample]
        buckets = Buckets.of(self._traces["place"], 2 * NEAR)
        recall, recalled = _recall(self._traces, buckets, places, objects, stamp - scan.standing_for[sample].astype(float), len(moving))
        traced = np.maximum(recall["traced"], 1)
        moved_for = recall["moved_for"] / traced + moving * (stamp - (self._stamp or stamp))
        moved_at = np.where(moving, stamp, recall["moved_at"])
        held = (recall["traced"] > RECOGNISED * recall["points"]) & (recall["new"] > NEWLY_THERE * traced)
        held &= ~moving & (moved_for > CREDIBLE) & (stamp - moved_at < self._hold_time)

        # A held object only renews its traces: were it to leave new ones, a mistake could creep along a wall.
        self._traces["seen_at"][recalled[held[objects] & (recalled != NONE)]] = stamp
        kept = np.flatnonzero(moving[objects])
        fresh = np.empty(len(kept), TRACE)
        fresh["place"], fresh["seen_at"] = places[kept], stamp
        fresh["moved_for"], fresh["moved_at"] = moved_for[objects[kept]], moved_at[objects[kept]]
        traces = np.concatenate([fresh, self._traces.compress(self._traces["seen_at"] > stamp - OCCLUSION)], dtype=TRACE)
        self._traces = traces.take(np.unique(number_voxels(traces["place"], NEAR / 2), return_index=True)[1])
        self._stamp = stamp
        return held


@kernel
def _recall(
    traces: np.ndarray, buckets: Buckets, places: np.ndarray, objects: np.ndarray, there_since: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    recalls, recalled = np.zeros(count, RECALL), np.full(len(places), NONE)
    for i in range(len(places)):
        recall, latest = recalls[objects[i]], NONE
        recall.points += 1
        for corner in range(8):
            index = first_near(buckets, load(places[i]), corner)
            while index != NONE:
                offset = subtract(load(places[i]), load(traces[index].place))
                if dot(offset, offset) < NEAR**2 and (latest == NONE or index < latest):
                    latest = index
                index = buckets.following[index]
        if latest != NONE:
            recalled[i] = latest
            recall.traced += 1
            recall.new += there_since[i] > traces[latest].moved_at - SETTLING
            recall.moved_for += traces[latest].moved_for
            recall.moved_at = max(recall.moved_at, traces[latest].moved_at)
    return recalls, recalled
