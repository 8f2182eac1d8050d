"""Wheel odometry, IMU and GNSS messages. None is needed, so where the choice is unclear none is made."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Aid, Fix, ImuSample, WheelSample
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.messages import stamp_of

TYPES = {"wheels": "nav_msgs/msg/Odometry", "imu": "sensor_msgs/msg/Imu", "gnss": "sensor_msgs/msg/NavSatFix"}
USUAL_NAMES = {"wheels": ("odom", "wheel_odom"), "imu": ("imu", "data"), "gnss": ("fix",)}
USUAL_ERROR, USUAL_LEVER = 3.0, 1.0  # m: of a fix that states none, and to an antenna that tf does not place


def choose_aids(types: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """From message types by topic, to topics by sensor."""
    chosen = {}
    for sensor, wanted in zip(
        TYPES, (settings.wheel_topic, settings.imu_topic, settings.gnss_topic), strict=True
    ):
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


def decode_aid(sensor: str, message: Any, T_lidar_sensor: np.ndarray | None) -> Iterator[Aid]:
    """Nothing, if it is of no use without its mount or says nothing."""
    if sensor == "gnss":
        yield from _fix(message, T_lidar_sensor)
    elif T_lidar_sensor is not None and sensor == "wheels":
        yield WheelSample(stamp_of(message), message.twist.twist.linear.x)
    elif T_lidar_sensor is not None:
        yield _imu_sample(message, T_lidar_sensor)


def _fix(message: Any, T_lidar_antenna: np.ndarray | None) -> Iterator[Fix]:
    place = np.array([message.latitude, message.longitude, message.altitude])
    if message.status.status < 0 or not (0 < abs(place[0]) <= 90 and abs(place[1]) <= 360):
        return
    east, north, up = np.asarray(message.position_covariance, float)[::4]
    is_stated = message.position_covariance_type > 0 and 0 < east + north < np.inf
    level = (east + north) / 2 if is_stated else USUAL_ERROR**2
    variance = np.array([level, up if is_stated and 0 < up < np.inf else 4 * level])
    if not np.isfinite(place[2]):
        place[2], variance[1] = 0.0, 1e8
    if T_lidar_antenna is None:
        T_lidar_antenna, variance = np.eye(4), variance + USUAL_LEVER**2
    yield Fix(stamp_of(message), place, variance, T_lidar_antenna[:3, 3])


def _imu_sample(message: Any, T_lidar_sensor: np.ndarray) -> ImuSample:
    readings = np.array(
        [[each.x, each.y, each.z] for each in (message.angular_velocity, message.linear_acceleration)]
    )
    if message.linear_acceleration_covariance[0] == -1 or not np.isfinite(readings[1]).all():
        readings[1] = 0.0  # a gyro alone
    turn_rate, force = readings @ T_lidar_sensor[:3, :3].T
    return ImuSample(stamp_of(message), turn_rate, force, T_lidar_sensor[:3, 3])
