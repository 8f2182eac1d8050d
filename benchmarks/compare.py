"""Run aquila_slam and its peers on the same recordings, and print the table. See docs/benchmarks.md."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import measured, print_row

from aquila_slam import Label, LidarOdometry, Pipeline, Scan, Settings, open_recording
from aquila_slam.core import se3
from aquila_slam.core.records import ImuSample
from aquila_slam.core.voxels import thinned
from aquila_slam.evaluation.evaluate import MAP_SAMPLING, evaluate, score_poses
from aquila_slam.evaluation.points import SCORED_RANGE, LabelScore, MapScore
from aquila_slam.evaluation.trajectory import Trajectory, alignment, paired
from aquila_slam.evaluation.truth import points_file

# Each peer's name, its voxel sizes (its default first), and where in the sweep its pose lies.
ODOMETRIES = {
    "kiss_icp": ("KISS-ICP", (1.0, 0.5), 1.0),
    "kiss_slam": ("KISS-SLAM", (1.0,), 1.0),
    "genz_icp": ("GenZ-ICP", (0.3, 0.6), 0.5),
    "loam": ("LOAM", (0,), 0.5),
    "lio_sam": ("LIO-SAM", (0,), 0.0),
    "rko_lio": ("RKO-LIO", (0,), 1.0),
}
NEED_RINGS, NEED_IMU = {"loam", "lio_sam"}, {"lio_sam", "rko_lio"}
COLUMNS = {
    "ate": ("ATE, m", ".3f"),
    "height": ("Worst height, m", ".3f"),
    "start_to_end": ("Start to end, m", ".3f"),
    "moving_iou": ("IoU", ".1f"),
    "static_called_moving": ("Static called moving, %", ".2f"),
    "map_sa": ("SA", ".1f"),
    "map_da": ("DA", ".1f"),
    "ms": ("ms a scan", ".1f"),
    "slowest": ("Slowest 1%, ms", ".0f"),
    "memory": ("Peak MB", ".0f"),
}


class Contest:
    """One recording. `simulation` is its folder with the truth, if it has any."""

    def __init__(self, recording, simulation, peers_python, work):
        self.path, self.simulation, self.peers_python, self.work = recording, simulation, peers_python, work
        source = open_recording(recording)
        self.rig, self.messages = source.rig, list(source)
        self.scans = [message for message in self.messages if isinstance(message, Scan)]
        self.imu = [message for message in self.messages if isinstance(message, ImuSample)]
        self.truth = simulation and Trajectory.read(simulation / "truth" / "trajectory.tum")
        references = [recording.with_name(name) for name in ("truth.tum", "reference.tum")]
        self.reference = self.truth or next(
            (Trajectory.read(each) for each in references if each.exists()), None
        )

    def rows(self, peers, every_size):
        yield "aquila-slam run", self.command()
        yield "Pipeline.feed", self.timed(lambda: Pipeline(self.rig), self.messages)
        yield (
            "LidarOdometry",
            self.timed(lambda: LidarOdometry(self.rig, Settings(use_radar=False)), self.scans),
        )
        self.dump_scans()
        peers = set(peers) - (set() if self.simulation else NEED_RINGS) - (set() if self.imu else NEED_IMU)
        for peer, (name, voxel_sizes, phase) in ODOMETRIES.items():
            sizes = voxel_sizes if every_size else voxel_sizes[: peer != "genz_icp"]
            for voxel_size in sizes if peer in peers else ():
                yield (
                    f"{name}, {voxel_size} m" if voxel_size else name,
                    self.peer_odometry(peer, voxel_size, phase),
                )
        if "dufomap" in peers:
            yield "DUFOMap", self.dufomap()

    def per_scan(self, seconds):
        return {"ms": 1e3 * float(seconds) / len(self.scans)}

    def timed(self, make, messages):
        for count in (40, len(messages)):  # the first pass loads the kernels
            feed, seconds = make().feed, []
            for message in messages[:count]:
                start = time.perf_counter()
                feed(message)
                seconds.append((time.perf_counter() - start, isinstance(message, Scan)))
        slowest = np.percentile([each for each, is_scan in seconds if is_scan], 99)
        return self.per_scan(sum(each for each, _ in seconds)) | {"slowest": 1e3 * slowest}

    def command(self):
        output = Path(tempfile.mkdtemp(dir=self.work))
        seconds, memory = measured("run", self.path, "-o", output)
        measured("run", self.path, "-o", output, "--labels")
        row = self.per_scan(seconds) | {"memory": memory}
        self.ours = Trajectory.read(output / "trajectory.tum")
        return (
            row
            | self.accuracy(self.ours)
            | (evaluate(output, self.simulation).scores() if self.truth else {})
        )

    def accuracy(self, estimate):
        if self.reference:
            ours, true = paired(estimate, self.reference)
            return score_poses(ours, true) | {
                "height": np.abs(alignment(ours, true) @ ours - true)[:, 2, 3].max()
            }
        return {"start_to_end": np.linalg.norm(estimate.poses[-1, :3, 3] - estimate.poses[0, :3, 3])}

    def dump_scans(self):
        trajectory, phases, placed = self.truth or self.ours, [], []
        for scan in self.scans:
            times = np.zeros(len(scan.xyz)) if scan.time is None else scan.time
            phases.append([] if scan.time is None else (times - times.min()) / np.ptp(times))
            instants, index = np.unique(times.round(3), return_inverse=True)
            poses = trajectory.at(scan.stamp + instants)[index]
            placed.append(se3.apply_each(poses, scan.xyz).astype(np.float32))
        self.placed, self.ends = placed, np.cumsum([len(scan.xyz) for scan in self.scans])
        zero = self.scans[0].stamp - 1.0
        imu = [(each.stamp - zero, *each.turn_rate, *each.force) for each in self.imu]
        np.savez(
            self.work / "scans.npz",
            xyz=np.concatenate([scan.xyz for scan in self.scans]),
            phase=np.concatenate(phases, dtype=np.float32),
            placed=np.concatenate(placed),
            ring=np.concatenate([[] if scan.ring is None else scan.ring for scan in self.scans]).astype(
                np.int16
            ),
            spans=np.c_[self.instants(0.0), self.instants(1.0)] - zero,
            imu=np.reshape(imu, (-1, 7)),
            imu_origin=self.imu[0].origin if self.imu else np.zeros(3),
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


def print_contest(name, rows):
    """Returns each method's milliseconds a scan."""
    times = {}
    for method, row in rows:
        cells = ("" if row.get(key) is None else format(row[key], spec) for key, (_, spec) in COLUMNS.items())
        print_row(name, method, *cells)
        times[method] = row["ms"]
    return times


def print_ratios(times):
    print_row("Recording", "KISS-SLAM + DUFOMap, over run", "KISS-ICP, over LidarOdometry", heading=True)
    for name, each in times.items():
        whole = (each["KISS-SLAM, 1.0 m"] + each["DUFOMap"]) / each["aquila-slam run"]
        print_row(name, f"{whole:.2f}", f"{each['KISS-ICP, 1.0 m'] / each['LidarOdometry']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python", type=Path, help="of an environment with peers.txt installed")
    parser.add_argument("--scenes", nargs="*", default=["crowd", "convoy", "corridor"])
    parser.add_argument("--seed", default="1000")
    parser.add_argument("--beams", nargs="*", default=["64"], help="for 30 s of the crowd")
    parser.add_argument("--recordings", nargs="*", type=Path, default=[], help="real ones")
    parser.add_argument("--options", default="", help="for simulate, as in --options='--imu --worn'")
    parser.add_argument("--peers", nargs="*", default=[*ODOMETRIES, "dufomap"])
    arguments = parser.parse_args()
    peers_python, times = arguments.peers_python.absolute(), {}
    simulations = {scene: [scene, *arguments.options.split()] for scene in arguments.scenes}
    simulations |= {f"{n} beams": ["crowd", "--beams", n, "--duration", 30] for n in arguments.beams}
    measured("compile")
    print_row("Recording", "Method", *(title for title, _ in COLUMNS.values()), heading=True)
    for name, options in simulations.items():
        with tempfile.TemporaryDirectory() as folder:
            measured("simulate", *options, "-o", work := Path(folder), "--seed", arguments.seed)
            contest = Contest(work / "bag", work, peers_python, work)
            times[name] = print_contest(name, contest.rows(arguments.peers, name in arguments.scenes))
    for recording in arguments.recordings:
        with tempfile.TemporaryDirectory() as folder:
            name = recording.parent.name if recording.name in ("bag", "scans") else recording.name
            contest = Contest(recording, None, peers_python, Path(folder))
            times[name] = print_contest(name, contest.rows(arguments.peers, False))
    if scenes := [times[scene] for scene in arguments.scenes]:
        times["The scenes, summed"] = {method: sum(each[method] for each in scenes) for method in scenes[0]}
    if {"kiss_icp", "kiss_slam", "dufomap"} <= set(arguments.peers):
        print_ratios(times)


if __name__ == "__main__":
    main()
