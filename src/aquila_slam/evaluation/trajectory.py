"""Trajectory errors, defined as evo defines them."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError


class Trajectory(NamedTuple):
    stamps: np.ndarray
    poses: np.ndarray

    @property
    def numbered(self) -> bool:
        """Whether the stamps only count the lines of a KITTI file."""
        return self.stamps.dtype.kind == "i"

    @staticmethod
    def read(file: Path) -> "Trajectory":
        """From a TUM file or a KITTI one."""
        try:
            lines = file.read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
            rows = np.array([row for line in lines if (row := line.partition("#")[0].split())], float)
            if len(rows) < 2 or rows.shape[1] not in (8, 12) or not np.isfinite(rows).all():
                raise ValueError("that takes two or more lines of finite numbers")
            if numbered := rows.shape[1] == 12:
                matrices = rows.reshape(-1, 3, 4)
                if np.abs(np.linalg.det(matrices[:, :, :3]) - 1).max() > 0.01:
                    raise ValueError("its matrices are not rotations")
                turns = Rotation.from_matrix(matrices[:, :, :3]).as_quat()
                rows = np.c_[np.arange(len(rows)), matrices[:, :, 3], turns]
            rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
            poses = np.tile(np.eye(4), (len(rows), 1, 1))
            poses[:, :3, 3], poses[:, :3, :3] = rows[:, 1:4], Rotation.from_quat(rows[:, 4:]).as_matrix()
        except (OSError, ValueError) as error:
            formats = "lines of 't x y z qx qy qz qw' (TUM) or of 12 numbers (KITTI), in UTF-8"
            raise UserError(f"Cannot read {file} as {formats}: {error}") from None
        return Trajectory(rows[:, 0].astype(int if numbered else float), poses)

    def at(self, stamps: np.ndarray) -> np.ndarray:
        """Poses between the samples, and continued steadily past either end."""
        index = np.clip(np.searchsorted(self.stamps, stamps) - 1, 0, len(self.stamps) - 2)
        share = ((stamps - self.stamps[index]) / (self.stamps[index + 1] - self.stamps[index]))[:, None]
        before, after = self.poses[index], self.poses[index + 1]
        turn = Rotation.from_matrix(before[:, :3, :3].transpose(0, 2, 1) @ after[:, :3, :3]).as_rotvec()
        before[:, :3, :3] = before[:, :3, :3] @ Rotation.from_rotvec(turn * share).as_matrix()
        before[:, :3, 3] += (after - before)[:, :3, 3] * share
        return before


def paired(estimate: Trajectory, truth: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """The estimated poses that the truth spans, and the true poses at the same instants."""
    if estimate.numbered or truth.numbered:
        if len(estimate.poses) != len(truth.poses):
            raise UserError(
                f"KITTI poses are paired by line, but there are {len(estimate.poses)} against "
                f"{len(truth.poses)} true ones. Give one for each scan, as run --kitti does."
            )
        return estimate.poses, truth.poses
    spanned = (estimate.stamps >= truth.stamps[0]) & (estimate.stamps <= truth.stamps[-1])
    if spanned.sum() < 2:
        raise UserError("The two trajectories do not overlap in time. Check that they are on the same clock.")
    return estimate.poses[spanned], truth.at(estimate.stamps[spanned])


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def alignment(estimated: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The rigid transform that brings the estimated positions nearest to the true ones."""
    ours, theirs = estimated[:, :3, 3], true[:, :3, 3]
    u, _, vt = np.linalg.svd((theirs - theirs.mean(axis=0)).T @ (ours - ours.mean(axis=0)))
    T_true_estimated = np.eye(4)
    T_true_estimated[:3, :3] = u @ np.diag([1.0, 1.0, np.linalg.det(u @ vt)]) @ vt
    T_true_estimated[:3, 3] = theirs.mean(axis=0) - T_true_estimated[:3, :3] @ ours.mean(axis=0)
    return T_true_estimated


def absolute_error(estimated: np.ndarray, true: np.ndarray) -> float:
    """ATE: the RMS of position errors after rigid alignment."""
    return _rms(np.linalg.norm((alignment(estimated, true) @ estimated - true)[:, :3, 3], axis=1))


def relative_error(estimated: np.ndarray, true: np.ndarray, length: float) -> tuple[float, float] | None:
    """RMS errors, in metres and degrees, over successive stretches of `length` along the true path."""
    marks, covered = [0], 0.0
    for index, step in enumerate(se3.steps(true), start=1):
        covered += step
        if covered >= length:
            marks.append(index)
            covered = 0.0
    if len(marks) < 2:
        return None
    starts, ends = np.array(list(itertools.pairwise(marks))).T
    ours, theirs = (np.linalg.solve(poses[starts], poses[ends]) for poses in (estimated, true))
    errors = np.linalg.solve(theirs, ours)
    angles = np.degrees(Rotation.from_matrix(errors[:, :3, :3]).magnitude())
    return _rms(np.linalg.norm(errors[:, :3, 3], axis=1)), _rms(angles)
