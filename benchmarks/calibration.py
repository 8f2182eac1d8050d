"""Calibration from 5 degrees, 20 cm and 100 ms wrong, on drives round the crowd. See docs/benchmarks.md."""

import argparse
from dataclasses import replace

import numpy as np

from aquila_slam import Pipeline
from aquila_slam.core import se3
from aquila_slam.core.records import RadarScan, Rig
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.sync.mount_fit import shifted

LATE = 0.1  # s
UNITS = np.array([100, 100, np.degrees(1), 1000])


def errors(seed, radar):
    """And the stated deviations."""
    simulator, sign = Simulator("crowd", seed, radar), (-1) ** seed
    true = simulator.true_calibration()
    given = shifted(true.T_lidar_radar, sign * np.array([0.14, -0.14, np.radians(5)]))
    pipeline = Pipeline(Rig(simulator.rig.T_base_lidar, given))
    for message in simulator:
        pipeline.segment(
            replace(message, stamp=message.stamp - true.delay + LATE)
            if isinstance(message, RadarScan)
            else message
        )
    found = pipeline.synchronizer.calibration
    x, y, *_, yaw = se3.log(se3.between(true.T_lidar_radar, found.T_lidar_radar))
    return np.array([x, y, yaw, found.delay - LATE]) * UNITS, found.deviations * UNITS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1000, 1001, 1002])
    seeds = parser.parse_args().seeds
    print("| Radar | Seed | x, cm | y, cm | Yaw, degrees | Delay, ms |\n|---|---|---|---|---|---|")
    for radar in ("dense", "sparse"):
        for seed in seeds:
            cells = (
                f"{error:+.2f} (± {deviation:.2f})"
                for error, deviation in zip(*errors(seed, radar), strict=True)
            )
            print(f"| {radar} | {seed} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
