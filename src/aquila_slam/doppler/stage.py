"""Follow each object from scan to scan, and give its points the belief that its track has earned."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.belief import PRIOR
from aquila_slam.core.doppler import FRESH
from aquila_slam.core.frame import Frame
from aquila_slam.core.jit import kernel
from aquila_slam.core.motion import Motion, true_time
from aquila_slam.core.records import TRACK, RadarTargets, TargetClass
from aquila_slam.core.settings import Settings
from aquila_slam.core.tables import table
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.belief import has_stood, is_paused
from aquila_slam.doppler.boxes import detect
from aquila_slam.doppler.gating import Points, gate_points
from aquila_slam.doppler.lstm import RecurrentMotion
from aquila_slam.doppler.targets import judge_targets
from aquila_slam.doppler.tracker import ConstantVelocity, Tracker

SETTING_OFF = 1.5  # s


def points_of(frame: Frame) -> Points:
    xyz = se3.apply(frame.estimate.motion.pose, frame.deskewed)
    return Points(
        xyz,
        _true_times(frame.estimate.motion, frame["time"]),
        frame["object"],
        frame["odds"],
        frame["standing_for"],
    )


class DopplerFilter:
    def __init__(self, settings: Settings) -> None:
        model = RecurrentMotion() if settings.motion_model == "lstm" else ConstantVelocity()
        self.tracker = Tracker(settings.hold_time, model)
        self._began: float | None = None

    def process(self, frame: Frame) -> Frame:
        if frame.began != self._began:  # the odometry frame is a new one
            self.tracker.tracks, self._began = self.tracker.tracks[:0], frame.began
        self._frame, self._owners = frame, self._track(frame)
        targets = self.judge(frame.radar)
        if frame.trusts_radar:
            self._add_doppler(targets)
        tracks, owners = self.tracker.tracks, self._owners
        unconfirmed = tracks["id"] == 0

        def spread(values: np.ndarray) -> np.ndarray:
            """A point with no owner has -1, and so takes the zero at the end."""
            return np.append(values, values.dtype.type(0)).take(owners)

        layers = {
            "belief": np.where(
                owners == NONE, PRIOR + frame["odds"], spread(tracks["belief"].astype(np.float32))
            ),
            "suspect": spread(tracks["serial"].astype(np.uint32) * unconfirmed),
            "setting_off": spread(frame.estimate.stamp - tracks["born_at"] < SETTING_OFF),
        }
        standing = tracks["serial"][has_stood(tracks, frame.estimate.stamp)]
        return frame.adding(layers, targets=targets, tracks=self._reported(frame), standing=standing)

    def judge(self, returns: np.ndarray) -> RadarTargets:
        """By the latest scan."""
        return judge_targets(returns, self._frame, self._owners, self.tracker.tracks)

    def _track(self, frame: Frame) -> np.ndarray:
        """Returns each point's place among the tracker's tracks."""
        sensor, stamp, points = (
            frame.estimate.motion.pose[:3, 3].copy(),
            frame.estimate.stamp,
            points_of(frame),
        )
        self.tracker.predict(stamp)
        self.tracker.drop_those_round(sensor[:2])
        gated = gate_points(points, boxes := self.tracker.as_swept(), stamp)
        detections, sources = detect(points, gated, boxes, sensor)
        owners = np.full(len(gated.largest) + 1, NONE)
        owners[sources] = self.tracker.update(detections)
        return owners.take(gated.owners)

    def _add_doppler(self, targets: RadarTargets) -> None:
        owners = np.where(targets.point == NONE, NONE, self._owners[targets.point])
        used = (owners != NONE) & (np.abs(targets.returns["time"]) < FRESH)
        sight = targets.returns["direction"][used] @ self._frame.estimate.motion.pose[:2, :3].T
        self.tracker.add_doppler(
            owners[used], sight, targets.radial_speed[used], targets.target_class[used] == TargetClass.MOVING
        )

    def _reported(self, frame: Frame) -> np.ndarray:
        tracks, pose = self.tracker.reported(), frame.estimate.motion.pose
        level, height = np.zeros(len(tracks)), tracks["size"][:, 2]
        heading = np.array([np.cos(tracks["yaw"]), np.sin(tracks["yaw"]), level]).T
        offset = np.c_[tracks["state"][:, :2], tracks["bottom"] + height / 2] - pose[:3, 3]
        return table(
            TRACK,
            len(tracks),
            xyz=offset @ pose[:3, :3],
            velocity=tracks["state"][:, 2:] @ pose[:2, :3],
            heading=heading @ pose[:3, :3],
            size=tracks["size"],
            id=tracks["id"],
            held=is_paused(tracks),
        )


@kernel
def _true_times(motion: Motion, stated: np.ndarray) -> np.ndarray:
    return np.array([true_time(motion, time) for time in stated], np.float32)
