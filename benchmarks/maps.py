"""Drops, puddles, closures, storeys, GNSS, merging and checkpoints, each against the simulator's truth."""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from aquila_slam import Pipeline, Scan, Settings, UserError, save
from aquila_slam.core import se3
from aquila_slam.evaluation.trajectory import Trajectory, alignment
from aquila_slam.jobs.merge import merge_maps
from aquila_slam.mapping.grid import OCCUPIED, compose_grid
from aquila_slam.mapping.storeys import storeys_of
from aquila_slam.outputs.keeper import MapKeeper
from aquila_slam.simulation.drifting import drifted, mapped, tracked
from aquila_slam.simulation.grid_truth import lane_free, rim_open
from aquila_slam.simulation.simulator import EPOCH, Simulator


def drive(messages, rig, settings=None):
    pipeline = Pipeline(rig, settings)
    for _ in pipeline.stream(messages):
        pass
    return pipeline


def errors(trajectory, simulator):
    """Of each position, after the best rigid alignment."""
    stamps, poses = trajectory
    truth = simulator.trajectory().at(stamps)
    return np.linalg.norm((alignment(poses, truth) @ poses - truth)[:, :3, 3], axis=1)


def stairwell(seed):
    simulator = Simulator("stairwell", seed, "none")
    results = drive(simulator, simulator.rig).results()
    return f"edge open {rim_open(results, simulator):.1f}%, lane free {lane_free(results, simulator)[0]:.1f}%"


def puddles(seed):
    counts = []
    for share in (0.0, 0.03, 0.2):
        simulator = Simulator("crowd", seed, "none", duration=10)
        simulator.world.puddles = share
        grid = compose_grid(drive(simulator, simulator.rig).results().atlas)
        counts.append(int((grid.cells == OCCUPIED).sum()))
    return f"occupied cells when dry, 3% wet and 20% wet: {counts}"


def ring(seed):
    simulator = Simulator("ring", seed, "none")
    trajectory = mapped(drifted(tracked(simulator, simulator.rig), shift=(0.4, 0.3, 0))).trajectory()
    off = errors(trajectory, simulator)
    return f"after 0.5 m of drift: ATE {np.sqrt(np.mean(off**2)):.3f} m, at most {off.max():.3f} m"


def storeys(seed):
    lines = []
    for scene, imu in (("deck", False), ("lift", False), ("lift", True)):
        simulator = Simulator(scene, seed, "none", imu=imu)
        results = drive(simulator, simulator.rig).results()
        lanes = np.round(lane_free(results, simulator), 1).tolist()
        lines.append(f"{scene}{' with an IMU' * imu}: {results.quality()}, lanes free {lanes}")
    return "; ".join(lines)


def gnss(seed):
    simulator = Simulator("highway", seed, "none", fixes=True)
    frames = drifted(tracked(simulator, simulator.rig), shift=(3, 3, 2), turn=(0, 0.01, 0.02))
    without = mapped(replace(frame, fixes=frame.fixes[:0]) for frame in frames)
    worst = [errors(each.results().trajectory(), simulator).max() for each in (without, mapped(frames))]
    return "worst error without and with fixes: {:.2f} m and {:.2f} m".format(*worst)


def merged(pipelines, simulator):
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in "abc"]
        for pipeline, folder in zip(pipelines, folders, strict=False):
            save(pipeline, folder)
        start = time.perf_counter()
        try:
            merge_maps(*folders, Settings())
        except UserError:
            return "refused"
        seconds, rows = time.perf_counter() - start, np.loadtxt(folders[2] / "trajectory.tum")
    poses = np.array([se3.from_quaternion(row[1:4], row[4:]) for row in rows])
    return f"worst error {errors(Trajectory(rows[:, 0], poses), simulator).max():.3f} m, in {seconds:.1f} s"


def merging(seed):
    """Two stretches of one drive through a crowd, which share 10 s."""
    parts = (Simulator("crowd", seed, "none", start, 25) for start in (0, 15))
    return merged((drive(each, each.rig) for each in parts), Simulator("crowd", seed, "none"))


def blackout(seed):
    """The LiDAR is dark for 10 s of a lap through a crowd."""
    simulator = Simulator("crowd", seed, "none")
    results = drive((each for each in simulator if not 30 < each.stamp - EPOCH < 40), simulator.rig).results()
    worst = errors(results.trajectory(), simulator).max()
    return f"{len(results.atlas.unmerged())} segments left apart, worst error {worst:.3f} m"


def aisles(seed):
    """The LiDAR is dark for 10 s, while the robot turns from one aisle into the next."""
    simulator = Simulator("warehouse", seed, "none")
    turning = (
        EPOCH
        + np.argmax(np.abs(simulator.world.route.yaw) > 1)
        / len(simulator.world.route.yaw)
        * simulator.world.route.duration
    )
    frames = tracked((each for each in simulator if not -4 < each.stamp - turning < 6), simulator.rig)
    results = mapped(frames).results()
    said = (
        "left apart"
        if results.atlas.unmerged()
        else f"one map, worst error {errors(results.trajectory(), simulator).max():.3f} m"
    )
    parts = [[frame for frame in frames if (frame.stamp > turning) == later] for later in (False, True)]
    return f"{said}; by merge: {merged(map(mapped, parts), simulator)}"


def floors(seed):
    """Two with the same walls: by lift, as an extension, and by `merge`."""
    simulator = Simulator("lift", seed, "none")
    scans, (_, poses) = list(simulator), simulator.trajectory()
    heights = simulator.trajectory().at(np.array([scan.stamp for scan in scans]))[:, 2, 3] - poses[0, 2, 3]
    lower, upper = (
        [scan for scan, z in zip(scans, heights, strict=True) if abs(z - floor) < 0.05] for floor in (0, 3)
    )
    said = [f"{len(storeys_of(drive(scans, simulator.rig).results().atlas))} storeys by lift"]
    first, there = simulator.trajectory().at(np.array([scans[0].stamp, upper[30].stamp])) @ np.linalg.inv(
        simulator.rig.T_base_lidar
    )
    hint = (*se3.between(first, there)[:2, 3], np.pi)
    with tempfile.TemporaryDirectory() as scratch:
        a, b, c = (Path(scratch, name) for name in "abc")
        save(drive(lower, simulator.rig), a)
        save(drive(upper[30:], simulator.rig), b)
        extended = drive(upper[30:], simulator.rig, Settings(map=str(a), extend=True, initial_pose=hint))
        for name, job in (
            ("extension", lambda: save(extended, c)),
            ("merge", lambda: merge_maps(a, b, c, Settings())),
        ):
            try:
                job()
                said.append(f"{name} ACCEPTED")
            except UserError as error:
                said.append(f"{name} refused ({str(error).partition(': ')[2][:20]})")
    return ", ".join(said)


def laps(seed):
    """The crowd's drive, ten times over, with a checkpoint each 45 s."""
    simulator, lines = Simulator("crowd", seed, "none"), []
    pipeline, duration = Pipeline(simulator.rig), simulator.world.route.duration + 0.1
    with tempfile.TemporaryDirectory() as scratch, MapKeeper(Path(scratch), pipeline.settings) as keeper:
        for lap in range(10):
            seconds = []
            scans = (
                replace(scan, stamp=scan.stamp + lap * duration)
                for scan in simulator
                if isinstance(scan, Scan)
            )
            for number, _ in enumerate(pipeline.stream(scans), start=1):
                if number % 450 == 0:
                    start = time.thread_time()
                    keeper.save(pipeline.results(complete=False), {}, is_checkpoint=True)
                    seconds.append(time.thread_time() - start)
            peak, atlas = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, pipeline.results().atlas
            lines.append(
                f"lap {lap + 1}: {len(atlas.submaps)} submaps, {peak} MB, checkpoint {max(seconds):.2f} s"
            )
            print(lines[-1], flush=True)
    return f"{pipeline.results().quality()}"


TRIALS = {
    each.__name__: each
    for each in (stairwell, puddles, ring, storeys, gnss, merging, blackout, aisles, floors, laps)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=TRIALS)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    for name in given.trials:
        for seed in range(given.first, given.first + given.seeds):
            print(f"{name} {seed}: {TRIALS[name](seed)}", flush=True)
