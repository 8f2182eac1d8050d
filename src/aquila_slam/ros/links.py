"""The topics between our own nodes: a record's points, and its other tables, under one stamp."""

from collections.abc import Callable
from typing import Any

from message_filters import Subscriber, TimeSynchronizer
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core.records import Estimate
from aquila_slam.ros.clouds import from_cloud, to_cloud
from aquila_slam.ros.wire import SEGMENTED, Tables, Wire, estimate_in

DEPTH = 12  # reliable, and deep enough that only a node's own queue ever drops a scan
# Our own ends always suit each other, and the executor would poll for a mismatch at every message.
SENDING = PublisherEventCallbacks(use_default_callbacks=False)
HEARING = SubscriptionEventCallbacks(use_default_callbacks=False)


def _topics(wire: Wire) -> list[str]:
    """Each message costs rclpy half a millisecond, so the small tables share one."""
    return [f"aquila_slam/{wire.stage}/{name}" for name in ("points", "details")]


class Outlet:
    def __init__(self, node: Node, wire: Wire) -> None:
        self._wire = wire
        self._publishers = [
            node.create_publisher(PointCloud2, topic, DEPTH, event_callbacks=SENDING)
            for topic in _topics(wire)
        ]

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers)

    def send(self, header: Header, record: Any) -> None:
        tables = self._wire.pack(record)
        for publisher, table in zip(
            self._publishers, (tables["points"], self._wire.bundled(tables)), strict=True
        ):
            publisher.publish(to_cloud(header, table))


def _details(wire: Wire, cloud: PointCloud2) -> Tables:
    return wire.unbundled(from_cloud(cloud, wire.bundle))


def hear_estimates(node: Node, deliver: Callable[[Estimate], None]) -> None:
    """Segmentation's quick poses, without its points."""
    node.create_subscription(
        PointCloud2,
        _topics(SEGMENTED)[1],
        lambda cloud: deliver(estimate_in(_details(SEGMENTED, cloud)["state"])),
        DEPTH,
        event_callbacks=HEARING,
    )


class Inlet:
    def __init__(self, node: Node, wire: Wire, deliver: Callable[[Header, Any], None]) -> None:
        self._wire, self._deliver = wire, deliver
        subscribers = [
            Subscriber(node, PointCloud2, topic, qos_profile=DEPTH, event_callbacks=HEARING)
            for topic in _topics(wire)
        ]
        self._joiner = TimeSynchronizer(subscribers, DEPTH)
        self._joiner.registerCallback(self._join)

    def _join(self, points: PointCloud2, details: PointCloud2) -> None:
        tables = _details(self._wire, details) | {"points": from_cloud(points, self._wire.layouts["points"])}
        self._deliver(points.header, self._wire.unpack(tables))
