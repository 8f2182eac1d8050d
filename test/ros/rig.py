"""The nodes as processes, and the robot round them as a node in this one."""

import json
import signal
import subprocess
import threading
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from aquila_slam import Settings, open_recording
from aquila_slam.core import se3
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.inputs.messages import stamp_of
from aquila_slam.jobs.run import map_recording
from aquila_slam.pipeline import STAGES
from aquila_slam.ros.sensor_topic import message_class
from aquila_slam.simulation.bag_writer import write_simulation
from aquila_slam.simulation.simulator import Simulator

LIDAR, RADAR = "/velodyne_points", "/radar/scan"
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return met


class Drive:
    def __init__(self, folder):
        self.simulator, self.bag = Simulator("crowd", 11, start=6.0, duration=15.0), folder / "bag"
        write_simulation(self.simulator, folder)
        self.recording = open_recording(self.bag)
        self.summary = map_recording(self.recording, folder / "run", Settings()).summary
        self.trajectory = Trajectory.read(folder / "run" / "trajectory.tum")

    def messages(self, scans=slice(None), topics=(LIDAR, RADAR)):
        numbers, scan = range(self.simulator.scan_count)[scans], 0
        for topic, _, _, data, _ in self.recording.storage.read(LIDAR, RADAR):
            if scan in numbers and topic in topics:
                yield topic, bytes(data)
            scan += topic == LIDAR

    def base_poses(self, stamps):
        return self.trajectory.at(np.array(stamps)) @ np.linalg.inv(self.recording.rig.T_base_lidar)

    def error_of(self, odometry):
        """The farthest that any of these messages is from where `run` has the robot."""
        positions = [
            (each.pose.pose.position.x, each.pose.pose.position.y, each.pose.pose.position.z)
            for each in odometry
        ]
        return np.linalg.norm(positions - self.base_poses([*map(stamp_of, odometry)])[:, :3, 3], axis=1).max()

    def assert_saved_in(self, folder):
        summary = json.loads((folder / "summary.json").read_text())
        saved = Trajectory.read(folder / "trajectory.tum")
        assert summary["files"] == self.summary["files"]
        assert summary["scans"] == self.summary["scans"]
        assert np.allclose(saved.stamps, self.trajectory.stamps, rtol=0, atol=1e-5)
        assert np.linalg.norm((saved.poses - self.trajectory.poses)[:, :3, 3], axis=1).max() < 0.02
        assert abs(summary["map_points"] / self.summary["map_points"] - 1) < 0.02


class Stack:
    def __init__(self, executables, folder):
        self._executables, self._folder, self.output = executables, folder, folder / "maps"
        self.processes = {}

    def start(self, *names, within=(), **parameters):
        parameters = {"output_dir": self.output, "queue_size": 200} | parameters
        arguments = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
        for name in names or STAGES:
            with (self._folder / f"{name}.log").open("a") as log:
                command = [*within, self._executables / f"{name}_node", "--ros-args", *arguments]
                self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log)

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()

    def interrupt(self):
        """As Ctrl-C does. Returns the exit statuses."""
        for process in self.processes.values():
            process.send_signal(signal.SIGINT)
        return {process.wait(60) for process in self.processes.values()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.interrupt()
        finally:
            for name, process in self.processes.items():
                process.kill()
                print(f"--- {name}\n{self.log(name)}")


class Robot:
    """The drivers, and whoever listens to the stack."""

    def __enter__(self):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        self.node, self._executor = rclpy.create_node("robot"), SingleThreadedExecutor()
        self.odometry = self.listen(Odometry, "/aquila_slam/odometry")
        self.tf = self.listen(TFMessage, "/tf")
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._executor.spin)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._executor.shutdown()
        self._thread.join()
        self.node.destroy_node()
        rclpy.shutdown()

    def listen(self, kind, topic, qos=200):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def mount(self, drive):
        (stored,) = drive.recording.storage.read("/tf_static")
        self.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(stored.cdr())

    def connect(self, drive, qos=200, topics=(LIDAR, RADAR)):
        types = [(topic, drive.recording.sensor_types[topic]) for topic in topics]
        self.drivers = {
            topic: self.node.create_publisher(message_class(kind), topic, qos) for topic, kind in types
        }
        until(lambda: all(driver.get_subscription_count() for driver in self.drivers.values()))
        until(lambda: self.node.count_publishers("/aquila_slam/odometry") and self.said("mapping_node"))
        time.sleep(0.3)  # the far end of each match

    def play(self, messages, pause=None):
        """Each scan waits for its pose, unless a `pause` is given."""
        for topic, data in messages:
            count = len(self.odometry)
            self.drivers[topic].publish(data)
            if topic == LIDAR:
                until(lambda count=count: len(self.odometry) > count, 30) if pause is None else time.sleep(
                    pause
                )

    def said(self, words):
        return any(
            words in f"{status.name} {status.message}"
            for report in self._diagnostics[:]
            for status in report.status
        )

    def tally(self, words):
        latest = {status.name: status.values for report in self._diagnostics[:] for status in report.status}
        return sum(int(each.value) for values in latest.values() for each in values if words in each.key)

    def call(self, service):
        client = self.node.create_client(Trigger, f"/aquila_slam/{service}")
        assert client.wait_for_service(30)
        return until(client.call_async(Trigger.Request()).result)

    def transforms(self, parent, child):
        heard = (each for message in self.tf[:] for each in message.transforms)
        return [each for each in heard if (each.header.frame_id, each.child_frame_id) == (parent, child)]


def pose_of(odometry):
    position, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
    return se3.from_quaternion(
        (position.x, position.y, position.z), np.array([turn.x, turn.y, turn.z, turn.w])
    )
