"""The sensors' drivers, and the four nodes. Takes the arguments of slam.launch.py too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution, ThisLaunchFileDir
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def shared(package, *path):
    return PathJoinSubstitution([FindPackageShare(package), *path])


def generate_launch_description():
    drivers = LaunchConfiguration("drivers_file")
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "drivers_file",
                default_value=shared("aquila_slam", "config", "drivers.yaml"),
                description="The VLP-16 driver's parameters.",
            ),
            DeclareLaunchArgument(
                "esr", default_value="false", description="Open the CAN bus and switch the ESR on."
            ),
            DeclareLaunchArgument("can_interface", default_value="can0", description="The ESR's bus."),
            IncludeLaunchDescription(PathJoinSubstitution([ThisLaunchFileDir(), "slam.launch.py"])),
            Node(
                package="velodyne_driver",
                executable="velodyne_driver_node",
                parameters=[drivers],
                respawn=True,
            ),
            Node(
                package="velodyne_pointcloud",
                executable="velodyne_transform_node",
                parameters=[
                    drivers,
                    {"calibration": shared("velodyne_pointcloud", "params", "VLP16db.yaml")},
                ],
                remappings=[("velodyne_points", LaunchConfiguration("lidar_topic"))],
                respawn=True,
            ),
            GroupAction(
                [
                    IncludeLaunchDescription(
                        shared("ros2_socketcan", "launch", "socket_can_bridge.launch.xml"),
                        launch_arguments={"interface": LaunchConfiguration("can_interface")}.items(),
                    ),
                    Node(
                        package="aquila_slam",
                        executable="esr_node",
                        namespace=LaunchConfiguration("namespace"),
                        output="screen",
                    ),
                ],
                condition=IfCondition(LaunchConfiguration("esr")),
            ),
        ]
    )
