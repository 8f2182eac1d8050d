"""tf by REP-105: we publish `map -> odom`, and `odom` to the robot only while nobody else does."""

from collections import deque

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from tf2_ros import Buffer, TransformBroadcaster, TransformListener

from aquila_slam.core import se3
from aquila_slam.core.records import Placement
from aquila_slam.inputs.messages import stamp_of
from aquila_slam.ros import conversions
from aquila_slam.ros.mounts import look_up
from aquila_slam.ros.stage_node import StageNode

POSTDATING = 0.5  # s: more than a scan's period and latency together
PATIENCE = 30  # scans without a word from another publisher, after which its place is taken
GRACE = 5  # scans at the start in which another publisher may yet be heard
JUMP = 1.0  # s


class OthersTransforms(Buffer):
    """What everyone else publishes. Our own transforms come back on /tf too, and are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.ours: deque[TransformStamped] = deque(maxlen=4 * PATIENCE)
        self.scans = 0
        self._fixed_parents: dict[str, str] = {}
        self._moving_parents: dict[str, tuple[str, float, int]] = {}  # with the stamp, and `scans` then

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        self._fixed_parents[transform.child_frame_id.lstrip("/")] = transform.header.frame_id.lstrip("/")
        super().set_transform_static(transform, authority)

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        child, stamp = transform.child_frame_id.lstrip("/"), stamp_of(transform)
        if any(
            ours.header.stamp.nanosec == transform.header.stamp.nanosec and ours == transform
            for ours in self.ours.copy()
        ):
            return
        if child in self._moving_parents and stamp < self._moving_parents[child][1] - JUMP:
            self.clear()
            self._moving_parents.clear()
        self._moving_parents[child] = (transform.header.frame_id.lstrip("/"), stamp, self.scans)
        super().set_transform(transform, authority)

    def ancestry(self, frame: str) -> list[str]:
        """The frame, then its parent, and so on up to the root of its tree."""
        moving = self._moving_parents.copy().items()
        parents = {child: parent for child, (parent, _, heard) in moving if self.scans - heard < PATIENCE}
        parents |= self._fixed_parents
        line = [frame]
        while line[-1] in parents:
            line.append(parents.pop(line[-1]))
        return line


class Frames:
    def __init__(self, node: StageNode) -> None:
        self._health, self._settings = node.health, node.settings
        self._others = OthersTransforms()
        self._listener, self._broadcaster = TransformListener(self._others, node), TransformBroadcaster(node)
        self._T_smooth_odom = np.eye(4)  # from tf's odom to the frame of our own odometry
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=PATIENCE)

    def body(self, lidar_frame: str) -> tuple[str, np.ndarray]:
        """The frame that stands for the robot, and the LiDAR's pose in it."""
        mount = look_up(self._others, self._settings.base_frame, lidar_frame)
        return (lidar_frame, np.eye(4)) if mount is None else (self._settings.base_frame, mount)

    def publish(self, placement: Placement, lidar_frame: str) -> None:
        estimate = placement.estimate
        T_smooth_lidar = se3.between(placement.T_map_odom, placement.estimate.motion.pose)
        map_frame, odom_frame = self._settings.map_frame, self._settings.odom_frame
        self._others.scans += 1
        ancestry, transforms = self._others.ancestry(lidar_frame), []
        root = ancestry[-1]  # base_footprint, say, where base_link already has a parent
        if map_frame in ancestry or len(self._others.ancestry(odom_frame)) > 1:
            self._health.warn(
                "tf", f"Another node places the robot in {map_frame}, so we publish no tf. Stop that node."
            )
            return
        if root == odom_frame:
            self._follow_wheels(estimate.stamp, T_smooth_lidar, lidar_frame)
        elif (
            self._others.scans > GRACE
            and (T_root_lidar := look_up(self._others, root, lidar_frame)) is not None
        ):
            T_odom_root = se3.between(self._T_smooth_odom, T_smooth_lidar @ np.linalg.inv(T_root_lidar))
            transforms.append(conversions.transform(estimate.stamp, odom_frame, root, T_odom_root))
        transforms.append(
            conversions.transform(
                estimate.stamp + POSTDATING, map_frame, odom_frame, placement.T_map_odom @ self._T_smooth_odom
            )
        )
        self._others.ours.extend(transforms)
        self._broadcaster.sendTransform(transforms)

    def _follow_wheels(self, stamp: float, T_smooth_lidar: np.ndarray, lidar_frame: str) -> None:
        """Never waits for tf that lags: an earlier scan serves as well."""
        odom_frame = self._settings.odom_frame
        self._recent.appendleft((stamp, T_smooth_lidar))
        for earlier, pose in self._recent:
            T_odom_lidar = look_up(self._others, odom_frame, lidar_frame, Time(seconds=earlier))
            if T_odom_lidar is not None:
                self._T_smooth_odom = pose @ np.linalg.inv(T_odom_lidar)
                return
        if len(self._recent) == PATIENCE:
            remedy = "Put the wheel odometry on the LiDAR's clock."
            self._health.warn(
                "tf", f"tf has no transform from {odom_frame} to {lidar_frame} at the scans' times. {remedy}"
            )
