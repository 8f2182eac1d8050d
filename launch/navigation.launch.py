"""Nav2, planning on our grid and avoiding what is in our scan. Start it beside slam.launch.py."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node, SetParameter
from launch_ros.substitutions import FindPackageShare

SERVERS = {
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "behavior_server": "nav2_behaviors",
    "bt_navigator": "nav2_bt_navigator",
}


def generate_launch_description():
    defaults = PathJoinSubstitution([FindPackageShare("aquila_slam"), "config", "nav2.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("nav2_file", default_value=defaults, description="Nav2's parameters."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock."),
            SetParameter("use_sim_time", LaunchConfiguration("use_sim_time")),
            *(
                Node(
                    package=package,
                    executable=server,
                    parameters=[LaunchConfiguration("nav2_file")],
                    output="screen",
                )
                for server, package in SERVERS.items()
            ),
            Node(
                package="nav2_lifecycle_manager",
                executable="lifecycle_manager",
                name="lifecycle_manager_navigation",
                parameters=[{"autostart": True, "node_names": list(SERVERS)}],
            ),
        ]
    )
