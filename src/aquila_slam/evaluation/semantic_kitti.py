"""Truth as SemanticKITTI lays it out: poses.txt, calib.txt and labels/."""

from pathlib import Path

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.tables import table
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.evaluation.truth import POINT_TRUTH, PointClass
from aquila_slam.inputs.natural import in_natural_order

UNLABELLED, MOVING = 1, 251  # classes up to the first, and from the second on
CLASS_BITS = 0xFFFF  # the rest number the instance


def label_files(folder: Path) -> list[Path]:
    """In it, or in its labels/."""
    return in_natural_order([*folder.glob("labels/[!.]*.label")] or folder.glob("[!.]*.label"))


def read_classes(file: Path) -> np.ndarray:
    try:
        return np.frombuffer(file.read_bytes(), "<u4") & CLASS_BITS
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the labels in {file}: {error}. Replace that file.") from None


def as_truth(classes: np.ndarray) -> np.ndarray:
    """An unlabelled point counts neither way, as one on a paused mover does."""
    kinds = np.where(classes >= MOVING, PointClass.MOVING, PointClass.PAUSED * (classes <= UNLABELLED))
    return table(POINT_TRUTH, len(classes), **{"class": kinds})


def lidar_poses(sequence: Path) -> Trajectory:
    """Its poses are a camera's. The line `Tr` of calib.txt leads from there to the LiDAR."""
    trajectory, file = Trajectory.read(sequence / "poses.txt"), sequence / "calib.txt"
    if not file.exists():
        return trajectory
    try:
        numbers = file.read_text(encoding="utf-8-sig").split("Tr:")[1].split()[:12]
        T_camera_lidar = np.r_[np.array(numbers, float).reshape(3, 4), [[0, 0, 0, 1]]]
        return trajectory._replace(poses=np.linalg.inv(T_camera_lidar) @ trajectory.poses @ T_camera_lidar)
    except (OSError, ValueError, IndexError):
        raise UserError(f"{file} has no line of 'Tr:' and 12 numbers. Add it, or remove the file.") from None
