"""Structured arrays, built from their columns."""

import numpy as np
from numpy.typing import ArrayLike


def table(dtype: np.dtype, rows: int, **columns: ArrayLike) -> np.ndarray:
    """Columns that are not given are zero."""
    result = np.zeros(rows, dtype)
    for name, column in columns.items():
        result[name] = column
    return result
