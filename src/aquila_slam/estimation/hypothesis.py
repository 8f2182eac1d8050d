"""One explanation of the drive so far: a belief, and the local map and the poses that go with it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import INSTANTANEOUS, Motion
from aquila_slam.core.records import Estimate, Support
from aquila_slam.estimation import search
from aquila_slam.estimation.correlation import CELL
from aquila_slam.estimation.fusion import BRIDGED, Belief, Prediction
from aquila_slam.estimation.gate import FEW
from aquila_slam.estimation.local_map import LocalMap
from aquila_slam.estimation.observation import Observation
from aquila_slam.estimation.registration import register
from aquila_slam.estimation.state import LEVER, TWIST, time_to_cover
from aquila_slam.estimation.sweep_models import SweepModel

LOST = 0.2  # fit. A sudden change of twist costs a hypothesis as much of its score.
RADARS_VOTE = 0.02  # of score, for each static return that agrees
LONGEST_COAST = 3.0  # s: a longer gap is more likely a pause in the recording than a drive
HARDEST_BRAKING = 15.0  # m/s^2, beyond any wheel's grip


@dataclass(frozen=True)
class Hypothesis:
    belief: Belief
    local_map: LocalMap
    sweep_model: SweepModel
    estimates: tuple[Estimate, ...]  # since it last had no rival
    score: float = 0.0  # its summed fit, since then
    is_steady: bool = False  # its twist has held for two steps. Any one step fits some twist.
    first: Observation | None = None  # the only scan in its map, until that one's twist is known

    @property
    def estimate(self) -> Estimate:
        return self.estimates[-1]

    def continuations(self, scan: Observation, unknown_twist: np.ndarray) -> list[Self]:
        """Each way in which a scan could follow. `unknown_twist` is a covariance that rules out none."""
        if self.first:
            rigid = self.belief.predicted(scan, self._coasting(scan)._replace(timing=INSTANTANEOUS))
            return [self._with_first_twist(each.belief, scan) for each in self._searched(scan, rigid)]
        prediction = self._predicted(scan)
        shift, turn = prediction.threshold
        is_vague = shift + LEVER * turn > 2 * CELL
        found = self._searched(scan, prediction) if is_vague else [self._registered(scan, prediction)]
        best = max(found, key=lambda each: each.score, default=self)
        disputed = (
            self.belief.trust.heeds("radar") and scan.static_returns >= best.belief.static_returns + FEW
        )
        fits = best.is_steady and best.estimate.fit > max(search.PROMISING * self.estimate.fit, LOST)
        if disputed or not (found and fits):
            found += self._after_lurch(scan, unknown_twist)
            found += self._after_lapse(scan, best.estimate.motion.pose) if self.is_steady else []
        return found

    def dated(self, stamp: float) -> Self:
        """As if its last scan had been taken at another time."""
        return replace(self, belief=replace(self.belief, state=self.belief.state._replace(stamp=stamp)))

    def _after_lurch(self, scan: Observation, unknown_twist: np.ndarray) -> list[Self]:
        """The twist has changed suddenly, or was wrong all along."""
        belief = replace(self.belief, covariance=self.belief.covariance + unknown_twist)
        lurching = replace(self, belief=belief, score=self.score - LOST)
        return lurching._searched(scan, lurching._predicted(scan))

    def _after_lapse(self, scan: Observation, likeliest: np.ndarray) -> list[Self]:
        """The twist has held, but for longer than the stamps say: scans are missing."""
        before, coasting, found = self.belief.state, self._coasting(scan), []
        for pose in (
            likeliest,
            *search.promising_poses(self.local_map.items(), scan, coasting, search.ANYWHERE),
        ):
            seconds = time_to_cover(se3.log(se3.between(before.motion.pose, pose)), coasting.twist)
            if scan.stamp - before.stamp < seconds < LONGEST_COAST:
                earlier = replace(self.dated(scan.stamp - seconds), score=self.score - LOST / 2)
                prediction = earlier._predicted(scan)._replace(threshold=search.THRESHOLD)
                found.append(earlier._registered(scan, prediction, coasting._replace(pose=pose)))
        return self._beyond_chance(found)

    def _coasting(self, scan: Observation) -> Motion:
        motion = self.belief.state.motion.continued(scan.stamp - self.belief.state.stamp)
        return motion._replace(timing=self.sweep_model.timing(scan.span))

    def _predicted(self, scan: Observation) -> Prediction:
        return self.belief.predicted(scan, self._coasting(scan))

    def _searched(self, scan: Observation, prediction: Prediction) -> list[Self]:
        """From the prediction, and from each other place round it at which the scan looks likely to fit."""
        mean, before = prediction.prior.mean, self.belief.state
        poses = search.promising_poses(self.local_map.items(), scan, mean, prediction.threshold)
        prediction = prediction._replace(threshold=search.THRESHOLD)
        found = [self._registered(scan, prediction)]
        for pose in poses:
            if not any(se3.are_close(pose, each.estimate.motion.pose, *search.STEP) for each in found):
                twist = se3.log(se3.between(before.motion.pose, pose)) / (scan.stamp - before.stamp)
                found.append(self._registered(scan, prediction, Motion.steady(pose, twist, mean.timing)))
        return self._beyond_chance(found)

    def _beyond_chance(self, found: list[Self]) -> list[Self]:
        """The best of many places fits a little, anywhere."""
        least = 0.0 if self.first else self.estimate.fit / 2
        return [each for each in found if each.estimate.fit > least]

    def _registered(self, scan: Observation, prediction: Prediction, guess: Motion | None = None) -> Self:
        prior, threshold = prediction
        registration = register(self.local_map.patches, scan.features, guess or prior.mean, prior, threshold)
        belief, fit = self.belief.updated(scan, registration), scan.fit(registration.inliers)
        elapsed, motion = scan.stamp - self.belief.state.stamp, belief.state.motion
        lurch = math.dist(motion.twist[:3], self.belief.state.motion.twist[:3]) > HARDEST_BRAKING * elapsed
        # No robot lurches, but a twist can have been wrong. Twice running, it is the scans that are.
        lost = fit < LOST or (lurch and not self.is_steady and not self.first)
        guessed = belief.adrift_for > BRIDGED or lurch
        support = Support.LOST if lost else Support.GUESSED if guessed else Support.HELD
        covariance = (belief.covariance + belief.drift)[: TWIST.stop, : TWIST.stop].copy()
        estimate = Estimate(
            scan.stamp, motion, covariance, registration.degenerate, fit, support, registration.deviation
        )
        score = self.score + fit + RADARS_VOTE * belief.static_returns
        return replace(
            self, belief=belief, estimates=(*self.estimates, estimate), score=score, is_steady=not lurch
        )

    def _with_first_twist(self, second: Belief, scan: Observation) -> Self:
        """The first two scans are skewed alike, and were matched as they are. Now deskew both."""
        assert self.first
        before, elapsed = self.belief.state, scan.stamp - self.belief.state.stamp
        twist = se3.log(se3.between(before.motion.pose, second.state.motion.pose)) / elapsed
        motion = Motion.steady(before.motion.pose, twist, self.sweep_model.timing(self.first.span))
        local_map, covariance = self.local_map.emptied(), self.belief.covariance.copy()
        local_map.insert(self.first.features, motion, before.stamp)
        covariance[TWIST, TWIST] = (
            second.covariance[TWIST, TWIST] + np.diag(self.belief.acceleration * elapsed) ** 2
        )
        belief = Belief(before._replace(motion=motion), covariance)
        known = replace(
            self,
            belief=belief,
            local_map=local_map,
            estimates=(replace(self.estimate, motion=motion),),
            first=None,
        )
        return replace(known._registered(scan, known._predicted(scan)), is_steady=False)
