"""Turn the Aquila Optimizer on a scene's layout, to find drives on which we fail. See docs/benchmarks.md."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from functools import partial

import numpy as np
from measure import print_row

from aquila_slam import Pipeline
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.simulation.company import Escort, Group
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.training.aquila import aquila_search

LAYOUTS = {"escort": Escort, "group": Group}
CONFESSED = 0.1  # of an error that the run owns up to: the prey is one that it calls good


def drive(layout, radar):
    simulator = Simulator(layout, 0, radar)
    pipeline = Pipeline(simulator.rig)
    for message in simulator:
        pipeline.feed(message)
    error = absolute_error(*paired(Trajectory(*pipeline.trajectory()), simulator.trajectory()))
    quality = pipeline.results().quality()
    return error * (1 if quality == "good" else CONFESSED), error, quality, layout


def hunt(kind, radar, trials, rng, pool):
    """Every drive that was tried, the worst first."""
    tried = []

    def costs(points):
        tried.extend(pool.map(partial(drive, radar=radar), map(kind.at, points)))
        return -np.array([harm for harm, *_ in tried[-len(points) :]])

    aquila_search(costs, np.zeros(len(fields(kind))), trials, rng, agents=4)
    return sorted(tried, key=lambda each: -each[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", nargs="+", default=list(LAYOUTS))
    parser.add_argument("--radar", default="dense")
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_row("Median ATE, m", "A find's ATE, m", "Its quality", "Its layout", heading=True)
    with ProcessPoolExecutor() as pool:
        for scene in arguments.scenes:
            rng = np.random.default_rng(arguments.seed)
            tried = hunt(LAYOUTS[scene], arguments.radar, arguments.trials, rng, pool)
            median = np.median([error for _, error, *_ in tried])
            for _, error, quality, layout in tried[:3]:
                print_row(f"{median:.3f}", f"{error:.3f}", quality, repr(layout))


if __name__ == "__main__":
    main()
