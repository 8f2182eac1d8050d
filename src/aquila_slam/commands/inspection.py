"""`inspect`."""

from aquila_slam.commands.shared import Assignments, Config, Input, Topic, console


def inspect(
    recording: Input,
    config: Config = None,
    assignments: Assignments = None,
    lidar_topic: Topic = None,
    radar_topic: Topic = None,
) -> None:
    """Show a recording's topics, rates, fields, transforms and gaps, and what run will do about them."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.jobs.inspection import inspect

    for line in inspect(
        recording, load_settings(config, assignments or (), lidar_topic=lidar_topic, radar_topic=radar_topic)
    ):
        console.print(line)
