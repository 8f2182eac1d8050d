"""Place recognition: slide a scan's upright things, at every heading, over each submap's plan.

Nothing is summarised into a descriptor, so sixteen beams do as well as more, and so does either direction.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import deskew
from aquila_slam.estimation.correlation import CELL, correlate, plan_of, spread_out
from aquila_slam.mapping.keyframe import FEWEST, LANDMARK_RANGE, Keyframe, RegistrationResult
from aquila_slam.mapping.submap import RADIUS, Submap
from aquila_slam.perception.features import is_upright

HEADINGS = 144
OFF_TRACK = 10.0  # m from where the robot has been, within which it is looked for
HALF = int((RADIUS + OFF_TRACK + LANDMARK_RANGE) / CELL) + 4  # cells
SIDE = 2 * HALF
BAND = (0.2, 4.0)  # m above the robot's wheels
PEAKS, FINALISTS = 4, 8  # for each submap, and in all
THRESHOLD = (0.7 * CELL, math.pi / HEADINGS)
SAME_PLACE = (1.0, math.radians(8.0))
HINT = (2.0, math.radians(45.0))  # how far off one may be
CONVINCING = 0.6  # fit
MARGIN = (1.5, 0.04)  # a rival must leave this many times as much unexplained, and this much more


class Candidate(NamedTuple):
    submap: int
    result: RegistrationResult
    rival: float = 0.0  # the fit of the next best place


class Bounds(NamedTuple):
    """How far the robot may be from a pose. What lies farther is no rival."""

    T_map_robot: np.ndarray
    reach: float = math.inf  # as seen from above
    height: float = math.inf
    turn: float = math.inf


def recognise(
    keyframe: Keyframe, submaps: Sequence[Submap], bounds: Mapping[int, Bounds]
) -> Candidate | None:
    """The one place that fits, in the submaps that have bounds. If two do, as in like aisles, neither is."""
    probes = _probes(keyframe)
    if len(probes) < FEWEST / 3:
        return None
    peaks = sorted(
        (
            (score, index, pose)
            for index, each in bounds.items()
            for score, pose in _peaks(probes, submaps[index], keyframe.mount, each)
        ),
        key=lambda peak: -peak[0],
    )
    tried: list[np.ndarray] = []
    found: list[tuple[Candidate, np.ndarray]] = []
    for score, index, pose in peaks:
        in_map = submaps[index].frame_at(pose[:3, 3]) @ pose
        if score <= 0.7 * peaks[0][0] or len(tried) == FINALISTS:
            break
        if not any(se3.are_close(in_map, other, *SAME_PLACE) for other in tried):
            tried.append(in_map)
            result = keyframe.registered_to(submaps[index], pose, THRESHOLD)
            frame = submaps[index].frame_at(pose[:3, 3])
            found.append((Candidate(index, result), frame @ result.T_submap_lidar))
    if not found:
        return None
    best, place = max(found, key=lambda each: each[0].result.fit)
    rival = max(
        (other.result.fit for other, pose in found if not se3.are_close(place, pose, *SAME_PLACE)),
        default=0.0,
    )
    alone = 1 - rival > MARGIN[0] * (1 - best.result.fit) + MARGIN[1]
    return (
        best._replace(rival=rival) if best.result.fit > CONVINCING and best.result.pinned and alone else None
    )


def _probes(keyframe: Keyframe) -> np.ndarray:
    """Spread over the view, in the robot's frame."""
    upright = keyframe.features.compress(is_upright(keyframe.features, keyframe.mount[2, :3]))
    xyz = se3.apply(keyframe.mount, deskew(keyframe.motion, upright["point"].copy(), upright["time"].copy()))
    return spread_out(xyz[(xyz[:, 2] > BAND[0]) & (xyz[:, 2] < BAND[1])], LANDMARK_RANGE)


def _peaks(
    probes: np.ndarray, submap: Submap, mount: np.ndarray, bounds: Bounds
) -> list[tuple[int, np.ndarray]]:
    """Scores, each with a T_submap_lidar."""
    robot = submap.locate(bounds.T_map_robot)
    trodden, reach = submap.keyframe_poses[:, :2, 3], max(bounds.reach, CELL)
    low = np.maximum(trodden.min(axis=0) - OFF_TRACK, robot[:2, 3] - reach)
    high = np.minimum(trodden.max(axis=0) + OFF_TRACK, robot[:2, 3] + reach)
    margin = int(LANDMARK_RANGE / CELL) + 2
    (left, bottom), (right, top) = np.clip(
        np.rint([low / CELL, high / CELL]) + HALF, margin, SIDE - margin
    ).astype(int)
    if left >= right or bottom >= top:
        return []
    landmarks, headings = submap.landmarks.items(), np.arange(HEADINGS) * math.tau / HEADINGS
    plan = plan_of(landmarks["mean"][is_upright(landmarks, np.array([0.0, 0.0, 1.0]))], SIDE)
    scores = correlate(plan, probes, headings, (bottom, top), (left, right))
    if bounds.reach < math.inf:
        x, y = (np.array(np.meshgrid(range(left, right), range(bottom, top))) + 0.5 - HALF) * CELL
        facing = np.cos(headings - math.atan2(robot[1, 0], robot[0, 0])) >= math.cos(
            min(bounds.turn, math.pi)
        )
        scores = scores * (np.hypot(x - robot[0, 3], y - robot[1, 3]) < reach) * facing[:, None, None]
    best, peaks = scores.max(axis=0), []
    for _ in range(PEAKS):
        row, column = np.unravel_index(best.argmax(), best.shape)
        place = (np.array([left + column, bottom + row]) + 0.5 - HALF) * CELL
        by_heading = scores[:, row, column].astype(int)
        for _ in range(2):  # a room fits both ways round
            heading = int(by_heading.argmax())
            pose = _standing_at(submap, place, math.tau * heading / HEADINGS)
            if abs(pose[2, 3] - robot[2, 3]) < bounds.height + CELL:
                peaks.append((by_heading[heading], pose @ mount))
            by_heading[np.arange(heading - 6, heading + 7) % HEADINGS] = 0
        best[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = 0
    return peaks


def _standing_at(submap: Submap, place: np.ndarray, yaw: float) -> np.ndarray:
    """T_submap_robot, on ground that lies as it does at the nearest keyframe."""
    nearest = np.linalg.norm(submap.keyframe_poses[:, :2, 3] - place, axis=1).argmin()
    up, foot = submap.keyframe_poses[nearest, :3, 2:].T
    pose = se3.levelling(up, 0.0).T @ se3.from_parts((0, 0, 0), (0, 0, yaw))
    pose[:3, 3] = *place, foot[2] - up[:2] @ (place - foot[:2]) / up[2]
    return pose
