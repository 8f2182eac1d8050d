"""Score a result, ours or anyone's, against the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Label, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.evaluation.points import SCORED_RANGE, LabelScore, MapScore
from aquila_slam.evaluation.semantic_kitti import MOVING, as_truth, label_files, lidar_poses, read_classes
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired, relative_error
from aquila_slam.evaluation.truth import TRUTH_VERSION, points_file
from aquila_slam.inputs.point_files import read_points
from aquila_slam.inputs.recording import open_recording
from aquila_slam.outputs.labels import label_name
from aquila_slam.outputs.trajectories import KITTI_FILE

STRETCH = 10.0  # m
MAP_SAMPLING = 7  # shares no factor with the number of beams

Scores = dict[str, float | None]


@dataclass
class Evaluation:
    poses: tuple[np.ndarray, np.ndarray] | None = None  # estimated and true, paired
    labels: list[LabelScore] = field(default_factory=list)  # for each scan
    map: MapScore | None = None

    def scores(self) -> dict[str, float]:
        """What cannot be scored is left out."""
        scores = score_poses(*self.poses) if self.poses else {}
        scores |= sum(self.labels, LabelScore()).scores() | (self.map.scores() if self.map else {})
        return {name: score for name, score in scores.items() if score is not None}


def evaluate(result: Path, truth: Path) -> Evaluation:
    """Each is a trajectory's file or a folder: of `run`, of `simulate`, or in SemanticKITTI's layout."""
    if not truth.is_dir():
        return Evaluation(_paired_with(result, Trajectory.read(truth)))
    if (truth / "poses.txt").exists() or label_files(truth):
        return _against_sequence(result, truth)
    truth = truth.resolve().parent if (truth / "scene.yaml").exists() else truth
    _check_version(truth)
    evaluation = Evaluation(_paired_with(result, Trajectory.read(truth / "truth" / "trajectory.tum")))
    if result.is_dir():
        _score_points(evaluation, result, truth)
    return evaluation


def score_poses(estimated: np.ndarray, true: np.ndarray) -> Scores:
    drift, turn = relative_error(estimated, true, STRETCH) or (None, None)
    distance = float(se3.steps(true).sum())
    return {"distance": distance, "ate": absolute_error(estimated, true), "rpe": drift, "rpe_degrees": turn}


def _paired_with(result: Path, truth: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    if result.is_dir():
        result /= KITTI_FILE if truth.numbered and (result / KITTI_FILE).exists() else "trajectory.tum"
    return paired(Trajectory.read(result), truth)


def _against_sequence(result: Path, sequence: Path) -> Evaluation:
    """As SemanticKITTI-MOS does, this scores every labelled point, at any range."""
    evaluation, ours, theirs = Evaluation(), label_files(result), label_files(sequence)
    if (sequence / "poses.txt").exists() and (not ours or (result / "trajectory.tum").exists()):
        evaluation.poses = _paired_with(result, lidar_poses(sequence))
    elif not (ours and theirs):
        raise UserError(f"{result} and {sequence} do not both hold labels. Run with --labels.")
    if ours and theirs and len(ours) != len(theirs):
        raise UserError(f"{result} has labels for {len(ours)} scans, and {sequence} for {len(theirs)}.")
    for our_file, their_file in zip(ours, theirs, strict=False):
        found, true = read_classes(our_file), read_classes(their_file)
        if len(found) != len(true):
            raise UserError(f"{our_file} has {len(found)} labels, and {their_file} has {len(true)}.")
        evaluation.labels.append(LabelScore.of((found >= MOVING) * Label.MOVING, as_truth(true)))
    return evaluation


def _check_version(simulation: Path) -> None:
    try:
        version = yaml.safe_load((simulation / "truth" / "scene.yaml").read_bytes())["version"]
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        raise UserError(
            f"{simulation} holds no truth. Give a trajectory, a KITTI sequence or what simulate wrote."
        ) from None
    if version != TRUTH_VERSION:
        raise UserError(
            f"The truth in {simulation} has format version {version}. Upgrade aquila-slam to read it."
        )


def _scans_with_truth(simulation: Path) -> Iterator[tuple[Scan, np.ndarray]]:
    scans = (
        message
        for message in open_recording(simulation / "bag", Settings(use_radar=False))
        if isinstance(message, Scan)
    )
    for number, scan in enumerate(scans):
        yield scan, np.load(points_file(simulation / "truth", number))


def _score_points(evaluation: Evaluation, result: Path, simulation: Path) -> None:
    estimate, has_labels = Trajectory.read(result / "trajectory.tum"), (result / label_name(0)).exists()
    if (result / "map.pcd").exists():
        points = read_points(result / "map.pcd")
        evaluation.map = MapScore(np.c_[points["x"], points["y"], points["z"]])
    try:
        for number, (scan, truth) in enumerate(_scans_with_truth(simulation)):
            near = np.flatnonzero(np.linalg.norm(scan.xyz, axis=1) < SCORED_RANGE)
            if has_labels:
                labels = np.fromfile(result / label_name(number), "<u4").reshape(truth.shape)
                evaluation.labels.append(LabelScore.of(labels[near], truth[near]))
            if evaluation.map and scan.time is not None and len(near):
                sample = near[::MAP_SAMPLING]
                poses = estimate.at(scan.stamp + scan.time[sample])
                evaluation.map.add(se3.apply_each(poses, scan.xyz[sample]), truth[sample])
    except (OSError, ValueError) as error:
        raise UserError(
            f"{result} does not match the truth in {simulation}: {error}. Run on its bag again."
        ) from None
