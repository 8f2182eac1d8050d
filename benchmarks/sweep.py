"""ATE over many simulated layouts, radars and starting times. See docs/benchmarks.md."""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from aquila_slam import Pipeline
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.simulation.scenes import SCENES
from aquila_slam.simulation.simulator import RADARS, Simulator

FLYING_START = 12.0  # s into the drive, for odd seeds


def drive(scene, radar, seed):
    simulator = Simulator(scene, seed, radar, start=FLYING_START * (seed % 2))
    pipeline = Pipeline(simulator.rig)
    for message in simulator:
        pipeline.feed(message)
    return absolute_error(*paired(Trajectory(*pipeline.trajectory()), simulator.trajectory()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", nargs="+", default=list(SCENES))
    parser.add_argument("--radars", nargs="+", default=list(RADARS))
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| Scene | Radar | Median ATE, m | Worst ATE, m | Each seed |\n| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for scene, radar in itertools.product(arguments.scenes, arguments.radars):
            errors = list(pool.map(drive, itertools.repeat(scene), itertools.repeat(radar), seeds))
            each = " ".join(f"{error:.3f}" for error in errors)
            print(f"| {scene} | {radar} | {np.median(errors):.4f} | {max(errors):.4f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
