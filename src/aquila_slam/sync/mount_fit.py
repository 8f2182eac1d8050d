"""Fit the radar's mount and delay, so that static returns read what the LiDAR's own motion predicts."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.calibration import Unknown
from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE

SMOOTHING = 0.15  # s to each side, over which rates of change are taken
# Below these, a turn or a change of speed is the odometry's noise, and would feign information.
LEAST_SPEED, LEAST_TURN_RATE, LEAST_ACCELERATION = 0.3, 0.1, 0.25
OUTLIER = 2.0  # standard deviations
GATE = 1.75  # times as far
SPELL = 1.0  # s within which returns share their errors


class Path(NamedTuple):
    """The LiDAR's twists, between successive poses that its geometry fixed."""

    stamps: np.ndarray
    twists: np.ndarray
    sound: np.ndarray

    def at(self, stamps: np.ndarray) -> np.ndarray:
        return np.array([np.interp(stamps, self.stamps, component) for component in self.twists.T]).T

    def covers(self, stamps: np.ndarray) -> np.ndarray:
        around = stamps + SMOOTHING * np.array([[-1], [0], [1]])
        return np.interp(around, self.stamps, self.sound, 0, 0).min(axis=0) > 0.999


class Echoes(NamedTuple):
    stamps: np.ndarray
    sight: np.ndarray  # in the radar's frame
    range_rates: np.ndarray


class Terms(NamedTuple):
    """For each return, were it static."""

    error: np.ndarray  # m/s
    predicted: np.ndarray  # its range rate
    noise: np.ndarray  # as a variance
    slopes: np.ndarray  # of the error, by `Unknown`


def shifted(T_lidar_radar: np.ndarray, change: np.ndarray) -> np.ndarray:
    return T_lidar_radar @ se3.from_parts(
        (change[Unknown.X], change[Unknown.Y], 0.0), (0.0, 0.0, change[Unknown.YAW])
    )


def terms_of(echoes: Echoes, path: Path, T_lidar_radar: np.ndarray, delay: float) -> Terms:
    to_radar = se3.adjoint(np.linalg.inv(T_lidar_radar))
    path = path._replace(twists=path.twists @ to_radar.T)
    before, twist, after = (path.at(echoes.stamps - delay + step) for step in (-SMOOTHING, 0.0, SMOOTHING))
    mean, change = (before + twist + after) / 3, (after - before)[:, :3] / (2 * SMOOTHING)
    ahead, left, _ = echoes.sight.T
    predicted, passing = -(echoes.sight * twist[:, :3]).sum(axis=1), ahead * mean[:, 1] - left * mean[:, 0]
    turn = mean[:, 5] * (np.abs(mean[:, 5]) > LEAST_TURN_RATE)
    slopes = [
        turn * left,
        -turn * ahead,
        passing * (np.hypot(mean[:, 0], mean[:, 1]) > LEAST_SPEED),
        -(echoes.sight[:, :2] * change[:, :2]).sum(axis=1) * (np.abs(change[:, 0]) > LEAST_ACCELERATION),
    ]
    noise = RANGE_RATE_NOISE**2 + (BEARING_NOISE * passing) ** 2
    # What keeps pace would read as static to a radar that faced sideways, and must not turn it that way.
    pacing = (np.abs(mean[:, 0]) > LEAST_SPEED / 2) & (echoes.range_rates * predicted < predicted**2 / 2)
    return Terms(echoes.range_rates - predicted, predicted, noise, (np.array(slopes) * ~pacing).T)


class Information(NamedTuple):
    """Normal equations for the change from the given mount, and how much their gradient scatters."""

    hessian: np.ndarray
    target: np.ndarray
    scatter: np.ndarray

    @staticmethod
    def prior(deviations: np.ndarray, change: np.ndarray) -> "Information":
        return Information(np.diag(deviations**-2), change / deviations**2, np.diag(deviations**-2))

    def plus(self, terms: Terms, stamps: np.ndarray, change: np.ndarray, doubt: np.ndarray) -> "Information":
        """`doubt` is the covariance of `change`. The less is known, the more returns may be static."""
        tolerance = OUTLIER**2 * (terms.noise + ((terms.slopes @ doubt) * terms.slopes).sum(axis=1))
        # Beyond the gate a return has no say at all: thousands from a convoy would add up to a pull.
        belief = (tolerance / (tolerance + terms.error**2)) ** 2 * (terms.error**2 < GATE**2 * tolerance)
        weighted = terms.slopes.T * belief / terms.noise
        spells = np.unique(stamps // SPELL, return_inverse=True)[1]
        pulls = np.array([np.bincount(spells, each * terms.error) for each in weighted]).reshape(
            len(Unknown), -1
        )
        hessian = weighted @ terms.slopes
        target = hessian @ change - pulls.sum(axis=1)
        return Information(
            self.hessian + hessian, self.target + target, self.scatter + hessian + 2 * pulls @ pulls.T
        )

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """The change, and its covariance."""
        inverse = np.linalg.inv(self.hessian)
        return inverse @ self.target, inverse @ self.scatter @ inverse
