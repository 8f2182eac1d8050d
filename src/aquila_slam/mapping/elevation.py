"""The ground of a submap: the surface that can be followed from under the robot's wheels."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import inlined, kernel

ROUGHNESS = (0.06, 0.004)  # m, and more for each m from which a voxel was seen
UNDER_WHEELS = 0.3  # m by which the ground may lie off where the mount has it
WIDEST_GAP, HIGHEST_RISE = 12.0, 0.5  # m, across ground that was not seen
STEP, GRADE = 0.1, 0.03  # m, and more for each m of a gap that is too wide to hide a ramp
MARGIN = 6  # cells round the window, which stay empty


class Elevation(NamedTuple):
    """For each cell, flat."""

    z: np.ndarray  # of the ground, or of the nearest that was seen
    gap: np.ndarray  # m from that. Infinite where the growth never came.
    voxel: np.ndarray  # the one that is the ground, or -1


@kernel
def grow_ground(
    voxels: np.ndarray,
    cells: np.ndarray,
    trail: np.ndarray,
    trail_cells: np.ndarray,
    shape: tuple[int, int],
    size: float,
    slope: float,
) -> Elevation:
    """Ground that adjoins ground comes first. Only then are the gaps crossed, the narrowest first."""
    count, width = shape[0] * shape[1], shape[1]
    first, following = np.full(count, -1, np.int32), np.empty(len(voxels), np.int32)
    for number, cell in enumerate(cells):
        following[number], first[cell] = first[cell], number
    found = Elevation(
        np.zeros(count, np.float32), np.full(count, np.inf, np.float32), np.full(count, -1, np.int32)
    )
    inside = np.zeros(shape, np.bool_)
    inside[MARGIN:-MARGIN, MARGIN:-MARGIN] = True
    is_open = inside.ravel()

    queues, heads, tails = np.empty((2, count), np.int32), np.zeros(2, np.int64), np.zeros(2, np.int64)
    for cell, z in zip(trail_cells, trail[:, 2]):  # noqa: B905
        if is_open[cell]:
            number = _ground_in(voxels, first[cell], following, z, UNDER_WHEELS)
            found.z[cell], found.gap[cell], found.voxel[cell] = (
                z if number < 0 else voxels[number].xyz[2],
                0,
                number,
            )
            queues[0, tails[0]], tails[0], is_open[cell] = cell, tails[0] + 1, False
    while heads[0] < tails[0] or heads[1] < tails[1]:
        queue = 0 if heads[0] < tails[0] else 1
        cell, heads[queue] = queues[queue, heads[queue]], heads[queue] + 1
        z, gap = found.z[cell], found.gap[cell]
        for side, offset in enumerate((1, -1, width, -width, width + 1, width - 1, 1 - width, -1 - width)):
            other, further = cell + offset, gap + size * (1.0 if side < 4 else math.sqrt(2.0))
            if not is_open[other] or further > min(
                found.gap[other] - (size / 2 if queue else -size), WIDEST_GAP
            ):
                continue
            number = _ground_in(
                voxels, first[other], following, z, min(slope * gap, STEP + GRADE * gap, HIGHEST_RISE)
            )
            if number >= 0:
                # Half of each rise, so that the face of a kerb is no stair up it.
                found.z[other] = voxels[number].xyz[2] if gap else (z + voxels[number].xyz[2]) / 2
                found.gap[other], found.voxel[other], is_open[other] = 0, number, False
                queues[0, tails[0]], tails[0] = other, tails[0] + 1
            elif further < found.gap[other]:
                if found.gap[other] == np.inf:
                    queues[1, tails[1]], tails[1] = other, tails[1] + 1
                found.z[other], found.gap[other] = z, further
    return found


@inlined
def _ground_in(voxels: np.ndarray, number: int, following: np.ndarray, z: float, leeway: float) -> int:
    """Of a cell's voxels, the one that best continues the ground at `z`, if any does.

    The `leeway` is only for those that their own scans took for ground. Across a gap, a ring on a wall
    would pass for it, and so would what a puddle shows.
    """
    best, least = -1, math.inf
    while number >= 0:
        voxel = voxels[number]
        off, rough = abs(voxel.xyz[2] - z), ROUGHNESS[0] + ROUGHNESS[1] * voxel.nearest
        if voxel.height == 0:
            fits = off < rough + leeway and not ((voxel.upright or voxel.sunken) and leeway > ROUGHNESS[0])
        else:
            fits = off < ROUGHNESS[0] and not voxel.upright
        if fits and off + rough < least:
            best, least = number, off + rough
        number = following[number]
    return best
