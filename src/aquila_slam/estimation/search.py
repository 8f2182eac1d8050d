"""Where else to start registering: at the start, after a gap, and when the prediction fails."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion, deskew
from aquila_slam.estimation.correlation import CELL, correlate, plan_of, spread_out
from aquila_slam.estimation.factors.lidar import Threshold
from aquila_slam.estimation.observation import Observation
from aquila_slam.perception.anchors import FAR
from aquila_slam.perception.features import is_upright

REACH, MOST_SHIFT = 2 * FAR, FAR / 2  # m: of the features used, and from the prediction
TURN_STEP = CELL / FAR
STEP = (CELL, TURN_STEP)
THRESHOLD = (CELL / 2, TURN_STEP / 2)  # of correspondence, that its results need
ANYWHERE = (MOST_SHIFT, math.pi / 2)
FINALISTS = 4
PROMISING = 0.7  # of the best fit so far
MIDDLE = math.ceil((REACH + MOST_SHIFT) / CELL) + 2  # cells


def promising_poses(
    patches: np.ndarray, scan: Observation, predicted: Motion, within: Threshold
) -> list[np.ndarray]:
    """Those at which most of the scan fits, best first. They differ from the predicted one on the level."""
    T_level_lidar = se3.levelling(scan.up, 0.0)
    T_level_map = T_level_lidar @ np.linalg.inv(predicted.pose)
    upright = scan.features.compress(is_upright(scan.features, scan.up))
    points = deskew(predicted, upright["point"].copy(), upright["time"].copy())
    probes = spread_out(se3.apply(T_level_lidar, points), REACH)
    places = se3.apply(T_level_map, patches["mean"][is_upright(patches, T_level_map[2, :3])])
    plan = plan_of(places + CELL / 2, 2 * MIDDLE)  # so that a cell is centred on the predicted place
    shifts, turns = map(math.ceil, np.minimum(within, ANYWHERE) / STEP)
    window = (MIDDLE - shifts, MIDDLE + shifts + 1)
    scores = correlate(plan, probes, np.arange(-turns, turns + 1) * TURN_STEP, window, window)
    poses = []
    for turn, y, x in _peaks(scores) - (turns, shifts, shifts):
        move = se3.from_parts((x * CELL, y * CELL, 0.0), (0.0, 0.0, turn * TURN_STEP))
        poses.append(predicted.pose @ se3.between(T_level_lidar, move @ T_level_lidar))
    return poses


def _peaks(scores: np.ndarray) -> np.ndarray:
    found, least = list[tuple[np.intp, ...]](), PROMISING * scores.max()
    while len(found) < FINALISTS and scores.max() > least:
        found.append(np.unravel_index(scores.argmax(), scores.shape))
        scores[tuple(slice(max(index - 1, 0), index + 2) for index in found[-1])] = 0
    return np.reshape(found, (-1, 3))
