"""What the nodes convert, with no process but this one."""

import dataclasses

import numpy as np
import pytest
from std_msgs.msg import Header

from aquila_slam import Pipeline, Settings, UserError
from aquila_slam.core import se3
from aquila_slam.ros import conversions
from aquila_slam.ros.clouds import from_cloud, to_cloud
from aquila_slam.ros.laser_scan import laser_scan
from aquila_slam.ros.wire import DETAILS, pack, unpack, with_points
from aquila_slam.simulation.simulator import Simulator


@pytest.fixture(scope="module", params=["dense", "none"])
def result(request):
    simulator = Simulator("crowd", 3, request.param, start=8, duration=1.5)
    return list(Pipeline(simulator.rig).stream(simulator))[-1][1]


def assert_same(sent, received, name=""):
    assert type(sent) is type(received) or isinstance(sent, np.generic), name
    if dataclasses.is_dataclass(sent):
        for field in dataclasses.fields(sent):
            assert_same(getattr(sent, field.name), getattr(received, field.name), field.name)
    elif isinstance(sent, dict):
        assert_same(list(sent.items()), list(received.items()), name)
    elif isinstance(sent, tuple | list):
        for pair in zip(sent, received, strict=True):
            assert_same(*pair, name)
    else:
        np.testing.assert_array_equal(sent, received, name)
        assert not isinstance(sent, np.ndarray) or str(sent.dtype) == str(received.dtype), name


def test_a_frame_crosses_between_nodes_unchanged_with_any_layers(result):
    colour = np.arange(3 * len(result.scan["xyz"])).astype(np.uint8).reshape(-1, 3)
    sent = result.scan.adding({"colour": colour}, revised=[result.scan.estimate])
    points, details = (to_cloud(Header(), each) for each in pack(sent))
    frame, layout = unpack(from_cloud(details, DETAILS))
    assert_same(sent, with_points(frame, from_cloud(points, layout)))


@pytest.mark.parametrize("line", [b"", b'["1", ["Popen", "ls"]]', b'["\'O\'", ["array", "\'O\'", [1], 0]]'])
def test_details_that_are_no_frame_are_refused(line):
    with pytest.raises(UserError, match="same aquila_slam"):
        unpack(np.frombuffer(line + b"\n" + bytes(8), DETAILS))


def test_the_scan_for_nav2_has_the_movers_in_it(result):
    scan = result.scan
    message = laser_scan(scan, "velodyne", Settings())
    xyz = se3.apply(scan.mount, scan.deskewed)[scan.moving & (np.abs(scan["height"] - 0.8) < 0.5)]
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
