"""Run aquila_slam and its peers on the same recordings, and print the table. See docs/benchmarks.md."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from aquila_slam import Pipeline, Settings, open_recording
from aquila_slam.core.range_image import range_image
from aquila_slam.core.records import Label, Scan
from aquila_slam.core.voxels import thinned
from aquila_slam.evaluation.evaluate import MAP_SAMPLING, evaluate, score_trajectory
from aquila_slam.evaluation.points import SCORED_RANGE, LabelScore, MapScore
from aquila_slam.evaluation.trajectory import Trajectory, place_each
from aquila_slam.evaluation.truth import points_file
from aquila_slam.odometry.features import extract_features
from aquila_slam.odometry.odometry import Odometry
from aquila_slam.segmentation.first_ground import first_ground
from aquila_slam.sync.stage import Synchronizer

COMMAND = Path(sys.executable).with_name("aquila-slam")
# Each peer's name, its voxel sizes (its default first), and where in the sweep its pose lies.
ODOMETRIES = {
    "kiss_icp": ("KISS-ICP", (1.0, 0.5), 1.0),
    "kiss_slam": ("KISS-SLAM", (1.0, 0.5), 1.0),
    "genz_icp": ("GenZ-ICP", (0.3, 0.6), 0.5),
}
COLUMNS = {
    "ate": ("ATE, m", ".3f"),
    "start_to_end": ("Start to end, m", ".3f"),
    "moving_iou": ("IoU", ".1f"),
    "static_called_moving": ("Static called moving, %", ".2f"),
    "map_sa": ("SA", ".1f"),
    "map_da": ("DA", ".1f"),
    "ms": ("ms a scan", ".1f"),
    "memory": ("Peak MB", ".0f"),
}
# A child's peak memory starts from its parent's, so the command is started from a small process.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


class Contest:
    """One recording. `simulation` is its folder with the truth, if it has any."""

    def __init__(self, recording, simulation, peers_python, work):
        self.path, self.simulation, self.peers_python, self.work = recording, simulation, peers_python, work
        source = open_recording(recording)
        self.rig, self.messages = source.rig, list(source)
        self.scans = [message for message in self.messages if isinstance(message, Scan)]
        self.truth = simulation and Trajectory.read(simulation / "truth" / "trajectory.tum")

    def rows(self):
        yield "aquila-slam run", self.command()
        yield "Pipeline.stream", self.timed(self.pipeline)
        yield "our odometry alone", self.timed(self.odometry)
        self.dump_scans()
        for peer, (name, voxel_sizes, phase) in ODOMETRIES.items():
            for voxel_size in voxel_sizes:
                yield f"{name}, {voxel_size} m", self.peer_odometry(peer, voxel_size, phase)
        yield "DUFOMap", self.dufomap()

    def per_scan(self, seconds):
        return {"ms": 1e3 * float(seconds) / len(self.scans)}

    def timed(self, work):
        work(self.messages[:40])  # loads the kernels
        start = time.perf_counter()
        work(self.messages)
        return self.per_scan(time.perf_counter() - start)

    def command(self):
        output, start = self.work / "out", time.perf_counter()
        memory = subprocess.check_output(
            [sys.executable, "-c", MEASURE, COMMAND, "run", self.path, "-o", output, "--labels"]
        )
        row = self.per_scan(time.perf_counter() - start) | {"memory": float(memory)}
        self.ours = Trajectory.read(output / "trajectory.tum")
        return row | (evaluate(output, self.simulation) if self.truth else self.accuracy(self.ours))

    def pipeline(self, messages):
        for _ in Pipeline(self.rig).stream(messages):
            pass

    def odometry(self, messages):
        """From raw scans: sync, features, one registration and the map update."""
        synchronizer, odometry = Synchronizer(Settings(use_radar=False), self.rig), None
        for scan in (synchronizer.process(message) for message in messages if isinstance(message, Scan)):
            image = range_image(scan.sweep)
            odometry = odometry or Odometry(
                Settings(), first_ground(image, self.rig.T_base_lidar)[0], memory=120.0
            )
            features = extract_features(image, odometry.up)
            odometry.align(features, scan.stamp, [])
            odometry.insert(features)

    def accuracy(self, estimate):
        if self.truth:
            return score_trajectory(estimate, self.truth)
        return {"start_to_end": np.linalg.norm(estimate.poses[-1, :3, 3] - estimate.poses[0, :3, 3])}

    def dump_scans(self):
        trajectory, phases, placed = self.truth or self.ours, [], []
        for scan in self.scans:
            times = np.zeros(len(scan.xyz)) if scan.time is None else scan.time
            phases.append([] if scan.time is None else (times - times.min()) / np.ptp(times))
            instants, index = np.unique(times.round(3), return_inverse=True)
            poses = trajectory.at(scan.stamp + instants)[index]
            placed.append(place_each(poses, scan.xyz).astype(np.float32))
        self.placed, self.ends = placed, np.cumsum([len(scan.xyz) for scan in self.scans])
        np.savez(
            self.work / "scans.npz",
            xyz=np.concatenate([scan.xyz for scan in self.scans]),
            phase=np.concatenate(phases, dtype=np.float32),
            placed=np.concatenate(placed),
            ends=self.ends,
            poses=trajectory.at(self.instants(0.5)),
        )

    def instants(self, phase):
        return np.array(
            [
                scan.stamp + (0 if scan.time is None else scan.time.min() + phase * np.ptp(scan.time))
                for scan in self.scans
            ]
        )

    def peer(self, peer, voxel_size):
        files = (self.work / "scans.npz", self.work / "result.npz")
        script = Path(__file__).with_name("peers.py")
        subprocess.run(
            [self.peers_python, script, peer, str(voxel_size), *files],
            check=True,
            cwd=self.work,
            stdout=subprocess.DEVNULL,
        )
        return np.load(files[1])

    def peer_odometry(self, peer, voxel_size, phase):
        result = self.peer(peer, voxel_size)
        poses = result["poses"][-len(self.scans) :]
        return self.per_scan(result["seconds"]) | self.accuracy(Trajectory(self.instants(phase), poses))

    def dufomap(self):
        result = self.peer("dufomap", 0.1)
        if not self.truth:
            return self.per_scan(result["seconds"])
        static = result["static"]
        labels, map_score = LabelScore(), MapScore(static[thinned(static, 0.1)])
        for number, moving in enumerate(np.split(result["moving"], self.ends[:-1])):
            truth = np.load(points_file(self.simulation / "truth", number))
            near = np.flatnonzero(np.linalg.norm(self.scans[number].xyz, axis=1) < SCORED_RANGE)
            labels.add(np.where(moving[near], Label.MOVING, Label.STATIC), truth[near])
            map_score.add(self.placed[number][near[::MAP_SAMPLING]], truth[near[::MAP_SAMPLING]])
        return self.per_scan(result["seconds"]) | labels.scores() | map_score.scores()


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_contest(name, contest):
    for method, row in contest.rows():
        print_row(
            name,
            method,
            *("" if row.get(key) is None else format(row[key], spec) for key, (_, spec) in COLUMNS.items()),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peers_python", type=Path, help="the Python of an environment with peers.txt installed"
    )
    parser.add_argument("--scenes", nargs="*", default=["crowd", "convoy", "corridor"])
    parser.add_argument("--seed", default="1000")
    parser.add_argument("--recordings", nargs="*", type=Path, default=[], help="real ones, without truth")
    arguments = parser.parse_args()
    peers_python = arguments.peers_python.absolute()
    print_row("Recording", "Method", *(title for title, _ in COLUMNS.values()))
    print_row(*["---"] * (2 + len(COLUMNS)))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        subprocess.run(
            [COMMAND, "demo", "-o", work / "out"], check=True, stdout=subprocess.DEVNULL
        )  # compiles
        for scene in arguments.scenes:
            subprocess.run(
                [COMMAND, "simulate", scene, "-o", work / scene, "--seed", arguments.seed],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            print_contest(scene, Contest(work / scene / "bag", work / scene, peers_python, work))
        for recording in arguments.recordings:
            name = recording.parent.name if recording.name == "bag" else recording.name
            print_contest(name, Contest(recording, None, peers_python, work))


if __name__ == "__main__":
    main()
