"""Share a scan's points out among the tracks' predicted boxes, and group the movers that are in none."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.belief import MOVING_SPEED, SOMEWHERE
from aquila_slam.doppler.tracks import is_vehicle, outside

MARGIN = 0.2  # m round a box
SNUG = 0.1  # m round a box, for a mover who has become one object with the furniture
WIDEST_GATE = 0.5  # m more, for a track that has not been seen for a while
HEADROOM = 0.4  # m above a box
RECOGNISED = 0.6  # share of an object that must lie in a box
SETTLING = 1.5  # s by which a mover's surface can be in place before it stops
NEWLY_THERE = 0.4  # share of an object that must not have stood there before the mover came
FEWEST_IN_PART = 10
GLIMPSE = 0.35  # s for which a box is still where it is predicted
SAME_PACE = 0.4  # m/s
TOGETHER = 0.2  # m between the parts of one mover, as seen from above


class Points(NamedTuple):
    """A sweep, in the odometry frame."""

    xyz: np.ndarray
    time: np.ndarray  # s after its middle
    object: np.ndarray
    odds: np.ndarray
    standing_for: np.ndarray


OBJECT = np.dtype(
    [("low", "f8", 2), ("high", "f8", 2), ("extent", "f8"), ("moving", "?")]
    + [(name, "i8") for name in ("points", "boxed", "newly_there", "group")],
    align=True,
)
NEARBY = np.dtype([("track", "i8")] + [(name, "f8") for name in ("x", "y", "cosine", "sine", "reach")])


class Gated(NamedTuple):
    owners: np.ndarray  # for each point: its track's index, a higher number for each new mover, or NONE
    largest: np.ndarray  # for each owner: the diagonal of the largest moving object that is all its own


@kernel
def gate_points(points: Points, tracks: np.ndarray, stamp: float) -> Gated:
    objects = _outlines(points)
    owners, gaps, shares = _nearest_boxes(points, objects, tracks, stamp)
    merged = _unite_parts(objects, tracks, shares)
    _release_strays(objects, tracks, shares)
    largest = np.zeros(_group_newcomers(objects, len(tracks)))
    busy = np.zeros(len(tracks), np.int64)  # moving points in each box
    for number, thing in enumerate(objects):
        for j in range(len(tracks) if thing.moving and thing.group == NONE else 0):
            busy[j] += shares[number, j]
    for i, number in enumerate(points.object):
        if number < 0:
            continue
        thing, owner = objects[number], NONE if owners[i] == NONE else merged[owners[i]]
        whole = thing.group != NONE or (owner != NONE and shares[number, owner] > 0.8 * thing.boxed)
        if thing.group != NONE:
            owner = thing.group
        elif owner != NONE and not thing.moving:
            track = tracks[owner]
            held = thing.boxed > RECOGNISED * thing.points and thing.newly_there > NEWLY_THERE * thing.boxed
            held &= _could_be(thing, track)
            part = gaps[i] < SNUG and thing.newly_there > FEWEST_IN_PART and not is_vehicle(track)
            part &= track.moved_at < track.seen_at
            # Whoever is plainly on the move has no need of the pole that they are passing.
            passing = busy[owner] > thing.boxed / 2 and gaps[i] > SNUG and not is_vehicle(track)
            passing |= not _came_with(track, points.standing_for[i], stamp)
            owner = owner if (held or part) and not passing else NONE
        owners[i] = owner
        if owner != NONE and whole and thing.moving:
            largest[owner] = max(largest[owner], thing.extent)
    return Gated(owners, largest)


@kernel
def _outlines(points: Points) -> np.ndarray:
    objects = np.zeros(points.object.max() + 1, OBJECT)
    for i, number in enumerate(points.object):
        if number >= 0:
            thing = objects[number]
            for axis in range(2):
                value = points.xyz[i, axis]
                thing.low[axis] = min(thing.low[axis], value) if thing.points else value
                thing.high[axis] = max(thing.high[axis], value) if thing.points else value
            thing.points += 1
            thing.moving = points.odds[i] > 0
    for thing in objects:
        thing.extent = math.hypot(thing.high[0] - thing.low[0], thing.high[1] - thing.low[1])
    return objects


@kernel
def _nearest_boxes(
    points: Points, objects: np.ndarray, tracks: np.ndarray, stamp: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's nearest box and how far outside that it is, and how many of each object are in each."""
    near, counts = np.empty((len(objects), len(tracks)), NEARBY), np.zeros(len(objects), np.int64)
    for j, track in enumerate(tracks):
        x, y, can_hold = track.state[0], track.state[1], _can_hold(track, stamp)
        reach = math.hypot(track.size[0], track.size[1]) / 2 + _margin(track, True)
        cosine, sine = math.cos(track.yaw), math.sin(track.yaw)
        for i, thing in enumerate(objects):
            beside = max(thing.low[0] - x, x - thing.high[0], thing.low[1] - y, y - thing.high[1]) < reach
            if beside and (thing.moving or can_hold):
                box, counts[i] = near[i, counts[i]], counts[i] + 1
                box.track, box.x, box.y, box.cosine, box.sine = j, x, y, cosine, sine
                # Of a wall, only what lies in the box can be the track's.
                box.reach = math.inf if thing.moving or _could_be(thing, track) else reach + MARGIN
    owners, gaps = np.full(len(points.xyz), NONE), np.full(len(points.xyz), math.inf)
    shares = np.zeros((len(objects), len(tracks)), np.int32)
    for i, number in enumerate(points.object):
        if number < 0 or counts[number] == 0:
            continue
        thing, x, y = objects[number], points.xyz[i, 0], points.xyz[i, 1]
        for k in range(counts[number]):
            box = near[number, k]
            if (x - box.x) ** 2 + (y - box.y) ** 2 > box.reach**2:
                continue
            track = tracks[box.track]
            gap = outside(track, x, y, box.cosine, box.sine)
            if not thing.moving:
                gap = max(gap, points.xyz[i, 2] - track.bottom - track.size[2] - HEADROOM)
            if gap < gaps[i]:
                owners[i], gaps[i] = box.track, gap
        if owners[i] != NONE and gaps[i] < _margin(tracks[owners[i]], thing.moving):
            shares[number, owners[i]] += 1
            thing.boxed += 1
            thing.newly_there += _came_with(tracks[owners[i]], points.standing_for[i], stamp)
    return owners, gaps, shares


@inlined
def _could_be(thing: Record, track: Record) -> bool:
    return thing.extent < 1.2 * (track.size[0] + track.size[1])


@inlined
def _margin(track: Record, moving: bool) -> float:
    return MARGIN + moving * min(math.sqrt(track.covariance[0, 0] + track.covariance[1, 1]), WIDEST_GATE)


@inlined
def _can_hold(track: Record, stamp: float) -> bool:
    """A box that is coasting through an occlusion may be anywhere."""
    speed, in_view = math.hypot(track.state[2], track.state[3]), stamp - track.seen_at < GLIMPSE
    goes_somewhere = track.farthest > max(SOMEWHERE, track.size[0] * (speed < MOVING_SPEED))
    is_mover = track.id > 0 and track.belief > 0 and goes_somewhere
    return is_mover and (in_view or is_vehicle(track) or speed < MOVING_SPEED)


@inlined
def _came_with(track: Record, standing_for: float, stamp: float) -> bool:
    """`standing_for` comes in doubling steps. A vehicle's side stays in place while it passes."""
    settling = min(SETTLING, track.size[0] / (math.hypot(track.state[2], track.state[3]) + 1e-3))
    return is_vehicle(track) or standing_for < 2 * (stamp - track.moved_at) + settling


@inlined
def _touch(thing: Record, other: Record) -> bool:
    apart_in_x = max(thing.low[0] - other.high[0], other.low[0] - thing.high[0])
    apart_in_y = max(thing.low[1] - other.high[1], other.low[1] - thing.high[1])
    return max(apart_in_x, apart_in_y) < TOGETHER


@kernel
def _unite_parts(objects: np.ndarray, tracks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Targets that share an object and a velocity are one. Returns who takes each one's points."""
    merged = np.arange(len(tracks))
    for number in range(len(objects) if len(tracks) else 0):
        main = shares[number].argmax()
        for j, track in enumerate(tracks):
            if j != main and shares[number, j] and objects[number].moving and merged[main] == main:
                whole = tracks[main]
                difference = math.hypot(track.state[2] - whole.state[2], track.state[3] - whole.state[3])
                if (difference < SAME_PACE or track.id == 0) and track.size[0] <= whole.size[0] + MARGIN:
                    merged[j] = main
                    shares[number, main], shares[number, j] = shares[number, main] + shares[number, j], 0
    return merged


@inlined
def _release_strays(objects: np.ndarray, tracks: np.ndarray, shares: np.ndarray) -> None:
    """Only a vehicle can be in parts that do not touch. Two people who have parted are two tracks."""
    for j, track in enumerate(tracks):
        main = 0
        for number, thing in enumerate(objects):
            if shares[number, j] * thing.moving > shares[main, j] * objects[main].moving:
                main = number
        for number in range(0 if is_vehicle(track) else len(objects)):
            if shares[number, j] and objects[number].moving and not _touch(objects[number], objects[main]):
                objects[number].boxed -= shares[number, j]


@inlined
def _group_newcomers(objects: np.ndarray, groups: int) -> int:
    """Number them from `groups` on, and return the next number."""
    for i, thing in enumerate(objects):
        thing.group = NONE
        if thing.moving and thing.boxed < (1 - RECOGNISED) * thing.points:
            for other in objects[:i]:
                together = (
                    other.group != NONE and max(thing.extent, other.extent) < VEHICLE and _touch(thing, other)
                )
                thing.group = other.group if together else thing.group
            if thing.group == NONE:
                thing.group, groups = groups, groups + 1
    return groups
