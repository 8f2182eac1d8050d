import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import scans_of
from hypothesis import given
from hypothesis import strategies as st
from pypcd4 import Encoding, PointCloud
from rosbags.rosbag2 import Writer

from aquila_slam import Settings, UserError, open_recording
from aquila_slam.core import se3
from aquila_slam.inputs.frames import StaticFrames
from aquila_slam.inputs.messages import CLOUD, POINT_FIELD_TYPES, decode_cloud
from aquila_slam.inputs.radars import RADAR
from aquila_slam.simulation.bag_writer import Messages
from aquila_slam.simulation.lidar import POINT
from aquila_slam.simulation.radar import TARGET
from aquila_slam.simulation.simulator import Simulator

STAMP = 1_700_000_000
XYZ = np.random.default_rng(0).uniform(-20, 20, (64, 3)).astype(np.float32)
TIMES = np.linspace(0, 0.1, len(XYZ))
TIME_FIELDS = {
    "velodyne": ("time", 7, TIMES),
    "ouster": ("t", 6, TIMES * 1e9),
    "hesai": ("timestamp", 8, STAMP + TIMES),
    "livox": ("timestamp", 8, (STAMP + TIMES) * 1e9),
    "milliseconds": ("time", 7, TIMES * 1e3),
}


def cloud_message(columns, order="<", gap=0, height=1, row_padding=0):
    offsets = np.cumsum([gap] + [np.dtype(POINT_FIELD_TYPES[code]).itemsize + gap for _, code, _ in columns])
    width, step = len(XYZ) // height, int(offsets[-1])
    data = np.zeros((height, width * step + row_padding), np.uint8)
    for (_, code, values), offset in zip(columns, offsets, strict=False):
        field = np.ndarray(
            (height, width), order + POINT_FIELD_TYPES[code], data, offset, (data.shape[1], step)
        )
        field[:] = values.reshape(height, width)
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=STAMP, nanosec=0)),
        fields=[
            SimpleNamespace(name=name, datatype=code, offset=offset)
            for (name, code, _), offset in zip(columns, offsets, strict=False)
        ],
        height=height,
        width=width,
        point_step=step,
        row_step=data.shape[1],
        is_bigendian=order == ">",
        data=data.ravel(),
    )


@given(st.data(), st.sampled_from([None, *TIME_FIELDS]), st.sampled_from([7, 8]), st.sampled_from("<>"))
def test_any_cloud_layout_gives_the_same_scan(data, driver, code, order):
    columns = [(name, code, values) for name, values in zip("xyz", XYZ.T, strict=True)]
    columns += [("ring", 4, np.arange(len(XYZ)) % 16)] + ([TIME_FIELDS[driver]] if driver else [])
    padding = st.integers(0, 5)
    layout = (data.draw(padding), data.draw(st.sampled_from([1, 4, 16])), data.draw(padding))
    scan = decode_cloud(cloud_message(data.draw(st.permutations(columns)), order, *layout))
    assert np.array_equal(scan.xyz, XYZ)
    assert np.array_equal(scan.ring, np.arange(len(XYZ)) % 16)
    assert np.allclose(scan.time, TIMES, atol=1e-5) if driver else scan.time is None


def test_broken_clouds_are_named():
    message = cloud_message([(name, 7, XYZ[:, 0]) for name in "xyz"])
    message.data = message.data[:-1]
    assert "does not match its stated layout" in decode_cloud(message).defect
    assert "no x, y and z" in decode_cloud(cloud_message([("range", 7, XYZ[:, 0])])).defect


def converted(bag, destination, *options):
    convert = Path(sys.executable).with_name("rosbags-convert")
    subprocess.run([convert, "--src", bag, "--dst", destination, *options], check=True)
    return destination


def without_definitions(bag):
    """As Humble records them."""
    with sqlite3.connect(next(bag.glob("*.db3"))) as database:
        database.execute("DELETE FROM message_definitions")
    return bag


@pytest.mark.parametrize("form", ["mcap", "lone mcap", "db3", "db3 without definitions", "ros1"])
def test_every_kind_of_bag_holds_what_was_simulated(simulation, tmp_path, form):
    bag = simulation / "bag"
    path = {
        "mcap": lambda: bag,
        "lone mcap": lambda: shutil.copy(bag / "bag.mcap", tmp_path),
        "db3": lambda: converted(bag, tmp_path / "db3", "--dst-storage", "sqlite3"),
        "db3 without definitions": lambda: without_definitions(
            converted(bag, tmp_path / "db3", "--dst-storage", "sqlite3")
        ),
        "ros1": lambda: converted(bag, tmp_path / "old.bag"),
    }[form]()
    recording, simulator = open_recording(path), Simulator("crowd", 7, start=8.0, duration=4.0)
    assert recording.scan_count == simulator.scan_count
    assert np.allclose(recording.rig.T_base_lidar, simulator.rig.T_base_lidar)
    assert np.allclose(recording.rig.T_lidar_radar, simulator.rig.T_lidar_radar)
    for read, made in zip(recording, simulator, strict=True):
        assert type(read) is type(made)
        assert all(
            np.allclose(value, getattr(made, name), rtol=0, atol=1e-5)
            for name, value in vars(read).items()
            if not isinstance(value, str)
        )


def bag_of(path, **topics):
    messages = Messages()
    content = {
        CLOUD: messages.cloud(1.0, np.zeros(3, POINT)),
        RADAR: messages.radar(1.0, np.zeros(1, TARGET)),
    }
    with Writer(path, version=8) as writer:
        for topic, kind in topics.items():
            connection = writer.add_connection(f"/{topic}", kind, typestore=messages.store)
            writer.write(connection, 1, messages.store.serialize_cdr(content[kind], kind))
    return path


def test_two_lidars_need_a_choice(tmp_path):
    bag = bag_of(tmp_path / "bag", front=CLOUD, rear=CLOUD)
    with pytest.raises(UserError, match=r"/front, /rear.*--lidar-topic"):
        open_recording(bag)
    with pytest.raises(UserError, match="no LiDAR on /top"):
        open_recording(bag, Settings(lidar_topic="/top"))
    assert open_recording(bag, Settings(lidar_topic="rear")).choices["lidar"] == "/rear"


def test_a_radar_with_no_known_mount_is_set_aside(tmp_path):
    bag = bag_of(tmp_path / "bag", points=CLOUD, radar=RADAR)
    assert "set radar_mount" in open_recording(bag).choices["radar"]
    assert len(list(open_recording(bag))) == 1
    assert len(list(open_recording(bag, Settings(radar_mount=(1, 0, 0, 0))))) == 2


@pytest.mark.parametrize("form", ["bin", Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_folders_are_read_in_natural_order(tmp_path, form):
    for number in (10, 9, 100):
        points = np.c_[XYZ, np.full(len(XYZ), number)].astype(np.float32)
        if form == "bin":
            points.tofile(tmp_path / f"scan{number}.bin")
        else:
            PointCloud.from_xyzi_points(points).save(tmp_path / f"scan{number}.pcd", encoding=form)
    (tmp_path / "._scan9.pcd").write_text("left by macOS")
    scans = scans_of(open_recording(tmp_path, Settings(rate=5)))
    assert [(scan.stamp, scan.intensity[0]) for scan in scans] == [(0, 9), (0.2, 10), (0.4, 100)]
    assert np.allclose(scans[0].xyz, XYZ, atol=1e-5)


def test_frames_connect_through_their_common_root():
    plate, lidar, radar = (se3.exp(twist) for twist in np.random.default_rng(1).normal(size=(3, 6)))
    frames = StaticFrames()
    for parent, child, pose in (
        ("/base", "plate", plate),
        ("plate", "/lidar", lidar),
        ("base", "radar", radar),
    ):
        frames.add(parent, child, pose)
    assert np.allclose(frames.lookup("lidar", "radar"), np.linalg.inv(plate @ lidar) @ radar)
    assert frames.lookup("lidar", "camera") is None
