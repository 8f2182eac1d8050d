"""From each mover's points to a detection: where its box now is, though only its near side can be seen."""

import math

import numpy as np

from aquila_slam.core.extents import LONGEST_MOVER, VEHICLE
from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.belief import MOVING_SPEED
from aquila_slam.doppler.gating import Gated, Points
from aquila_slam.doppler.tracks import DETECTION, FEWEST_POINTS, MOST_SOLID, SOLID, TRACK_STATE, is_vehicle

SAMPLE = 150  # points that choose a box's angle
UPRIGHT = 1.3  # m across, under which a mover is round, and is placed by its centroid
CYCLE = (2.2, 0.9)  # m along and across, under which its rider marks its middle better than its wheels do
HIDDEN_DEPTH = 0.1  # m from the visible side of a person to their middle
CENTROID_NOISE, EDGE_NOISE = 0.035, 0.06  # m
CAR_WIDTH, BUS_WIDTH, ASPECT = 1.45, 2.5, 2.4  # m, m, and a car's length by its width
SMALLEST, LARGEST = 0.3, (LONGEST_MOVER, 3.2)  # m
EDGE_GATE = 0.35  # m, beyond which an edge is a shadow's and not the mover's
UNMEASURED = 3.0  # m, as a deviation
SHRINKAGE = (0.1, 0.01)  # of the unseen part of a box, each scan: for the small, and for vehicles


@kernel
def detect(
    points: Points, gated: Gated, tracks: np.ndarray, sensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The detections, and for each the owner whose points it was made of."""
    owners, starts = gated.owners, np.zeros(len(gated.largest) + 2, np.int64)
    for owner in owners:
        starts[owner + 2] += owner != NONE
    starts = starts.cumsum()
    xyz, odds, times = np.empty((starts[-1], 3)), np.zeros(len(starts)), np.zeros(len(starts))
    for i, owner in enumerate(owners):
        if owner != NONE:
            for axis in range(3):
                xyz[starts[owner + 1], axis] = points.xyz[i, axis]
            starts[owner + 1] += 1
            odds[owner] += points.odds[i]
            times[owner] += points.time[i]
    detections, sources, count = np.zeros(len(starts), DETECTION), np.empty(len(starts), np.int64), 0
    nobody = np.zeros(1, TRACK_STATE)
    for owner in range(len(starts) - 2):
        known, own = owner < len(tracks), xyz[starts[owner] : starts[owner + 1]]
        if len(own) >= (2 if known else FEWEST_POINTS):
            detection, track = detections[count], tracks[owner] if known else nobody[0]
            detection.track, detection.points = owner if known else NONE, len(own)
            detection.odds, detection.time = odds[owner] / (len(own) + 1), times[owner] / len(own)
            _measure(detection, own, track, sensor, gated.largest[owner] + SMALLEST)
            solid = gated.largest[owner] > (CAR_WIDTH if detection.size[1] > CAR_WIDTH else VEHICLE)
            detection.solidity = min(
                max(track.solidity + (1 if solid else -1) * (gated.largest[owner] > 0), 0), MOST_SOLID
            )
            sources[count], count = owner, count + 1
    return detections[:count], sources[:count]


@inlined
def _span(xyz: np.ndarray, cosine: float, sine: float, stride: int) -> tuple[float, float, float]:
    """The least, the greatest and the mean, along a level direction."""
    low, high, total = math.inf, -math.inf, 0.0
    for i in range(0, len(xyz), stride):
        along = cosine * xyz[i, 0] + sine * xyz[i, 1]
        low, high, total = min(low, along), max(high, along), total + along
    return low, high, total * stride / len(xyz)


@inlined
def _closeness(xyz: np.ndarray, yaw: float) -> float:
    """How well the points line the sides of their box at this angle."""
    cosine, sine, stride, total = math.cos(yaw), math.sin(yaw), len(xyz) // SAMPLE + 1, 0.0
    (back, front, _), (right, left, _) = _span(xyz, cosine, sine, stride), _span(xyz, -sine, cosine, stride)
    for i in range(0, len(xyz), stride):
        along, across = cosine * xyz[i, 0] + sine * xyz[i, 1], cosine * xyz[i, 1] - sine * xyz[i, 0]
        total += 1.0 / (0.1 + min(along - back, front - along, across - right, left - across))
    return total


@inlined
def _yaw(xyz: np.ndarray, track: Record, extent: float) -> float:
    """Along the direction of travel, trued up to the mover's own sides if it has any."""
    speed = math.hypot(track.state[2], track.state[3])
    under_way = speed > (1.0 if is_vehicle(track) else MOVING_SPEED) + 2 * math.sqrt(track.covariance[2, 2])
    course = math.atan2(track.state[3], track.state[2]) if under_way else track.yaw
    if extent < UPRIGHT:
        return course
    yaw = course
    for step, steps in ((math.radians(6.0), 2 if under_way else 7), (math.radians(1.0), 3)):
        middle, best = yaw, 0.0
        for turn in range(-steps, steps + 1):
            closeness = _closeness(xyz, middle + turn * step)
            if closeness > best:
                yaw, best = middle + turn * step, closeness
    if track.hits == 0:
        back, front, _ = _span(xyz, math.cos(yaw), math.sin(yaw), 1)
        right, left, _ = _span(xyz, -math.sin(yaw), math.cos(yaw), 1)
        yaw += math.pi / 2 * (left - right > front - back)
    return yaw


@inlined
def _by_edges(
    low: float, high: float, size: float, predicted: float, sensor: float, deviation: float
) -> tuple[float, float, float]:
    """Along one axis of a box: its centre, the deviation of that, and the side on which it can grow."""
    by_low, by_high = low + size / 2, high - size / 2
    from_low = sensor < low or (sensor < high and abs(by_low - predicted) < abs(by_high - predicted))
    if abs((by_low if from_low else by_high) - predicted) > EDGE_GATE + 2 * deviation:
        from_low = abs(by_low - predicted) < abs(by_high - predicted)
    centre = by_low if from_low else by_high
    if abs(centre - predicted) > EDGE_GATE + 2 * deviation:
        return min(max(predicted, min(by_low, by_high)), max(by_low, by_high)), UNMEASURED, 0.0
    facing = sensor < low if from_low else sensor > high
    return (
        centre,
        EDGE_NOISE + (0.0 if facing else min(abs(by_low - by_high), 0.2)),
        1.0 if from_low else -1.0,
    )


@inlined
def _least_size(track: Record, axis: int) -> float:
    """A vehicle seen from behind or from the side goes on, out of sight, as far as vehicles do."""
    if track.solidity < SOLID:
        return 0.0
    return min(track.size[0] / ASPECT, BUS_WIDTH) if axis else min(track.size[1], BUS_WIDTH) * ASPECT * 0.99


@inlined
def _measure(detection: Record, xyz: np.ndarray, track: Record, sensor: np.ndarray, longest: float) -> None:
    """A track with no hits stands for none. Its box can grow to `longest`, and never across a gap."""
    (west, east, x), (south, north, y) = _span(xyz, 1.0, 0.0, 1), _span(xyz, 0.0, 1.0, 1)
    extent, distance = math.hypot(east - west, north - south), math.hypot(x - sensor[0], y - sensor[1])
    detection.yaw = _yaw(xyz, track, extent)
    swapped = abs(math.sin(detection.yaw - track.yaw)) > 0.7 and track.size[0] > UPRIGHT
    is_cycle = track.hits > 2 and max(extent, track.size[0]) < CYCLE[0] and track.size[1 - swapped] < CYCLE[1]
    for axis in range(2):
        cosine = math.cos(detection.yaw + axis * math.pi / 2)
        sine = math.sin(detection.yaw + axis * math.pi / 2)
        (low, high, mean), before = _span(xyz, cosine, sine, 1), track.size[axis ^ swapped]
        viewpoint = cosine * sensor[0] + sine * sensor[1]
        predicted = cosine * track.state[0] + sine * track.state[1]
        unseen = max(before - (high - low), 0.0)
        size = max(
            min(high - low, max(before, longest)) + unseen * (1 - SHRINKAGE[int(is_vehicle(track))]),
            SMALLEST,
        )
        size = min(max(size, _least_size(track, axis ^ swapped)), LARGEST[axis])
        if max(extent, track.size[0], track.size[1]) < UPRIGHT or is_cycle:
            centre, shift = mean + HIDDEN_DEPTH * (mean - viewpoint) / distance, 0.0
            deviation = math.sqrt(CENTROID_NOISE**2 + (unseen / 4) ** 2 + 0.04 / len(xyz))
        elif track.hits == 0:
            centre, deviation, shift = (low + high) / 2, 3 * EDGE_NOISE, 0.0
        else:
            centre, deviation, side = _by_edges(
                low, high, before, predicted, viewpoint, math.sqrt(track.covariance[0, 0])
            )
            shift = (
                side * (size - before) / 2
                if side
                else min(max(centre, high - size / 2), low + size / 2) - predicted
            )
            centre = centre if side else predicted
        detection.size[axis] = size
        for i, along in enumerate((cosine, sine)):
            detection.place[i] += centre * along
            detection.shift[i] += shift * along
            detection.covariance[i, 0] += deviation**2 * along * cosine
            detection.covariance[i, 1] += deviation**2 * along * sine
    bottom, top = math.inf, -math.inf
    for i in range(len(xyz)):
        bottom, top = min(bottom, xyz[i, 2]), max(top, xyz[i, 2])
    detection.bottom, detection.size[2] = bottom, max(top - bottom, 0.99 * track.size[2])
