"""Map a recording through the nodes. Takes the arguments of slam.launch.py too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution, ThisLaunchFileDir


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 1 or ROS 2 bag, a pcap, or a folder of scans."),
            DeclareLaunchArgument(
                "use_sim_time", default_value="true", description="Follow the bag's clock."
            ),
            IncludeLaunchDescription(PathJoinSubstitution([ThisLaunchFileDir(), "slam.launch.py"])),
        ]
    )
