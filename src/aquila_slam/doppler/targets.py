"""Radar returns, compensated and set against what the LiDAR sees."""

import math

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE, MOUNT_YAW_ERROR, compensate, static_tolerance
from aquila_slam.core.jit import kernel
from aquila_slam.core.records import RadarTargets, SegmentedScan, TargetClass
from aquila_slam.core.vectors import across, advance, dot, load, norm, subtract
from aquila_slam.core.voxels import thinned

RANGE_GATE = 0.6  # m
BEARING_GATE = MOUNT_YAW_ERROR + 2 * BEARING_NOISE
ELEVATION_GATE = math.radians(4.0)
CLOCK_GATE = 0.08  # s
SPACING = 0.15  # m between the points tried
STALE = 0.5  # s from a sweep, beyond which it cannot support a return
STILL = 0.25  # s in place, which contradicts a return that says it moves


def stands_still(scan: SegmentedScan) -> np.ndarray:
    """The points that have been in place for a while, or for all of a history that is shorter."""
    return scan.standing_for >= np.clip(scan.standing_for.max(), 0.01, STILL)


def judge_targets(returns: np.ndarray, scan: SegmentedScan) -> RadarTargets:
    """A return is a ghost unless the LiDAR has something there that could have given it."""
    twist = scan.estimate.motion.twist
    if not scan.estimate.knows_twist and scan.synced.ego_velocities:
        best = scan.synced.ego_velocities[0]
        twist = np.r_[best.speed * best.direction, 0.0, 0.0, 0.0]
    radial_speed = compensate(returns, twist)
    claims_motion = np.abs(radial_speed) > static_tolerance(returns, twist)
    point = np.full(len(returns), -1)
    if len(returns):
        upright = np.flatnonzero(scan.object >= 0)
        upright = upright[thinned(scan.xyz.take(upright, axis=0), SPACING)]
        could_move = scan.moving[upright] | ~stands_still(scan)[upright]
        found = _nearest_points(returns, claims_motion, scan.xyz.take(upright, axis=0), could_move, scan.up)
        point[found >= 0] = upright[found[found >= 0]]
    target_class = np.select(
        [point < 0, claims_motion], [TargetClass.GHOST, TargetClass.MOVING], TargetClass.STATIC
    )
    return RadarTargets(returns, radial_speed, target_class, point)


@kernel
def _nearest_points(
    returns: np.ndarray, claims_motion: np.ndarray, xyz: np.ndarray, could_move: np.ndarray, up: np.ndarray
) -> np.ndarray:
    found, origin = np.full(len(returns), -1), load(returns[0].origin)
    ranges = np.empty(len(xyz), np.float32)
    for i in range(len(xyz)):
        ranges[i] = norm(subtract(load(xyz[i]), origin))
    for number, echo in enumerate(returns):
        distance = echo.range - echo.range_rate * echo.time  # at the middle of the sweep
        gate, least = RANGE_GATE + CLOCK_GATE * abs(echo.range_rate), 1.0
        for i in range(len(xyz) if abs(echo.time) < STALE else 0):
            if abs(ranges[i] - distance) < gate and (could_move[i] or not claims_motion[number]):
                miss = subtract(load(xyz[i]), advance(origin, load(echo.direction), ranges[i]))
                sideways = norm(across(miss, load(up))) / (0.3 + BEARING_GATE * distance)
                cost = ((ranges[i] - distance) / gate) ** 2 + sideways**2
                if cost < least and abs(dot(miss, load(up))) < 1.0 + ELEVATION_GATE * distance:
                    found[number], least = i, cost
    return found
