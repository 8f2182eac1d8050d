"""esr_node and the stack, with a simulated ESR on a simulated CAN bus."""

import time

import numpy as np
import pytest
from can_msgs.msg import Frame
from radar_msgs.msg import RadarScan
from rclpy.serialization import deserialize_message
from rig import LIDAR, RADAR, until
from sensor_msgs.msg import PointCloud2

from aquila_slam.core.records import TargetClass
from aquila_slam.inputs import esr
from aquila_slam.inputs.messages import cloud_fields


class SimulatedEsr:
    """Silent until it is told to radiate."""

    def __init__(self, robot):
        self._commands = robot.listen(Frame, "/to_can_bus")
        self.bus, self.scan_index = robot.node.create_publisher(Frame, "/from_can_bus", 500), 0

    def told(self, number, signal):
        return next(
            (signal.read(bytes(each.data)) for each in self._commands[::-1] if each.id == number), None
        )

    def send(self, scan):
        if not self.told(esr.COMMAND_ID, esr.RADIATE):
            return
        self.scan_index += 1
        scan.header.frame_id, frames = "can", {esr.STATUS_ID: {esr.SCAN_INDEX: self.scan_index}}
        for number, echo in zip(esr.TRACK_IDS, scan.returns, strict=False):
            frames[number] = {
                esr.STATUS: 3,
                esr.RANGE: echo.range,
                esr.ANGLE: -np.degrees(echo.azimuth),
                esr.RANGE_RATE: echo.doppler_velocity,
            }
        for number, values in ({**frames, esr.TRACK_IDS[-1]: {}}).items():
            self.bus.publish(
                Frame(header=scan.header, id=number, dlc=8, data=np.frombuffer(esr.packed(values), np.uint8))
            )


def test_the_radar_is_silent_until_the_node_commands_it(stack, robot, drive):
    radar, targets = SimulatedEsr(robot), robot.listen(PointCloud2, "/aquila_slam/radar_targets")

    def play(scans):
        for topic, data in drive.messages(scans):
            radar.send(deserialize_message(data, RadarScan)) if topic == RADAR else robot.play(
                [(topic, data)]
            )

    stack.start()
    robot.mount(drive)
    robot.connect(drive, topics=[LIDAR])
    play(slice(5))
    until(lambda: robot.said("The radar on /from_can_bus is silent"))
    assert not any(cloud.width for cloud in targets)

    stack.start("esr")
    until(lambda: radar.told(esr.COMMAND_ID, esr.RADIATE) and radar.bus.get_subscription_count() == 2)
    play(slice(5, 40))
    time.sleep(0.1)
    assert radar.told(esr.VEHICLE_ID, esr.SPEED) == pytest.approx(1.6, abs=0.15)
    until(lambda: radar.told(esr.COMMAND_ID, esr.ACKNOWLEDGED_INDEX) == radar.scan_index)
    assert (
        np.concatenate([cloud_fields(cloud)["class"] for cloud in targets if cloud.width])
        == TargetClass.STATIC
    ).mean() > 0.3
    until(lambda: radar.told(esr.COMMAND_ID, esr.SPEED_VALID) == 0)

    assert stack.interrupt() == {0}
    until(lambda: radar.told(esr.COMMAND_ID, esr.RADIATE) == 0, 5)
