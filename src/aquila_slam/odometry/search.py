"""Find a scan's motion when the last one says nothing of it: at the start, and after losing track."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.records import EgoVelocity
from aquila_slam.odometry.features import neighbours
from aquila_slam.odometry.local_map import Patches
from aquila_slam.odometry.matching import agreement, match
from aquila_slam.odometry.priors import Prior
from aquila_slam.odometry.radar_choice import CONVINCING, GATE, disagreement
from aquila_slam.odometry.registration import Alignment, register

SHIFT_STEP, TURN_STEP = 0.4, np.radians(2.0)
MAX_SHIFT, MAX_TURN_RATE = 8.0, 2.0  # m, rad/s
MAX_ACCELERATION = 5.0  # m/s^2
SLACK = (SHIFT_STEP / 2, TURN_STEP / 2)
PROBES = 200  # features tried at each place
FINALISTS = 6
FAR = 25.0  # m
RADAR_VOTE = 0.15  # of coverage, for a motion that a convincing group of returns agrees with
RELUCTANCE = 0.05  # of coverage, against a change of some metres a second


def coverage_weights(features: np.ndarray, up: np.ndarray) -> np.ndarray:
    """A say for each region with something upright in it: more for far ones, which seldom keep pace."""
    sharing, ranges = neighbours(features, up), np.linalg.norm(features["point"], axis=1)
    weights = (sharing > 0) * np.minimum(ranges, FAR) / np.maximum(sharing, 1)
    return weights / max(weights.sum(), 1e-9)


def search(
    patches: Patches,
    features: np.ndarray,
    prior: Prior,
    ego_velocities: list[EgoVelocity],
    max_speed: float,
) -> Alignment:
    """Register from the last motion, from each radar velocity, and from the best places on a grid."""
    weights = coverage_weights(features, prior.axes[2])
    previous, elapsed = prior.previous, prior.elapsed
    starts: list[tuple[np.ndarray, EgoVelocity | None]] = [(previous.twist, None)]
    starts += [(np.r_[radar.speed * radar.direction, previous.twist[3:]], radar) for radar in ego_velocities]
    starts += [(twist, None) for twist in _promising_twists(patches, features, weights, prior, max_speed)]

    def merit(alignment: Alignment) -> float:
        twist = alignment.motion.twist
        change = np.linalg.norm(twist[:3] - previous.twist[:3])
        backing = [radar.support for radar in ego_velocities if disagreement(radar, twist) < GATE / 2]
        vote = min(max(backing, default=0) / CONVINCING, 1.0) ** 2
        return float(weights @ alignment.agreement + RADAR_VOTE * vote - RELUCTANCE * np.tanh(change / 3))

    def registered(twist: np.ndarray, radar: EgoVelocity | None) -> Alignment:
        start = previous.continued(twist, elapsed)
        return register(patches, features, start, prior._replace(ego_velocity=radar), SLACK)

    return max((registered(*start) for start in starts), key=merit)


def _promising_twists(
    patches: Patches, features: np.ndarray, weights: np.ndarray, prior: Prior, max_speed: float
) -> list[np.ndarray]:
    if not weights.any():
        return []
    probes = features[np.searchsorted(np.cumsum(weights), (np.arange(PROBES) + 0.5) / PROBES)]
    centre = prior.previous.continued(prior.previous.twist, prior.elapsed)

    def pose_at(place: np.ndarray) -> np.ndarray:
        return centre.pose @ se3.exp(np.concatenate([place[:2] @ prior.axes[:2], place[2] * prior.axes[2]]))

    def score(place: np.ndarray) -> float:
        motion = centre._replace(pose=pose_at(place))
        return float(agreement(match(patches, probes, motion, SLACK, 1), motion, SLACK, PROBES).sum())

    places = _places_in_reach(prior, max_speed)
    chosen: list[np.ndarray] = []
    for place in places[np.argsort([-score(place) for place in places])]:
        if all(np.abs((place - other) / (SHIFT_STEP, SHIFT_STEP, TURN_STEP)).max() > 1.5 for other in chosen):
            chosen.append(place)
            if len(chosen) == FINALISTS:
                break
    return [prior.mean_twist(pose_at(place)) for place in chosen]


def _places_in_reach(prior: Prior, max_speed: float) -> np.ndarray:
    """Rows of two level shifts and a turn, from the predicted pose."""

    def steps(limit: float, step: float) -> np.ndarray:
        return np.arange(-np.ceil(limit / step), np.ceil(limit / step) + 1) * step

    change = 3 * np.sqrt(prior.twist_covariance.diagonal()[:3].max()) + MAX_ACCELERATION * prior.elapsed
    reach = min(min(change, max_speed) * prior.elapsed, MAX_SHIFT)
    shifts, turns = steps(reach, SHIFT_STEP), steps(min(MAX_TURN_RATE * prior.elapsed, np.pi / 2), TURN_STEP)
    places = np.stack(np.meshgrid(shifts, shifts, turns), axis=-1).reshape(-1, 3)
    travel = np.hypot(places[:, 0], places[:, 1])
    # Fast travel and sharp turns do not go together: try every turn nearby, and slight turns everywhere.
    nearby, slight = travel < max(reach / 8, 1.5 * SHIFT_STEP), np.abs(places[:, 2]) < 1.5 * TURN_STEP
    return places[(travel <= reach) & (nearby | slight)]
