"""A subscription that suits itself to whichever driver publishes."""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from aquila_slam.core.errors import UserError


def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), kind)
    except (ImportError, AttributeError):
        raise UserError(f"The message type {name} is not installed. Install and source {package}.") from None


def published_topics(node: Node) -> dict[str, str]:
    """Their types by name, but for our own."""
    topics = (
        (name, kinds[0]) for name, kinds in node.get_topic_names_and_types() if "/aquila_slam/" not in name
    )
    return {name: kind for name, kind in topics if node.count_publishers(name)}


class SensorTopic:
    """A reliable reader hears nothing of a best-effort driver, and a best-effort one loses large clouds."""

    def __init__(self, node: Node, name: str, kind: str, deliver: Callable[[Any], None], depth: int) -> None:
        self.name = node.resolve_topic_name(name)
        self._node, self._kind, self._deliver, self._depth = node, message_class(kind), deliver, depth
        self._subscription: Any = None
        self.match_drivers()

    def match_drivers(self) -> None:
        """Call this now and then: drivers come and go."""
        offers = {each.qos_profile.reliability for each in self._node.get_publishers_info_by_topic(self.name)}
        lossy = ReliabilityPolicy.BEST_EFFORT in offers
        wanted = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        if self._subscription:
            if not offers or self._subscription.qos_profile.reliability == wanted:
                return
            self._node.destroy_subscription(self._subscription)
        profile = QoSProfile(depth=self._depth, reliability=wanted)
        self._subscription = self._node.create_subscription(self._kind, self.name, self._deliver, profile)
