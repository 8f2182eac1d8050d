"""Map a scene, then start at many points of a second drive through it. See docs/benchmarks.md."""

import argparse
import tempfile

import numpy as np

from aquila_slam import Pipeline, Settings, save
from aquila_slam.core import se3
from aquila_slam.evaluation.trajectory import alignment
from aquila_slam.simulation import scenes
from aquila_slam.simulation.simulator import EPOCH, Simulator

SECONDS = 4.0  # of each start


def visit(layout, seed, start=0.0, duration=None):
    """The crowd's layout, with other people and another robot for each seed."""

    def make(rng):
        world = scenes.still(np.random.default_rng(layout))
        world.rng = rng
        scenes.passers_by(world, (70, 71), lanes=(1.0, 5.0), cyclists=0.2)
        return world

    scenes.SCENES["visit"] = make
    return Simulator("visit", seed, "dense", start, duration)


def driven(simulator, settings=None):
    pipeline = Pipeline(simulator.rig, settings)
    for _ in pipeline.stream(simulator):
        pass
    return pipeline


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", type=int, default=1000)
    parser.add_argument("--starts", type=int, default=20)
    arguments = parser.parse_args()
    first, waits, errors = visit(arguments.layout, 0), [], []
    with tempfile.TemporaryDirectory() as folder:
        save(pipeline := driven(first), folder)
        stamps, poses = pipeline.trajectory()
        T_map_world, settings = alignment(first.trajectory().at(stamps), poses), Settings(map=folder)
        for seed, start in enumerate(
            np.linspace(0, first.world.route.duration - 2 * SECONDS, arguments.starts), 1
        ):
            simulator = visit(arguments.layout, seed, start, SECONDS)
            stamps, poses = driven(simulator, settings).trajectory()
            waits.append(stamps[0] - EPOCH - start if len(stamps) else np.inf)
            errors += (
                [
                    se3.log(se3.between(*pair))
                    for pair in zip(T_map_world @ simulator.trajectory().at(stamps), poses, strict=True)
                ]
                if len(stamps)
                else []
            )
        elsewhere = [
            len(driven(visit(arguments.layout + other, 0, 20, SECONDS), settings).logbook.stamps)
            for other in range(1, 6)
        ]
    shift, turn = np.linalg.norm(np.reshape(errors, (-1, 2, 3)), axis=2).max(axis=0)
    print(f"Found within 3 s from {np.sum(np.array(waits) < 3)} of {len(waits)} starts.")
    print(f"The slowest took {max(waits):.1f} s.")
    print(f"The worst pose was {100 * shift:.1f} cm and {np.degrees(turn):.2f} degrees off.")
    print(f"Poses in other places: {elsewhere}.")


if __name__ == "__main__":
    main()
