"""Arrays over the plan of a submap."""

import zlib
from typing import NamedTuple

import numpy as np


class Raster:
    """Square, with the submap's origin in the middle. It is kept deflated while nothing uses it."""

    def __init__(self, half: int, dtype: np.dtype) -> None:
        self._shape, self._dtype = (2 * half, 2 * half), dtype
        self._held: np.ndarray | bytes = np.zeros(self._shape, dtype)

    @property
    def cells(self) -> np.ndarray:
        """By y, then x, to be changed."""
        self._held = self.read()
        return self._held

    def read(self) -> np.ndarray:
        """The same, but it stays deflated."""
        if isinstance(held := self._held, bytes):
            return np.frombuffer(bytearray(zlib.decompress(held)), self._dtype).reshape(self._shape)
        return held

    def pack(self) -> None:
        if isinstance(self._held, np.ndarray):
            self._held = zlib.compress(self._held.view(np.uint8).data, 1)


class Window(NamedTuple):
    """A rectangle of cells, by y and then x."""

    corner: np.ndarray  # x and y, in cells from the origin
    shape: tuple[int, int]
    size: float  # m, of a cell

    @staticmethod
    def round(xy: np.ndarray, size: float, margin: int) -> "Window":
        low = np.floor([each.min() / size for each in xy.T]).astype(int) - margin
        columns, rows = np.floor([each.max() / size for each in xy.T]).astype(int) + margin + 1 - low
        return Window(low, (int(rows), int(columns)), size)

    def cell_of(self, xyz: np.ndarray) -> np.ndarray:
        """Each place's cell, flat. What lies outside falls on the rim."""
        columns, rows = (
            np.clip(np.floor(xyz[:, axis] / self.size).astype(np.int64) - self.corner[axis], 0, length - 1)
            for axis, length in enumerate(self.shape[::-1])
        )
        return rows * self.shape[1] + columns

    def mask(self, cells: np.ndarray) -> np.ndarray:
        """True in those cells, given flat."""
        mask = np.zeros(self.shape, bool)
        mask.flat[cells] = True
        return mask

    def round_about(self, cells: np.ndarray, reach: int) -> np.ndarray:
        """For each of some cells, a row of those within so many to each side."""
        steps = np.arange(-reach, reach + 1)
        return cells[:, None] + (steps[:, None] * self.shape[1] + steps).ravel()

    def centres(self, index: np.ndarray, z: np.ndarray) -> np.ndarray:
        xyz, (rows, columns) = np.empty((len(index), 3), np.float32), np.divmod(index, self.shape[1])
        xyz[:, 0], xyz[:, 1] = (
            (columns + self.corner[0] + 0.5) * self.size,
            (rows + self.corner[1] + 0.5) * self.size,
        )
        xyz[:, 2] = z
        return xyz

    def sampled(self, cells: np.ndarray, size: float) -> np.ndarray:
        """From a square array whose cells are of another size, with the origin in its middle."""
        columns, rows = (
            np.floor((np.arange(length) + start + 0.5) * self.size / size).astype(int) + len(cells) // 2
            for start, length in zip(self.corner, self.shape[::-1], strict=True)
        )
        return cells.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def widened(mask: np.ndarray, cells: int) -> np.ndarray:
    """By so many cells to each side."""
    mask = mask.copy()
    for view in (mask, mask.T) * cells:
        view[1:] |= view[:-1].copy()
        view[:-1] |= view[1:].copy()
    return mask


def filled(mask: np.ndarray, cells: int) -> np.ndarray:
    """Without holes of up to twice so many cells across."""
    return ~widened(~widened(mask, cells), cells)
