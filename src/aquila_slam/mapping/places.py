"""Place recognition: slide a scan's upright things, at every heading, over each submap's plan.

Nothing is summarised into a descriptor, so sixteen beams do as well as more, and so does either direction.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.motion import deskew
from aquila_slam.core.voxels import thinned
from aquila_slam.mapping.glance import FEWEST, LANDMARK_RANGE, Fix, Glance, are_close
from aquila_slam.mapping.submap import RADIUS, Submap
from aquila_slam.odometry.features import is_upright

CELL, HEADINGS = 0.5, 144  # m
OFF_TRACK = 10.0  # m from where the robot has been, within which it is looked for
HALF = int((RADIUS + OFF_TRACK + LANDMARK_RANGE) / CELL) + 4  # cells
SIDE = 2 * HALF
MOST_PROBES = 120  # each scores up to 2, and the sum must fit in a byte
BAND = (0.2, 4.0)  # m above the robot's wheels
PEAKS, FINALISTS = 4, 8  # for each submap, and in all
SLACK = (0.7 * CELL, math.pi / HEADINGS)
SAME_PLACE = (1.0, math.radians(8.0))
HINT = (2.0, math.radians(45.0))  # how far off one may be
CONVINCING = 0.6  # fit
MARGIN = (1.5, 0.04)  # a rival must leave this many times as much unexplained, and this much more


class Sighting(NamedTuple):
    submap: int
    fix: Fix


def recognise(
    glance: Glance, submaps: Mapping[int, Submap], hint: np.ndarray | None = None
) -> Sighting | None:
    """The one place that fits. If two do, as among identical aisles, neither is given.

    `hint` is roughly T_map_lidar. What lies farther from it is no rival.
    """
    probes = _probes(glance)
    if len(probes) < FEWEST / 3:
        return None
    peaks = sorted(
        (
            (score, index, pose)
            for index, submap in submaps.items()
            for score, pose in _peaks(probes, submap, glance.mount, hint)
        ),
        key=lambda peak: -peak[0],
    )
    tried: list[np.ndarray] = []
    found: list[tuple[Sighting, np.ndarray]] = []
    for score, index, pose in peaks:
        in_map = submaps[index].T_map_submap @ pose
        if score <= 0.7 * peaks[0][0] or len(tried) == FINALISTS:
            break
        if not any(are_close(in_map, other, *SAME_PLACE) for other in tried):
            tried.append(in_map)
            fix = glance.fix_in(submaps[index], pose, SLACK)
            found.append((Sighting(index, fix), submaps[index].T_map_submap @ fix.T_submap_lidar))
    if not found:
        return None
    best, place = max(found, key=lambda each: each[0].fix.fit)
    rival = max(
        (other.fix.fit for other, pose in found if not are_close(place, pose, *SAME_PLACE)), default=0.0
    )
    alone = 1 - rival > MARGIN[0] * (1 - best.fix.fit) + MARGIN[1]
    return best if best.fix.fit > CONVINCING and best.fix.pinned and alone else None


def _probes(glance: Glance) -> np.ndarray:
    """Spread over the view, in the robot's frame and in cells."""
    upright = glance.features.compress(is_upright(glance.features, glance.mount[2, :3]))
    xyz = se3.apply(glance.mount, deskew(glance.motion, upright["point"].copy(), upright["time"].copy()))
    x, y, z = xyz.T
    flat = xyz[(z > BAND[0]) & (z < BAND[1]) & (np.hypot(x, y) < LANDMARK_RANGE)] * (1, 1, 0)
    spacing = CELL / 2
    while len(chosen := thinned(flat, spacing)) > MOST_PROBES:
        spacing *= 1.3
    return flat[chosen, :2] / CELL


def _peaks(
    probes: np.ndarray, submap: Submap, mount: np.ndarray, hint: np.ndarray | None
) -> list[tuple[int, np.ndarray]]:
    """Scores, each with a T_submap_lidar."""
    if not len(submap.footings):
        return []
    trodden, off_track = (submap.footings[:, :2, 3] / CELL).astype(int) + HALF, int(OFF_TRACK / CELL)
    margin = int(LANDMARK_RANGE / CELL) + 2
    (left, bottom), (right, top) = np.clip(
        [trodden.min(axis=0) - off_track, trodden.max(axis=0) + off_track], margin, SIDE - margin
    )
    plan = _plan(submap.landmarks.items())
    scores = _correlate(plan, probes, bottom, top).reshape(HEADINGS, -1, SIDE)[:, :, left:right]
    if hint is not None:
        robot = submap.locate(hint) @ np.linalg.inv(mount)
        x, y = (np.array(np.meshgrid(range(left, right), range(bottom, top))) + 0.5 - HALF) * CELL
        facing = np.cos(np.arange(HEADINGS) * math.tau / HEADINGS - math.atan2(robot[1, 0], robot[0, 0]))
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
    """T_submap_robot, on ground that lies as it does at the nearest footing."""
    footing = submap.nearest_footing(place)[0]
    up, foot = footing[:3, 2], footing[:3, 3]
    pose = se3.levelling(up, 0.0).T @ se3.from_parts((0, 0, 0), (0, 0, yaw))
    pose[:3, 3] = *place, foot[2] - up[:2] @ (place - foot[:2]) / up[2]
    return pose


@kernel
def _plan(patches: np.ndarray) -> np.ndarray:
    """Flat, by y and then x: 2 where something upright stands, and 1 beside it."""
    plan = np.zeros(SIDE * SIDE, np.uint8)
    for patch in patches:
        column, row = int(patch.mean[0] / CELL + HALF), int(patch.mean[1] / CELL + HALF)
        if abs(patch.normal[2]) < 0.7 and 0 < column < SIDE - 1 and 0 < row < SIDE - 1:
            for i in range(row - 1, row + 2):
                for j in range(column - 1, column + 2):
                    offset = math.hypot(
                        j + 0.5 - HALF - patch.mean[0] / CELL, i + 0.5 - HALF - patch.mean[1] / CELL
                    )
                    plan[i * SIDE + j] = max(plan[i * SIDE + j], 1 + (offset < 0.85))
    return plan


@kernel
def _correlate(plan: np.ndarray, probes: np.ndarray, bottom: int, top: int) -> np.ndarray:
    """In a flat image a shift is an offset, so each probe adds one run of bytes, dozens at a time."""
    scores = np.zeros((HEADINGS, (top - bottom) * SIDE), np.uint8)
    for heading in range(HEADINGS):
        cosine = math.cos(math.tau * heading / HEADINGS)
        sine = math.sin(math.tau * heading / HEADINGS)
        total = scores[heading]
        for i in range(len(probes)):
            x, y = cosine * probes[i, 0] - sine * probes[i, 1], sine * probes[i, 0] + cosine * probes[i, 1]
            shifted = plan[(bottom + round(y)) * SIDE + round(x) :]
            for cell in range(len(total)):
                total[cell] += shifted[cell]
    return scores
