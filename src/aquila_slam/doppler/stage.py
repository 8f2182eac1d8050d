"""Give each point its verdict, from the LiDAR's evidence, the radar's, and the track of what it lies on."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import FRESH
from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import (
    TRACK,
    RadarTargets,
    Verdict,
)
from aquila_slam.core.settings import Settings
from aquila_slam.core.tables import table
from aquila_slam.doppler.boxes import detect
from aquila_slam.doppler.claims import Points, claim_points
from aquila_slam.doppler.lstm import RecurrentMotion
from aquila_slam.doppler.targets import STILL, judge_targets
from aquila_slam.doppler.tracker import NONE, Tracker

SETTING_OFF = 1.5  # s
PROVEN = 8  # scans


class DopplerFilter:
    def __init__(self, settings: Settings) -> None:
        self.tracker = Tracker(
            settings.hold_time, RecurrentMotion() if settings.motion_model == "lstm" else None
        )
        self._began: float | None = None

    def process(self, frame: Frame) -> Frame:
        if frame.began != self._began:  # the odometry frame is a new one
            self.tracker.targets, self._began = self.tracker.targets[:0], frame.began
        self._frame, self._owners = frame, self._track(frame)
        targets = self.judge(frame.radar)
        if frame.trusts_radar:
            self._add_doppler(targets)
        now, tracks = frame.estimate.stamp, self.tracker.targets
        # A point with no owner has -1, so its values go last.
        verdicts = np.append(np.where(tracks["moved_at"] < now, Verdict.HELD, Verdict.MOVING), Verdict.STATIC)
        verdict = np.maximum(verdicts.astype(np.uint8).take(self._owners), frame["moving"])
        # The side of a bus stands in place just as a wall does. Only a lasting track tells them apart.
        unproven = (tracks["size"][:, 0] > VEHICLE) & (tracks["solidity"] < PROVEN)
        verdict[np.append(unproven, False).take(self._owners) & (frame["standing_for"] > STILL)] = (
            Verdict.STATIC
        )
        new = (now - tracks["born_at"] < SETTING_OFF) & (tracks["hits"] > 1)
        setting_off = np.append(new, False).take(self._owners)
        return frame.adding(
            {"verdict": verdict, "setting_off": setting_off}, targets=targets, tracks=self._reported(frame)
        )

    def judge(self, returns: np.ndarray) -> RadarTargets:
        """By the latest scan."""
        return judge_targets(returns, self._frame, self._owners, self.tracker.targets)

    def _track(self, frame: Frame) -> np.ndarray:
        """Returns each point's place among the tracker's targets."""
        pose, stamp = frame.estimate.motion.pose, frame.estimate.stamp
        points = Points(
            se3.apply(pose, frame.deskewed), frame["object"], frame["moving"], frame["standing_for"]
        )
        self.tracker.predict(stamp)
        self.tracker.drop_those_round(pose[:2, 3])
        claims = claim_points(points, self.tracker.targets, stamp)
        detections, sources = detect(points, claims, self.tracker.targets, pose[:3, 3].copy())
        owners = np.full(len(claims.largest) + 1, NONE)
        owners[sources] = self.tracker.update(detections)
        return owners.take(claims.owners)

    def _add_doppler(self, targets: RadarTargets) -> None:
        owners = np.where(targets.point == NONE, NONE, self._owners[targets.point])
        used = (owners != NONE) & (np.abs(targets.returns["time"]) < FRESH)
        sight = targets.returns["direction"][used] @ self._frame.estimate.motion.pose[:2, :3].T
        self.tracker.add_doppler(owners[used], sight, targets.radial_speed[used])

    def _reported(self, frame: Frame) -> np.ndarray:
        targets, pose = self.tracker.reported(), frame.estimate.motion.pose
        level, height = np.zeros(len(targets)), targets["size"][:, 2]
        heading = np.array([np.cos(targets["yaw"]), np.sin(targets["yaw"]), level]).T
        offset = np.c_[targets["state"][:, :2], targets["bottom"] + height / 2] - pose[:3, 3]
        return table(
            TRACK,
            len(targets),
            xyz=offset @ pose[:3, :3],
            velocity=targets["state"][:, 2:] @ pose[:2, :3],
            heading=heading @ pose[:3, :3],
            size=targets["size"],
            id=targets["id"],
            held=targets["moved_at"] < targets["seen_at"],
        )
