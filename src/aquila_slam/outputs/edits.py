"""What a user has painted into a grid's image, told from what we wrote there."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core.errors import UserError
from aquila_slam.core.tables import table
from aquila_slam.mapping.atlas import EDIT
from aquila_slam.mapping.graph import Graph
from aquila_slam.mapping.grid import Grid
from aquila_slam.mapping.storeys import Storey
from aquila_slam.outputs.maps import images_of, read_cells


class Sheet(NamedTuple):
    """A grid as it was written."""

    name: str  # of its YAML file, within the folder
    storey: Storey
    resolution: float
    origin: tuple[float, float]
    shape: tuple[int, ...]
    deflated: bytes

    @staticmethod
    def of(name: str, storey: Storey, grid: Grid) -> "Sheet":
        return Sheet(name, storey, *grid[1:], grid.cells.shape, zlib.compress(grid.cells.tobytes(), 1))

    @property
    def grid(self) -> Grid:
        cells = np.frombuffer(zlib.decompress(self.deflated), np.int8).reshape(self.shape)
        return Grid(cells, self.resolution, self.origin)


def painted_in(folder: Path, sheets: Sequence[Sheet], graph: Graph) -> np.ndarray:
    """An editor may have opened an image some saves ago, so it is compared with the sheet most like it."""
    edits = [np.empty(0, EDIT)]
    for name in dict.fromkeys(sheet.name for sheet in sheets):
        for image, negated in images_of(folder / name):
            cells = read_cells(image, negated)
            if not (alike := [each for each in sheets if each.name == name and each.shape == cells.shape]):
                rows, columns = next(each.shape for each in reversed(sheets) if each.name == name)
                remedy = "Paint it without resizing, or remove it."
                raise UserError(
                    f"Cannot take edits from {image}: it is no longer {columns} by {rows} pixels. {remedy}"
                )
            unchanged = (each for each in reversed(alike) if np.array_equal(each.grid.cells, cells))
            if not next(unchanged, None):
                sheet = min(alike, key=lambda each: np.count_nonzero(each.grid.cells != cells))
                rows, columns = np.nonzero(cells != sheet.grid.cells)
                xy = (np.c_[columns, rows] + 0.5) * sheet.resolution + sheet.origin
                edits.append(edits_at(xy, cells[rows, columns], sheet.resolution, sheet.storey, graph))
    return np.concatenate(edits)


def edits_at(xy: np.ndarray, values: np.ndarray, size: float, storey: Storey, graph: Graph) -> np.ndarray:
    """Each at the height of the storey's nearest keyframe."""
    places = graph.poses[:, :3, 3]
    places = places[on_it] if (on_it := storey.shows(-1, places[:, 2])).any() else places
    z = np.clip(places[KDTree(places[:, :2]).query(xy)[1], 2], storey.lowest + size, storey.highest - size)
    return table(EDIT, len(xy), xyz=np.c_[xy, z], size=size, value=values)
