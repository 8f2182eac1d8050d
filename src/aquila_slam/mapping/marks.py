"""Places of note in a submap, one to a cell, so that their number follows the area."""

import numpy as np

from aquila_slam.core.voxels import number_voxels

CELL = 0.1  # m
BATCHES = 30  # that may wait to be merged
MARK = np.dtype([("xyz", "f4", 3), ("toward", "f4", 3), ("hits", "f4")])


class Marks:
    def __init__(self, marks: np.ndarray | None = None) -> None:
        self._batches: tuple[np.ndarray, ...] = (np.empty(0, MARK) if marks is None else marks,)

    def add(self, marks: np.ndarray) -> None:
        if len(marks):
            self._batches = (*(self._batches if len(self._batches) < BATCHES else [self.all()]), marks)

    def all(self) -> np.ndarray:
        """The latest in each cell, with the hits of them all."""
        marks = np.concatenate(self._batches)
        cells = number_voxels(marks["xyz"], CELL)
        merged = np.empty(cells.max(initial=-1) + 1, MARK)
        merged[cells] = marks
        merged["hits"] = np.bincount(cells, marks["hits"], len(merged))
        return merged
