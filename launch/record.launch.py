"""Record what `aquila-slam run` needs: the LiDAR, the radar, tf, and any wheel odometry, IMU or GNSS."""

import time

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess
from launch.substitutions import LaunchConfiguration

TOPICS = {
    "lidar_topic": "/velodyne_points",
    "radar_topic": "/from_can_bus",
    "wheel_topic": "/odom",
    "imu_topic": "/imu",
    "gnss_topic": "/fix",
}
TIME_TO_CLOSE = "60"  # s


def generate_launch_description():
    record = [
        "ros2",
        "bag",
        "record",
        "--storage",
        "mcap",
        "--output",
        LaunchConfiguration("bag"),
        "--topics",
    ]
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "bag", default_value=time.strftime("drive-%Y%m%d-%H%M%S"), description="A new folder."
            ),
            *(DeclareLaunchArgument(name, default_value=topic) for name, topic in TOPICS.items()),
            ExecuteProcess(
                cmd=[*record, *map(LaunchConfiguration, TOPICS), "/tf", "/tf_static"],
                output="screen",
                sigterm_timeout=TIME_TO_CLOSE,
            ),
        ]
    )
