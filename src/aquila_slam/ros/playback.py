"""A recording as messages to publish: a bag's own, or clouds made from a folder's scans."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Scan
from aquila_slam.core.tables import table
from aquila_slam.inputs.bag import Bag, transform_topics
from aquila_slam.inputs.recording import Recording
from aquila_slam.ros import conversions
from aquila_slam.ros.clouds import to_cloud
from aquila_slam.ros.sensor_topic import message_class

DEPTH = 100
LIDAR_FRAME = "lidar"
FIELDS = {"xyz": ("f4", 3), "intensity": ("f4",), "time": ("f8",), "ring": ("i4",)}


class Cue(NamedTuple):
    time: float
    publisher: Any
    message: Any
    is_sensor: bool


class BagPlayback:
    """Its sensors and tf. Nothing else is played: a recorded `cmd_vel` would drive the robot."""

    def __init__(self, node: Node, bag: Bag, lidar_topic: str, map_frame: str) -> None:
        self._bag, self._map_frame, self._publishers = bag, map_frame, {}
        for topic, kind in bag.sensor_types.items():
            name = lidar_topic if topic == bag.lidar_topic else topic
            try:
                self._publishers[topic] = node.create_publisher(message_class(kind), name, DEPTH)
            except UserError as error:
                node.get_logger().warning(f"Not playing {topic}. {error}")
        for topic in transform_topics(bag.storage):
            fixed = topic.endswith("tf_static")
            durability = DurabilityPolicy.TRANSIENT_LOCAL if fixed else DurabilityPolicy.VOLATILE
            profile = QoSProfile(depth=DEPTH, durability=durability)
            self._publishers[topic] = node.create_publisher(
                TFMessage, "/tf_static" if fixed else "/tf", profile
            )
        self.lidar = self._publishers[bag.lidar_topic]

    def __iter__(self) -> Iterator[Cue]:
        for stored in self._bag.storage.read(*self._publishers):
            is_sensor = stored.topic in self._bag.sensor_types
            message = stored.cdr() if is_sensor else self._without_map(stored.cdr())
            yield Cue(stored.time, self._publishers[stored.topic], message, is_sensor)

    def _without_map(self, data: bytes) -> TFMessage:
        """Whatever localised the robot at the time gives way to us."""
        transforms = deserialize_message(data, TFMessage).transforms
        return TFMessage(
            transforms=[each for each in transforms if each.header.frame_id.lstrip("/") != self._map_frame]
        )


class ScanPlayback:
    def __init__(self, node: Node, recording: Recording, lidar_topic: str) -> None:
        self._recording, self.lidar = recording, node.create_publisher(PointCloud2, lidar_topic, DEPTH)

    def __iter__(self) -> Iterator[Cue]:
        for scan in self._recording:
            if isinstance(scan, Scan):
                columns = {name: getattr(scan, name) for name in FIELDS if getattr(scan, name) is not None}
                points = table(
                    np.dtype([(name, *FIELDS[name]) for name in columns]), len(scan.xyz), **columns
                )
                yield Cue(
                    scan.stamp,
                    self.lidar,
                    to_cloud(conversions.header(scan.stamp, LIDAR_FRAME), points),
                    True,
                )
