"""Wheel odometry, an IMU and GNSS, live, where the robot has them."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Aid
from aquila_slam.inputs.aids import TYPES, choose_aids, decode_aid, frame_of
from aquila_slam.ros.mounts import Mounts
from aquila_slam.ros.sensor_topic import SensorTopic, published_topics
from aquila_slam.ros.stage_node import StageNode

DEPTH = 1000


class AidInputs:
    def __init__(self, node: StageNode, mounts: Mounts) -> None:
        self._node, self._mounts = node, mounts
        self._topics: dict[str, SensorTopic] = {}
        self._messages: deque[tuple[str, Any]] = deque(maxlen=DEPTH)

    def watch(self) -> None:
        for topic in self._topics.values():
            topic.match_drivers()
        try:
            found = (
                choose_aids(published_topics(self._node), self._node.settings)
                if len(self._topics) < len(TYPES)
                else {}
            )
        except UserError as error:
            self._node.health.warn("aids", str(error))
            return
        for sensor in found.keys() - self._topics.keys():
            self._topics[sensor] = SensorTopic(
                self._node, found[sensor], TYPES[sensor], partial(self._hear, sensor), DEPTH
            )
            self._node.get_logger().info(f"Using the {sensor} on {found[sensor]}.")

    def take(self, lidar_frame: str) -> Iterator[Aid]:
        mounts: dict[str, Any] = {}
        while self._messages:
            sensor, message = self._messages.popleft()
            if sensor not in mounts:
                frame = frame_of(sensor, message, self._node.settings.base_frame)
                mounts[sensor] = self._mounts.find(sensor, lidar_frame, frame, needed=sensor != "gnss")
            yield from decode_aid(sensor, message, mounts[sensor])

    def _hear(self, sensor: str, message: Any) -> None:
        self._messages.append((sensor, message))
