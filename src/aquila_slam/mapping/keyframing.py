"""New ground gets keyframes and submaps. Known ground gets none, so that memory follows the area."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import Estimate
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.drift import LASTING, Drift
from aquila_slam.mapping.earth import add_fix
from aquila_slam.mapping.graph import REGISTRATION
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.places import CONVINCING
from aquila_slam.mapping.submap import RADIUS

SPACING = 2.0  # m between keyframes
KEYFRAMES = 12  # in a submap
NEARBY = 6.0  # m from a keyframe, within which a place is known
REANCHORING = 4  # scans between registrations to a submap that is being revisited
LATEST_FIX = 1.0  # s from a scan, within which its twist says where the antenna was


class Keyframer:
    def __init__(self, atlas: Atlas, estimate: Estimate) -> None:
        self._atlas, self._drift, self._scans = atlas, Drift(estimate), 0
        self._fixed_at = estimate.stamp - LATEST_FIX
        self._confirmed_at = estimate.motion.pose[:3, 3]
        self._anchor: SubmapAnchor | None = None

    def process(self, frame: Frame, keyframe: Keyframe) -> None:
        self._drift.add(frame.estimate)
        self._scans += 1
        if self._atlas.revisiting:
            self._revisit(frame, keyframe)
        else:
            self._explore(frame, keyframe)
        self._add_fixes(frame)
        self._anchor = self._atlas.anchor

    def _explore(self, frame: Frame, keyframe: Keyframe) -> None:
        atlas, pose = self._atlas, keyframe.T_odom_robot
        assert atlas.anchor
        self._confirmed_at, place = pose[:3, 3], (atlas.anchor.T_submap_odom @ pose)[:3, 3]
        if math.dist(place, atlas.active.keyframe_poses[-1, :3, 3]) < SPACING:
            return
        atlas.add_keyframe(pose, self._drift.covariance(pose))
        latest = atlas.graph.keyframes[-1]
        # Its error is the accelerometer's bias, which lasts as the odometry's do.
        latest["up"] = frame.mount[:3, :3] @ frame.zenith
        latest["up_information"] = min(self._drift.travelled / LASTING, 1.0) / frame.zenith_variance
        self._drift = Drift(frame.estimate)
        if len(atlas.active.keyframes) == KEYFRAMES or math.hypot(*place) > RADIUS - SPACING:
            begin_submap(atlas, atlas.T_map_odom, keyframe, None)

    def _revisit(self, frame: Frame, keyframe: Keyframe) -> None:
        atlas, pose = self._atlas, keyframe.T_odom_robot
        gaps = np.where(atlas.reach.has_detour, np.inf, atlas.graph.gaps((atlas.T_map_odom @ pose)[:3, 3]))
        if gaps.min() < gaps[atlas.keyframe] - SPACING / 4:
            atlas.move_to(int(gaps.argmin()))
        assert atlas.anchor
        has_crossed = not self._anchor or atlas.anchor.submap != self._anchor.submap
        if self._scans % REANCHORING == 0 or has_crossed:
            expected = atlas.anchor.T_submap_odom @ keyframe.motion.pose
            result = keyframe.registered_to(atlas.active, expected)
            if result.fit > CONVINCING:
                # One scan's registration is noisier than the odometry, which drifts only slowly.
                step = se3.log(se3.between(expected, result.T_submap_lidar)) / 2
                T_submap_odom = expected @ se3.exp(step) @ np.linalg.inv(keyframe.motion.pose)
                atlas.anchor, self._confirmed_at = (
                    atlas.anchor._replace(T_submap_odom=T_submap_odom),
                    pose[:3, 3],
                )
                self._drift = Drift(frame.estimate) if result.pinned else self._drift
        is_known = max(gaps.min(), math.dist(pose[:3, 3], self._confirmed_at)) < NEARBY
        if not is_known or math.hypot(*(atlas.anchor.T_submap_odom @ pose)[:2, 3]) > RADIUS + NEARBY:
            begin_submap(atlas, atlas.T_map_odom, keyframe, REGISTRATION + self._drift.covariance(pose))
            self._drift = Drift(frame.estimate)

    def _add_fixes(self, frame: Frame) -> None:
        atlas = self._atlas
        for fix in frame.fixes:
            if abs(since := fix["stamp"] - frame.stamp) < LATEST_FIX and fix["stamp"] > self._fixed_at:
                T_map_lidar = atlas.T_map_odom @ frame.estimate.motion.continued(since).pose
                antenna = se3.between(atlas.graph.poses[atlas.keyframe].copy(), T_map_lidar)[:3] @ (
                    *fix["origin"],
                    1,
                )
                add_fix(atlas.graph.keyframes[atlas.keyframe], antenna, fix, fix["stamp"] - self._fixed_at)
                self._fixed_at = fix["stamp"]


def begin_submap(
    atlas: Atlas, T_map_odom: np.ndarray, keyframe: Keyframe, covariance: np.ndarray | None
) -> None:
    """With its origin about half of its length ahead."""
    velocity = (T_map_odom @ keyframe.motion.pose)[:3, :3] @ keyframe.motion.twist[:3] * (1, 1, 0)
    ahead = (RADIUS / 2) * velocity / max(np.linalg.norm(velocity), 0.1)
    atlas.add_submap(T_map_odom, keyframe.T_odom_robot, ahead, covariance)
