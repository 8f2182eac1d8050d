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
from aquila_slam.mapping.rasters import Window, filled, widened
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
    places = np.r_[xyz, voids["xyz"], trail, np.zeros((1, 3), np.float32)]
    window = Window.round(places[:, :2], size, MARGIN + PASSAGE + 1)
    shape, cells, trodden = window.shape, window.cell_of(xyz), window.cell_of(trail)
    ground = grow_ground(voxels, cells, trail, trodden, shape, size, settings.max_slope)

    def of_ground(name: str) -> np.ndarray:
        """For each cell. It is zero where no voxel is the ground."""
        return np.append(voxels[name], voxels.dtype[name].type(0)).take(ground.voxel).reshape(shape)

    holes = holes_in(voids, ground, (hits := of_ground("hits")).ravel(), window, step)
    heights = heights_of(voxels, cells, ground, shape[1], step)
    struck = in_the_way(voxels, cells, (heights > step) & (heights < settings.robot_height), window)
    z, seen = ground.z.reshape(shape), (hits > 0) & ~holes.drops
    near, unseen = seen & (of_ground("nearest") < NEAR), ~filled(seen, 1)
    is_deep = (xyz[:, 2] < ground.z[cells] - HIGHEST_RISE) & (ground.gap[cells] < np.inf)

    # What bounds a gap.
    state = np.zeros(shape, np.uint8)
    state.flat[cells[is_deep & (not holes.has_puddles)]] = Cell.VOID
    state[widened(seen, 1)] = Cell.BRIDGED
    state[widened(holes.hollows, 1) & unseen] = Cell.VOID
    state[near | widened(window.mask(trodden), PASSAGE)] = Cell.GROUND
    state.flat[cells[struck]] = Cell.OBSTACLE

    bridged = _bridgeable(state, z, size) | (state == Cell.BRIDGED)
    state[state < Cell.GROUND] = Cell.UNKNOWN
    in_sight = (window.sampled(crossed, free_space.CELL) > 0) | (seen & ~of_ground("sunken"))
    state[bridged & in_sight] = Cell.BRIDGED

    unsure = unseen & (state < Cell.GROUND)
    state[unsure & widened(holes.drops, 1)] = Cell.VOID
    state[unsure & widened(holes.drops, EDGE_REACH) & widened(near, EDGE_WIDTH)] = Cell.EDGE
    limits = size, step, settings.max_slope
    steps = hidden_steps(z, near, *limits) | hidden_steps(z.T.copy(), near.T.copy(), *limits).T
    state[(steps | too_steep(z, near, size, settings.max_slope)) & (state != Cell.OBSTACLE)] = Cell.EDGE

    obstacles, heights = voxels[struck], heights[struck]
    z.flat[cells[struck]] = floors = xyz[struck, 2] - heights
    is_firm = (heights > HIGHEST_RISE) & (obstacles["odds"] == SUREST) & (obstacles["nearest"] < NEAR)
    levels = np.rint(z / CENTIMETRE).astype(np.int16)
    return Surface(window, state, levels, xyz[struck], floors, is_firm, holes.has_puddles)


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
