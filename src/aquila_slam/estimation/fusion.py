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
from aquila_slam.estimation.gate import FEW, GATE, MEMORY, Trust, admitted, surprise
from aquila_slam.estimation.observation import Observation
from aquila_slam.estimation.registration import UNNOTICED, Prior, Registration
from aquila_slam.estimation.state import (
    GRAVITY,
    LEVER,
    MOTION,
    POSE,
    POSITION,
    ROTATION,
    SIZE,
    TURN_ACCELERATION,
    TURN_RATE,
    VELOCITY,
    Linearized,
    State,
    Window,
)
from aquila_slam.estimation.sweep_models import USUAL_TURN

# What all of a scan's correspondences share: for each part of the motion, as much as moves a point by 5 mm.
MAP_ERROR = 0.005 / np.repeat(
    [1, LEVER, USUAL_TURN / 2, LEVER * USUAL_TURN / 2, LEVER * (USUAL_TURN / 2) ** 2 / 2], 3
)
SPEEDOMETERS = ("radar", "wheels")
BRIDGED = 1.0  # s for which a speed that was measured still holds


class Prediction(NamedTuple):
    prior: Prior
    threshold: Threshold  # how far from its mean the pose may lie


@dataclass(frozen=True)
class Belief:
    """All that the filter carries from one scan to the next."""

    state: State
    covariance: np.ndarray  # relative to the local map
    drift: np.ndarray = field(default_factory=lambda: np.zeros((SIZE, SIZE)))  # the covariance of that map
    acceleration: np.ndarray = field(default_factory=lambda: np.full(6, LEAST_ACCELERATION))  # as lately seen
    trust: Trust = field(default_factory=Trust)
    agreed: dict[str, int] = field(default_factory=dict)  # how many of each sensor's last readings did
    unmeasured_for: float = math.inf  # s since a speedometer was used
    adrift_for: float = 0.0  # s for which some direction has been held by neither anchors nor a sensor

    def used(self, sensor: str) -> bool:
        return self.agreed.get(sensor, 0) > 0 and self.trust.heeds(sensor)

    @property
    def static_returns(self) -> int:
        """How many of the radar's bore it out, up to as many as make that sure."""
        return min(self.agreed["radar"], 2 * FEW) if self.used("radar") else 0

    def zenith(self) -> tuple[np.ndarray, float]:
        """The direction against gravity in the LiDAR frame, and its variance about each level axis."""
        gravity = self.state.bias(GRAVITY)
        up, covariance = -gravity / np.linalg.norm(gravity), self.covariance[GRAVITY, GRAVITY]
        variance = (np.trace(covariance) - up @ covariance @ up) / (2 * gravity @ gravity)
        return up @ self.state.motion.pose[:3, :3], float(variance)

    def predicted(self, scan: Observation, coasting: Motion) -> Prediction:
        """From the twist so far, which leads to `coasting`, and from the sensors that agree with that."""
        now = State(scan.stamp, coasting, self.state.biases)
        window = self._window(now, self._smoothness(scan, now))
        heeded = [each for each in scan.factors if self.trust.heeds(each.sensor)]
        factors = admitted(heeded, window, self.state, now)
        window = window.plus(*factors.values())
        has_speed = self.unmeasured_for < BRIDGED or not factors.keys().isdisjoint(SPEEDOMETERS)
        rows, variances = slice(SIZE, SIZE + MOTION.stop), window.step_covariance().diagonal()
        return Prediction(
            Prior(window.latest().motion, np.linalg.inv(window.covariance[rows, rows]), has_speed),
            (GATE * math.sqrt(variances[:3].max()), GATE * math.sqrt(variances[3:].max())),
        )

    def updated(self, scan: Observation, registration: Registration) -> Self:
        """Each sensor is judged by the anchors alone, and set aside only where they hold every direction."""
        now = State(scan.stamp, registration.motion, self.state.biases)
        window = self._window(now, _forgiving(self._smoothness(scan, now)))
        judge = window.plus_lidar(_sharing(self._map_error(now), registration.anchors))
        factors = admitted(scan.factors, judge, self.state, now)
        agreed = {each.sensor: 0 for each in scan.factors}
        agreed |= {sensor: len(factor.residuals) for sensor, factor in factors.items()}
        trust = self.trust if len(registration.degenerate) else self.trust.after(agreed)
        heeded = {sensor: factors[sensor] for sensor in factors if trust.heeds(sensor)}
        if scan.is_quiet:  # a smooth enough ride feels the same, so it must suit the other sensors too
            still = Standstill().linearize(self.state, now)
            heeded |= {"standstill": still} if surprise(still, judge.plus(*heeded.values())) < 1 else {}
        window = window.plus(*heeded.values()).plus_lidar(registration.equations)
        state, elapsed = window.latest(), scan.stamp - self.state.stamp
        covariance = window.covariance[SIZE:, SIZE:]
        relative = _relative_to_map(covariance, registration.anchors)
        return replace(
            self,
            state=state,
            covariance=relative,
            drift=window.carried(self.drift) + covariance - relative,
            acceleration=self._acceleration_after(state),
            trust=trust,
            agreed=agreed,
            unmeasured_for=self.unmeasured_for + elapsed if heeded.keys().isdisjoint(SPEEDOMETERS) else 0.0,
            adrift_for=self._adrift_after(elapsed, registration, heeded),
        )

    def _adrift_after(
        self, elapsed: float, registration: Registration, heeded: dict[str, Linearized]
    ) -> float:
        """Anchors end a drift at once. A speed says nothing of the scans before, so most need one."""
        if _is_held(registration, {}):
            return 0.0
        change = -elapsed if _is_held(registration, heeded) else elapsed
        return min(max(self.adrift_for + change, 0.0), 1.5 * BRIDGED)

    def _map_error(self, now: State) -> np.ndarray:
        """Jolts warp each sweep, and so the map. The rougher the ride, the worse a judge of turns it is."""
        jolting = np.maximum(self.acceleration, abs(self._acceleration_to(now)))[3:].max()
        error = MAP_ERROR.copy()
        error[np.r_[ROTATION, TURN_RATE, TURN_ACCELERATION]] *= jolting / LEAST_ACCELERATION
        return error

    def _acceleration_to(self, now: State) -> np.ndarray:
        return (now.motion.twist - self.state.motion.twist) / (now.stamp - self.state.stamp)

    def _acceleration_after(self, now: State) -> np.ndarray:
        variance = (
            np.minimum(abs(self._acceleration_to(now)), GATE * self.acceleration) ** 2 + LEAST_ACCELERATION**2
        )
        return np.sqrt(self.acceleration**2 + (variance - self.acceleration**2) / MEMORY)

    def _smoothness(self, scan: Observation, now: State) -> Linearized:
        return Smoothness(
            np.maximum(self.acceleration, scan.shaking), now.stamp - self.state.stamp
        ).linearize(self.state, now)

    def _window(self, now: State, smoothness: Linearized) -> Window:
        return Window.opened(self.state, self._information, now).plus(smoothness)

    @functools.cached_property
    def _information(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)


def _relative_to_map(covariance: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Where no anchor holds the pose, the map is laid down from it, and so drifts with it.

    Else, down a corridor, the faintest correspondence would outweigh all that the radar has measured.
    """
    strength, directions = np.linalg.eigh(anchors[POSE, POSE])
    free, shrink = directions[:, strength < UNNOTICED[-1] ** -2], np.eye(SIZE)
    shrink[POSE, POSE] -= free @ free.T / MEMORY
    return shrink @ covariance @ shrink.T


def _is_held(registration: Registration, factors: dict[str, Linearized]) -> bool:
    """Whether other sensors measure the motion in each direction that the LiDAR leaves free."""
    speeds = [
        factors[name].jacobian[:, :, VELOCITY].sum(axis=1)
        for name in factors.keys() - {"accelerometer", "grip"}
    ]
    sensitivity = np.vstack([np.zeros(3), *speeds]) @ registration.degenerate.T
    shifts_freely = (np.linalg.eigvalsh(sensitivity.T @ sensitivity) < 1).any()
    return not (shifts_freely or (registration.turns_freely and "gyro" not in factors))


def _forgiving(smoothness: Linearized) -> Linearized:
    """With robust weights (Cauchy), so that a jolt or a sudden turn is the LiDAR's to judge."""
    weights = (1 + (smoothness.residuals / GATE) ** 2) ** -0.5
    weights[POSITION] = 1.0  # or the velocity could part from the poses for good
    return Linearized(smoothness.residuals * weights, smoothness.jacobian * weights[:, None, None])


def _sharing(error: np.ndarray, equations: np.ndarray) -> np.ndarray:
    """Thousands of correspondences would claim a precision that the map does not have."""
    return np.linalg.solve(np.eye(RESIDUAL) + equations[:, :RESIDUAL] * error**2, equations)
