"""The truth folder that goes with a simulated recording."""

from enum import IntEnum
from pathlib import Path

import numpy as np

TRUTH_VERSION = 1


class PointClass(IntEnum):
    STATIC = 0
    MOVING = 1
    PAUSED = 2  # on a mover that is slower than 0.3 m/s just now


POINT_TRUTH = np.dtype([("class", "u1"), ("object", "<u2"), ("height", "<f2")])


def points_file(truth: Path, scan: int) -> Path:
    """Holds a POINT_TRUTH for each point of a LiDAR message."""
    return truth / "points" / f"{scan:06d}.npy"
