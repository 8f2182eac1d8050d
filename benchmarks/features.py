"""Time each feature, through the command and through Python. See docs/benchmarks.md."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import COMMAND, laps, measured, print_row
from pypcd4 import PointCloud
from rosbags.rosbag2 import StoragePlugin, Writer

from aquila_slam import Pipeline, Scan, Settings, open_recording, save
from aquila_slam.inputs.storage import known_types

PLY = "ply\nformat binary_little_endian 1.0\nelement vertex {}\n{}end_header\n"
PLY_FIELDS = "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity"))
WRITERS = {
    "bin": lambda file, rows: rows.tofile(file),
    "npy": np.save,
    "pcd": lambda file, rows: PointCloud.from_xyzi_points(rows).save(file),
    "ply": lambda file, rows: file.write_bytes(PLY.format(len(rows), PLY_FIELDS).encode() + rows.tobytes()),
}


def command(title, *arguments, **options):
    seconds, memory = measured(*arguments, **options)
    print_row(title, f"{seconds:.2f}", f"{memory:.0f}")


def call(title, work):
    start = time.perf_counter()
    work()
    print_row(title, f"{time.perf_counter() - start:.2f}", "")


def start_up(work, seed):
    measured("simulate", "crowd", "-o", work / "brief", "--seed", seed, "--duration", 0.35)
    command("`--help`", "--help")
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(work / "kernels")}
    for title in ("The first `run` ever, of 3 scans", "A warm `run` of 3 scans"):
        command(title, "run", work / "brief" / "bag", "-o", work / "out", environment=empty_cache)


def beams(work, seed):
    for count in (16, 64, 128):
        folder = work / str(count)
        options = ("--seed", seed, "--start", 20, "--duration", 10, "--beams", count)
        command(f"`simulate` 10 s on {count} beams", "simulate", "crowd", "-o", folder, *options)
        command("`run` on that", "run", folder / "bag", "-o", folder / "out")
        for _ in range(1 + (count == 16)):  # the first pass loads the kernels
            start, recording = time.perf_counter(), open_recording(folder / "bag")
            sum(1 for _ in Pipeline(recording.rig).stream(recording))
        print_row("`Pipeline.stream` on that", f"{time.perf_counter() - start:.2f}", "")


def formats(work):
    bag = work / "16" / "bag"
    for title, name in (("an SQLite bag", "sqlite"), ("a ROS 1 bag", "old.bag")):
        subprocess.run([COMMAND.with_name("rosbags-convert"), "--src", bag, "--dst", work / name], check=True)
        command(f"`run` 10 s from {title}", "run", work / name, "-o", work / "out")
    for suffix, write in WRITERS.items():
        (work / suffix).mkdir()
        for number, scan in enumerate(each for each in open_recording(bag) if isinstance(each, Scan)):
            write(work / suffix / f"{number}.{suffix}", np.c_[scan.xyz, scan.intensity])
        command(f"`run` 10 s from `.{suffix}` files", "run", work / suffix, "-o", work / "out")


def whole_drive(work, seed):
    bag, out = work / "drive" / "bag", work / "map"
    command("`simulate` the whole crowd, 2 minutes", "simulate", "crowd", "-o", bag.parent, "--seed", seed)
    command("`inspect` it", "inspect", bag)
    command("`calibrate` it", "calibrate", bag, "-o", work / "radar.yaml")
    command("`run --labels` on it", "run", bag, "-o", out, "--labels")
    command("`evaluate` that", "evaluate", out, bag.parent)
    command("`export` that", "export", out)
    command("`run --map` on 10 s in that map", "run", work / "16" / "bag", "-o", work / "out", "--map", out)
    recording = open_recording(bag)
    pipeline = Pipeline(recording.rig)
    call("`Pipeline.stream` on the whole crowd", lambda: sum(1 for _ in pipeline.stream(recording)))
    call("`save`, with the report", lambda: save(pipeline, work / "saved"))
    call("Loading that map", lambda: Pipeline(settings=Settings(map=str(out))))


def long_drive(work, minutes):
    bag = open_recording(work / "drive" / "bag")
    (mounts,) = bag.storage.read("/tf_static")
    with Writer(work / "long", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = bag.sensor_types | {mounts.topic: mounts.kind}
        links = {
            name: writer.add_connection(name, kind, typestore=known_types()) for name, kind in topics.items()
        }
        writer.write(links[mounts.topic], int(mounts.time * 1e9), mounts.data)
        for _, recorded_at, topic, data in laps(bag, 60 * minutes):
            writer.write(links[topic], int(recorded_at * 1e9), data)
    command(f"`run` on {minutes:g} minutes of laps", "run", work / "long", "-o", work / "out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1001)
    parser.add_argument("--minutes", type=float, default=20, help="of the long drive: 0.35 GB each")
    arguments = parser.parse_args()
    print_row("Feature", "Seconds", "Peak MB", heading=True)
    with tempfile.TemporaryDirectory() as folder:
        start_up(work := Path(folder), arguments.seed)
        beams(work, arguments.seed)
        formats(work)
        whole_drive(work, arguments.seed)
        long_drive(work, arguments.minutes)


if __name__ == "__main__":
    main()
