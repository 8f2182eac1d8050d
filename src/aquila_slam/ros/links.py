"""The topics between our own nodes: a cloud for each table of a record, all under one stamp."""

from collections.abc import Callable
from typing import Any

from message_filters import Subscriber, TimeSynchronizer
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core.records import Estimate
from aquila_slam.ros.clouds import from_cloud, to_cloud
from aquila_slam.ros.wire import SEGMENTED, Wire, estimate_in

DEPTH = 20  # reliable, and deep enough that only a node's own queue ever drops a scan
# Our own ends always suit each other, and the executor would poll for a mismatch at every message.
SENDING = PublisherEventCallbacks(use_default_callbacks=False)
HEARING = SubscriptionEventCallbacks(use_default_callbacks=False)


def _topic(wire: Wire, table: str) -> str:
    return f"aquila_slam/{wire.stage}/{table}"


class Outlet:
    def __init__(self, node: Node, wire: Wire) -> None:
        self._wire = wire
        self._publishers = {
            name: node.create_publisher(PointCloud2, _topic(wire, name), DEPTH, event_callbacks=SENDING)
            for name in wire.layouts
        }

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers.values())

    def send(self, header: Header, record: Any) -> None:
        for name, table in self._wire.pack(record).items():
            self._publishers[name].publish(to_cloud(header, table))


def hear_estimates(node: Node, deliver: Callable[[Estimate], None]) -> None:
    """Segmentation's quick poses, without its points."""
    layout = SEGMENTED.layouts["state"]
    node.create_subscription(
        PointCloud2,
        _topic(SEGMENTED, "state"),
        lambda cloud: deliver(estimate_in(from_cloud(cloud, layout))),
        DEPTH,
    )


class Inlet:
    def __init__(self, node: Node, wire: Wire, deliver: Callable[[Header, Any], None]) -> None:
        self._wire, self._deliver = wire, deliver
        subscribers = [
            Subscriber(node, PointCloud2, _topic(wire, name), qos_profile=DEPTH, event_callbacks=HEARING)
            for name in wire.layouts
        ]
        self._joiner = TimeSynchronizer(subscribers, DEPTH)
        self._joiner.registerCallback(self._join)

    def _join(self, *clouds: PointCloud2) -> None:
        layouts = self._wire.layouts
        tables = {name: from_cloud(cloud, layouts[name]) for name, cloud in zip(layouts, clouds, strict=True)}
        self._deliver(clouds[0].header, self._wire.unpack(tables))
