"""A simulated drive as a ROS 2 bag, with its truth in a folder beside it."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.records import TargetClass
from aquila_slam.evaluation.truth import TRUTH_VERSION, points_file
from aquila_slam.inputs.aids import TYPES
from aquila_slam.inputs.messages import CLOUD, POINT_FIELD_TYPES
from aquila_slam.inputs.radars import RADAR
from aquila_slam.inputs.storage import known_types
from aquila_slam.outputs.atomic import staged
from aquila_slam.outputs.trajectories import write_tum
from aquila_slam.simulation.gnss import NOISE, T_BASE_ANTENNA
from aquila_slam.simulation.imu import T_BASE_IMU
from aquila_slam.simulation.simulator import GnssMessage, ImuMessage, LidarMessage, Simulator

TRANSFORMS = "tf2_msgs/msg/TFMessage"
_NEVER = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _NEVER, _NEVER, QosLiveliness.AUTOMATIC, _NEVER, avoid_ros_namespace_conventions=False,
)  # fmt: skip


class Messages:
    """Builds the ROS messages of a recording."""

    def __init__(self) -> None:
        self.store = known_types()

    def make(self, name: str, *fields: Any) -> Any:
        return self.store.types[name.replace("/", "/msg/")](*fields)

    def header(self, stamp: float, frame: str) -> Any:
        seconds, fraction = divmod(stamp, 1.0)
        time = self.make("builtin_interfaces/Time", int(seconds), int(fraction * 1e9))
        return self.make("std_msgs/Header", time, frame)

    def cloud(self, stamp: float, points: np.ndarray) -> Any:
        codes = {np.dtype(name): code for code, name in POINT_FIELD_TYPES.items()}
        fields = [
            self.make("sensor_msgs/PointField", name, offset, codes[dtype], 1)
            for name, (dtype, offset, *_) in (points.dtype.fields or {}).items()
        ]
        layout = (1, len(points), fields, False, points.itemsize, points.nbytes)
        return self.make(
            "sensor_msgs/PointCloud2", self.header(stamp, "velodyne"), *layout, points.view("u1"), True
        )

    def radar(self, stamp: float, targets: np.ndarray) -> Any:
        returns = [
            self.make("radar_msgs/RadarReturn", each["range"], each["azimuth"], 0.0, each["range_rate"], 0.0)
            for each in targets
        ]
        return self.make("radar_msgs/RadarScan", self.header(stamp, "radar"), returns)

    def imu(self, stamp: float, turn_rate: np.ndarray, force: np.ndarray) -> Any:
        unknown, unstated = np.r_[-1.0, np.zeros(8)], np.zeros(9)
        level = self.make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
        turning, felt = (self.make("geometry_msgs/Vector3", *each) for each in (turn_rate, force))
        return self.make(
            "sensor_msgs/Imu", self.header(stamp, "imu"), level, unknown, turning, unstated, felt, unstated
        )

    def fix(self, stamp: float, place: np.ndarray) -> Any:
        status, covariance = self.make("sensor_msgs/NavSatStatus", 0, 1), NOISE**2 * np.eye(3).ravel()
        return self.make("sensor_msgs/NavSatFix", self.header(stamp, "gnss"), status, *place, covariance, 2)

    def mounts(self, stamp: float, **T_base_sensor: np.ndarray) -> Any:
        transforms = []
        for frame, pose in T_base_sensor.items():
            shift = self.make("geometry_msgs/Vector3", *pose[:3, 3])
            turn = self.make("geometry_msgs/Quaternion", *se3.quaternion(pose))
            transform = self.make("geometry_msgs/Transform", shift, turn)
            header = self.header(stamp, "base_link")
            transforms.append(self.make("geometry_msgs/TransformStamped", header, frame, transform))
        return self.make("tf2_msgs/TFMessage", transforms)


def write_simulation(simulator: Simulator, folder: Path, on_scan: Callable[[], None] = lambda: None) -> None:
    """Write `bag/` and `truth/` in `folder`."""
    for name in ("bag", "truth"):
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists already. Remove it, or choose another output folder.")
    with staged(folder) as staging:
        (staging / "truth" / "points").mkdir(parents=True)
        _write_messages(simulator, staging / "bag", staging / "truth", on_scan)
        write_tum(staging / "truth" / "trajectory.tum", *simulator.trajectory())
        description: dict[str, Any] = {"version": TRUTH_VERSION, "scene": simulator.choices["input"]}
        if simulator.radar:
            true = simulator.true_calibration()
            values = (*true.T_lidar_radar[:3, 3], true.yaw, true.delay)
            description["radar"] = dict(zip(("x", "y", "z", "yaw", "delay"), map(float, values), strict=True))
        (staging / "truth" / "scene.yaml").write_text(yaml.safe_dump(description, sort_keys=False))


def _write_messages(simulator: Simulator, bag: Path, truth: Path, on_scan: Callable[[], None]) -> None:
    messages, rig = Messages(), simulator.rig
    assert rig.T_base_lidar is not None and rig.T_lidar_radar is not None
    with (
        Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
        (truth / "radar.csv").open("w", newline="") as radar_file,
    ):
        clouds = writer.add_connection("/velodyne_points", CLOUD, typestore=messages.store)
        radar = writer.add_connection("/radar/scan", RADAR, typestore=messages.store)
        mounts = writer.add_connection(
            "/tf_static", TRANSFORMS, typestore=messages.store, offered_qos_profiles=[LATCHED]
        )

        def write(connection: Any, arrival: float, message: Any) -> None:
            writer.write(
                connection, int(arrival * 1e9), messages.store.serialize_cdr(message, connection.msgtype)
            )

        imu = simulator.has_imu and writer.add_connection("/imu/data", TYPES["imu"], typestore=messages.store)
        gnss = simulator.has_gnss and writer.add_connection("/fix", TYPES["gnss"], typestore=messages.store)
        others = ({"imu": T_BASE_IMU} if imu else {}) | ({"gnss": T_BASE_ANTENNA} if gnss else {})
        start, T_base_radar = simulator.trajectory().stamps[0], rig.T_base_lidar @ rig.T_lidar_radar
        write(mounts, start, messages.mounts(start, velodyne=rig.T_base_lidar, radar=T_base_radar, **others))
        radar_rows, scans = csv.writer(radar_file), 0
        radar_rows.writerow(["stamp", "index", "radial_speed", "class"])
        for message in simulator.messages():
            if isinstance(message, LidarMessage):
                write(clouds, message.arrival, messages.cloud(message.stamp, message.points))
                np.save(points_file(truth, scans), message.truth)
                scans += 1
                on_scan()
            elif isinstance(message, ImuMessage):
                write(imu, message.arrival, messages.imu(message.arrival, message.turn_rate, message.force))
            elif isinstance(message, GnssMessage):
                write(gnss, message.arrival, messages.fix(message.arrival, message.place))
            else:
                write(radar, message.arrival, messages.radar(message.arrival, message.targets))
                radar_rows.writerows(
                    (
                        f"{message.arrival:.6f}",
                        index,
                        f"{each['radial_speed']:.3f}",
                        TargetClass(each["class"]).name.lower(),
                    )
                    for index, each in enumerate(message.targets)
                )
