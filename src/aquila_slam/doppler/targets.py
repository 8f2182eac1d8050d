"""Radar returns, compensated and set against what the LiDAR sees."""

import numpy as np

from aquila_slam.core.doppler import compensate, static_tolerance
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import RadarTargets, TargetClass
from aquila_slam.core.support import supporting_points
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.belief import MOVING_SPEED

STILL = 0.25  # s in place, which contradicts a return that says it moves
LIMBS = 0.5  # m/s by which part of a mover can differ from the whole
GATE = 3.0  # standard deviations
CLOSELY = 0.15  # m of range
BOUNCE = (0.5, 0.06, 0.3)  # m, rad and m/s, within which a return is another's second echo


def stands_still(frame: Frame) -> np.ndarray:
    """The points that have been in place for a while, or for all of a history that is shorter."""
    return frame["standing_for"] >= np.clip(frame["standing_for"].max(), 0.01, STILL)


def judge_targets(returns: np.ndarray, frame: Frame, owners: np.ndarray, tracks: np.ndarray) -> RadarTargets:
    """A return is a ghost unless the LiDAR has something there that could have given it.

    That rules out clutter in the open, and mirror images, which lie behind a wall where no beam reaches.
    `owners` gives each point's place among the tracker's `tracks`.
    """
    twist = frame.estimate.motion.twist
    radial_speed, tolerance = compensate(returns, twist), static_tolerance(returns, twist)
    claims_motion = np.abs(radial_speed) > tolerance

    def nearest(among: np.ndarray) -> np.ndarray:
        return supporting_points(returns, frame.deskewed, among, frame.up)

    on_mover, untracked = nearest(owners != NONE), (frame["object"] >= 0) & (owners == NONE)
    tracked = np.flatnonzero(on_mover != NONE)
    sight = returns["direction"][tracked] @ frame.estimate.motion.pose[:2, :3].T
    movers = tracks[owners[on_mover[tracked]]]
    spread = np.einsum("ni,nij,nj->n", sight, movers["covariance"][:, 2:, 2:], sight)
    miss = radial_speed[tracked] - (sight * movers["state"][:, 2:]).sum(axis=1)
    fits, under_way = np.zeros((2, len(returns)), bool)
    fits[tracked] = np.abs(miss) < tolerance[tracked] + LIMBS + GATE * np.sqrt(np.maximum(spread - 0.05, 0))
    under_way[tracked] = np.hypot(*movers["state"][:, 2:].T) > MOVING_SPEED

    on_other = np.where(claims_motion, nearest(untracked & ~stands_still(frame)), nearest(untracked))
    by_mover = fits & (claims_motion | (on_other == NONE))
    point = np.where(by_mover, on_mover, on_other)
    moving = claims_motion | (by_mover & under_way)
    # Of two people in file, the farther may well be twice as far.
    ranges = np.linalg.norm(frame.deskewed[point] - returns["origin"], axis=1)
    borne_out = by_mover & (np.abs(ranges - returns["range"]) < CLOSELY)
    point[moving & _second_echoes(returns) & ~borne_out] = NONE
    target_class = np.select(
        [point == NONE, moving], [TargetClass.GHOST, TargetClass.MOVING], TargetClass.STATIC
    )
    return RadarTargets(returns, radial_speed, target_class, point)


def _second_echoes(returns: np.ndarray) -> np.ndarray:
    """What bounces off the robot and goes out again comes back at twice the range and twice the rate."""
    doubled = [
        np.abs(returns[name][:, None] - factor * returns[name]) < gate
        for name, factor, gate in zip(("range", "azimuth", "range_rate"), (2, 1, 2), BOUNCE, strict=True)
    ]
    return (doubled[0] & doubled[1] & doubled[2]).any(axis=1)
