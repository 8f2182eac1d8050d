"""One drive, rewritten as each driver and each tool would have it, gives one trajectory."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import drive
from numpy.lib.recfunctions import repack_fields
from pypcd4 import Encoding, PointCloud

from aquila_slam import Settings, UserError, open_recording
from aquila_slam.core import se3
from aquila_slam.core.records import Label
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error
from aquila_slam.inputs.messages import decode_cloud
from aquila_slam.simulation.bag_writer import Messages
from aquila_slam.simulation.lidar import FIRING_PERIOD
from aquila_slam.simulation.simulator import Simulator

MESSAGES = Messages()


@pytest.fixture(scope="module")
def sweeps():
    return [
        (each.stamp, each.points) for each in Simulator("crowd", 701, "none", start=26, duration=3).messages()
    ]


@pytest.fixture(scope="module")
def reference(sweeps):
    pipeline, labels = drive([cloud(*each) for each in sweeps], keep=lambda result: result.scan.labels())
    return Trajectory(*pipeline.trajectory()), labels


def cloud(stamp, points, width=None):
    message = MESSAGES.cloud(stamp, points)
    if width:
        message.height, message.width, message.row_step = len(points) // width, width, width * points.itemsize
    return decode_cloud(message)


def laid_out(points, kind="f4", **fields):
    fields = {axis: points[axis].astype(kind) for axis in "xyz"} | fields
    result = np.zeros(
        len(points), np.dtype([(name, values.dtype) for name, values in fields.items()], align=True)
    )
    for name, values in fields.items():
        result[name] = values
    return result


def organised(points, miss):
    """By firing and ring, with a point for every laser. Also where each of the given points went."""
    firing = np.floor(
        (points["time"] - points["time"].min()) / FIRING_PERIOD
        + 0.3
        - points["ring"] // 8 * 0.04
        - points["ring"] % 8 / 12
    ).astype(int)
    places = firing * 16 + points["ring"]
    grid = np.zeros((firing.max() + 1) * 16, points.dtype)
    grid["x"] = grid["y"] = grid["z"] = miss
    grid["ring"] = np.arange(len(grid)) % 16
    grid["time"] = points["time"].min() + np.arange(len(grid)) // 16 * FIRING_PERIOD
    grid[places] = points
    return grid, places


def since_start(points):
    return points["time"].astype("f8") - points["time"].min()


def velodyne(stamp, points):
    return [cloud(stamp, organised(points, np.nan)[0], width=16)]


def ouster(stamp, points):
    grid = organised(points, 0.0)[0].reshape(-1, 16).T[::-1].ravel()
    fields = {"t": (since_start(grid) * 1e9).astype("u4"), "ring": 15 - grid["ring"]}
    return [cloud(stamp + float(points["time"].min()), laid_out(grid, **fields), width=len(grid) // 16)]


def hesai(stamp, points):
    return [
        cloud(
            stamp + float(points["time"].min()),
            repack_fields(
                laid_out(points, ring=points["ring"], timestamp=stamp + points["time"].astype("f8"))
            ),
        )
    ]


def nebula(stamp, points):
    fields = {
        "intensity": points["intensity"].astype("u1"),
        "channel": points["ring"],
        "time_stamp": (since_start(points) * 1e9).astype("u4"),
    }
    return [cloud(stamp + float(points["time"].min()), laid_out(points, "f8", **fields))]


def dual_return(stamp, points):
    return [cloud(stamp, np.repeat(points, 2))]


def half_turns(stamp, points):
    return [cloud(stamp, half) for half in np.array_split(points, 2)]


def robosense(stamp, points):
    return [cloud(stamp - 0.05, laid_out(organised(points, np.nan)[0]))]


def equal_times(stamp, points):
    return [cloud(stamp - 0.05, laid_out(points, ring=points["ring"], time=np.full(len(points), 0.05, "f4")))]


def distance(pipeline, reference, turn=None):
    stamps, poses = pipeline.trajectory()
    return absolute_error(poses if turn is None else poses @ turn, reference[0].at(stamps))


@pytest.mark.parametrize(
    "form", [velodyne, ouster, hesai, nebula, dual_return, half_turns, robosense, equal_times]
)
def test_each_drivers_layout(sweeps, reference, form):
    pipeline = drive([scan for each in sweeps for scan in form(*each)], keep=lambda _: None)[0]
    assert len(pipeline.trajectory()[0]) >= len(sweeps) - 1
    assert distance(pipeline, reference) < (0.05 if form in (robosense, equal_times) else 0.02)


def test_labels_are_in_the_messages_own_order(sweeps, reference):
    labels = drive([velodyne(*each)[0] for each in sweeps], keep=lambda result: result.scan.labels())[1][-1]
    places = organised(sweeps[-1][1], np.nan)[1]
    assert (np.delete(labels, places) == Label.UNUSABLE).all()
    assert (labels[places] == reference[1][-1]).mean() > 0.99
    assert (labels == Label.MOVING).sum() > 300


def test_five_hertz(sweeps, reference):
    assert distance(drive([cloud(*each) for each in sweeps[::2]])[0], reference) < 0.02


@pytest.mark.parametrize("rotation", [(0.5, 0.3, 0), (np.pi, 0, 0)], ids=["tilted", "upside down"])
def test_a_mount_that_tf_does_not_give(sweeps, reference, rotation):
    turn, scans = se3.from_parts((0, 0, 0), rotation), [cloud(*each) for each in sweeps]
    pipeline, labels = drive(
        [replace(scan, xyz=se3.apply(turn, scan.xyz)) for scan in scans],
        keep=lambda result: result.scan.labels(),
    )
    assert distance(pipeline, reference, turn) < 0.02
    assert np.allclose((pipeline.trajectory()[1][0] @ turn)[2], reference[0].poses[0, 2], atol=0.06)
    assert (labels[-1] == reference[1][-1]).mean() > 0.97


def write_ply(file, xyz, encoding):
    header = f"ply\r\nformat {encoding} 1.0\r\ncomment é\r\nelement vertex {len(xyz)}\r\n"
    header += (
        "".join(f"property double {axis}\r\n" for axis in "xyz")
        + "element face 0\r\nproperty list uchar int corners\r\nend_header\r\n"
    )
    body = (
        "".join(f"{x} {y} {z}\n" for x, y, z in xyz).encode()
        if encoding == "ascii"
        else xyz.astype(">f8" if "big" in encoding else "<f8").tobytes()
    )
    file.with_name(file.name + ".ply").write_bytes(header.encode() + body)


WRITERS = {
    "npy": lambda file, xyz: np.save(file.with_name(file.name + ".npy"), xyz),
    "pcd": lambda file, xyz: PointCloud.from_xyz_points(xyz).save(
        file.with_name(file.name + ".pcd"), encoding=Encoding.BINARY_COMPRESSED
    ),
    **{
        f"{encoding} ply": lambda file, xyz, encoding=encoding: write_ply(file, xyz, encoding)
        for encoding in ("ascii", "binary_little_endian", "binary_big_endian")
    },
}


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize(
    "names",
    [
        ("1700000000.95", "1700000001.050"),
        ("scan_1700000000950000000", "scan_1700000001050000000"),
        ("1700000000950", "1700000001050"),
    ],
)
def test_files_named_by_their_times(tmp_path, form, names):
    xyz = np.random.default_rng(0).uniform(-9, 9, (50, 3)).astype("f4")
    for name in names:
        WRITERS[form](tmp_path / name, xyz)
    scans = list(open_recording(tmp_path))
    assert [scan.stamp for scan in scans] == [1700000000.95, 1700000001.05]
    assert np.allclose(scans[1].xyz, xyz)


def test_a_times_file(tmp_path):
    (tmp_path / "velodyne").mkdir()
    for number in (9, 10):
        np.ones((5, 4), "f4").tofile(tmp_path / "velodyne" / f"{number}.bin")
    (tmp_path / "times.txt").write_bytes("\ufeff# seconds\r\n0.000000e+00\r\n 1.5e-01 \r\n\r\n".encode())
    assert [scan.stamp for scan in open_recording(tmp_path, Settings(rate=1))] == [0, 0.15]
    for text, cause in (("0\n0,15\n", "Line 2 of"), ("0\n", "1 times for 2 scans")):
        (tmp_path / "times.txt").write_text(text)
        with pytest.raises(UserError, match=cause):
            open_recording(tmp_path)
