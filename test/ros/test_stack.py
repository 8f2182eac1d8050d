"""The four processes together."""

import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from rig import LATCHED, LIDAR, pose_of, until
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from aquila_slam import Settings
from aquila_slam.core import se3
from aquila_slam.inputs.messages import decode_transform, stamp_of
from aquila_slam.ros import conversions
from aquila_slam.ros.sensor_topic import message_class

DISPLAYED_TYPES = {
    "Map": "nav_msgs/msg/OccupancyGrid",
    "Path": "nav_msgs/msg/Path",
    "Odometry": "nav_msgs/msg/Odometry",
    "PointCloud2": "sensor_msgs/msg/PointCloud2",
    "LaserScan": "sensor_msgs/msg/LaserScan",
    "MarkerArray": "visualization_msgs/msg/MarkerArray",
}


def listen_as_rviz(robot, installed):
    config = yaml.safe_load((installed / "share/aquila_slam/rviz/slam.rviz").read_text())
    return {
        display["Topic"]["Value"]: robot.listen(
            message_class(DISPLAYED_TYPES[display["Class"].split("/")[1]]),
            display["Topic"]["Value"],
            LATCHED if display["Topic"]["Durability Policy"] == "Transient Local" else 5,
        )
        for display in config["Visualization Manager"]["Displays"]
        if "Topic" in display
    }


def test_a_replayed_bag_gives_what_run_gives(stack, robot, drive, installed):
    displayed = listen_as_rviz(robot, installed)
    stack.start(use_sim_time=True)
    stack.start("replay", bag=drive.bag, speed=1.5)
    until(
        lambda: "Saved the map" in stack.log("mapping") and len(robot.odometry) == drive.simulator.scan_count
    )
    assert robot.call("save_map").success
    drive.assert_saved_in(stack.output)
    assert drive.error_of(robot.odometry) < 0.02
    assert not robot.said("clock")

    assert [topic for topic, heard in displayed.items() if not heard] == []
    assert {each.header.frame_id for each in displayed["aquila_slam/scan"]} == {"base_link"}
    assert len(displayed["aquila_slam/path"][-1].poses) > 20
    latecomer = until(lambda heard=robot.listen(OccupancyGrid, "/map", LATCHED): heard)[-1]  # noqa: B008
    assert set(np.unique(latecomer.data)) == {-1, 0, 100}

    last = robot.odometry[-1]
    before, after = drive.base_poses([stamp_of(last) - 0.1, stamp_of(last)])
    assert last.twist.twist.linear.x == pytest.approx(se3.between(before, after)[0, 3] / 0.1, abs=0.1)
    assert np.linalg.eigvalsh(last.pose.covariance.reshape(6, 6)).min() > 0
    correction, motion = robot.transforms("map", "odom")[-1], robot.transforms("odom", "base_link")[-1]
    assert np.allclose(decode_transform(correction) @ decode_transform(motion), pose_of(last), atol=1e-6)
    assert stamp_of(correction) > stamp_of(last) + 0.3

    client = robot.node.create_client(DescribeParameters, "/doppler_node/describe_parameters")
    assert client.wait_for_service(30)
    described = until(client.call_async(DescribeParameters.Request(names=list(Settings.model_fields))).result)
    assert [each.description for each in described.descriptors] == [
        each.description for each in Settings.model_fields.values()
    ]
    assert stack.interrupt() == {0}


def test_wheel_odometry_is_yielded_to_and_a_best_effort_driver_is_heard(stack, robot, drive):
    stack.start()
    robot.mount(drive)
    robot.connect(drive, qos_profile_sensor_data)
    time.sleep(1.0)
    robot.play(drive.messages(slice(20)))
    until(lambda: len(robot.transforms("odom", "base_link")) > 10)

    wheels = robot.node.create_publisher(TFMessage, "/tf", 100)
    T_map_odom = se3.from_parts((3, -2, 0), (0, 0, 1))
    until(lambda: wheels.get_subscription_count() >= 2)
    for scan in range(20, 45):
        stamp = drive.trajectory.stamps[scan] - 0.25  # it lags by more than a scan
        (T_map_base,) = drive.base_poses([stamp])
        wheels.publish(
            TFMessage(
                transforms=[
                    conversions.transform(stamp, "odom", "base_link", se3.between(T_map_odom, T_map_base))
                ]
            )
        )
        robot.play(drive.messages(slice(scan, scan + 1)))
    until(lambda: len(robot.transforms("map", "odom")) == 45)
    ours = [
        stamp
        for stamp in map(stamp_of, robot.transforms("odom", "base_link"))
        if np.abs(drive.trajectory.stamps - stamp).min() < 1e-4
    ]
    assert max(ours) < drive.trajectory.stamps[23]
    assert np.allclose(decode_transform(robot.transforms("map", "odom")[-1]), T_map_odom, atol=0.03)

    (in_the_way := stack.output / "map.pcd").mkdir()
    assert not robot.call("save_map").success
    until(lambda: robot.said("map.pcd is a folder"))
    in_the_way.rmdir()
    assert stack.interrupt() == {0}
    assert json.loads((stack.output / "summary.json").read_text())["scans"]["used"] == 45


def test_trouble_is_named_and_outlived(stack, robot, drive):
    stack.start()
    robot.connect(drive)
    until(lambda: robot.said(f"No clouds are coming on {LIDAR}"))
    robot.play(drive.messages(slice(10)))
    until(
        lambda: robot.said("no transform from base_link to velodyne") and robot.said("from velodyne to radar")
    )
    assert robot.odometry[-1].child_frame_id == "velodyne"
    until(lambda: robot.said("The LiDAR's clock is") and robot.said("The radar on /radar/scan is silent"))

    robot.mount(drive)
    assert robot.call("reset").success
    robot.play(drive.messages(slice(10, 40), [LIDAR]))
    assert np.linalg.norm(pose_of(robot.odometry[10])[:2, 3]) < 0.4

    robot.play(drive.messages(slice(2)), pause=0.1)  # the bag loops, though two scans may just be late
    robot.play(drive.messages(slice(2, 60)))
    assert np.allclose(pose_of(robot.odometry[40]), np.eye(4), atol=1e-6)
    assert "Time jumped back" in stack.log("mapping")
    assert stack.interrupt() == {0}
    used = [
        json.loads(file.read_text())["scans"]["used"] for file in sorted(stack.output.rglob("summary.json"))
    ]
    assert used == [30, 58]


def test_any_node_can_be_killed_and_respawned(stack, robot, drive):
    stack.start()
    robot.mount(drive)
    robot.connect(drive)
    robot.play(drive.messages(slice(20)))
    for stage, scan in zip(("mapping", "sync", "segmentation", "doppler"), range(20, 140, 30), strict=True):
        stack.processes[stage].kill()
        stack.processes[stage].wait()
        robot.play(drive.messages(slice(scan, scan + 10)), pause=0.02)
        stack.start(stage)
        until(lambda stage=stage: stack.log(stage).count("Listening") == 2)
        heard, resumed = len(robot.odometry), scan + 10
        while len(robot.odometry) == heard:  # DDS takes a moment to match the newcomer
            assert resumed < scan + 24, stage
            robot.play(drive.messages(slice(resumed, resumed := resumed + 1)), pause=0.7)
        robot.play(drive.messages(slice(resumed, scan + 30)))
        assert drive.error_of(robot.odometry[-5:]) < 0.1, stage


def test_overload_drops_the_oldest_scans_and_counts_them(stack, robot, drive):
    stack.start(queue_size=2)
    robot.mount(drive)
    robot.connect(drive)
    robot.play(drive.messages(slice(5)))
    stack.processes["segmentation"].send_signal(signal.SIGSTOP)
    robot.play(drive.messages(slice(5, 15)), pause=0.05)
    stack.processes["segmentation"].send_signal(signal.SIGCONT)
    until(lambda: abs(stamp_of(robot.odometry[-1]) - drive.trajectory.stamps[14]) < 1e-4)
    until(
        lambda: robot.said("cannot keep up") and len(robot.odometry) + robot.tally("no time for them") == 15
    )
    assert len(robot.odometry) < 15


def test_a_saved_map_is_localised_in_and_a_wrong_hint_gives_no_wrong_pose(stack, robot, drive):
    status = robot.listen(String, "/aquila_slam/status", LATCHED)
    hints = robot.node.create_publisher(PoseWithCovarianceStamped, "/initialpose", 1)
    stack.start(map=drive.bag.with_name("run"))
    robot.mount(drive)
    robot.connect(drive)
    robot.play(drive.messages(slice(60, 90)), pause=0.1)
    until(lambda: status[-1].data == "localised")

    wrong = PoseWithCovarianceStamped()
    wrong.pose.pose = conversions.pose(se3.from_parts((2, 6, 0), (0, 0, 2)))
    hints.publish(wrong)
    robot.play(drive.messages(slice(90, 140)), pause=0.1)
    until(lambda: abs(stamp_of(robot.odometry[-1]) - drive.trajectory.stamps[139]) < 1e-4)
    assert [each.data for each in status] == ["lost", "localised", "lost", "localised"]
    assert drive.error_of(robot.odometry) < 0.05
    assert stack.interrupt() == {0}
    assert not stack.output.exists()


def test_a_misspelt_parameter_stops_the_node_with_one_message(stack):
    stack.start("doppler", hold_tme=3)
    assert stack.processes["doppler"].wait(60) == 2
    assert stack.log("doppler").strip() == "Error: There is no setting 'hold_tme'. Did you mean hold_time?"


@pytest.fixture
def hosts():
    """Two network namespaces, joined by a cable and to nothing else."""
    names = [f"aquila{os.getpid()}{side}" for side in "ab"]

    def ip(command):
        return subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True).stdout

    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], check=False).returncode:
        pytest.skip("making network namespaces takes root and iproute2")
    try:
        ip(f"netns add {names[1]}")
        ip(f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}")
        for number, name in enumerate(names, start=1):
            for step in (
                f"address add 192.0.2.{number}/24 dev cable",
                "link set cable up",
                "link set lo up",
                "route add default dev cable",
            ):
                ip(f"-n {name} {step}")
        yield (
            names,
            lambda: json.loads(ip(f"-n {names[0]} -json -s link show cable"))[0]["stats64"]["tx"]["bytes"],
        )
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_two_hosts_give_the_same_result(hosts, stack, drive):
    names, bytes_sent = hosts
    robot, laptop = (
        ["ip", "netns", "exec", name, "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"] for name in names
    )
    stack.start("sync", "segmentation", within=robot, use_sim_time=True)
    stack.start("doppler", "mapping", within=laptop, use_sim_time=True)
    stack.start("replay", within=robot, bag=drive.bag, speed=1.5)
    until(lambda: "Saved the map" in stack.log("mapping"))
    assert stack.interrupt() == {0}
    drive.assert_saved_in(stack.output)
    assert bytes_sent() > 300_000 * drive.simulator.scan_count


def test_a_folder_of_scans_is_replayed_and_its_quality_is_published(stack, robot, drive, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    scans = [each for each in drive.recording if hasattr(each, "xyz")][:30]
    for number, scan in enumerate(scans):
        np.save(folder / f"{number}.npy", scan.xyz)
    reports = robot.listen(DiagnosticArray, "/diagnostics")
    stack.start(use_sim_time=True)
    stack.start("replay", bag=folder)
    until(lambda: "Saved the map" in stack.log("mapping") and len(robot.odometry) == len(scans))
    assert robot.call("save_map").success
    summary = json.loads((stack.output / "summary.json").read_text())
    assert summary["quality"] == "good" and summary["scans"]["used"] == len(scans)
    assert summary["distance"] == pytest.approx(se3.steps(drive.trajectory.poses[:30]).sum(), abs=0.05)
    values = [value for report in reports for status in report.status for value in status.values]
    assert {each.value for each in values if each.key == "quality"} == {"good"}
