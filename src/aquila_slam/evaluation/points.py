"""Scores for per-point labels and for maps, against the truth about each point."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from aquila_slam.core.records import Label
from aquila_slam.evaluation.truth import PointClass
from aquila_slam.mapping.grid import FREE, OCCUPIED, Grid

SCORED_RANGE = 30.0  # m
MAP_RADIUS = 0.15  # m
MOVER_HEIGHT = 0.25  # m: lower points on a mover are too near the ground to tell from it


def _percent(part: float, whole: float) -> float | None:
    return 100.0 * float(part) / whole if whole else None


@dataclass
class LabelScore:
    """A paused mover counts neither way."""

    found: int = 0
    missed: int = 0
    false: int = 0
    static: int = 0

    @staticmethod
    def of(labels: np.ndarray, truth: np.ndarray) -> "LabelScore":
        (score := LabelScore()).add(labels, truth)
        return score

    def __add__(self, other: "LabelScore") -> "LabelScore":
        return LabelScore(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def add(self, labels: np.ndarray, truth: np.ndarray) -> None:
        called = labels == Label.MOVING
        moving, static = truth["class"] == PointClass.MOVING, truth["class"] == PointClass.STATIC
        self.found += int((called & moving).sum())
        self.missed += int((~called & moving).sum())
        self.false += int((called & static).sum())
        self.static += int(static.sum())

    def scores(self) -> dict[str, float | None]:
        return {
            "moving_iou": _percent(self.found, self.found + self.missed + self.false),
            "moving_precision": _percent(self.found, self.found + self.false),
            "moving_recall": _percent(self.found, self.found + self.missed),
            "static_called_moving": _percent(self.false, self.static),
        }


class MapScore:
    """SA: static points that the map has. DA: points on movers that it lacks. AA: their geometric mean."""

    def __init__(self, map_points: np.ndarray) -> None:
        self._tree = KDTree(map_points)
        self._kept = self._static = self._removed = self._movers = 0

    def add(self, places: np.ndarray, truth: np.ndarray) -> None:
        mapped = np.isfinite(self._tree.query(places, distance_upper_bound=MAP_RADIUS, workers=-1)[0])
        static = truth["class"] == PointClass.STATIC
        movers = ~static & (truth["height"] > MOVER_HEIGHT)
        self._kept += int((mapped & static).sum())
        self._static += int(static.sum())
        self._removed += int((~mapped & movers).sum())
        self._movers += int(movers.sum())

    def scores(self) -> dict[str, float | None]:
        sa, da = _percent(self._kept, self._static), _percent(self._removed, self._movers)
        return {"map_sa": sa, "map_da": da, "map_aa": None if sa is None or da is None else (sa * da) ** 0.5}


def grid_scores(grid: Grid, places: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    """Of the cells in which floor was seen, 0.3 m or more from any obstacle, how many are free.

    Of those in which an obstacle was seen, how many are occupied or next to one that is.
    """
    columns, rows = np.clip(grid.cell(places[:, :2]), 0, np.array(grid.cells.shape[::-1]) - 1).T

    def seen(lowest: float, highest: float) -> np.ndarray:
        chosen = (
            (truth["class"] == PointClass.STATIC) & (truth["height"] > lowest) & (truth["height"] < highest)
        )
        cells = np.zeros(grid.cells.shape, bool)
        cells[rows[chosen], columns[chosen]] = True
        return cells

    floor = seen(-0.01, 0.01) & ~ndimage.binary_dilation(seen(0.05, 1.6), iterations=3)
    walls = seen(0.25, 1.3)
    return {
        "floor_free": _percent((grid.cells[floor] == FREE).sum(), floor.sum()),
        "floor_occupied": _percent((grid.cells[floor] == OCCUPIED).sum(), floor.sum()),
        "walls_occupied": _percent(
            (ndimage.maximum_filter(grid.cells, 3)[walls] == OCCUPIED).sum(), walls.sum()
        ),
    }
