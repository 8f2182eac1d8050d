"""replay_node: plays a bag's sensors and tf, once the stack is listening, and saves the map at its end.

Nothing else is played: a recorded `cmd_vel` would drive the robot.
"""

import time
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from aquila_slam.core.errors import UserError
from aquila_slam.inputs.bag import Bag, transform_topics
from aquila_slam.inputs.messages import CLOUD
from aquila_slam.inputs.recording import open_recording
from aquila_slam.ros import conversions
from aquila_slam.ros.lifetime import ConfiguredNode
from aquila_slam.ros.sensor_topic import message_class
from aquila_slam.ros.stage_node import WATCH_PERIOD
from aquila_slam.ros.sync_node import USUAL_LIDAR_TOPIC

DEPTH = 100
CLOCK_PERIOD = 0.02  # s
SETTLING = 3 * WATCH_PERIOD  # s, for the nodes to find the radar at the start and to finish at the end


class ReplayNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("replay_node", "bag", "speed", "loop")
        given = {name: parameter.value for name, parameter in self.get_parameters_by_prefix("").items()}
        self._speed, self._loop = given.get("speed", 1.0), given.get("loop", False)
        if not isinstance(self._speed, int | float) or not self._speed > 0:
            raise UserError(f"The speed cannot be {self._speed!r}. Give a positive number.")
        bag = open_recording(Path(str(given.get("bag", ""))).expanduser(), self.settings)
        if not isinstance(bag, Bag) or bag.sensor_types[bag.lidar_topic] != CLOUD:
            raise UserError(f"{given.get('bag')} is no bag of clouds. Map it with aquila-slam run.")
        self._bag, self._outputs = bag, self._advertise(bag)
        self._clock_output = self.create_publisher(Clock, "/clock", 1)
        self._save_map = self.create_client(Trigger, "aquila_slam/save_map")
        self.every(WATCH_PERIOD, lambda: None)  # so that the executor looks up and sees a signal
        self._player = self.in_background(self._play)

    def finish(self) -> None:
        self._player.join()

    def _advertise(self, bag: Bag) -> dict[str, Any]:
        outputs = {}
        for topic, kind in bag.sensor_types.items():
            name = self.settings.lidar_topic or USUAL_LIDAR_TOPIC if topic == bag.lidar_topic else topic
            try:
                outputs[topic] = self.create_publisher(message_class(kind), name, DEPTH)
            except UserError as error:
                self.get_logger().warning(f"Not playing {topic}. {error}")
        for topic in transform_topics(bag.storage):
            fixed = topic.endswith("tf_static")
            durability = DurabilityPolicy.TRANSIENT_LOCAL if fixed else DurabilityPolicy.VOLATILE
            profile = QoSProfile(depth=DEPTH, durability=durability)
            outputs[topic] = self.create_publisher(TFMessage, "/tf_static" if fixed else "/tf", profile)
        return outputs

    def _play(self) -> None:
        while not self._outputs[self._bag.lidar_topic].get_subscription_count():
            if self.stopping.wait(WATCH_PERIOD):
                return
        self.stopping.wait(SETTLING)
        while self._play_once() and self._loop:
            pass
        if not self.stopping.wait(SETTLING):
            self.get_logger().info("The bag has ended.")
            self._save_map.call_async(Trigger.Request())

    def _play_once(self) -> bool:
        """False if it was stopped."""
        origin, ticked = None, -CLOCK_PERIOD
        for stored in self._bag.storage.read(*self._outputs):
            topic, recorded_at, data = stored.topic, stored.time, stored.cdr()
            if origin is None and topic in self._bag.sensor_types:  # /tf_static may be far older
                origin = time.monotonic() - recorded_at / self._speed
            if self.stopping.wait(
                0.0 if origin is None else origin + recorded_at / self._speed - time.monotonic()
            ):
                return False
            if origin is not None and recorded_at - ticked >= CLOCK_PERIOD:
                self._clock_output.publish(Clock(clock=conversions.header(ticked := recorded_at, "").stamp))
            self._outputs[topic].publish(data if topic in self._bag.sensor_types else self._without_map(data))
        return True

    def _without_map(self, data: bytes) -> TFMessage:
        """Whatever localised the robot at the time gives way to us."""
        transforms = deserialize_message(data, TFMessage).transforms
        return TFMessage(
            transforms=[
                each for each in transforms if each.header.frame_id.lstrip("/") != self.settings.map_frame
            ]
        )
