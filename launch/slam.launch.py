"""The four nodes. `ros2 launch aquila_slam slam.launch.py --show-args` lists the arguments.

This runs in the system's Python, so it imports nothing of aquila_slam: the nodes read their own settings.
"""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

SHARE = Path(get_package_share_directory("aquila_slam"))
STAGES = ("sync", "segmentation", "doppler", "mapping")
USER_ERROR = 2  # a node's exit status when starting it again would not help
TIME_TO_SAVE = "600"  # s that Ctrl-C allows for writing the map
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")

# Those that are given override the same keys in params_file.
SETTINGS = {
    "lidar_topic": ("/velodyne_points", "The LiDAR's PointCloud2 topic."),
    "radar_topic": ("", "The radar's topic. Empty: the only one."),
    "calibration": ("", "A calibration.yaml to start from."),
    "map": ("", "An earlier run's folder, to localise in."),
    "extend": ("false", "Go on mapping in that map."),
    "output_dir": (
        "",
        "Where save_map and Ctrl-C write the map. Empty: ~/aquila_slam_maps, or the map that is extended.",
    ),
}
OTHERS = {
    "params_file": (str(SHARE / "config" / "vlp16_esr.yaml"), "A YAML file of settings."),
    "use_sim_time": ("false", "Follow /clock."),
    "namespace": ("", "For the nodes and their topics."),
    "rviz": ("false", "Also start RViz."),
    "stages": (" ".join(STAGES), "Which of the nodes run on this host."),
    "bag": ("", "A bag to play into the nodes, as replay.launch.py does."),
    "speed": ("1.0", "How fast to play the bag."),
    "loop": ("false", "Play the bag over and over."),
}


def nodes(context):
    given = context.launch_configurations
    parameters = {
        name: ParameterValue([LaunchConfiguration(name)], value_type=str)
        for name in [
            "params_file",
            *(name for name, (default, _) in SETTINGS.items() if given[name] != default),
        ]
    }
    parameters["use_sim_time"] = LaunchConfiguration("use_sim_time")

    def node(name, own=None, **options):
        return Node(
            package="aquila_slam",
            executable=f"{name}_node",
            namespace=given["namespace"],
            parameters=[parameters | (own or {})],
            output="screen",
            sigterm_timeout=TIME_TO_SAVE,
            **options,
        )

    if not given["bag"]:
        return [node(stage, respawn=True) for stage in given["stages"].split()]
    playing = {"bag": ParameterValue([LaunchConfiguration("bag")], value_type=str)}
    playing |= {name: LaunchConfiguration(name) for name in ("speed", "loop")}
    patient = {"queue_size": 100}  # for a recording, a late pose is better than a lost scan
    return [
        node("replay", playing),
        *(node(stage, patient, respawn=True) for stage in given["stages"].split()),
    ]


def generate_launch_description():
    profile = os.environ.get(PROFILE_VARIABLES[0]) or os.environ.get(PROFILE_VARIABLES[1])
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in (SETTINGS | OTHERS).items()
            ),
            *(
                SetEnvironmentVariable(name, profile or str(SHARE / "config" / "fastdds.xml"))
                for name in PROFILE_VARIABLES
            ),
            RegisterEventHandler(
                OnProcessExit(
                    on_exit=lambda event, _: (
                        Shutdown(reason="A node refused its input.")
                        if event.returncode == USER_ERROR
                        else None
                    )
                )
            ),
            OpaqueFunction(function=nodes),
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=LaunchConfiguration("namespace"),
                arguments=["--display-config", str(SHARE / "rviz" / "slam.rviz")],
                parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time")}],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )
