"""What a submap says of each cell of its plan: whether the robot could drive there."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.settings import Settings
from aquila_slam.mapping import free_space
from aquila_slam.mapping.drops import holes_in
from aquila_slam.mapping.elevation import HIGHEST_RISE, MARGIN, ROUGHNESS, grow_ground
from aquila_slam.mapping.obstacles import NEAR, heights_of, hidden_steps, in_the_way, too_steep
from aquila_slam.mapping.rasters import Window, widened
from aquila_slam.mapping.voxel_map import SUREST

PASSAGE = 2  # cells to each side of the robot's middle, that its own passage shows to be free
EDGE_WIDTH, EDGE_REACH = 2, 5  # cells: out from the ground, and along it from a drop
WIDEST_BRIDGE, BRIDGE_SLOPE = 16.0, 0.05  # m across a gap, and how the ground may differ over that
CENTIMETRE = 0.01


class Cell(IntEnum):
    """Where submaps differ, the later of these holds."""

    UNKNOWN = 0
    BRIDGED = 1  # ground seen only from afar, or a gap with like ground on all sides
    VOID = 2  # beams went down through it
    GROUND = 3
    EDGE = 4  # the brink of a drop, or too steep
    OBSTACLE = 5


class Surface(NamedTuple):
    window: Window
    cells: np.ndarray  # of Cell
    levels: np.ndarray  # the ground's z in each, in centimetres
    obstacles: np.ndarray  # the places of voxels
    floors: np.ndarray  # the z of the ground under each of those
    is_firm: np.ndarray  # of each: seen often and from near, and higher than an error in a pose
    has_puddles: bool

    def places(self, chosen: np.ndarray) -> np.ndarray:
        """On the ground, in the middle of some cells, given flat."""
        return self.window.centres(chosen, self.levels.take(chosen) * CENTIMETRE)

    def height_of(self, xyz: np.ndarray) -> np.ndarray:
        return xyz[:, 2] - self.levels.take(self.window.cell_of(xyz)) * CENTIMETRE

    def is_free(self) -> np.ndarray:
        return (self.cells == Cell.GROUND) | (self.cells == Cell.BRIDGED)


def surface_of(
    voxels: np.ndarray, voids: np.ndarray, trail: np.ndarray, crossed: np.ndarray, settings: Settings
) -> Surface:
    """`trail` has the places under the robot, and `crossed` the cells that beams have passed over."""
    voxels, step = voxels.compress(voxels["nearest"] <= free_space.FREE_RANGE), settings.min_obstacle_height
    xyz, size = np.ascontiguousarray(voxels["xyz"]), max(settings.voxel_size, free_space.CELL)
    window = Window.round(
        np.r_[xyz, voids["xyz"], trail, np.zeros((1, 3), np.float32)][:, :2], size, MARGIN + PASSAGE + 1
    )
    shape, cells = window.shape, window.cell_of(xyz)
    ground = grow_ground(voxels, cells, trail, window.cell_of(trail), shape, size, settings.max_slope)
    hits, nearest = (
        np.append(voxels[name], np.uint8(none)).take(ground.voxel)
        for name, none in (("hits", 0), ("nearest", 255))
    )
    holes = holes_in(voids, ground, hits.astype(np.int32), window, step)
    heights = heights_of(voxels, cells, ground, shape[1], step)
    struck = in_the_way(voxels, cells, (heights > step) & (heights < settings.robot_height), shape)

    z, trodden = ground.z.reshape(shape), np.zeros(shape, bool)
    trodden.flat[window.cell_of(trail)] = True
    seen = (hits > 0).reshape(shape) & ~holes.drops
    near, crossed = seen & (nearest < NEAR).reshape(shape), window.sampled(crossed, free_space.CELL) > 0
    is_sunken = np.append(voxels["sunken"], False).take(ground.voxel).reshape(shape)
    state = np.zeros(shape, np.uint8)
    state[widened(seen, 1)] = Cell.BRIDGED
    unseen = widened(~widened(seen, 1), 1)  # but for mere pinholes in the ground
    state[widened(holes.hollows, 1) & unseen] = Cell.VOID
    if not holes.has_puddles:
        below = cells[(xyz[:, 2] < ground.z[cells] - HIGHEST_RISE) & (ground.gap[cells] < np.inf)]
        state.flat[below[state.take(below) == Cell.UNKNOWN]] = Cell.VOID
    state[near | widened(trodden, PASSAGE)] = Cell.GROUND
    state.flat[cells[struck]] = Cell.OBSTACLE
    bridged = (_bridgeable(state, z, size) | (state == Cell.BRIDGED)) & (crossed | seen & ~is_sunken)

    state[state < Cell.GROUND] = Cell.UNKNOWN
    state[bridged] = Cell.BRIDGED
    unsure = unseen & (state < Cell.GROUND)
    state[unsure & widened(holes.drops, 1)] = Cell.VOID
    state[unsure & widened(holes.drops, EDGE_REACH) & widened(near, EDGE_WIDTH)] = Cell.EDGE
    limits = size, step, settings.max_slope
    steps = hidden_steps(z, near, *limits) | hidden_steps(z.T.copy(), near.T.copy(), *limits).T
    state[(steps | too_steep(z, near, size, settings.max_slope)) & (state != Cell.OBSTACLE)] = Cell.EDGE
    floors = xyz[struck, 2] - heights[struck]
    z.flat[cells[struck]] = floors
    is_firm = (
        (heights[struck] > HIGHEST_RISE)
        & (voxels["odds"][struck] == SUREST)
        & (voxels["nearest"][struck] < NEAR)
    )
    return Surface(
        window,
        state,
        np.rint(z / CENTIMETRE).astype(np.int16),
        xyz[struck],
        floors,
        is_firm,
        holes.has_puddles,
    )


@kernel
def _bridgeable(state: np.ndarray, z: np.ndarray, size: float) -> np.ndarray:
    """Gaps between like ground. No axis may show them to be uneven, and only one may lead into the open."""
    rows, columns = state.shape
    bounded, agreed = np.zeros(state.shape, np.int8), np.zeros(state.shape, np.int8)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        stride = size * np.hypot(down, right)
        for row in range(rows - 1):
            for column in range(1, columns - 1):
                start = state[row, column]
                if start == Cell.UNKNOWN.value or state[row + down, column + right] != Cell.UNKNOWN.value:
                    continue
                i, j, length = row + down, column + right, 1
                while i < rows - 1 and 0 < j < columns - 1 and state[i, j] == Cell.UNKNOWN.value:
                    i, j, length = i + down, j + right, length + 1
                end = state[i, j]
                span, rise = length * stride, abs(z[i, j] - z[row, column])
                is_bounded = end != Cell.UNKNOWN.value
                on_ground = is_bounded and max(start, end) < Cell.OBSTACLE.value and span < WIDEST_BRIDGE
                is_uneven = on_ground and rise > 2 * ROUGHNESS[0] + BRIDGE_SLOPE * span
                is_uneven |= Cell.VOID.value in (start, end)
                for along in range(1, length):
                    bounded[row + along * down, column + along * right] += -4 if is_uneven else is_bounded
                    agreed[row + along * down, column + along * right] += on_ground
    return (bounded >= 3) & (bounded + agreed > 4)
