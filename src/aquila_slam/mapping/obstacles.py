"""Which of a submap's voxels the robot could strike, and which of its ground is too steep."""

import math

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.mapping.elevation import Elevation
from aquila_slam.mapping.rasters import Window
from aquila_slam.mapping.voxel_map import FIRST_HIT, HEIGHT_STEP

STEP_REACH = 2  # cells, over which no ramp rises as far as a kerb
SLOPE_REACH = 5  # cells
NEAR = 12  # m, beyond which the errors of a pose are as high as a kerb
VOUCHED = 1.0  # m from ground that was seen, within which it is known to lie alike


@kernel
def heights_of(
    voxels: np.ndarray, cells: np.ndarray, ground: Elevation, width: int, step: float
) -> np.ndarray:
    """Above the lowest ground beside each, where both were seen from near. Else as its scans had it.

    A scan takes the top of a kerb for ground. The map shows the step.
    """
    floor = np.full(len(ground.z), np.inf, np.float32)
    for cell, number in enumerate(ground.voxel):
        if number >= 0 and voxels[number].nearest < NEAR and voxels[number].hits > 1:
            for row in range(-STEP_REACH, STEP_REACH + 1):
                for other in range(cell + row * width - STEP_REACH, cell + row * width + STEP_REACH + 1):
                    floor[other] = min(floor[other], voxels[number].xyz[2])
    heights = np.empty(len(voxels), np.float32)
    for number, cell in enumerate(cells):
        voxel = voxels[number]
        above = voxel.xyz[2] - ground.z[cell]
        if voxel.nearest < NEAR and floor[cell] < np.inf:
            heights[number] = voxel.xyz[2] - floor[cell]
        elif ground.gap[cell] < VOUCHED and (above < step / 2 or above > voxel.height * HEIGHT_STEP + 1):
            heights[number] = above
        else:
            heights[number] = voxel.height * HEIGHT_STEP
    return heights


def in_the_way(voxels: np.ndarray, cells: np.ndarray, is_in_band: np.ndarray, window: Window) -> np.ndarray:
    """Their numbers. A return or two, never repeated, is dust or the corner of a mover."""
    struck = np.flatnonzero(is_in_band)
    odds = np.bincount(cells[struck], voxels["odds"][struck], math.prod(window.shape))
    is_repeated = odds[cells[struck]] > FIRST_HIT
    return struck[is_repeated | (odds[window.round_about(cells[struck], 1)].sum(axis=1) > 2 * FIRST_HIT)]


@kernel
def too_steep(z: np.ndarray, is_ground: np.ndarray, size: float, slope: float) -> np.ndarray:
    """Cells on both sides of which the ground rises that steeply. At a step, it does on one side only."""
    steep, reach = np.zeros(z.shape, np.bool_), SLOPE_REACH
    for row in range(reach, z.shape[0] - reach):
        for column in range(reach, z.shape[1] - reach):
            if is_ground[row, column]:
                squared = 0.0
                for up, right in ((reach, 0), (0, reach)):
                    if is_ground[row + up, column + right] and is_ground[row - up, column - right]:
                        ahead = z[row + up, column + right] - z[row, column]
                        behind = z[row, column] - z[row - up, column - right]
                        squared += min(ahead**2, behind**2) * (ahead * behind > 0)
                steep[row, column] = math.sqrt(squared) > slope * reach * size
    return steep


@kernel
def hidden_steps(z: np.ndarray, is_ground: np.ndarray, size: float, step: float, slope: float) -> np.ndarray:
    """Narrow gaps along the rows, across which the ground falls too steeply: as a kerb's shadow."""
    hidden = np.zeros(z.shape, np.bool_)
    for row in range(len(z)):
        last = -1
        for column in range(z.shape[1]):
            if is_ground[row, column]:
                if (
                    last >= 0
                    and (column - last) * size < VOUCHED
                    and abs(z[row, column] - z[row, last]) > max(step, slope * (column - last) * size)
                ):
                    hidden[row, last + 1 : column] = True
                last = column
    return hidden
