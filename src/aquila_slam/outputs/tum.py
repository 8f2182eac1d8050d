"""Trajectories in the TUM format."""

from pathlib import Path

import numpy as np

from aquila_slam.core import se3


def write_tum(file: Path, stamps: np.ndarray, poses: np.ndarray) -> None:
    rows = [(stamp, *pose[:3, 3], *se3.quaternion(pose)) for stamp, pose in zip(stamps, poses, strict=True)]
    np.savetxt(file, rows, fmt=["%.6f"] * 4 + ["%.9f"] * 4)
