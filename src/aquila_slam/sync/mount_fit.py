"""Fit the radar's mount and delay, so that static returns read what the LiDAR's own motion predicts."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.calibration import Unknown
from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE
from aquila_slam.sync.jolts import STEP, jolts

JOLT, SMOOTHING = 0.08, 0.25  # s to each side, over which velocities and their rates of change are taken
# Below these, a turn or a change of speed is the odometry's noise, and would feign information.
LEAST_SPEED, LEAST_TURN_RATE, LEAST_ACCELERATION = 0.3, 0.1, 0.25
OUTLIER = 2.0  # standard deviations
GATE = 1.75  # times as far
SPELL = 1.0  # s within which returns share their errors


class Series(NamedTuple):
    stamps: np.ndarray
    twists: np.ndarray

    def at(self, stamps: np.ndarray) -> np.ndarray:
        return np.array([np.interp(stamps, self.stamps, component) for component in self.twists.T]).T


class Path(NamedTuple):
    """The LiDAR's twist, from successive poses, which are `sound` where its geometry fixed them."""

    twist: Series
    jolts: Series  # what that is too smooth to show
    mean: Series  # smoother still
    rate: Series  # at which the mean changes
    sound: np.ndarray

    @staticmethod
    def through(stamps: np.ndarray, twists: np.ndarray, sound: np.ndarray, imu: np.ndarray) -> "Path":
        def fitted(width: float) -> tuple[Series, Series]:
            lags = stamps - stamps[:, None]
            weights = np.exp(-((lags / width) ** 2) / 2) * (sound + 1e-6)
            weights /= weights.sum(axis=1, keepdims=True)
            lags -= (weights * lags).sum(axis=1, keepdims=True)
            rates = (weights * lags) @ twists / ((weights * lags**2).sum(axis=1, keepdims=True) + 1e-9)
            return Series(stamps, weights @ twists), Series(stamps, rates)

        return Path(fitted(JOLT)[0], Series(*jolts(imu, JOLT)), *fitted(SMOOTHING), sound)

    def covers(self, stamps: np.ndarray) -> np.ndarray:
        around = stamps + np.linspace(-SMOOTHING, SMOOTHING, 5)[:, None]
        return np.interp(around, self.twist.stamps, self.sound, 0, 0).min(axis=0) > 0.999


class Echoes(NamedTuple):
    stamps: np.ndarray
    sight: np.ndarray  # in the radar's frame
    range_rates: np.ndarray
    on_anchor: np.ndarray


class Terms(NamedTuple):
    """For each return, were it static."""

    error: np.ndarray  # m/s
    predicted: np.ndarray  # its range rate
    noise: np.ndarray  # as a variance
    jacobian: np.ndarray  # of the error, by `Unknown`


def shifted(T_lidar_radar: np.ndarray, change: np.ndarray) -> np.ndarray:
    return T_lidar_radar @ se3.from_parts(
        (change[Unknown.X], change[Unknown.Y], 0.0), (0.0, 0.0, change[Unknown.YAW])
    )


def terms_of(echoes: Echoes, path: Path, T_lidar_radar: np.ndarray, delay: float, in_step: bool) -> Terms:
    """Jolts are followed once the delay is `in_step` with them. Until then they are noise."""
    to_radar, stamps = se3.adjoint(np.linalg.inv(T_lidar_radar)).T, echoes.stamps - delay
    twist, mean, change = (each.at(stamps) @ to_radar for each in (path.twist, path.mean, path.rate))
    # What pulls away with the robot reads nearly as static, and would pass for a delay.
    change *= (np.abs(change[:, :1]) > LEAST_ACCELERATION) & echoes.on_anchor[:, None]
    if in_step:
        before, jolt, after = (path.jolts.at(stamps + step) @ to_radar for step in (-2 * STEP, 0.0, 2 * STEP))
        twist, change = twist + jolt, change + (after - before) / (4 * STEP)
    ahead, left, _ = echoes.sight.T
    predicted, passing = -(echoes.sight * twist[:, :3]).sum(axis=1), ahead * mean[:, 1] - left * mean[:, 0]
    turn = mean[:, 5] * (np.abs(mean[:, 5]) > LEAST_TURN_RATE)
    jacobian = [
        turn * left,
        -turn * ahead,
        passing * (np.hypot(mean[:, 0], mean[:, 1]) > LEAST_SPEED),
        -(echoes.sight[:, :2] * change[:, :2]).sum(axis=1),
    ]
    noise = RANGE_RATE_NOISE**2 + (BEARING_NOISE * passing) ** 2
    if not in_step:
        noise += echoes.sight**2 @ (path.jolts.twists @ to_radar[:, :3]).var(axis=0)
    # What keeps pace would read as static to a radar that faced sideways, and must not turn it that way.
    pacing = (np.abs(mean[:, 0]) > LEAST_SPEED / 2) & (echoes.range_rates * predicted < predicted**2 / 2)
    doubtful = ~echoes.on_anchor & (pacing | (np.abs(predicted) < 3 * LEAST_SPEED))
    return Terms(echoes.range_rates - predicted, predicted, noise, (np.array(jacobian) * ~doubtful).T)


class Information(NamedTuple):
    """Normal equations for the change from the given mount, and how much their gradient scatters."""

    hessian: np.ndarray
    target: np.ndarray
    scatter: np.ndarray

    @staticmethod
    def prior(deviations: np.ndarray, change: np.ndarray) -> "Information":
        return Information(np.diag(deviations**-2), change / deviations**2, np.diag(deviations**-2))

    def plus(
        self, terms: Terms, stamps: np.ndarray, change: np.ndarray, covariance: np.ndarray
    ) -> "Information":
        """`covariance` is the covariance of `change`. The less is known, the more returns may be static."""
        tolerance = OUTLIER**2 * (terms.noise + ((terms.jacobian @ covariance) * terms.jacobian).sum(axis=1))
        # Beyond the gate a return has no say at all: thousands from a convoy would add up to a pull.
        weight = (tolerance / (tolerance + terms.error**2)) ** 2 * (terms.error**2 < GATE**2 * tolerance)
        weighted = terms.jacobian.T * weight / terms.noise
        spells = np.unique(stamps // SPELL, return_inverse=True)[1]
        pulls = np.array([np.bincount(spells, each * terms.error) for each in weighted]).reshape(
            len(Unknown), -1
        )
        hessian = weighted @ terms.jacobian
        target = hessian @ change - pulls.sum(axis=1)
        return Information(
            self.hessian + hessian, self.target + target, self.scatter + hessian + pulls @ pulls.T
        )

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """The change, and its covariance."""
        inverse = np.linalg.inv(self.hessian)
        return inverse @ self.target, inverse @ self.scatter @ inverse
