"""One step of the filter: predict, register the scan, and fuse the sensors that the anchors bear out."""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from aquila_slam.core.motion import Motion
from aquila_slam.estimation.factors.lidar import RESIDUAL, Threshold
from aquila_slam.estimation.factors.smoothness import LEAST_ACCELERATION, Smoothness
from aquila_slam.estimation.factors.standstill import Standstill
from aquila_slam.estimation.gate import GATE, MEMORY, Trust, surprise
from aquila_slam.estimation.observation import Observation
from aquila_slam.estimation.registration import Prior, Registration
from aquila_slam.estimation.state import LEVER, MOTION, POSITION, SIZE, Linearized, State, Window
from aquila_slam.estimation.sweep_models import USUAL_TURN

# What all of a scan's correspondences share: for each part of the motion, as much as moves a point by 5 mm.
MAP_ERROR = 0.005 / np.repeat(
    [1, LEVER, USUAL_TURN / 2, LEVER * USUAL_TURN / 2, LEVER * (USUAL_TURN / 2) ** 2 / 2], 3
)
SKEW_ERROR = MAP_ERROR * np.repeat([0, 0, 1, 0, 0], 3)  # a wrong velocity suits a map that it has skewed
SPEEDOMETERS = ("radar", "wheels")


class Prediction(NamedTuple):
    prior: Prior
    threshold: Threshold  # how far from its mean the pose may lie


@dataclass(frozen=True)
class Belief:
    """All that the filter carries from one scan to the next."""

    state: State
    covariance: np.ndarray
    acceleration: np.ndarray = field(default_factory=lambda: np.full(6, LEAST_ACCELERATION))  # as lately seen
    trust: Trust = field(default_factory=Trust)
    agreed: dict[str, bool] = field(default_factory=dict)  # which sensors did, in the last scan

    def used(self, sensor: str) -> bool:
        return self.agreed.get(sensor, False) and self.trust.heeds(sensor)

    def predicted(self, scan: Observation, coasting: Motion) -> Prediction:
        """From the twist so far, which leads to `coasting`, and from the sensors that agree with that."""
        now = State(scan.stamp, coasting, self.state.biases)
        window = self._window(now, self._smoothness(scan, now))
        factors = {
            each.sensor: each.linearize(self.state, now)
            for each in scan.factors
            if self.trust.heeds(each.sensor)
        }
        factors = {sensor: factor for sensor, factor in factors.items() if surprise(factor, window) < 1}
        window = window.plus(*factors.values())
        has_speed = any(sensor in factors or self.used(sensor) for sensor in SPEEDOMETERS)
        rows, variances = slice(SIZE, SIZE + MOTION.stop), window.step_covariance().diagonal()
        return Prediction(
            Prior(window.latest().motion, np.linalg.inv(window.covariance[rows, rows]), has_speed),
            (GATE * math.sqrt(variances[:3].max()), GATE * math.sqrt(variances[3:].max())),
        )

    def updated(self, scan: Observation, registration: Registration) -> Self:
        """Each sensor is judged by the anchors alone, and set aside only where they hold every direction."""
        now = State(scan.stamp, registration.motion, self.state.biases)
        window = self._window(now, _forgiving(self._smoothness(scan, now)))
        judge = window.plus_lidar(_sharing(MAP_ERROR, registration.anchors))
        factors = {each.sensor: each.linearize(self.state, now) for each in scan.factors}
        agreed = {sensor: surprise(factor, judge) < 1 for sensor, factor in factors.items()}
        trust = self.trust if len(registration.degenerate) else self.trust.after(agreed)
        heeded = [factors[sensor] for sensor in factors if agreed[sensor] and trust.heeds(sensor)]
        # A smooth enough ride feels like a standstill, so that must suit the other sensors too.
        if (
            scan.is_quiet
            and surprise(still := Standstill().linearize(self.state, now), judge.plus(*heeded)) < 1
        ):
            heeded.append(still)
        window = window.plus(*heeded).plus_lidar(_sharing(SKEW_ERROR, registration.equations))
        state = window.latest()
        seen = (state.motion.twist - self.state.motion.twist) / (scan.stamp - self.state.stamp)
        seen = np.minimum(np.abs(seen), GATE * self.acceleration)
        variance = self.acceleration**2 + (seen**2 + LEAST_ACCELERATION**2 - self.acceleration**2) / MEMORY
        covariance = window.covariance[SIZE:, SIZE:]
        return replace(
            self, state=state, covariance=covariance, acceleration=variance**0.5, trust=trust, agreed=agreed
        )

    def _smoothness(self, scan: Observation, now: State) -> Linearized:
        return Smoothness(
            np.maximum(self.acceleration, scan.shaking), now.stamp - self.state.stamp
        ).linearize(self.state, now)

    def _window(self, now: State, smoothness: Linearized) -> Window:
        return Window.opened(self.state, self._information, now).plus(smoothness)

    @functools.cached_property
    def _information(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)


def _forgiving(smoothness: Linearized) -> Linearized:
    """With robust weights (Cauchy), so that a jolt or a sudden turn is the LiDAR's to judge."""
    weights = (1 + (smoothness.residuals / GATE) ** 2) ** -0.5
    weights[POSITION] = 1.0  # or the velocity could part from the poses for good
    return Linearized(smoothness.residuals * weights, smoothness.jacobian * weights[:, None, None])


def _sharing(error: np.ndarray, equations: np.ndarray) -> np.ndarray:
    """Thousands of correspondences would claim a precision that the map does not have."""
    return np.linalg.solve(np.eye(RESIDUAL) + equations[:, :RESIDUAL] * error**2, equations)
