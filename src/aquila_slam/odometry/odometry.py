"""Scan-to-map odometry. Segmentation and mapping each keep one."""

import math
from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import NO_AIDS, Aids, EgoVelocity, Estimate
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.aiding import Aiding
from aquila_slam.odometry.features import is_upright, without_times
from aquila_slam.odometry.local_map import LocalMap
from aquila_slam.odometry.matching import TWIST
from aquila_slam.odometry.priors import Prior
from aquila_slam.odometry.radar_choice import RadarVeto, agreeing
from aquila_slam.odometry.registration import NO_SLACK, NOWHERE, Alignment, register
from aquila_slam.odometry.search import MAX_TURN_RATE, search

PREDICTION_SLACK = (3.0, 0.6)  # m/s^2 and rad/s^2 that a steady prediction may miss
LONGEST_PREDICTION = 0.35  # s
LONGEST_COAST = 3.0  # s: a longer gap is more likely a pause in the recording than a drive
LOST = 0.5  # of the usual fit
CLEARLY_BETTER = 0.2  # in fit
FEW = 20  # features, which prove nothing
FORGETTING = 0.3  # m/s or rad/s: the most that a tracked twist is ever doubted
NEW_VIEW = (0.1, 0.05, 2.0)  # m, rad, s
FIRST_VIEWS = 5


class Odometry:
    """Call `align` for a scan, then `insert` with those of its features that are static."""

    def __init__(
        self, settings: Settings, mount: np.ndarray, memory: float, start: np.ndarray | None = None
    ) -> None:
        """`mount` is the LiDAR's pose on the robot, and its first pose too unless `start` is given."""
        self._settings, self._memory, self._first_pose = settings, memory, mount if start is None else start
        self._axes, self._aiding = mount[:3, :3].copy(), Aiding(mount)
        self.up = self._axes[2]  # the robot's vertical, in the LiDAR frame
        self.latest: Estimate | None = None
        self.previous: Estimate | None = None  # the first scan's twist is known only with the second
        self._map = LocalMap(settings.max_range, memory)
        self._first_features: np.ndarray | None = None
        self._last_view: Estimate | None = None
        self._views = 0
        self._veto = RadarVeto()
        self._last_alignment: Alignment | None = None
        self._usual_fit = 0.0

    def align(
        self,
        features: np.ndarray,
        stamp: float,
        ego_velocities: list[EgoVelocity],
        guess: Motion | None = None,
        aids: Aids = NO_AIDS,
    ) -> Estimate:
        """`guess` comes from an earlier alignment of the same scan, and is only refined."""
        previous = self.previous = self.latest
        if previous is None:
            self.latest = Estimate(
                stamp, Motion.steady(self._first_pose), self._unknown_twist(), NOWHERE, 1.0
            )
            return self.latest
        elapsed = min(stamp - previous.stamp, LONGEST_COAST)
        prior = Prior(previous.motion, previous.covariance[TWIST, TWIST].copy(), elapsed, self._axes)
        prior = prior._replace(turn_rate=self._aiding.turn_rate(aids))
        ego_velocities = ego_velocities + self._aiding.wheel_speeds(aids)
        if self._first_features is not None:
            prior, guess = self._find_first_twist(features, prior, ego_velocities, guess)
        alignment = self._last_alignment = self._track(features, prior, ego_velocities, guess)
        fit = self._fit(features, alignment)
        self._usual_fit += (fit - self._usual_fit) * (0.2 if self._usual_fit else 1.0)
        covariance = _carried_over(alignment, previous.covariance)
        self.latest = Estimate(stamp, alignment.motion, covariance, alignment.blind_directions, fit)
        self._aiding.check(aids, self.latest)
        return self.latest

    def insert(self, features: np.ndarray) -> None:
        assert self.latest is not None
        if self._is_new_view(self.latest):
            self._map.insert(features, self.latest.motion, self.latest.stamp)
            self._last_view, self._views = self.latest, self._views + 1
        self._first_features = features if self.previous is None else None

    def _is_new_view(self, estimate: Estimate) -> bool:
        """The same view again adds nothing, and lets the map and the pose slide along together."""
        if self._last_view is None or self._views < FIRST_VIEWS:
            return True
        moved = se3.log(se3.between(self._last_view.motion.pose, estimate.motion.pose))
        change = (math.hypot(*moved[:3]), math.hypot(*moved[3:]), estimate.stamp - self._last_view.stamp)
        return any(amount > enough for amount, enough in zip(change, NEW_VIEW, strict=True))

    def _track(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> Alignment:
        last = self._last_alignment
        if guess is not None:
            prior = prior._replace(ego_velocity=agreeing(ego_velocities, guess.twist, last))
            return register(self._map.patches, features, guess, prior, NO_SLACK)
        if prior.elapsed > LONGEST_PREDICTION:
            return self._search(features, prior, ego_velocities)
        shift, turn = (acceleration * prior.elapsed**2 for acceleration in PREDICTION_SLACK)
        twist = prior.previous.twist
        if last:
            twist = self._veto.corrected(twist, ego_velocities, last)
        if not math.isnan(prior.turn_rate):
            twist = twist + np.r_[0.0, 0.0, 0.0, (prior.turn_rate - twist[3:] @ self.up) * self.up]
        radar = agreeing(ego_velocities, twist, last)
        prior = prior._replace(previous=prior.previous._replace(twist=twist), ego_velocity=radar)
        start = prior.previous.continued(twist, prior.elapsed)
        tracked = register(self._map.patches, features, start, prior, (shift, turn))
        fit = self._fit(features, tracked)
        if fit < LOST * self._usual_fit:
            found = self._search(features, prior, ego_velocities)
            if self._fit(features, found) > fit + CLEARLY_BETTER:
                return found
            self._usual_fit = fit  # the scene has changed, not our place in it
        return tracked

    def _search(self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity]) -> Alignment:
        return search(self._map.patches, features, prior, ego_velocities, self._settings.max_speed)

    def _fit(self, features: np.ndarray, alignment: Alignment) -> float:
        """Ground fits wherever we are, so only upright features count."""
        upright = is_upright(features, self.up)
        return float((alignment.agreement @ upright + FEW * (self._usual_fit or 0.5)) / (upright.sum() + FEW))

    def _find_first_twist(
        self, features: np.ndarray, prior: Prior, ego_velocities: list[EgoVelocity], guess: Motion | None
    ) -> tuple[Prior, Motion]:
        """The first two scans are skewed alike, so they match as they are. Then deskew the first."""
        assert self.previous is not None and self._first_features is not None
        guess = guess or self._search(without_times(features), prior, ego_velocities).motion
        first = Motion.steady(self._first_pose, prior.mean_twist(guess.pose))
        self.previous = replace(self.previous, motion=first)
        self._map = LocalMap(self._settings.max_range, self._memory)
        self._map.insert(self._first_features, first, self.previous.stamp)
        prior = prior._replace(previous=first, twist_covariance=np.eye(6) * FORGETTING**2)
        return prior, Motion.steady(guess.pose, first.twist)

    def _unknown_twist(self) -> np.ndarray:
        """The covariance of the first scan, whose pose is exact by definition."""
        return np.diag(np.repeat([0.0, 0.0, self._settings.max_speed / 3, MAX_TURN_RATE / 3], 3) ** 2)


def _carried_over(alignment: Alignment, previous: np.ndarray) -> np.ndarray:
    """The scan's covariance. Along a blind direction nothing corrects the error so far, so it adds up."""
    covariance, blind = alignment.covariance.copy(), alignment.blind_directions.T @ alignment.blind_directions
    covariance[:3, :3] += blind @ previous[:3, :3] @ blind
    limit = np.r_[np.ones(6), np.minimum(FORGETTING / np.sqrt(covariance.diagonal()[TWIST]), 1.0)]
    return covariance * np.outer(limit, limit)
