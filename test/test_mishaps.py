"""Recordings and runs that go wrong, and lose nothing by it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import ate, command, contents, drive, scans_of
from hypothesis import given, settings
from hypothesis import strategies as st
from pypcd4 import PointCloud
from rosbags.convert import convert
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from scipy.spatial import KDTree

from aquila_slam import Pipeline, UserError, open_recording, save
from aquila_slam.core.records import MOST_POINTS, RadarScan, Scan
from aquila_slam.inputs.clouds import scan_from_fields
from aquila_slam.inputs.messages import decode_cloud
from aquila_slam.inputs.point_files import READERS, read_points
from aquila_slam.inputs.storage import Storage, known_types
from aquila_slam.outputs import atomic
from aquila_slam.simulation.bag_writer import Messages
from aquila_slam.simulation.lidar import POINT
from aquila_slam.simulation.simulator import Simulator

MESSAGES = Messages()


@pytest.fixture(scope="module")
def simulator():
    return Simulator("crowd", 702, start=5, duration=9)


@pytest.fixture(scope="module")
def messages(simulator):
    return list(simulator)


def mapped(messages, simulator):
    return drive(messages, simulator.rig, keep=lambda _: None)[0]


def test_bad_scans_are_counted_and_gaps_are_bridged(simulator, messages):
    scans = scans_of(messages)
    blocked = [replace(scan, xyz=scan.xyz * 0.01) for scan in scans[20:30]]
    wild = replace(scans[35], xyz=np.r_[scans[35].xyz[:-1], [[1e30, 0, np.inf]]])
    stream = [
        *scans[:10],
        scans[9],
        scans[3],
        Scan.unusable(0, "a corrupt message"),
        *scans[10:20],
        *blocked,
        *scans[30:35],
        wild,
        *scans[36:45],
        *scans[75:],
    ]
    pipeline = mapped(stream, simulator)
    assert pipeline.logbook.skipped["a stamp no later than the one before"] == 2
    assert len(pipeline.trajectory()[0]) + pipeline.logbook.skipped.total() == len(stream)
    assert pipeline.trajectory()[0][-1] > scans[-2].stamp
    assert ate(pipeline, simulator) < 0.02


def test_after_time_jumps_back_the_robot_is_found_again(simulator, messages):
    pipeline = mapped([*messages, *messages[: len(messages) // 2]], simulator)
    stamps = pipeline.trajectory()[0]
    assert len(stamps) > 1.35 * simulator.scan_count and (np.diff(stamps) < 0).sum() == 1
    assert ate(pipeline, simulator) < 0.02
    assert pipeline.mapper.atlas().revisiting and not pipeline.mapper.atlas().unmerged()


def test_a_gap_that_ends_somewhere_else_gives_no_false_pose(simulator, messages):
    elsewhere = Simulator("warehouse", 702, "none", start=16, duration=2)
    pipeline = mapped([*scans_of(messages)[:30], *elsewhere], simulator)
    assert len(pipeline.trajectory()[0]) == 30
    assert pipeline.logbook.skipped == {"no known place in the map": elsewhere.scan_count}


@pytest.mark.parametrize("offset", [-1.6e9, 37.0])
def test_a_radar_on_another_clock(simulator, messages, offset):
    pipeline = mapped(
        [
            replace(each, stamp=each.stamp + offset) if isinstance(each, RadarScan) else each
            for each in messages
        ],
        simulator,
    )
    calibration = pipeline.logbook.calibration
    assert calibration.delay - offset == pytest.approx(simulator.radar.delay, abs=0.08)
    assert calibration.trusted and calibration.estimated[2]
    assert ate(pipeline, simulator) < 0.01


def rewritten(simulation, folder, plugin=StoragePlugin.MCAP, compression=None, part=slice(None)):
    writer, types, connections = Writer(folder, version=8, storage_plugin=plugin), known_types(), {}
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        storage = Storage(simulation / "bag")
        for stored in list(storage.read(*storage.types))[part]:
            if stored.topic not in connections:
                connections[stored.topic] = writer.add_connection(stored.topic, stored.kind, typestore=types)
            writer.write(connections[stored.topic], int(stored.time * 1e9), stored.data)
    return folder


def stamps_in(path):
    return [scan.stamp for scan in scans_of(open_recording(path))]


def test_split_bare_and_compressed_bags(simulation, tmp_path):
    (tmp_path / "split").mkdir()
    for number, part in ((9, slice(50)), (10, slice(50, None))):
        (file,) = rewritten(simulation, tmp_path / str(number), part=part).glob("*.mcap")
        file.rename(tmp_path / "split" / f"drive_{number}.mcap")
    compressed = [
        rewritten(simulation, tmp_path / mode.name, StoragePlugin.SQLITE3, mode)
        for mode in (CompressionMode.FILE, CompressionMode.MESSAGE)
    ]
    for path in (tmp_path / "split", *compressed):
        assert stamps_in(path) == stamps_in(simulation / "bag")
        assert not open_recording(path).damage


@pytest.mark.parametrize("form", ["mcap", "db3", "bag"])
def test_a_bag_cut_off_by_a_power_failure(simulation, tmp_path, form):
    if form == "bag":
        convert(
            [simulation / "bag"],
            path := tmp_path / "drive.bag",
            None,
            0,
            None,
            "",
            None,
            None,
            (),
            (),
            (),
            (),
        )
    else:
        path = rewritten(
            simulation, tmp_path / "drive", StoragePlugin.MCAP if form == "mcap" else StoragePlugin.SQLITE3
        )
        (path / "metadata.yaml").unlink()
    (file,) = tmp_path.rglob(f"*.{form}")
    os.truncate(file, file.stat().st_size * 2 // 3)
    recording, whole = open_recording(path), stamps_in(simulation / "bag")
    assert 20 < len(stamps := stamps_in(path)) < 28 and stamps == whole[: len(stamps)]
    assert recording.rig.T_lidar_radar is not None
    assert file.name in recording.damage[0]


@pytest.mark.parametrize(("name", "message"), [("vlp16", -1), ("vlp32", 0)])
def test_packets_in_a_bag_match_another_decoder(real, name, message):
    folder = real("velodyne-packets") / name
    recording = open_recording(next(folder.glob("*/metadata.yaml")).parent)
    ours = list(recording)[message].xyz
    theirs = PointCloud.from_path(next(folder.glob("*.pcd"))).numpy(("x", "y", "z"))
    assert len(ours) == pytest.approx(len(theirs), rel=0.01)
    assert np.median(KDTree(ours).query(theirs)[0]) < 0.007
    assert len(drive(recording)[1]) == recording.scan_count


@pytest.mark.parametrize("name", ["sample_velodyne_hdl32.pcap", "sample_velodyne_vlp16_gps.pcap"])
def test_a_pcap_is_mapped(real, name, tmp_path):
    pipeline = drive(recording := open_recording(real("velodyne-packets") / name))[0]
    assert save(pipeline, tmp_path)["scans"]["used"] == recording.scan_count >= 3


def test_too_many_points_are_refused_before_they_are_copied():
    assert (
        "more than" in scan_from_fields(np.broadcast_to(np.zeros(1, POINT), 1000 * MOST_POINTS), 0.0).defect
    )


@settings(max_examples=200)
@given(st.data())
def test_no_cloud_message_can_crash_a_run(data):
    message = MESSAGES.cloud(
        1.0,
        np.frombuffer(np.random.default_rng(data.draw(st.integers(0, 9))).bytes(220 * POINT.itemsize), POINT),
    )
    numbers = st.sampled_from([0, 1, 2, 7, 8, 22, 110, 220, 4840, 2**31, 2**32 - 1])
    for part, names in (
        (message, ("height", "width", "point_step", "row_step")),
        (data.draw(st.sampled_from(message.fields)), ("offset", "datatype")),
    ):
        setattr(part, data.draw(st.sampled_from(names)), data.draw(numbers))
    scan = decode_cloud(message)
    assert scan.defect or len(scan.xyz) == message.height * message.width
    pipeline = Pipeline()
    assert (pipeline.feed(scan) is None) == bool(pipeline.logbook.skipped)


SEEDS = {
    ".pcd": b"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\n"
    b"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA ascii\n1 2 3\n4 5 6\n",
    ".ply": b"ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\n"
    b"property float z\nend_header\n1 2 3\n4 5 6\n",
}


@given(
    suffix=st.sampled_from(list(READERS)),
    place=st.integers(0, 140),
    noise=st.binary(max_size=6) | st.just(b"99999999999"),
)
def test_a_damaged_file_is_read_or_named(tmp_path_factory, suffix, place, noise):
    file, seed = tmp_path_factory.getbasetemp() / f"damaged{suffix}", SEEDS.get(suffix, bytes(32))
    file.write_bytes(seed[:place] + noise + seed[place + 1 :])
    try:
        assert len(read_points(file)) <= 3
    except UserError as error:
        assert file.name in str(error)


def test_inspect_says_what_run_will_do(simulation):
    said = command("inspect", simulation / "bag").stdout
    for words in (
        "/velodyne_points",
        "9.9 Hz",
        "radar_msgs/msg/RadarScan",
        "  velodyne at (",
        "ring time; point times in seconds",
        "16 beams",
        "first pose of base_link",
    ):
        assert words in said


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_saves_its_map_and_keeps_the_one_before(simulator, messages, tmp_path, number):
    save(mapped(messages[:20], simulator), tmp_path)
    earlier = (tmp_path / "map.pcd").read_bytes()
    with subprocess.Popen(
        [Path(sys.executable).with_name("aquila-slam"), "demo", "--labels", "-o", tmp_path],
        stdout=subprocess.PIPE,
    ) as process:
        while process.poll() is None and not any(tmp_path.glob(".*/labels/000005.label")):
            pass
        process.send_signal(number)
        assert b"interrupted" in process.stdout.read()
    assert process.returncode == 130
    assert 5 < json.loads((tmp_path / "summary.json").read_text())["scans"]["used"] < 290
    assert [file.read_bytes() for file in tmp_path.glob("earlier/*/map.pcd")] == [earlier]


def test_what_a_kill_leaves_is_completed_or_cleared_by_the_next_use(tmp_path):
    for folder, names in (("", "ab"), (atomic.COMPLETE, "b"), (atomic.DRAFT + "x", "a")):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name in names:
            (tmp_path / folder / name).write_text(folder)
    with atomic.staged(tmp_path) as in_use, atomic.staged(tmp_path):
        (in_use / "c").write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "a": "",
        "b": atomic.COMPLETE,
        "c": "new",
    }


def test_a_full_disk_leaves_the_earlier_results_whole(simulation, simulator, messages, tmp_path):
    save(mapped(messages[:20], simulator), tmp_path / "out")
    before = contents(tmp_path / "out")
    limited = [
        "prlimit",
        "--fsize=3000000",
        Path(sys.executable).with_name("aquila-slam"),
        "run",
        simulation / "bag",
        "-o",
        tmp_path / "out",
    ]
    assert "Cannot write to" in subprocess.run(limited, capture_output=True, text=True, check=False).stderr
    assert contents(tmp_path / "out") == before
