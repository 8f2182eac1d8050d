import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from aquila_slam import Pipeline
from aquila_slam.core import se3
from aquila_slam.core.records import Rig, Scan
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.mapping.grid import UNKNOWN, compose_grid
from aquila_slam.mapping.points import compose_points
from aquila_slam.simulation import props
from aquila_slam.simulation.buildings import furnish
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import LidarMessage, Simulator
from aquila_slam.simulation.sites import flat, room
from aquila_slam.simulation.world import World


def exhaustive(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def drive(messages, rig=None, settings=None, keep=lambda result: result):
    """The pipeline, and what `keep` makes of each result."""
    pipeline = Pipeline(rig, settings)
    return pipeline, [keep(result) for _, result in pipeline.stream(messages) if result]


def ate(pipeline, simulator):
    return absolute_error(*paired(Trajectory(*pipeline.trajectory()), simulator.trajectory()))


def maps(pipeline):
    atlas = pipeline.mapper.atlas()
    points = np.concatenate(list(compose_points(atlas)))
    return np.ascontiguousarray(points[:, :3]), compose_grid(atlas)


def cells_at(grid, xy):
    columns, rows = ((np.asarray(xy)[:, :2] - grid.origin) / grid.resolution).astype(int).T
    padded = np.pad(grid.cells, 1, constant_values=UNKNOWN)
    return padded[np.clip(rows + 1, 0, len(padded) - 1), np.clip(columns + 1, 0, padded.shape[1] - 1)]


def scans_of(messages):
    return [message for message in messages if isinstance(message, Scan)]


def truths_of(simulator):
    return [message.truth for message in simulator.messages() if isinstance(message, LidarMessage)]


def remounted(messages, rig, rotation_vector):
    """The same recording with its clouds rotated, and its transforms to match."""
    turn = se3.from_parts((0, 0, 0), rotation_vector)
    messages = [
        replace(each, xyz=se3.apply(turn, each.xyz)) if isinstance(each, Scan) else each for each in messages
    ]
    return messages, Rig(
        None if rig.T_base_lidar is None else rig.T_base_lidar @ turn.T,
        None if rig.T_lidar_radar is None else turn @ rig.T_lidar_radar,
    )


def command(*arguments):
    program = Path(sys.executable).with_name("aquila-slam")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)


def assert_refused(result, cause):
    assert result.returncode != 0
    (message,) = result.stderr.strip().splitlines()
    assert cause in message


def cluster():
    """A real scheduler and two worker processes, on loopback."""
    from distributed import LocalCluster

    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def square_with(times, places):
    """A parked robot, and one person who is at each place at its time."""

    def make(rng):
        world = World(rng, Driver(1.0).straight(0.01).wait(times[-1]).route(rng), lambda x, _: 0 * x)
        for angle in np.arange(4) * np.pi / 2:
            world.place(props.box(0.3, 24, 4), (12 * np.cos(angle), 12 * np.sin(angle)), angle)
        path = np.stack([np.interp(world.times, times, axis) for axis in np.transpose(places)], axis=1)
        world.add_mover(props.person(rng), path, legs=True)
        return world

    return make


def workshop(seed, furniture=0, start=0.0, duration=None):
    """A short drive down a small room, under a bar at 1.7 m. Its walls are the same whatever is in it."""

    def make(rng):
        world = World(rng, Driver(2.0).wait(0.5).straight(8).route(rng), flat)
        room(world, [(-3, -4), (11, -4), (11, 2), (9, 4), (-3, 4)], 2.6)
        furnish(world, np.random.default_rng(furniture), 10, 8)
        world.place(props.box(0.2, 8, 0.15, lift=1.7), (7, 0))
        return world

    return Simulator(make, seed, "none", start, duration)


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }
