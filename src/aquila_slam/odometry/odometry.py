"""Scan-to-map odometry. Segmentation and mapping each keep one."""

from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import EgoVelocity, Estimate
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.local_map import LocalMap
from aquila_slam.odometry.matching import TWIST
from aquila_slam.odometry.priors import Prior
from aquila_slam.odometry.registration import NO_SLACK, Alignment, register
from aquila_slam.odometry.search import disagreement, search

PREDICTION_SLACK = np.array([3.0, 0.6])  # m/s^2 and rad/s^2 that a steady prediction may miss
LONGEST_PREDICTION = 0.35  # s
LOST = 0.5  # of the recent fit
CREEPING = 0.7  # m/s
NEW_VIEW = (0.1, 0.05, 2.0)  # m, rad, s
CLEARLY_BETTER = 0.2
FEW = 20  # features
RADAR_GATE = 5.0  # standard deviations


class Odometry:
    """Call `align` for a scan, then `insert` with those of its features that are static."""

    def __init__(self, settings: Settings, T_map_lidar: np.ndarray, memory: float) -> None:
        self._settings, self._memory, self._first_pose = settings, memory, T_map_lidar
        self.up = T_map_lidar[2, :3].copy()  # the robot's vertical, in the LiDAR frame
        self._levelling = np.kron(np.eye(2), T_map_lidar[:3, :3])
        self.latest: Estimate | None = None
        self.previous: Estimate | None = None  # the first scan's twist is known only with the second
        self._map = LocalMap(settings.max_range, memory)
        self._first_features: np.ndarray | None = None
        self._usual_fit = 0.0
        self._inserted: Estimate | None = None
        self._insertions = 0

    def align(
        self, features: np.ndarray, stamp: float, ego_velocities: list[EgoVelocity], guess: Motion | None = None
    ) -> Estimate:
        """`guess` comes from an earlier alignment of the same scan, and is only refined."""
        self.previous = self.latest
        if self.previous is None:
            self.latest = Estimate(stamp, Motion.steady(self._first_pose), np.diag(np.repeat([0.0, 0.0, self._settings.max_speed / 3, 0.6], 3)) ** 2, np.empty((0, 3)), 1.0)
            return self.latest
        prior = Prior(self.previous.motion, stamp - self.previous.stamp, self._levelling, self.previous.covariance[TWIST, TWIST])
        if self._first_features is not None:
            prior, guess = self._find_first_twist(features, prior, ego_velocities, guess)
        alignment = self._track(features, prior, ego_velocities, guess)
        fit = self._fit(features, alignment)
        self._usual_fit += (fit - self._usual_fit) * (0.2 if self._usual_fit else 1.0)
        # Along a blind direction nothing corrects the error so far, so it carries over.
        blind = np.zeros_like(alignment.covariance)
        blind[:3, :3] = alignment.blind_directions.T @ alignment.blind_directions
        covariance = alignment.covariance + blind @ self.previous.covariance @ blind
        self.latest = Estimate(stamp, alignment.motion, covariance, alignment.blind_directions, fit)
        return self.latest

    def insert(self, features: np.ndarray) -> None:
        assert self.latest is not None
        motion, stamp = self.latest.motion, self.latest.stamp
        # The same view again adds nothing, and lets the map and the pose slide along together.
        since = se3.log(se3.between(self._inserted.motion.pose, motion.pose)) if self._inserted else None
        if since is None or self._insertions < 5 or np.linalg.norm(since[:3]) > NEW_VIEW[0] or np.linalg.norm(since[3:]) > NEW_VIEW[1] or stamp > self._inserted.stamp + NEW_VIEW[2]:
            self._map.insert(features, motion, stamp)
            self._inserted, self._insertions = self.latest, self._insertions + 1
        self._first_features = features if self.previous is None else None

    def _track(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> Alignment:
        start = guess or prior.previous.continued(prior.previous.twist, prior.elapsed)
        assert self.previous is not None
        if len(self.previous.blind_directions) == 0:  # a standstill is also what traffic that keeps pace reads
            ego_velocities = [radar for radar in ego_velocities if abs(radar.speed) > CREEPING]
        radar = min(ego_velocities, key=lambda radar: disagreement(radar, start.twist, prior.twist_covariance), default=None)
        if radar is not None and disagreement(radar, start.twist, prior.twist_covariance) < RADAR_GATE:
            prior = prior._replace(ego_velocity=radar)
        if guess is not None:
            return register(self._map.patches, features, guess, prior, NO_SLACK)
        if prior.elapsed < LONGEST_PREDICTION:
            shift, turn = PREDICTION_SLACK * prior.elapsed**2
            alignment = register(self._map.patches, features, start, prior, (shift, turn))
            if self._fit(features, alignment) >= LOST * self._usual_fit:
                return alignment
            found = self._search(features, prior, ego_velocities)
            return found if self._fit(features, found) > self._fit(features, alignment) + CLEARLY_BETTER else alignment
        return self._search(features, prior, ego_velocities)

    def _fit(self, features: np.ndarray, alignment: Alignment) -> float:
        """Ground fits wherever we are, so only upright features count. A handful prove nothing."""
        upright = np.abs(features["normal"] @ self.up) < 0.7
        return float((alignment.agreement @ upright + FEW * (self._usual_fit or 0.5)) / (upright.sum() + FEW))

    def _search(self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity]) -> Alignment:
        return search(self._map.patches, features, prior, ego_velocities, self.up, self._settings.max_speed)

    def _find_first_twist(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> tuple[Prior, Motion]:
        """The first two scans are skewed alike, so they match as they are. Then deskew the first."""
        assert self.previous is not None and self._first_features is not None
        if guess is None:
            guess = self._search(without_times(features), prior, ego_velocities).motion
        first = Motion.steady(self._first_pose, prior.mean_twist(guess.pose))
        self.previous = replace(self.previous, motion=first)
        self._map = LocalMap(self._settings.max_range, self._memory)
        self._map.insert(self._first_features, first, self.previous.stamp)
        return prior._replace(previous=first), Motion.steady(guess.pose, first.twist)


def without_times(features: np.ndarray) -> np.ndarray:
    """As if the whole sweep had been taken at one instant."""
    features = features.copy()
    features["time"] = 0.0
    return features
