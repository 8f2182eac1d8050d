"""Score a run's output folder against the truth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Scan
from aquila_slam.core.settings import Settings
from aquila_slam.evaluation.points import SCORED_RANGE, LabelScore, MapScore
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired, place_each, relative_error
from aquila_slam.evaluation.truth import TRUTH_VERSION, points_file
from aquila_slam.inputs.point_files import read_points
from aquila_slam.inputs.recording import open_recording
from aquila_slam.outputs.labels import label_name

STRETCH = 10.0  # m
MAP_SAMPLING = 7  # shares no factor with the number of beams

Scores = dict[str, float | None]


def evaluate(result: Path, truth: Path) -> Scores:
    """`truth` is a TUM file, or a folder that `simulate` wrote. What cannot be scored is left out."""
    estimate = Trajectory.read(result / "trajectory.tum" if result.is_dir() else result)
    if not truth.is_dir():
        return score_trajectory(estimate, Trajectory.read(truth))
    truth = truth.resolve().parent if (truth / "scene.yaml").exists() else truth
    _check_version(truth)
    scores = score_trajectory(estimate, Trajectory.read(truth / "truth" / "trajectory.tum"))
    return scores | _score_points(result, truth, estimate) if result.is_dir() else scores


def score_trajectory(estimate: Trajectory, truth: Trajectory) -> Scores:
    estimated, true = paired(estimate, truth)
    drift, turn = relative_error(estimated, true, STRETCH) or (None, None)
    return {
        "distance": float(se3.steps(true).sum()),
        "ate": absolute_error(estimated, true),
        "rpe": drift,
        "rpe_degrees": turn,
    }


def _check_version(simulation: Path) -> None:
    try:
        version = yaml.safe_load((simulation / "truth" / "scene.yaml").read_bytes())["version"]
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        raise UserError(
            f"{simulation} holds no truth. Give a TUM file, or a folder that simulate wrote."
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


def _score_points(result: Path, simulation: Path, estimate: Trajectory) -> Scores:
    labels = LabelScore() if (result / label_name(0)).exists() else None
    map_score = None
    if (result / "map.pcd").exists():
        points = read_points(result / "map.pcd")
        map_score = MapScore(np.c_[points["x"], points["y"], points["z"]])
    try:
        for number, (scan, truth) in enumerate(_scans_with_truth(simulation)):
            near = np.flatnonzero(np.linalg.norm(scan.xyz, axis=1) < SCORED_RANGE)
            if labels:
                labels.add(
                    np.fromfile(result / label_name(number), "<u4").reshape(truth.shape)[near], truth[near]
                )
            if map_score and scan.time is not None and len(near):
                sample = near[::MAP_SAMPLING]
                poses = estimate.at(scan.stamp + scan.time[sample])
                map_score.add(
                    place_each(poses, scan.xyz[sample]),
                    truth[sample],
                )
    except (OSError, ValueError) as error:
        raise UserError(
            f"{result} does not match the truth in {simulation}: {error}. Run on its bag again."
        ) from None
    return (labels.scores() if labels else {}) | (map_score.scores() if map_score else {})
