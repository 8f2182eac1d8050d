"""Everything that the robot could strike, movers included, as a planar scan."""

from array import array

import numpy as np
from sensor_msgs.msg import LaserScan

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, locate
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.free_space import FREE_RANGE
from aquila_slam.ros import conversions


def laser_scan(frame: Frame, lidar_frame: str, settings: Settings) -> LaserScan:
    """In the base frame, which is level, where tf gives it. Infinity is free, and NaN a blind sector."""
    mount = frame.T_base_lidar
    flat = frame.deskewed.copy() if mount is None else se3.apply(mount, frame.deskewed)
    flat[:, 2] = 0.0
    columns, distances = locate(flat)
    in_the_way = (frame["height"] > settings.min_obstacle_height) & (frame["height"] < settings.robot_height)
    in_the_way &= distances < FREE_RANGE
    ranges = np.full(COLUMNS, np.inf, np.float32)
    np.minimum.at(ranges, columns[in_the_way], distances[in_the_way])
    ranges[np.bincount(columns, minlength=COLUMNS) == 0] = np.nan
    return LaserScan(
        header=conversions.header(
            frame.estimate.stamp, lidar_frame if mount is None else settings.base_frame
        ),
        angle_min=-np.pi + COLUMN_ANGLE / 2,
        angle_max=np.pi - COLUMN_ANGLE / 2,
        angle_increment=COLUMN_ANGLE,
        range_max=FREE_RANGE,
        ranges=array("f", np.roll(ranges, COLUMNS // 2).tobytes()),
    )
