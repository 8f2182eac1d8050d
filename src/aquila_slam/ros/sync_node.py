"""sync_node: the radar and the LiDAR onto one clock and into one frame."""

import math
import time

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core.records import Rig
from aquila_slam.inputs.calibration_file import SIGN_NAMES
from aquila_slam.inputs.messages import CLOUD, decode_cloud, stamp_of
from aquila_slam.inputs.topics import radar_frame
from aquila_slam.ros import conversions
from aquila_slam.ros.aid_inputs import AidInputs
from aquila_slam.ros.links import DEPTH, hear_feedback
from aquila_slam.ros.mounts import Mounts
from aquila_slam.ros.radar_input import CLOCK_GAP, RadarInput
from aquila_slam.ros.sensor_topic import SensorTopic, published_topics
from aquila_slam.ros.stage_node import StageNode
from aquila_slam.sync.stage import Synchronizer, UnusableScan

USUAL_LIDAR_TOPIC = "/velodyne_points"
MOUNT_WAIT = 0.3  # s for which the first scan waits for tf, since it fixes the map frame


class SyncNode(StageNode):
    def __init__(self) -> None:
        super().__init__("sync")
        self._mounts, self._radar = Mounts(self), RadarInput(self)
        self._aids = AidInputs(self, self._mounts)
        self._synchronizer = Synchronizer(self.settings, Rig())
        self._started = self._radar_placed = False
        self._lidar_stamp, self._signs = -math.inf, (0.0, 0.0)
        hear_feedback(self, "segmentation", self._synchronizer.learn)

    def listen(self) -> None:
        self._radar.watch(None)
        self._lidar = SensorTopic(
            self, self.settings.lidar_topic or USUAL_LIDAR_TOPIC, CLOUD, self._hear_lidar, DEPTH
        )

    def process(self, header: Header, record: PointCloud2) -> None:
        frame = header.frame_id.lstrip("/")
        self._find_mounts(frame)
        for scan in self._radar.take():
            self._synchronizer.add(scan)
        for reading in self._aids.take(frame):
            self._synchronizer.add(reading)
        try:
            synced = self.logbook.timed(self.stage, self._synchronizer.process, decode_cloud(record))
        except UnusableScan as reason:
            self.logbook.skipped[str(reason)] += 1
            self.health.warn("scans", f"Skipping scans on {self._lidar.name} with {reason}.")
            return
        assert self.outlet
        self.outlet.send(conversions.header(synced.stamp, frame), synced)

    def watch(self, silent: bool) -> None:
        self._lidar.match_drivers()
        self._aids.watch()
        self._radar.watch(None if silent else self._lidar_stamp)
        for target, source in self._mounts.missing():
            self.health.warn(
                f"tf of {source}", f"tf has no transform from {target} to {source}. Publish it on /tf_static."
            )
        if silent:
            others = [
                name
                for name, kind in published_topics(self).items()
                if kind == CLOUD and name != self._lidar.name
            ]
            hint = (
                f"Set lidar_topic to one of: {', '.join(others)}." if others else "Start the LiDAR's driver."
            )
            self.health.fail("lidar", f"No clouds are coming on {self._lidar.name}. {hint}")
        if calibration := self._synchronizer.calibration:
            if not calibration.trusted:
                self.health.warn(
                    "radar's agreement",
                    "The radar disagrees with the LiDAR, and is set aside. Check its mount.",
                )
            if (signs := tuple(calibration.signs)) != self._signs:
                azimuth, doppler = (SIGN_NAMES[sign] for sign in signs)
                self.get_logger().info(f"The radar's azimuth is {azimuth}, and its Doppler is {doppler}.")
                self._signs = signs

    def _hear_lidar(self, cloud: PointCloud2) -> None:
        self._lidar_stamp = stamp_of(cloud)
        gap = self._lidar_stamp - self.get_clock().now().nanoseconds * 1e-9
        if abs(gap) > CLOCK_GAP:
            remedy = (
                "For a bag, set use_sim_time and play it with --clock. On a robot, synchronise the clocks."
            )
            self.health.warn("clock", f"The LiDAR's clock is {gap:+.1f} s from this node's. {remedy}")
        self.accept(cloud.header, cloud)

    def _find_mounts(self, lidar_frame: str) -> None:
        settings, deadline = self.settings, time.monotonic() + (0.0 if self._started else MOUNT_WAIT)
        self._started = True
        while self._synchronizer.T_base_lidar is None:
            self._synchronizer.mount_lidar(self._mounts.find("lidar", settings.base_frame, lidar_frame))
            if time.monotonic() > deadline:
                break
            time.sleep(0.005)
        if self._radar.frame and not self._radar_placed:
            frame = radar_frame(self._radar.frame, settings.radar_frame, self._mounts.frames())
            given = self._synchronizer.calibration is not None  # by the settings, so tf is not needed
            stated = self._mounts.find("radar", lidar_frame, frame, needed=not given)
            self._radar_placed = given or stated is not None
            self._synchronizer.mount_radar(stated)
