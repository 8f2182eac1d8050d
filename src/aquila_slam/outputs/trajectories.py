"""Trajectories in the TUM and KITTI formats."""

from pathlib import Path

import numpy as np

from aquila_slam.core import se3

KITTI_FILE = "poses_kitti.txt"


def write_tum(file: Path, stamps: np.ndarray, poses: np.ndarray) -> None:
    rows = [(stamp, *pose[:3, 3], *se3.quaternion(pose)) for stamp, pose in zip(stamps, poses, strict=True)]
    np.savetxt(file, rows, fmt=["%.6f"] * 4 + ["%.9f"] * 4)


def write_kitti(file: Path, poses: np.ndarray, placed: list[bool]) -> None:
    """Lines stand for scans, so a scan that was not `placed` repeats the pose before it."""
    np.savetxt(file, poses[np.maximum(np.cumsum(placed) - 1, 0), :3].reshape(-1, 12), fmt="%.9f")
