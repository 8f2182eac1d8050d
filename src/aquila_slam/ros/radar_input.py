"""The radar, live: found on whichever topic it appears, and watched for as long as it runs."""

import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import RadarScan
from aquila_slam.inputs.messages import CLOUD
from aquila_slam.inputs.radars import CAN_FRAME, DECODERS
from aquila_slam.inputs.topics import choose_topic
from aquila_slam.ros.sensor_topic import SensorTopic, published_topics
from aquila_slam.ros.stage_node import SILENCE, StageNode
from aquila_slam.sync.stage import RADAR_BUFFER

CLOCK_GAP = 1.0  # s


def _could_be_radar(name: str, kind: str) -> bool:
    if kind == CLOUD:
        return "radar" in name.lower() and not name.endswith("radar_targets")
    return kind in DECODERS and not (kind == CAN_FRAME and name.endswith("to_can_bus"))


class RadarInput:
    def __init__(self, node: StageNode) -> None:
        self._node, self.frame = node, ""
        self._topic: SensorTopic | None = None
        self._scans: deque[RadarScan] = deque(maxlen=RADAR_BUFFER)
        self._stamp, self._heard_at = -math.inf, time.monotonic()

    def take(self) -> Iterator[RadarScan]:
        while self._scans:
            yield self._scans.popleft()

    def watch(self, lidar_stamp: float | None) -> None:
        quiet_for, health = time.monotonic() - self._heard_at, self._node.health
        if self._topic is None:
            try:
                self._find(patient=quiet_for < SILENCE)
            except UserError as error:
                health.warn("radar", str(error))
            return
        self._topic.match_drivers()
        if quiet_for > SILENCE:
            health.warn("radar", f"The radar on {self._topic.name} is silent. Going on without it.")
        elif (
            lidar_stamp is not None
            and CLOCK_GAP + quiet_for < abs(gap := self._stamp - lidar_stamp) < math.inf
        ):
            health.warn(
                "radar clock", f"The radar's clock is {gap:+.1f} s from the LiDAR's. Making up for it."
            )

    def _find(self, patient: bool) -> None:
        node, wanted = self._node, self._node.settings.radar_topic
        wanted = wanted and node.resolve_topic_name(wanted)
        topics = {
            name: kind
            for name, kind in published_topics(node).items()
            if _could_be_radar(name, kind) or (name == wanted and kind in DECODERS)
        }
        if (
            node.settings.use_radar
            and (topics or not patient)
            and (name := choose_topic("radar", topics, wanted))
        ):
            self._decode, self._heard_at = DECODERS[topics[name]](), time.monotonic()
            self._topic = SensorTopic(node, name, topics[name], self._hear, RADAR_BUFFER)
            node.get_logger().info(f"Using the radar on {name}.")

    def _hear(self, message: Any) -> None:
        try:
            for scan in self._decode(message):
                self.frame = message.header.frame_id
                self._stamp = scan.stamp
                self._heard_at = time.monotonic()
                self._scans.append(scan)
        except UserError as error:
            self._node.health.warn("radar messages", str(error))
