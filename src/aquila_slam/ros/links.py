"""The topics between our own nodes: a frame's points, and its details, under one stamp."""

from collections.abc import Callable

from message_filters import Subscriber, TimeSynchronizer
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core.frame import Frame
from aquila_slam.ros.clouds import from_cloud, to_cloud
from aquila_slam.ros.wire import DETAILS, pack, unpack, with_points

DEPTH = 12  # reliable, and deep enough that only a node's own queue ever drops a scan
# Our own ends always suit each other, and the executor would poll for a mismatch at every message.
SENDING = PublisherEventCallbacks(use_default_callbacks=False)
HEARING = SubscriptionEventCallbacks(use_default_callbacks=False)


def _topics(stage: str) -> list[str]:
    """Each message costs rclpy half a millisecond, so all but the points share one."""
    return [f"aquila_slam/{stage}/{name}" for name in ("points", "details")]


class Outlet:
    def __init__(self, node: Node, stage: str) -> None:
        self._publishers = [
            node.create_publisher(PointCloud2, topic, DEPTH, event_callbacks=SENDING)
            for topic in _topics(stage)
        ]

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers)

    def send(self, header: Header, frame: Frame) -> None:
        for publisher, table in zip(self._publishers, pack(frame), strict=True):
            publisher.publish(to_cloud(header, table))


def hear_feedback(node: Node, stage: str, deliver: Callable[[Frame], None]) -> None:
    """A later stage's frames, without their points."""
    node.create_subscription(
        PointCloud2,
        _topics(stage)[1],
        lambda cloud: deliver(unpack(from_cloud(cloud, DETAILS))[0]),
        DEPTH,
        event_callbacks=HEARING,
    )


class Inlet:
    def __init__(self, node: Node, stage: str, deliver: Callable[[Header, Frame], None]) -> None:
        self._deliver = deliver
        subscribers = [
            Subscriber(node, PointCloud2, topic, qos_profile=DEPTH, event_callbacks=HEARING)
            for topic in _topics(stage)
        ]
        self._joiner = TimeSynchronizer(subscribers, DEPTH)
        self._joiner.registerCallback(self._join)

    def _join(self, points: PointCloud2, details: PointCloud2) -> None:
        frame, layout = unpack(from_cloud(details, DETAILS))
        self._deliver(points.header, with_points(frame, from_cloud(points, layout)))
