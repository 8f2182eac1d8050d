"""Place recognition: slide a scan's upright things, at every heading, over each submap's plan.

Nothing is summarised into a descriptor, so sixteen beams do as well as more, and so does either direction.
"""

import math
from collections.abc import Mapping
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


def recognise(
    keyframe: Keyframe, submaps: Mapping[int, Submap], hint: np.ndarray | None = None
) -> Candidate | None:
    """The one place that fits. If two do, as among identical aisles, neither is given.

    `hint` is roughly T_map_lidar. What lies farther from it is no rival.
    """
    probes = _probes(keyframe)
    if len(probes) < FEWEST / 3:
        return None
    peaks = sorted(
        (
            (score, index, pose)
            for index, submap in submaps.items()
            for score, pose in _peaks(probes, submap, keyframe.mount, hint)
        ),
        key=lambda peak: -peak[0],
    )
    tried: list[np.ndarray] = []
    found: list[tuple[Candidate, np.ndarray]] = []
    for score, index, pose in peaks:
        in_map = submaps[index].T_map_submap @ pose
        if score <= 0.7 * peaks[0][0] or len(tried) == FINALISTS:
            break
        if not any(se3.are_close(in_map, other, *SAME_PLACE) for other in tried):
            tried.append(in_map)
            result = keyframe.registered_to(submaps[index], pose, THRESHOLD)
            found.append((Candidate(index, result), submaps[index].T_map_submap @ result.T_submap_lidar))
    if not found:
        return None
    best, place = max(found, key=lambda each: each[0].result.fit)
    rival = max(
        (other.result.fit for other, pose in found if not se3.are_close(place, pose, *SAME_PLACE)),
        default=0.0,
    )
    alone = 1 - rival > MARGIN[0] * (1 - best.result.fit) + MARGIN[1]
    return best if best.result.fit > CONVINCING and best.result.pinned and alone else None


def _probes(keyframe: Keyframe) -> np.ndarray:
    """Spread over the view, in the robot's frame."""
    upright = keyframe.features.compress(is_upright(keyframe.features, keyframe.mount[2, :3]))
    xyz = se3.apply(keyframe.mount, deskew(keyframe.motion, upright["point"].copy(), upright["time"].copy()))
    return spread_out(xyz[(xyz[:, 2] > BAND[0]) & (xyz[:, 2] < BAND[1])], LANDMARK_RANGE)


def _peaks(
    probes: np.ndarray, submap: Submap, mount: np.ndarray, hint: np.ndarray | None
) -> list[tuple[int, np.ndarray]]:
    """Scores, each with a T_submap_lidar."""
    if not len(submap.keyframe_poses):
        return []
    trodden, off_track = (submap.keyframe_poses[:, :2, 3] / CELL).astype(int) + HALF, int(OFF_TRACK / CELL)
    margin = int(LANDMARK_RANGE / CELL) + 2
    (left, bottom), (right, top) = np.clip(
        [trodden.min(axis=0) - off_track, trodden.max(axis=0) + off_track], margin, SIDE - margin
    )
    landmarks, headings = submap.landmarks.items(), np.arange(HEADINGS) * math.tau / HEADINGS
    plan = plan_of(landmarks["mean"][is_upright(landmarks, np.array([0.0, 0.0, 1.0]))], SIDE)
    scores = correlate(plan, probes, headings, (bottom, top), (left, right))
    if hint is not None:
        robot = submap.locate(hint) @ np.linalg.inv(mount)
        x, y = (np.array(np.meshgrid(range(left, right), range(bottom, top))) + 0.5 - HALF) * CELL
        facing = np.cos(headings - math.atan2(robot[1, 0], robot[0, 0]))
        nearby = np.hypot(x - robot[0, 3], y - robot[1, 3]) < HINT[0]
        scores = scores * nearby * (facing > math.cos(HINT[1]))[:, None, None]
    best, peaks = scores.max(axis=0), []
    for _ in range(PEAKS):
        row, column = np.unravel_index(best.argmax(), best.shape)
        place = (np.array([left + column, bottom + row]) + 0.5 - HALF) * CELL
        by_heading = scores[:, row, column].astype(int)
        for _ in range(2):  # a room fits both ways round
            heading = int(by_heading.argmax())
            peaks.append(
                (by_heading[heading], _standing_at(submap, place, math.tau * heading / HEADINGS) @ mount)
            )
            by_heading[np.arange(heading - 6, heading + 7) % HEADINGS] = 0
        best[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = 0
    return peaks


def _standing_at(submap: Submap, place: np.ndarray, yaw: float) -> np.ndarray:
    """T_submap_robot, on ground that lies as it does at the nearest keyframe_pose."""
    keyframe_pose = submap.nearest_keyframe(place)[0]
    up, foot = keyframe_pose[:3, 2], keyframe_pose[:3, 3]
    pose = se3.levelling(up, 0.0).T @ se3.from_parts((0, 0, 0), (0, 0, yaw))
    pose[:3, 3] = *place, foot[2] - up[:2] @ (place - foot[:2]) / up[2]
    return pose
