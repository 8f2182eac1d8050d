"""From each mover's points to a detection: where its box now is, though only its near side can be seen."""

import math

import numpy as np

from aquila_slam.core.extents import LONGEST_MOVER, VEHICLE
from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.doppler.claims import Claims, Points
from aquila_slam.doppler.tracker import (
    DETECTION,
    MOST_SOLID,
    MOVING_SPEED,
    NONE,
    SOLID,
    TARGET,
    is_vehicle,
)

FEWEST_POINTS = 4  # for a new mover
EVIDENT = 0.2  # share of its points that segmentation must have found moving
SAMPLE = 150  # points that choose a box's angle
UPRIGHT = 1.3  # m across, under which a mover is round, and is placed by its centroid
HIDDEN_DEPTH = 0.1  # m from the visible side of a person to their middle
CENTROID_NOISE, EDGE_NOISE = 0.035, 0.06  # m
CAR_WIDTH, BUS_WIDTH, ASPECT = 1.45, 2.5, 2.4  # m, m, and a car's length by its width
SMALLEST, LARGEST = 0.3, (LONGEST_MOVER, 3.2)  # m
EDGE_GATE = 0.35  # m, beyond which an edge is a shadow's and not the mover's
UNMEASURED = 3.0  # m, as a deviation
SHRINKAGE = (0.1, 0.01)  # of the unseen part of a box, each scan: for the small, and for vehicles


@kernel
def detect(
    points: Points, claims: Claims, targets: np.ndarray, sensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The detections, and for each the owner whose points it was made of."""
    owners, starts = claims.owners, np.zeros(len(claims.largest) + 2, np.int64)
    for owner in owners:
        starts[owner + 2] += owner != NONE
    starts = starts.cumsum()
    xyz, moving = np.empty((starts[-1], 3)), np.zeros(len(starts), np.int64)
    for i, owner in enumerate(owners):
        if owner != NONE:
            for axis in range(3):
                xyz[starts[owner + 1], axis] = points.xyz[i, axis]
            starts[owner + 1] += 1
            moving[owner] += points.moving[i]
    detections, sources, count = np.zeros(len(starts), DETECTION), np.empty(len(starts), np.int64), 0
    nobody = np.zeros(1, TARGET)
    for owner in range(len(starts) - 2):
        known, own = owner < len(targets), xyz[starts[owner] : starts[owner + 1]]
        if len(own) >= (2 if known else FEWEST_POINTS):
            detection, target = detections[count], targets[owner] if known else nobody[0]
            detection.target, detection.moving = owner if known else NONE, moving[owner] > EVIDENT * len(own)
            _measure(detection, own, target, sensor, claims.largest[owner] + SMALLEST)
            solid = claims.largest[owner] > (CAR_WIDTH if detection.size[1] > CAR_WIDTH else VEHICLE)
            detection.solidity = min(
                max(target.solidity + (1 if solid else -1) * detection.moving, 0), MOST_SOLID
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
def _yaw(xyz: np.ndarray, target: Record, extent: float) -> float:
    """Along the direction of travel, trued up to the mover's own sides if it has any."""
    speed = math.hypot(target.state[2], target.state[3])
    under_way = speed > (1.0 if is_vehicle(target) else MOVING_SPEED) + 2 * math.sqrt(target.covariance[2, 2])
    course = math.atan2(target.state[3], target.state[2]) if under_way else target.yaw
    if extent < UPRIGHT:
        return course
    yaw = course
    for step, steps in ((math.radians(6.0), 7), (math.radians(1.0), 3)):
        middle, best = yaw, 0.0
        for turn in range(-steps, steps + 1):
            closeness = _closeness(xyz, middle + turn * step)
            if closeness > best:
                yaw, best = middle + turn * step, closeness
    if target.hits == 0:
        back, front, _ = _span(xyz, math.cos(yaw), math.sin(yaw), 1)
        right, left, _ = _span(xyz, -math.sin(yaw), math.cos(yaw), 1)
        yaw += math.pi / 2 * (left - right > front - back)
    return yaw


@inlined
def _by_edges(
    low: float, high: float, size: float, predicted: float, sensor: float, doubt: float
) -> tuple[float, float, float]:
    """Along one axis of a box: its centre, the deviation of that, and the side on which it can grow."""
    by_low, by_high = low + size / 2, high - size / 2
    from_low = sensor < low or (sensor < high and abs(by_low - predicted) < abs(by_high - predicted))
    if abs((by_low if from_low else by_high) - predicted) > EDGE_GATE + 2 * doubt:
        from_low = abs(by_low - predicted) < abs(by_high - predicted)
    centre = by_low if from_low else by_high
    if abs(centre - predicted) > EDGE_GATE + 2 * doubt:
        return min(max(predicted, min(by_low, by_high)), max(by_low, by_high)), UNMEASURED, 0.0
    facing = sensor < low if from_low else sensor > high
    return (
        centre,
        EDGE_NOISE + (0.0 if facing else min(abs(by_low - by_high), 0.2)),
        1.0 if from_low else -1.0,
    )


@inlined
def _least_size(target: Record, axis: int) -> float:
    """A vehicle seen from behind or from the side goes on, out of sight, as far as vehicles do."""
    if target.solidity < SOLID:
        return 0.0
    return min(target.size[0] / ASPECT, BUS_WIDTH) if axis else min(target.size[1], BUS_WIDTH) * ASPECT * 0.99


@inlined
def _measure(detection: Record, xyz: np.ndarray, target: Record, sensor: np.ndarray, longest: float) -> None:
    """A target with no hits stands for none. Its box can grow to `longest`, and never across a gap."""
    (west, east, x), (south, north, y) = _span(xyz, 1.0, 0.0, 1), _span(xyz, 0.0, 1.0, 1)
    extent, distance = math.hypot(east - west, north - south), math.hypot(x - sensor[0], y - sensor[1])
    detection.yaw = _yaw(xyz, target, extent)
    swapped = abs(math.sin(detection.yaw - target.yaw)) > 0.7 and target.size[0] > UPRIGHT
    for axis in range(2):
        cosine = math.cos(detection.yaw + axis * math.pi / 2)
        sine = math.sin(detection.yaw + axis * math.pi / 2)
        (low, high, mean), before = _span(xyz, cosine, sine, 1), target.size[axis ^ swapped]
        viewpoint = cosine * sensor[0] + sine * sensor[1]
        predicted = cosine * target.state[0] + sine * target.state[1]
        unseen = max(before - (high - low), 0.0)
        size = max(
            min(high - low, max(before, longest)) + unseen * (1 - SHRINKAGE[int(is_vehicle(target))]),
            SMALLEST,
        )
        size = min(max(size, _least_size(target, axis ^ swapped)), LARGEST[axis])
        if max(extent, target.size[0], target.size[1]) < UPRIGHT:
            centre, shift = mean + HIDDEN_DEPTH * (mean - viewpoint) / distance, 0.0
            deviation = math.sqrt(CENTROID_NOISE**2 + (unseen / 4) ** 2 + 0.04 / len(xyz))
        elif target.hits == 0:
            centre, deviation, shift = (low + high) / 2, 3 * EDGE_NOISE, 0.0
        else:
            centre, deviation, side = _by_edges(
                low, high, before, predicted, viewpoint, math.sqrt(target.covariance[0, 0])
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
    detection.bottom, detection.size[2] = bottom, max(top - bottom, 0.99 * target.size[2])
