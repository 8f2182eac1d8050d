"""Wheel odometry and IMU messages. Neither is needed, so where the choice is unclear none is made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import ImuSample, WheelSample
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.messages import stamp_of

TYPES = {"wheels": "nav_msgs/msg/Odometry", "imu": "sensor_msgs/msg/Imu"}
USUAL_NAMES = {"wheels": ("odom", "wheel_odom"), "imu": ("imu", "data")}


def choose_aids(types: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """From message types by topic, to topics by sensor."""
    chosen = {}
    for sensor, wanted in (("wheels", settings.wheel_topic), ("imu", settings.imu_topic)):
        topics = [name for name, kind in types.items() if kind == TYPES[sensor] and wanted != "none"]
        if wanted not in ("", "none"):
            if not (named := [name for name in topics if name.lstrip("/") == wanted.lstrip("/")]):
                raise UserError(
                    f"There is no {TYPES[sensor]} on {wanted}. Its topics are: {', '.join(topics) or 'none'}."
                )
            topics = named
        topics = [name for name in topics if name.split("/")[-1] in USUAL_NAMES[sensor]] or topics
        if len(topics) == 1:
            chosen[sensor] = topics[0]
    return chosen


def frame_of(sensor: str, message: Any, base_frame: str) -> str:
    """The frame whose place on the robot must be known."""
    return base_frame if sensor == "wheels" else message.header.frame_id.lstrip("/")


def decode_aid(sensor: str, message: Any, T_lidar_sensor: np.ndarray) -> ImuSample | WheelSample:
    if sensor == "wheels":
        return WheelSample(stamp_of(message), message.twist.twist.linear.x)
    readings = np.array(
        [[each.x, each.y, each.z] for each in (message.angular_velocity, message.linear_acceleration)]
    )
    if message.linear_acceleration_covariance[0] == -1 or not np.isfinite(readings[1]).all():
        readings[1] = 0.0  # a gyro alone
    turn_rate, force = readings @ T_lidar_sensor[:3, :3].T
    return ImuSample(stamp_of(message), turn_rate, force, T_lidar_sensor[:3, 3])
