"""How much of what one view of a place shows is gone in another. Walls alone tell no two floors apart."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping import free_space
from aquila_slam.mapping.elevation import HIGHEST_RISE
from aquila_slam.mapping.rasters import widened
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.surface import Cell, Surface

SLACK = 2  # cells, by which two views of one thing may differ
FEWEST = 100  # cells, under which nothing is shown


class Change(NamedTuple):
    """Counts of obstacles' cells."""

    gone: int = 0
    kept: int = 0

    @staticmethod
    def summed(changes: Iterable["Change"]) -> "Change":
        return Change(*map(sum, zip(Change(), *changes, strict=True)))

    @property
    def share(self) -> float:
        return self.gone / max(self.gone + self.kept, FEWEST)

    def is_within(self, share: float) -> bool:
        return self.kept >= FEWEST and self.share <= share


def change_among(pairs: list[tuple[Submap, Submap]]) -> Change:
    """Each way round."""
    return Change.summed(_change_between(*pair[::way]) for pair in pairs for way in (1, -1))


def _change_between(before: Submap, after: Submap) -> Change:
    """Where the graph has them."""
    surface = before.surface()
    places = before.to_map(surface.places(np.flatnonzero(_firm(surface))))
    middle = after.frames[len(after.frames) // 2]
    return _looked_for(se3.apply(np.linalg.inv(middle), places), after.surface())


def change_since_saved(submap: Submap) -> Change:
    """Where this drive's beams have been."""
    if submap.as_saved is None:
        return Change()
    before, now = submap.as_saved, submap.surface()
    in_view = before.window.sampled(submap.crossed.read(), free_space.CELL) == free_space.NOW
    return _looked_for(before.places(np.flatnonzero(_firm(before) & widened(in_view, SLACK))), now)


def _looked_for(places: np.ndarray, surface: Surface) -> Change:
    """Given the places on the ground where obstacles stood."""
    cells = surface.window.cell_of(places[np.abs(surface.height_of(places)) < HIGHEST_RISE])
    kept = widened(surface.cells == Cell.OBSTACLE, SLACK).take(cells)
    return Change(int(((surface.cells.take(cells) == Cell.GROUND) & ~kept).sum()), int(kept.sum()))


def _firm(surface: Surface) -> np.ndarray:
    return surface.window.mask(surface.window.cell_of(surface.obstacles[surface.is_firm]))
