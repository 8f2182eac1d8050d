"""The occupancy grid of a storey, composed from the submaps' surfaces where the graph now has them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core.jit import inlined, kernel
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.storeys import Storey, storey_at, storeys_of
from aquila_slam.mapping.surface import Cell

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
VALUES = np.array([UNKNOWN, FREE, OCCUPIED, FREE, OCCUPIED, OCCUPIED], np.int8)  # for each `Cell`
MAX_CELLS = 100_000_000  # a larger grid is made coarser
FOOTPRINT = 0.75  # of its side: the radius within which a cell covers others, however it is turned
LEVEL_STEP = 0.02  # m


class Grid(NamedTuple):
    """As in nav_msgs/OccupancyGrid."""

    cells: np.ndarray  # by y, then x
    resolution: float
    origin: tuple[float, float]

    def cell(self, xy: np.ndarray) -> np.ndarray:
        """The column and the row."""
        return ((xy - self.origin) / self.resolution).astype(int)


def compose_grid(atlas: Atlas, storey: Storey | None = None) -> Grid:
    """Of the storey that the robot is on, unless one is given."""
    if storey is None:
        storey = (storeys := storeys_of(atlas))[storey_at(storeys, atlas, atlas.keyframe)]
    settings, edits = atlas.settings, _edits_on(atlas, storey)
    corners = [
        [f(each) for f in (np.min, np.max) for each in xyz.T] for xyz, *_ in _cells(atlas, storey) if len(xyz)
    ]
    extent = np.r_[np.reshape(corners, (-1, 3)), edits["xyz"], atlas.graph.poses[:1, :3, 3]]
    low, high, finest = extent.min(axis=0) - 1.0, extent.max(axis=0) + 1.0, settings.grid_resolution
    resolution = finest * math.ceil(math.sqrt(np.prod((high - low)[:2]) / MAX_CELLS) / finest)
    corner = np.r_[np.floor(low[:2] / resolution) * resolution, low[2]]
    states = np.zeros(np.ceil((high - corner)[1::-1] / resolution).astype(int), np.uint8)
    levels, scales = np.zeros(states.shape, np.uint16), np.array([resolution, resolution, LEVEL_STEP])

    for xyz, cells, size in _cells(atlas, storey):
        _paint_ground(states, levels, xyz, cells, corner, scales, FOOTPRINT * size / resolution)
    for index, submap in enumerate(atlas.submaps):
        xyz, floors = submap.surface().obstacles, submap.surface().floors
        in_map = submap.to_map(xyz)
        in_map = in_map[storey.shows(index, in_map[:, 2] - xyz[:, 2] + floors)]
        radius, step = settings.voxel_size / 2 / resolution, settings.min_obstacle_height / LEVEL_STEP
        _paint_obstacles(states, levels, in_map, corner, scales, radius, step / 2)

    grid = Grid(VALUES.take(states), resolution, (float(corner[0]), float(corner[1])))
    _paint_edits(grid.cells, edits, corner, resolution)
    return grid


def _cells(atlas: Atlas, storey: Storey) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """For each submap: the places of the cells that it knows, what they are, and their size."""
    for index, submap in enumerate(atlas.submaps):
        surface = submap.surface()
        known = np.flatnonzero(surface.cells)
        xyz, cells = submap.to_map(surface.places(known)), surface.cells.take(known)
        if storey != Storey():
            xyz, cells = xyz[shown := storey.shows(index, xyz[:, 2])], cells[shown]
        yield xyz, cells, surface.window.size


def _edits_on(atlas: Atlas, storey: Storey) -> np.ndarray:
    edits = np.concatenate(atlas.edits)
    if storey == Storey():
        return edits
    submaps = atlas.graph.keyframes["submap"][KDTree(atlas.graph.poses[:, :3, 3]).query(edits["xyz"])[1]]
    return edits[storey.shows(-1, edits["xyz"][:, 2]) | np.isin(submaps, list(storey.beyond))]


@inlined
def _covered(place: float, radius: float, count: int) -> tuple[int, int]:
    """Along one axis, the range of the cell that holds a place and of those whose middles are near it."""
    first, last = math.ceil(place - radius - 0.5), math.floor(place + radius - 0.5)
    return max(min(first, math.floor(place)), 0), min(max(last, math.floor(place)) + 1, count)


@kernel
def _paint_ground(
    states: np.ndarray,
    levels: np.ndarray,
    xyz: np.ndarray,
    cells: np.ndarray,
    corner: np.ndarray,
    scales: np.ndarray,
    radius: float,
) -> None:
    """`levels` takes the highest ground that was seen from near."""
    for number, cell in enumerate(cells):
        if cell == Cell.OBSTACLE.value:
            continue
        x, y = (xyz[number, 0] - corner[0]) / scales[0], (xyz[number, 1] - corner[1]) / scales[1]
        level = (xyz[number, 2] - corner[2]) / scales[2] if cell == Cell.GROUND.value else 0.0
        for row in range(*_covered(y, radius, len(states))):
            for column in range(*_covered(x, radius, states.shape[1])):
                states[row, column] = max(states[row, column], cell)
                levels[row, column] = max(levels[row, column], level)


@kernel
def _paint_obstacles(
    states: np.ndarray,
    levels: np.ndarray,
    xyz: np.ndarray,
    corner: np.ndarray,
    scales: np.ndarray,
    radius: float,
    step: float,
) -> None:
    """What one submap saw of a ramp from beside or below lies under another's ground, in nobody's way."""
    for point in xyz:
        x, y = (point[0] - corner[0]) / scales[0], (point[1] - corner[1]) / scales[1]
        for row in range(*_covered(y, radius, len(states))):
            for column in range(*_covered(x, radius, states.shape[1])):
                if (point[2] - corner[2]) / scales[2] > levels[row, column] + step:
                    states[row, column] = Cell.OBSTACLE.value


@kernel
def _paint_edits(cells: np.ndarray, edits: np.ndarray, corner: np.ndarray, resolution: float) -> None:
    for edit in edits:
        x, y = (edit.xyz[0] - corner[0]) / resolution, (edit.xyz[1] - corner[1]) / resolution
        radius = edit.size / 2 / resolution
        for row in range(*_covered(y, radius, len(cells))):
            for column in range(*_covered(x, radius, cells.shape[1])):
                cells[row, column] = edit.value
