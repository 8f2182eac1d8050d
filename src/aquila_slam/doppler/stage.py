"""Give each object its verdict, from the LiDAR's evidence, the radar's and what is remembered of it."""

import numpy as np

from aquila_slam.core.doppler import FRESH, fit_ego_velocity
from aquila_slam.core.records import (
    EgoVelocity,
    JudgedScan,
    RadarTargets,
    SegmentedScan,
    TargetClass,
    Verdict,
)
from aquila_slam.core.settings import Settings
from aquila_slam.doppler.memory import MoverMemory
from aquila_slam.doppler.targets import judge_targets, stands_still

MAJORITY = 2  # returns: one could be clutter
STANDING_SHARE = 0.15  # of an object, beyond which Doppler cannot call it moving


class DopplerFilter:
    def __init__(self, settings: Settings) -> None:
        self._memory = MoverMemory(settings.hold_time)

    def process(self, scan: SegmentedScan) -> JudgedScan:
        targets = judge_targets(scan.synced.radar, scan)
        moving = _moving_objects(scan, targets)
        held, setting_off = self._memory.recall(scan, moving)
        verdicts = np.select([held, moving], [Verdict.HELD, Verdict.MOVING], Verdict.STATIC)
        # Ground is object -1, so its value goes last.
        verdict = np.append(verdicts, Verdict.STATIC).astype(np.uint8).take(scan.object)
        setting_off = np.append(setting_off, False).take(scan.object)
        return JudgedScan(scan, verdict, setting_off, targets, _ego_velocity(scan, targets, verdict))


def _moving_objects(scan: SegmentedScan, targets: RadarTargets) -> np.ndarray:
    slots = scan.object + 1

    def count(points: np.ndarray) -> np.ndarray:
        return np.bincount(slots[points], minlength=slots.max() + 1)[1:]

    votes = count(targets.point[targets.target_class == TargetClass.MOVING])
    votes -= count(targets.point[targets.target_class == TargetClass.STATIC])
    standing = count(stands_still(scan)) > STANDING_SHARE * np.bincount(slots)[1:]
    return (count(scan.moving) > 0) | ((votes >= MAJORITY) & ~standing & scan.estimate.knows_twist)


def _ego_velocity(scan: SegmentedScan, targets: RadarTargets, verdict: np.ndarray) -> EgoVelocity | None:
    """From the static returns on static objects."""
    static = (targets.target_class == TargetClass.STATIC) & (verdict[targets.point] == Verdict.STATIC)
    returns = targets.returns[static & (np.abs(targets.returns["time"]) < FRESH)]
    T_lidar_radar = scan.synced.rig.T_lidar_radar
    return None if T_lidar_radar is None or len(returns) < 2 else fit_ego_velocity(returns, T_lidar_radar)
