"""esr_node: tells a Delphi ESR to radiate, and how the robot is moving, through ros2_socketcan's topics."""

import math
import time

import numpy as np
from can_msgs.msg import Frame
from nav_msgs.msg import Odometry

from aquila_slam.inputs import esr
from aquila_slam.ros.lifetime import ConfiguredNode

PERIOD = 0.02  # s
STALE = 0.5  # s, after which the radar is told that the motion is unknown
TO_BUS, FROM_BUS = "/to_can_bus", "/from_can_bus"


class EsrNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("esr_node")
        self._motion, self._moved_at, self._scan_index = (0.0, 0.0), -math.inf, 0.0
        self._bus = self.create_publisher(Frame, TO_BUS, 10)
        self.create_subscription(Frame, FROM_BUS, self._hear_radar, 200)
        self.create_subscription(Odometry, "aquila_slam/odometry", self._hear_odometry, 1)
        self.every(PERIOD, lambda: self._instruct(radiate=True))

    def finish(self) -> None:
        self._instruct(radiate=False)
        time.sleep(10 * PERIOD)  # for DDS to deliver it

    def _hear_radar(self, frame: Frame) -> None:
        if frame.id == esr.STATUS_ID:
            self._scan_index = esr.SCAN_INDEX.read(bytes(frame.data))

    def _hear_odometry(self, odometry: Odometry) -> None:
        if odometry.child_frame_id == self.settings.base_frame:  # a LiDAR's own x need not point forward
            twist = odometry.twist.twist
            self._motion, self._moved_at = (twist.linear.x, twist.angular.z), time.monotonic()

    def _instruct(self, radiate: bool) -> None:
        motion = self._motion if time.monotonic() - self._moved_at < STALE else None
        for number, data in esr.instructions(radiate, self._scan_index, motion).items():
            frame = Frame(id=number, dlc=len(data), data=np.frombuffer(data, np.uint8))
            frame.header.stamp = self.get_clock().now().to_msg()
            self._bus.publish(frame)
