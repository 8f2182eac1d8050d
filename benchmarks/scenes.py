"""Every accuracy figure of one pipeline run, over many simulated layouts. See docs/benchmarks.md."""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from aquila_slam.simulation.scorecard import Scorecard
from aquila_slam.simulation.simulator import Simulator

FLYING_START = 12.0  # s into the drive, for odd seeds
COLUMNS = {
    "ate": ("ATE, m", ".3f"),
    "moving_iou": ("IoU", ".1f"),
    "static_called_moving": ("Static called moving, %", ".2f"),
    "map_sa": ("SA", ".1f"),
    "map_aa": ("AA", ".1f"),
    "floor_free": ("Floor free, %", ".1f"),
    "walls_occupied": ("Walls occupied, %", ".1f"),
    "track_precision": ("Track precision", ".1f"),
    "track_recall": ("Track recall", ".1f"),
    "track_speed_error": ("Speed error, m/s", ".2f"),
    "ghosts_called_moving": ("Ghosts called moving, %", ".1f"),
    "movers_called_moving": ("Movers' returns, %", ".1f"),
}


def drive(scene, radar, seed):
    card = Scorecard(Simulator(scene, seed, radar, start=FLYING_START * (seed % 2))).drive()
    return card.scores() | card.map_scores()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", nargs="+", default=["crowd", "convoy", "corridor"])
    parser.add_argument("--radars", nargs="+", default=["dense", "sparse", "none"])
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--processes", type=int, default=None)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print(f"| Scene | Radar | {' | '.join(heading for heading, _ in COLUMNS.values())} |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    with ProcessPoolExecutor(arguments.processes) as pool:
        for scene, radar in itertools.product(arguments.scenes, arguments.radars):
            runs, cells = list(pool.map(drive, itertools.repeat(scene), itertools.repeat(radar), seeds)), []
            for name, (_, style) in COLUMNS.items():
                values = [run[name] for run in runs if run.get(name) is not None]
                worst = (
                    max
                    if name in ("ate", "track_speed_error") or name.startswith(("static", "ghosts"))
                    else min
                )(values, default=0)
                cells.append(f"{np.median(values):{style}} ({worst:{style}})" if values else "")
            print(f"| {scene} | {radar} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
