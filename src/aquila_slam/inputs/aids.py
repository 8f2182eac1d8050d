"""Wheel odometry and gyro messages. Neither is needed, so where the choice is unclear none is made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Reading
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.messages import stamp_of

TYPES = {"wheels": "nav_msgs/msg/Odometry", "gyro": "sensor_msgs/msg/Imu"}
USUAL_NAMES = {"wheels": ("odom", "wheel_odom"), "gyro": ("imu", "data")}


def choose_aids(types: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """From message types by topic, to topics by sensor."""
    chosen = {}
    for sensor, wanted in (("wheels", settings.wheel_topic), ("gyro", settings.imu_topic)):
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


def decode_aid(sensor: str, message: Any, T_lidar_sensor: np.ndarray) -> Reading:
    vector = message.twist.twist.linear if sensor == "wheels" else message.angular_velocity
    value = np.array([vector.x, vector.y, vector.z])
    return Reading(stamp_of(message), sensor, value if sensor == "wheels" else T_lidar_sensor[:3, :3] @ value)
