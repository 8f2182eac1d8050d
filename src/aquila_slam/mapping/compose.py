"""The global maps, composed from the submaps at their present poses."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.settings import Settings
from aquila_slam.core.vectors import transform
from aquila_slam.mapping.free_space import FREE_RANGE
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.voxel_map import HEIGHT_STEP, VoxelMap

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
MAX_CELLS = 100_000_000  # a larger grid is made coarser
FEWEST_HITS = 2  # in a cell: one return, never repeated, is dust or the corner of a mover
TILE = 500  # voxels


class Grid(NamedTuple):
    """As in nav_msgs/OccupancyGrid."""

    cells: np.ndarray  # by y, then x
    resolution: float
    origin: tuple[float, float]


def _placed(submap: Submap) -> np.ndarray:
    voxels = submap.voxels.standing()
    voxels["xyz"] = se3.apply(submap.T_map_submap, np.ascontiguousarray(voxels["xyz"]))
    return voxels


def compose_points(submaps: list[Submap], settings: Settings) -> Iterator[np.ndarray]:
    """The 3-D map as rows of x, y, z and intensity, a tile at a time so that it is never held twice."""
    tiles: dict[int, VoxelMap] = defaultdict(lambda: VoxelMap(settings.voxel_size))

    def split(submap: Submap) -> Iterator[tuple[int, np.ndarray]]:
        voxels = _placed(submap)
        x, y = np.floor(voxels["xyz"][:, :2].T.astype(float) / settings.voxel_size).astype(int) // TILE
        keys = (x << 32) + y
        return ((key, voxels.compress(keys == key)) for key in np.unique(keys))

    last_to_touch = {key: submap for submap in submaps for key, _ in split(submap)}
    for submap in submaps:
        for key, voxels in split(submap):
            tiles[key].add(voxels)
            tiles[key].pack()
            if last_to_touch.get(key, submap) is submap:
                merged = tiles.pop(key).standing()
                yield np.c_[merged["xyz"], merged["intensity"]]


def compose_grid(submaps: list[Submap], settings: Settings) -> Grid:
    """Obstacles come from the 3-D map, so whatever is cleared there is cleared here."""
    obstacles = [_obstacles(submap, settings) for submap in submaps]
    outlines = [_outline(submap) for submap in submaps]
    extent = np.concatenate(obstacles + outlines)
    low, high = extent.min(axis=0) - 1.0, extent.max(axis=0) + 1.0
    finest = math.sqrt(np.prod(high - low) / MAX_CELLS)
    resolution = settings.grid_resolution * math.ceil(finest / settings.grid_resolution)
    origin = np.floor(low / resolution) * resolution

    def cell(xy: np.ndarray) -> np.ndarray:
        return ((xy - origin) / resolution).astype(int)

    cells = np.full(cell(high)[::-1], UNKNOWN, np.int8)
    for submap, outline in zip(submaps, outlines, strict=True):
        (left, bottom), (right, top) = cell(outline.min(axis=0)), cell(outline.max(axis=0)) + 1
        corner = (*(origin + np.array([left, bottom]) * resolution), submap.T_map_submap[2, 3])
        T_submap_window = se3.between(submap.T_map_submap, se3.from_parts(corner, (0, 0, 0)))
        window = cells[bottom:top, left:right]
        _paint_free(window, resolution, T_submap_window, submap.free, submap.resolution)
    for xy in obstacles:
        columns, rows = cell(xy).T
        struck, hits = np.unique(rows * cells.shape[1] + columns, return_counts=True)
        cells.flat[struck[hits >= FEWEST_HITS]] = OCCUPIED
    return Grid(cells, resolution, (float(origin[0]), float(origin[1])))


def _obstacles(submap: Submap, settings: Settings) -> np.ndarray:
    """The x and y of what the robot could strike, once for each hit that counts."""
    voxels = _placed(submap)
    height = voxels["height"] * HEIGHT_STEP
    in_the_way = (height > settings.min_obstacle_height) & (height < settings.robot_height)
    in_the_way &= voxels["nearest"] <= FREE_RANGE  # farther off, heights are unsure
    return np.repeat(voxels["xyz"][:, :2], np.minimum(voxels["hits"], FEWEST_HITS) * in_the_way, axis=0)


def _outline(submap: Submap) -> np.ndarray:
    """The corners, in the map frame, of a box round the submap's free cells."""
    middle = len(submap.free) // 2
    x, y = (np.append(np.flatnonzero(submap.free.any(axis=axis)), middle) - middle for axis in (0, 1))
    corners = np.array(list(itertools.product((x.min(), x.max() + 1), (y.min(), y.max() + 1), (0,))))
    return se3.apply(submap.T_map_submap, corners * submap.resolution)[:, :2]


@kernel
def _paint_free(
    window: np.ndarray, resolution: float, T_submap_window: np.ndarray, free: np.ndarray, step: float
) -> None:
    for row in range(window.shape[0]):
        for column in range(window.shape[1]):
            x, y, _ = transform(T_submap_window, ((column + 0.5) * resolution, (row + 0.5) * resolution, 0.0))
            i, j = math.floor(y / step) + len(free) // 2, math.floor(x / step) + len(free) // 2
            if 0 <= i < len(free) and 0 <= j < len(free) and free[i, j]:
                window[row, column] = FREE
