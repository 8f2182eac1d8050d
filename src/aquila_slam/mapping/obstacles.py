"""Which of a submap's voxels the robot could strike."""

import math

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.free_space import FREE_RANGE
from aquila_slam.mapping.submap import RADIUS, Submap
from aquila_slam.mapping.voxel_map import HEIGHT_STEP

CELL = 0.1  # m
HALF = int((RADIUS + FREE_RANGE) / CELL) + 4  # cells
STEP_REACH = 2  # cells, over which no ramp rises as far as a kerb
STEP_RANGE = 12  # m, beyond which the errors of a pose are as high as one
FEWEST_HITS = 2  # in a cell: one return, never repeated, is dust or the corner of a mover


def obstacles_in(submap: Submap, settings: Settings) -> np.ndarray:
    """Their places, in the submap's frame."""
    voxels = submap.voxels.standing()
    return np.ascontiguousarray(
        voxels["xyz"][_in_the_way(voxels, settings.min_obstacle_height, settings.robot_height)]
    )


@inlined
def _cell(voxel: Record) -> tuple[int, int]:
    return (
        min(max(math.floor(voxel.xyz[1] / CELL) + HALF, STEP_REACH), 2 * HALF - STEP_REACH - 1),
        min(max(math.floor(voxel.xyz[0] / CELL) + HALF, STEP_REACH), 2 * HALF - STEP_REACH - 1),
    )


@kernel
def _in_the_way(voxels: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """By their height above the ground as the scans had it, or as the map has it beside them.

    A scan takes the top of a kerb for ground. The map shows the step.
    """
    floor, hits = np.full((2 * HALF, 2 * HALF), np.inf, np.float32), np.zeros((2 * HALF, 2 * HALF), np.int32)
    for voxel in voxels:
        if voxel.height == 0 and voxel.nearest < STEP_RANGE and voxel.hits >= FEWEST_HITS:
            floor[_cell(voxel)] = min(floor[_cell(voxel)], voxel.xyz[2])
    struck = np.zeros(len(voxels), np.bool_)
    for i, voxel in enumerate(voxels):
        (row, column), height, ground = _cell(voxel), voxel.height * HEIGHT_STEP, np.inf
        if voxel.nearest < STEP_RANGE:
            for near_row in range(row - STEP_REACH, row + STEP_REACH + 1):
                for near_column in range(column - STEP_REACH, column + STEP_REACH + 1):
                    ground = min(ground, floor[near_row, near_column])
        height = voxel.xyz[2] - ground if ground < np.inf else height
        sure = voxel.nearest <= FREE_RANGE  # farther off, heights are not
        struck[i] = sure and lowest < height < highest
        hits[row, column] += voxel.hits * struck[i]
    for i, voxel in enumerate(voxels):
        struck[i] &= hits[_cell(voxel)] >= FEWEST_HITS
    return struck
