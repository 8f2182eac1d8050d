"""Scan-to-map odometry. Segmentation and mapping each keep one."""

from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import EgoVelocity, Estimate
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.local_map import LocalMap
from aquila_slam.odometry.priors import Prior
from aquila_slam.odometry.registration import NO_SLACK, Alignment, register
from aquila_slam.odometry.search import disagreement, search

PREDICTION_SLACK = np.array([3.0, 2.0])  # m/s^2 and rad/s^2 that a steady prediction may miss
LONGEST_PREDICTION = 0.35  # s
LOST = 0.5  # of the recent fit
RADAR_GATE = 5.0  # standard deviations


class Odometry:
    """Call `align` for a scan, then `insert` with those of its features that are static."""

    def __init__(self, settings: Settings, T_map_lidar: np.ndarray, memory: float) -> None:
        self._settings, self._memory, self._first_pose = settings, memory, T_map_lidar
        self.up = T_map_lidar[2, :3].copy()  # the robot's vertical, in the LiDAR frame
        self.latest: Estimate | None = None
        self.previous: Estimate | None = None  # the first scan's twist is known only with the second
        self._map = LocalMap(settings.max_range, memory)
        self._first_features: np.ndarray | None = None
        self._usual_fit = 0.0

    def align(
        self, features: np.ndarray, stamp: float, ego_velocities: list[EgoVelocity], guess: Motion | None = None
    ) -> Estimate:
        """`guess` comes from an earlier alignment of the same scan, and is only refined."""
        self.previous = self.latest
        if self.previous is None:
            self.latest = Estimate(stamp, Motion.steady(self._first_pose), np.zeros((6, 6)), np.empty((0, 3)), 1.0)
            return self.latest
        prior = Prior(self.previous.motion, stamp - self.previous.stamp)
        if self._first_features is not None:
            prior, guess = self._find_first_twist(features, prior, ego_velocities, guess)
        alignment = self._track(features, prior, ego_velocities, guess)
        fit = _fit(alignment)
        self._usual_fit += (fit - self._usual_fit) * (0.2 if self._usual_fit else 1.0)
        # Along a blind direction nothing corrects the error so far, so it carries over.
        blind = np.zeros((6, 6))
        blind[:3, :3] = alignment.blind_directions.T @ alignment.blind_directions
        covariance = alignment.covariance + blind @ self.previous.covariance @ blind
        self.latest = Estimate(stamp, alignment.motion, covariance, alignment.blind_directions, fit)
        return self.latest

    def insert(self, features: np.ndarray) -> None:
        assert self.latest is not None
        self._map.insert(features, self.latest.motion, self.latest.stamp)
        self._first_features = features if self.previous is None else None

    def _track(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> Alignment:
        start = guess or prior.previous.continued(prior.previous.twist, prior.elapsed)
        radar = min(ego_velocities, key=lambda radar: disagreement(radar, start.twist), default=None)
        if radar is not None and disagreement(radar, start.twist) < RADAR_GATE:
            prior = prior._replace(ego_velocity=radar)
        if guess is not None:
            return register(self._map.patches, features, guess, prior, NO_SLACK)
        if prior.elapsed < LONGEST_PREDICTION:
            shift, turn = PREDICTION_SLACK * prior.elapsed**2
            alignment = register(self._map.patches, features, start, prior, (shift, turn))
            if _fit(alignment) >= LOST * self._usual_fit:
                return alignment
        return self._search(features, prior, ego_velocities)

    def _search(self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity]) -> Alignment:
        prior = prior._replace(knows_twist=False)
        return search(self._map.patches, features, prior, ego_velocities, self.up, self._settings.max_speed)

    def _find_first_twist(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> tuple[Prior, Motion]:
        """The first two scans are skewed alike, so they match as they are. Then deskew the first."""
        assert self.previous is not None and self._first_features is not None
        if guess is None:
            as_measured = features.copy()
            as_measured["time"] = 0.0
            guess = self._search(as_measured, prior, ego_velocities).motion
        first = Motion.steady(self._first_pose, prior.mean_twist(guess.pose))
        self.previous = replace(self.previous, motion=first)
        self._map = LocalMap(self._settings.max_range, self._memory)
        self._map.insert(self._first_features, first, self.previous.stamp)
        return prior._replace(previous=first), Motion.steady(guess.pose, first.twist)

    def carried_over(self, before: Estimate, now: Estimate) -> Motion:
        """Another odometry's latest step, continued from our own latest pose."""
        assert self.latest is not None
        return now.motion._replace(pose=self.latest.motion.pose @ se3.between(before.motion.pose, now.motion.pose))


def _fit(alignment: Alignment) -> float:
    return float(alignment.agreement.sum() / max(len(alignment.agreement), 1))
