"""The occupancy grid, composed from the submaps at their present poses."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.settings import Settings
from aquila_slam.core.vectors import transform
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.obstacles import obstacles_in
from aquila_slam.mapping.submap import Submap

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
MAX_CELLS = 100_000_000  # a larger grid is made coarser


class Grid(NamedTuple):
    """As in nav_msgs/OccupancyGrid."""

    cells: np.ndarray  # by y, then x
    resolution: float
    origin: tuple[float, float]

    def cell(self, xy: np.ndarray) -> np.ndarray:
        """The column and the row."""
        return ((xy - self.origin) / self.resolution).astype(int)


def compose_grid(atlas: Atlas, settings: Settings) -> Grid:
    """Obstacles come from the 3-D map, so whatever is cleared there is cleared here."""
    obstacles = [
        se3.apply(submap.T_map_submap, obstacles_in(submap, settings))[:, :2] for submap in atlas.submaps
    ]
    outlines = [_outline(submap) for submap in atlas.submaps]
    extent = np.concatenate([*obstacles, *outlines, atlas.edits["xy"]])
    low, high = extent.min(axis=0) - 1.0, extent.max(axis=0) + 1.0
    resolution = atlas.resolution * math.ceil(math.sqrt(np.prod(high - low) / MAX_CELLS) / atlas.resolution)
    x, y = np.floor(low / resolution) * resolution
    grid = Grid(
        np.full(((high - (x, y)) / resolution).astype(int)[::-1], UNKNOWN, np.int8),
        resolution,
        (float(x), float(y)),
    )
    for submap, outline in zip(atlas.submaps, outlines, strict=True):
        (left, bottom), (right, top) = grid.cell(outline.min(axis=0)), grid.cell(outline.max(axis=0)) + 1
        corner = (x + left * resolution, y + bottom * resolution, submap.T_map_submap[2, 3])
        T_submap_window = submap.locate(se3.from_parts(corner, (0, 0, 0)))
        _paint_free(
            grid.cells[bottom:top, left:right], resolution, T_submap_window, submap.free, submap.resolution
        )
    for xy, value in [*((xy, OCCUPIED) for xy in obstacles), (atlas.edits["xy"], atlas.edits["value"])]:
        columns, rows = grid.cell(xy).T
        grid.cells[rows, columns] = value
    return grid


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
