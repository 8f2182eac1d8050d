"""What the nodes convert, with no process but this one."""

import dataclasses

import numpy as np
import pytest
from std_msgs.msg import Header

from aquila_slam import Pipeline, Settings
from aquila_slam.core import se3
from aquila_slam.core.records import Verdict
from aquila_slam.ros import conversions
from aquila_slam.ros.clouds import from_cloud, to_cloud
from aquila_slam.ros.laser_scan import laser_scan
from aquila_slam.ros.wire import JUDGED, SEGMENTED, SYNCED
from aquila_slam.simulation.simulator import Simulator


@pytest.fixture(scope="module", params=["dense", "none"])
def result(request):
    simulator = Simulator("crowd", 3, request.param, start=8, duration=1.5)
    return list(Pipeline(simulator.rig).stream(simulator))[-1][1]


def assert_same(sent, received, name=""):
    if dataclasses.is_dataclass(sent):
        for field in set(vars(sent)) - {"usable", "ego_velocities"}:
            assert_same(getattr(sent, field), getattr(received, field), field)
    elif isinstance(sent, tuple):
        for pair in zip(sent, received, strict=True):
            assert_same(*pair, name)
    else:
        np.testing.assert_array_equal(sent, received, name)


def test_records_cross_between_nodes_unchanged(result):
    for wire, record in (
        (SYNCED, result.scan.segmented.synced),
        (SEGMENTED, result.scan.segmented),
        (JUDGED, result.scan),
    ):
        sent = wire.pack(record)
        tables = wire.unbundled(from_cloud(to_cloud(Header(), wire.bundled(sent)), wire.bundle))
        tables["points"] = from_cloud(to_cloud(Header(), sent["points"]), wire.layouts["points"])
        assert_same(record, wire.unpack(tables))


def test_the_scan_for_nav2_has_the_movers_in_it(result):
    scan = result.scan.segmented
    message = laser_scan(scan, "velodyne", Settings())
    xyz = se3.apply(scan.mount, scan.xyz)[
        (result.scan.verdict != Verdict.STATIC) & (np.abs(scan.height - 0.8) < 0.5)
    ]
    xyz = xyz[np.hypot(*xyz.T[:2]) < 15]
    bins = np.rint((np.arctan2(xyz[:, 1], xyz[:, 0]) - message.angle_min) / message.angle_increment).astype(
        int
    )
    gaps = np.hypot(*xyz.T[:2]) - np.array(message.ranges)[bins]
    assert len(xyz) > 200 and np.mean(gaps > -0.01) > 0.97 and np.median(gaps) < 0.1


def test_the_twist_is_the_bodys_own(result):
    estimate, mount = result.estimate, se3.from_parts((1.0, 0.5, 1.0), (0.1, 0.0, 2.0))
    twist = conversions.odometry(estimate, "map", "base_link", mount).twist.twist
    step = mount @ se3.exp(1e-4 * estimate.motion.twist) @ np.linalg.inv(mount)
    assert np.allclose(
        [getattr(part, axis) for part in (twist.linear, twist.angular) for axis in "xyz"],
        se3.log(step) / 1e-4,
        atol=1e-4,
    )
