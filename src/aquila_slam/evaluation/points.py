"""Scores for per-point labels and for maps, against the truth about each point."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core.records import Label
from aquila_slam.evaluation.truth import PointClass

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
