"""An evaluation as a page of figures."""

from pathlib import Path

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.evaluation.evaluate import Evaluation
from aquila_slam.evaluation.trajectory import alignment
from aquila_slam.outputs.atomic import staged
from aquila_slam.outputs.findings import SCORE_NAMES
from aquila_slam.outputs.page import BLUE, GREY, Figure, figure, trace, write_page


def draw(evaluation: Evaluation, file: Path, result: Path, truth: Path) -> None:
    figures = _pose_figures(*evaluation.poses) if evaluation.poses else {}
    if evaluation.labels:
        ious = np.array([each.scores()["moving_iou"] for each in evaluation.labels], float)
        points = trace("IoU", np.c_[np.arange(len(ious)), ious], "markers", marker={"color": BLUE, "size": 4})
        figures["labels"] = figure([points], "scan", "%")
    scores = {SCORE_NAMES[name]: score for name, score in evaluation.scores().items()}
    with staged(file.parent) as staging:
        if file.exists() and b'<meta name="evaluation"' not in file.read_bytes()[:2000]:
            raise UserError(f"{file} is in the way, and is no earlier drawing. Choose another name.")
        write_page(staging / file.name, "evaluation.html", figures, scores=scores, result=result, truth=truth)


def _pose_figures(estimated: np.ndarray, true: np.ndarray) -> dict[str, Figure]:
    ours, theirs = (
        poses[:, :3, 3] - true[0, :3, 3] for poses in (alignment(estimated, true) @ estimated, true)
    )
    _, across_y, across_z = np.ptp(theirs, axis=0)
    level = [0, 2] if across_z > 3 * across_y + 1 else [0, 1]  # a camera's y is down
    paths = [
        trace("Truth", theirs[:, level], line={"color": GREY, "width": 4}),
        trace("Estimate", ours[:, level], line={"color": BLUE, "width": 1.5}),
    ]
    errors = np.c_[np.cumsum(np.r_[0, se3.steps(true)]), np.linalg.norm(ours - theirs, axis=1)]
    return {
        "plan": figure(paths, "m from the start", "m", to_scale=True),
        "error": figure([trace("Error", errors, line={"color": BLUE})], "m travelled", "m"),
    }
