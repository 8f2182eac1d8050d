"""Which beam fired each point, and when, for clouds that do not say."""

import math

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.vectors import bearing

MAX_BEAMS = 256
BACKLASH = 0.05  # turns by which azimuth may step back, since the lasers sit apart
RISE_BINS = 2048  # about 0.06 degrees each
WIDEST_BEAM = 18  # bins
FAINT = 0.2


@kernel
def turns_swept(xyz: np.ndarray) -> np.ndarray:
    """Azimuth swept since the first point, in turns, whichever way the sensor spins."""
    steps, direction = np.zeros(len(xyz)), 0.0
    for i in range(1, len(xyz)):
        step = bearing(xyz[i, 0], xyz[i, 1]) - bearing(xyz[i - 1, 0], xyz[i - 1, 1])
        steps[i] = step - math.floor(step + 0.5)
        direction += steps[i] if abs(steps[i]) < BACKLASH else 0.0
    for i in range(1, len(xyz)):
        step = steps[i] if direction > 0 else -steps[i]
        steps[i] = steps[i - 1] + (step + 1.0 if step < -BACKLASH else step)
    return steps


def find_beams(xyz: np.ndarray, ranges: np.ndarray, ring: np.ndarray | None) -> np.ndarray:
    """Each point's beam, counted from the lowest: by its ring, the order of the points or its elevation."""
    if ring is None or not 0 <= ring.min() < ring.max() < MAX_BEAMS:
        ring = _rings_by_elevation(xyz, ((xyz[:, 2] / ranges + 1.0) * ((RISE_BINS - 1) / 2)).astype(np.int64))
    rises = _mean_rises(xyz, ranges, ring.astype(np.int64, copy=False))
    return rises.argsort().argsort().astype(np.int16).take(ring)


@kernel
def _mean_rises(xyz: np.ndarray, ranges: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """For each ring. One without points is infinitely high."""
    totals, counts = np.zeros(ring.max() + 1), np.zeros(ring.max() + 1)
    for i, number in enumerate(ring):
        totals[number] += xyz[i, 2] / ranges[i]
        counts[number] += 1
    for number, count in enumerate(counts):
        totals[number] = totals[number] / count if count else np.inf
    return totals


def _rings_by_elevation(xyz: np.ndarray, rise: np.ndarray) -> np.ndarray:
    counts = np.bincount(rise, minlength=RISE_BINS)
    busy = np.diff(counts > max(2, 0.01 * counts.max()), prepend=False, append=False)
    starts, ends = np.flatnonzero(busy).reshape(-1, 2).T
    # A laser sits off the sensor's centre, so its returns from close by make a faint band beside its own.
    totals = np.diff(np.r_[0, counts.cumsum()][[starts, ends]], axis=0)[0]
    beside = np.abs(starts[:, None] - starts) < WIDEST_BEAM
    strong = totals > FAINT * (totals * beside).max(axis=1, initial=0)
    starts, ends = starts[strong], ends[strong]
    turns = turns_swept(xyz)
    if 4 < turns[-1] < MAX_BEAMS - 1 and len(starts) != math.ceil(turns[-1] - BACKLASH):
        # One ring after another, with elevations that blur, as in KITTI.
        return np.clip(turns, 0, math.ceil(turns[-1] - BACKLASH) - 1).astype(np.int64)
    if len(starts) == 0 or (ends - starts).max() > WIDEST_BEAM:
        return rise // WIDEST_BEAM
    return np.searchsorted((ends[:-1] + starts[1:]) / 2, np.arange(RISE_BINS))[rise]


def infer_times(xyz: np.ndarray, period: float) -> np.ndarray:
    """Times from the order of the points, for a message that took `period` to sweep."""
    turns = turns_swept(xyz)
    if turns[-1] < 1.5:  # in firing order
        return np.clip(turns / max(turns[-1], 0.5), 0.0, 1.0) * period
    return turns % 1.0 * period
