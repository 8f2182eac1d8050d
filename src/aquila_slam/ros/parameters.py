"""The settings, as a node's parameters."""

from pathlib import Path

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from aquila_slam.core.settings import Settings, load_settings

OWN_TO_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_settings(node: Node, *others: str) -> Settings:
    """The defaults, changed by the file `params_file` and then by the parameters that the node was given.

    The node has declared those automatically, so that a misspelt one is noticed. `others` are no settings.
    """
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(OWN_TO_ROS) and name not in others
    }
    file = given.pop("params_file", "")
    settings = load_settings(Path(file).expanduser() if file else None, **given)
    for name, value in settings.model_dump().items():
        if name in given:
            node.undeclare_parameter(name)
        description = Settings.model_fields[name].description
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings
