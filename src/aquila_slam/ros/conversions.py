"""Times, poses and estimates as standard messages."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from aquila_slam.core import se3
from aquila_slam.core.records import Estimate


def header(stamp: float, frame: str) -> Header:
    seconds, fraction = divmod(max(stamp, 0.0), 1.0)
    return Header(stamp=Time(sec=int(seconds), nanosec=int(fraction * 1e9)), frame_id=frame)


def _named(values: np.ndarray) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))


def point(xyz: np.ndarray) -> Point:
    return Point(**_named(xyz))


def pose(matrix: np.ndarray) -> Pose:
    return Pose(position=point(matrix[:3, 3]), orientation=Quaternion(**_named(se3.quaternion(matrix))))


def transform(stamp: float, parent: str, child: str, T_parent_child: np.ndarray) -> TransformStamped:
    shift = Vector3(**_named(T_parent_child[:3, 3]))
    turn = Quaternion(**_named(se3.quaternion(T_parent_child)))
    return TransformStamped(
        header=header(stamp, parent),
        child_frame_id=child,
        transform=Transform(translation=shift, rotation=turn),
    )


def odometry(estimate: Estimate, map_frame: str, body_frame: str, T_body_lidar: np.ndarray) -> Odometry:
    """The body's pose and its covariance along the map's axes, and its twist along its own."""
    T_map_body, to_body = estimate.motion.pose @ np.linalg.inv(T_body_lidar), se3.adjoint(T_body_lidar)
    to_map = np.kron(np.eye(2), T_map_body[:3, :3]) @ to_body
    twist = to_body @ estimate.motion.twist
    message = Odometry(header=header(estimate.stamp, map_frame), child_frame_id=body_frame)
    message.pose.pose = pose(T_map_body)
    message.pose.covariance = (to_map @ estimate.covariance[:6, :6] @ to_map.T).ravel()
    message.twist.twist.linear, message.twist.twist.angular = (
        Vector3(**_named(part)) for part in (twist[:3], twist[3:])
    )
    message.twist.covariance = (to_body @ estimate.covariance[6:, 6:] @ to_body.T).ravel()
    return message
