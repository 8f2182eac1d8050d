"""replay_node: plays a bag or a folder of scans once the stack is listening, and saves the map at its end."""

import time
from pathlib import Path

from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from aquila_slam.core.errors import UserError
from aquila_slam.inputs.bag import Bag
from aquila_slam.inputs.messages import CLOUD
from aquila_slam.inputs.recording import open_recording
from aquila_slam.ros import conversions
from aquila_slam.ros.lifetime import ConfiguredNode
from aquila_slam.ros.playback import BagPlayback, ScanPlayback
from aquila_slam.ros.stage_node import WATCH_PERIOD
from aquila_slam.ros.sync_node import USUAL_LIDAR_TOPIC

CLOCK_PERIOD = 0.02  # s
SETTLING = 3 * WATCH_PERIOD  # s, for the nodes to find the radar at the start and to finish at the end


class ReplayNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("replay_node", "bag", "speed", "loop")
        given = {name: parameter.value for name, parameter in self.get_parameters_by_prefix("").items()}
        self._speed, self._loop = given.get("speed", 1.0), given.get("loop", False)
        if not isinstance(self._speed, int | float) or not self._speed > 0:
            raise UserError(f"The speed cannot be {self._speed!r}. Give a positive number.")
        recording = open_recording(Path(str(given.get("bag", ""))).expanduser(), self.settings)
        topic = self.settings.lidar_topic or USUAL_LIDAR_TOPIC
        self._playback: BagPlayback | ScanPlayback
        if not isinstance(recording, Bag):
            self._playback = ScanPlayback(self, recording, topic)
        elif recording.sensor_types[recording.lidar_topic] == CLOUD:
            self._playback = BagPlayback(self, recording, topic, self.settings.map_frame)
        else:
            raise UserError(f"{given.get('bag')} is no bag of clouds. Map it with aquila-slam run.")
        self._clock_output = self.create_publisher(Clock, "/clock", 1)
        self._save_map = self.create_client(Trigger, "aquila_slam/save_map")
        self.every(WATCH_PERIOD, lambda: None)  # so that the executor looks up and sees a signal
        self._player = self.in_background(self._play)

    def finish(self) -> None:
        self._player.join()

    def _play(self) -> None:
        while not self._playback.lidar.get_subscription_count():
            if self.stopping.wait(WATCH_PERIOD):
                return
        self.stopping.wait(SETTLING)
        while self._play_once() and self._loop:
            pass
        if not self.stopping.wait(SETTLING):
            self.get_logger().info("The recording has ended.")
            self._save_map.call_async(Trigger.Request())

    def _play_once(self) -> bool:
        """False if it was stopped."""
        origin, ticked = None, -CLOCK_PERIOD
        for cue in self._playback:
            if origin is None and cue.is_sensor:  # /tf_static may be far older
                origin = time.monotonic() - cue.time / self._speed
            if self.stopping.wait(
                0.0 if origin is None else origin + cue.time / self._speed - time.monotonic()
            ):
                return False
            if origin is not None and cue.time - ticked >= CLOCK_PERIOD:
                self._clock_output.publish(Clock(clock=conversions.header(ticked := cue.time, "").stamp))
            cue.publisher.publish(cue.message)
        return True
