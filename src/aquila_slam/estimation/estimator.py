"""Follow each explanation of the scans until one of them wins, and then correct the past."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aquila_slam.core.calibration import BY_EYE, Unknown
from aquila_slam.core.motion import INSTANTANEOUS, Motion
from aquila_slam.core.records import Estimate, Support
from aquila_slam.core.settings import Settings
from aquila_slam.estimation.factors.imu import USUAL_BIASES
from aquila_slam.estimation.factors.smoothness import LEAST_ACCELERATION
from aquila_slam.estimation.fusion import Belief
from aquila_slam.estimation.gate import FEW, GATE
from aquila_slam.estimation.hypothesis import LONGEST_COAST, LOST, RADARS_VOTE, Hypothesis
from aquila_slam.estimation.local_map import LocalMap
from aquila_slam.estimation.observation import Observation
from aquila_slam.estimation.registration import DEGENERATE
from aquila_slam.estimation.search import FINALISTS
from aquila_slam.estimation.state import BIASES, SIZE, TWIST, State, apart, length_of
from aquila_slam.estimation.sweep_models import IN_ORDER, USUAL_TURN, SweepModel, plausible_models

DECISIVE, NARROW = 2 * LOST, RADARS_VOTE  # leads in score: that end a rival, and that let one take over
LONGEST_TRIAL = 30  # scans
USUAL_TURN_RATE = 1.0  # rad/s, as a standard deviation
KEYFRAME_SPACING = 2 * DEGENERATE  # m


class Outcome(NamedTuple):
    estimate: Estimate
    revised: list[Estimate]
    settled: bool


class Estimator:
    """Call `estimate` for each scan after the first, and `insert` for every scan that is not lost."""

    def __init__(self, settings: Settings, first: Observation, pose: np.ndarray, model: SweepModel) -> None:
        self._unknown_twist = np.zeros((SIZE, SIZE))
        self._unknown_twist[TWIST, TWIST] = (
            np.diag(np.repeat([settings.max_speed / GATE, USUAL_TURN_RATE], 3)) ** 2
        )
        covariance = self._unknown_twist + 1e-10 * np.eye(SIZE)
        covariance[BIASES, BIASES] = (
            np.diag([*USUAL_BIASES, *BY_EYE[Unknown.YAW :], *[LEAST_ACCELERATION] * 3]) ** 2
        )
        velocity = first.doppler.velocity() if first.doppler else np.zeros(3)
        motion = Motion.steady(pose, np.r_[velocity, 0.0, 0.0, 0.0], INSTANTANEOUS)
        belief = Belief(State(first.stamp, motion, np.zeros(SIZE)[BIASES]), covariance)
        known = covariance[: TWIST.stop, : TWIST.stop].copy()
        self._keyframe = Estimate(first.stamp, motion, known, np.empty((0, 3)), 1.0, knows_twist=False)
        local_map = LocalMap(settings.max_range)
        self.hypotheses = [Hypothesis(belief, local_map, model, (self._keyframe,), first=first)]
        self._keyframes = 0
        self._skew_tried = (
            0.0 if model == IN_ORDER else math.inf
        )  # the most at which sweep models have competed

    @property
    def leader(self) -> Hypothesis:
        return self.hypotheses[0]

    def estimate(self, scan: Observation) -> Outcome:
        """A lost scan changes nothing."""
        shown = self.leader.estimates
        found = [
            new for old in self._contenders(scan) for new in old.continuations(scan, self._unknown_twist)
        ]
        if not (found := [each for each in found if each.estimate.support != Support.LOST]):
            return Outcome(replace(shown[-1], stamp=scan.stamp, fit=0.0, support=Support.LOST), [], False)
        self.hypotheses = _survivors(found)[: FINALISTS if len(shown) < LONGEST_TRIAL else 1]
        *past, estimate = self.leader.estimates
        if settled := len(self.hypotheses) == 1:
            self.hypotheses = [replace(self.leader, estimates=(estimate,), score=0.0)]
        return Outcome(
            estimate, [new for old, new in zip(shown, past, strict=True) if new is not old], settled
        )

    def insert(self, features: np.ndarray) -> None:
        """The same view again adds nothing, and lets the map and the pose slide along together."""
        latest, last = self.leader.estimate, self._keyframe
        is_new = (
            apart(last.motion.pose, latest.motion.pose) > KEYFRAME_SPACING
            or latest.stamp - last.stamp > LONGEST_COAST
        )
        if is_new or self._keyframes <= FEW or len(self.hypotheses) > 1:
            self._keyframe, self._keyframes = latest, self._keyframes + 1
            for each in self.hypotheses:
                each.local_map.insert(features, each.estimate.motion, latest.stamp)

    def _contenders(self, scan: Observation) -> list[Hypothesis]:
        """Sweep models compete at the start, and again whenever the skew is twice what it then was."""
        hypotheses, leader, skew = self.hypotheses, self.leader, _skew(self.leader)
        is_due = leader.first or skew > 2 * max(self._skew_tried, DEGENERATE)
        if is_due and len(hypotheses) == 1 and self._skew_tried < math.inf:
            others = (each for each in plausible_models(scan.span) if each != leader.sweep_model)
            hypotheses = [leader, *(replace(leader, sweep_model=each) for each in others)]
        if len(hypotheses) > 1:
            self._skew_tried = max(self._skew_tried, skew)
        return [each.dated(max(each.belief.state.stamp, scan.stamp - LONGEST_COAST)) for each in hypotheses]


def _skew(hypothesis: Hypothesis) -> float:
    """How far things move in view during a sweep."""
    return length_of(hypothesis.estimate.motion.twist) * USUAL_TURN


def _survivors(found: list[Hypothesis]) -> list[Hypothesis]:
    """Best first, each with a local map of its own. The first leads on, unless another is clearly ahead."""
    kept: list[Hypothesis] = []
    for each in sorted(found, key=lambda each: -each.score - NARROW * (each is found[0])):
        if not kept or (
            each.score > kept[0].score - DECISIVE and not any(_alike(each, other) for other in kept)
        ):
            is_shared = any(each.local_map is other.local_map for other in kept)
            kept.append(replace(each, local_map=each.local_map.copy()) if is_shared else each)
    return kept


def _alike(one: Hypothesis, other: Hypothesis) -> bool:
    sweeps_alike = one.sweep_model == other.sweep_model or max(_skew(one), _skew(other)) < DEGENERATE
    return sweeps_alike and apart(one.estimate.motion.pose, other.estimate.motion.pose) < DEGENERATE
