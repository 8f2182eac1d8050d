"""sync_node: the radar and the LiDAR onto one clock and into one frame."""

import math
import time
from collections import deque
from typing import Any

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Rig
from aquila_slam.inputs.messages import CLOUD, RADAR, decode_cloud, decode_radar, stamp_of
from aquila_slam.ros import conversions
from aquila_slam.ros.links import DEPTH
from aquila_slam.ros.mounts import Mounts
from aquila_slam.ros.sensor_topic import SensorTopic
from aquila_slam.ros.stage_node import SILENCE, StageNode
from aquila_slam.ros.wire import SYNCED
from aquila_slam.sync.stage import RADAR_BUFFER, Synchronizer, UnusableScan

USUAL_LIDAR_TOPIC = "/velodyne_points"
MOUNT_WAIT = 0.3  # s for which the first scan waits for tf, since it fixes the map frame
CLOCK_GAP = 1.0  # s
JUMP = 1.0  # s back in time, for two scans running: one alone is merely late


class SyncNode(StageNode):
    def __init__(self) -> None:
        super().__init__("sync", None, SYNCED)
        self._mounts = Mounts(self)
        self._radar: SensorTopic | None = None
        self._radar_messages: deque[Any] = deque(maxlen=RADAR_BUFFER)
        self._synchronizer: Synchronizer | None = None
        self._lidar_stamp = self._radar_stamp = self._newest = -math.inf
        self._late_scans = 0

    def listen(self) -> None:
        self._find_radar()
        topic = self.settings.lidar_topic or USUAL_LIDAR_TOPIC
        self._lidar = SensorTopic(self, topic, CLOUD, self._hear_lidar, DEPTH)

    def process(self, header: Header, record: PointCloud2) -> None:
        frame = header.frame_id.lstrip("/")
        synchronizer = self._synchronizer = self._synchronizer or Synchronizer(
            self.settings, self._first_rig(frame)
        )
        while self._radar_messages:
            message = self._radar_messages.popleft()
            if synchronizer.needs_radar_mount:
                synchronizer.mount_radar(self._mounts.find(frame, message.header.frame_id))
            synchronizer.add_radar(decode_radar(message))
        try:
            synced = self.logbook.timed(self.stage, synchronizer.process, decode_cloud(record))
        except (UnusableScan, UserError) as reason:
            self.logbook.skipped[str(reason)] += 1
            self.health.warn("scans", f"Skipping scans on {self._lidar.name}: {reason}")
            return
        assert self.outlet
        self.outlet.send(conversions.header(synced.stamp, frame), synced)

    def is_new_timeline(self, stamp: float) -> bool:
        self._late_scans = self._late_scans + 1 if stamp < self._newest - JUMP else 0
        self._newest = stamp if self._late_scans == 2 else max(stamp, self._newest)
        return self._late_scans == 2

    def restart(self) -> None:
        self._synchronizer = None

    def watch(self, silent: bool) -> None:
        self._lidar.match_drivers()
        for target, source in self._mounts.missing():
            self.health.warn(
                source, f"tf has no transform from {target} to {source}. Publish it on /tf_static."
            )
        if silent:
            others = [name for name in self._topics_of(CLOUD) if name != self._lidar.name]
            hint = (
                f" Set lidar_topic to one of: {', '.join(others)}."
                if others
                else " Start the LiDAR's driver."
            )
            self.health.fail("lidar", f"No clouds are coming on {self._lidar.name}.{hint}")
        if self._radar is None:
            self._find_radar()
            return
        self._radar.match_drivers()
        quiet_for, gap = time.monotonic() - self._radar.heard_at, self._radar_stamp - self._lidar_stamp
        if quiet_for > SILENCE:
            self.health.warn("radar", f"The radar on {self._radar.name} is silent. Going on without it.")
        elif not silent and CLOCK_GAP + quiet_for < abs(gap) < math.inf:
            self.health.warn(
                "radar clock", f"The radar's clock is {gap:+.1f} s from the LiDAR's. Use one clock."
            )

    def _hear_lidar(self, cloud: PointCloud2) -> None:
        self._lidar_stamp = stamp_of(cloud)
        gap = self._lidar_stamp - self.get_clock().now().nanoseconds * 1e-9
        if abs(gap) > CLOCK_GAP:
            remedy = (
                "For a bag, set use_sim_time and play it with --clock. On a robot, synchronise the clocks."
            )
            self.health.warn("clock", f"The LiDAR's clock is {gap:+.1f} s from this node's. {remedy}")
        self.accept(cloud.header, cloud)

    def _hear_radar(self, message: Any) -> None:
        self._radar_stamp = stamp_of(message)
        self._radar_messages.append(message)

    def _topics_of(self, kind: str) -> list[str]:
        topics = (name for name, kinds in self.get_topic_names_and_types() if kind in kinds)
        return [name for name in topics if "/aquila_slam/" not in name and self.count_publishers(name)]

    def _find_radar(self) -> None:
        if not self.settings.use_radar:
            return
        topics = [self.settings.radar_topic] if self.settings.radar_topic else self._topics_of(RADAR)
        try:
            if len(topics) > 1:
                raise UserError(
                    f"There are several radars: {', '.join(topics)}. Choose one with radar_topic."
                )
            if topics:
                self._radar = SensorTopic(self, topics[0], RADAR, self._hear_radar, RADAR_BUFFER)
                self.get_logger().info(f"Using the radar on {self._radar.name}.")
        except UserError as error:
            self.health.warn("radar", str(error))

    def _first_rig(self, lidar_frame: str) -> Rig:
        deadline = time.monotonic() + MOUNT_WAIT
        while (
            mount := self._mounts.find(self.settings.base_frame, lidar_frame)
        ) is None and time.monotonic() < deadline:
            time.sleep(0.02)
        return Rig(mount)
