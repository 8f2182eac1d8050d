"""Whether a run's grids could be driven on: the lane that was driven, and the brink of a hole."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.grid import FREE, OCCUPIED, Grid, compose_grid
from aquila_slam.mapping.storeys import storeys_of
from aquila_slam.outputs.results import Results
from aquila_slam.simulation.simulator import Simulator

LANE = np.linspace(-0.4, 0.4, 5)  # m to the left of the robot's middle
BRINK = np.arange(-0.4, 0.21, 0.05)  # m past the edge, within which an occupied cell closes it


def lane_free(results: Results, simulator: Simulator) -> list[float]:
    """In per cent, for each storey."""
    poses, shares = results.trajectory()[1] @ np.linalg.inv(simulator.robot.T_base_lidar), []
    for storey in storeys_of(results.atlas):
        on_it = poses[storey.shows(-1, poses[:, 2, 3])]
        lane = on_it[:, None, :2, 3] + on_it[:, None, :2, 1] * LANE[:, None]
        shares.append(100 * float(np.mean(_cells_at(compose_grid(results.atlas, storey), lane) == FREE)))
    return shares


def rim_open(results: Results, simulator: Simulator) -> float:
    """The per cent of the world's `hole` that a planner could drive into, as it does through the unknown."""
    stamps, poses = results.trajectory()
    T_map_world = poses[0] @ np.linalg.inv(simulator.trajectory().at(stamps[:1])[0])
    crossings = []
    for start, end in zip(corners := simulator.world.hole, np.roll(corners, -1, axis=0), strict=True):
        along = (end - start) / (length := np.linalg.norm(end - start))
        edge = start + np.arange(0.2, length - 0.2, 0.1)[:, None] * along
        crossings.append(edge[:, None] + BRINK[:, None] * (-along[1], along[0]))
    xy = np.concatenate(crossings)
    in_map = se3.apply(T_map_world, np.c_[xy.reshape(-1, 2), np.zeros(xy.size // 2)])[:, :2].reshape(xy.shape)
    return 100 * float(np.mean(~(_cells_at(compose_grid(results.atlas), in_map) == OCCUPIED).any(axis=1)))


def _cells_at(grid: Grid, xy: np.ndarray) -> np.ndarray:
    columns, rows = np.moveaxis(grid.cell(xy), -1, 0)
    return grid.cells[rows, columns]
