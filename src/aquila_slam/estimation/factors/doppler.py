"""A radar return on an anchor is static, so its range rate measures the robot's own velocity."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.calibration import Calibration, Unknown
from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE
from aquila_slam.estimation.gate import GATE
from aquila_slam.estimation.state import (
    BEFORE,
    NOW,
    RADAR_DELAY,
    RADAR_YAW,
    TWIST,
    Factor,
    Linearized,
    State,
    blank,
)

SHARED_NOISE = 0.04  # m/s, left by late stamps however many returns agree
MOST_RETURNS = 40


class Doppler(NamedTuple):
    """The state's yaw and delay count from the calibration as it was given, before anything was learnt."""

    returns: np.ndarray  # of RADAR_RETURN
    calibration: Calibration
    acceleration: np.ndarray  # the robot's, of late
    speed: float  # roughly the robot's
    sensor: str = "radar"

    def velocity(self) -> np.ndarray:
        """A first guess, if the robot drives the way that the radar faces."""
        return self.speed * self.calibration.T_lidar_radar[:3, 0]

    def linearize(self, before: State, now: State) -> Linearized:
        returns, lever = self.returns, se3.hat(self.returns["origin"][0])
        by_yaw = returns["direction"] @ se3.hat(self.calibration.T_lidar_radar[:3, 2]).T
        yaw = now.bias(RADAR_YAW) - self.calibration.learnt[Unknown.YAW]
        delay = now.bias(RADAR_DELAY) - self.calibration.learnt[Unknown.DELAY]
        direction = np.cos(yaw) * returns["direction"] + np.sin(yaw) * by_yaw
        by_yaw = np.cos(yaw) * by_yaw - np.sin(yaw) * returns["direction"]
        by_twist = np.hstack([np.eye(3), -lever])  # v + omega x p
        earlier = np.clip(-returns["time"] / (now.stamp - before.stamp), -1, 1)[:, None]
        velocities = (now.motion.twist + earlier * (before.motion.twist - now.motion.twist)) @ by_twist.T
        velocities -= delay * self.acceleration
        jacobian, along = blank(len(returns)), direction @ by_twist
        jacobian[:, BEFORE, TWIST], jacobian[:, NOW, TWIST] = earlier * along, (1 - earlier) * along
        jacobian[:, NOW, RADAR_YAW] = (by_yaw * velocities).sum(axis=1, keepdims=True)
        jacobian[:, NOW, RADAR_DELAY] = -direction @ self.acceleration[:, None]
        residuals = returns["range_rate"] + (direction * velocities).sum(axis=1)
        own = RANGE_RATE_NOISE**2 + (BEARING_NOISE * self.speed * np.sin(returns["azimuth"])) ** 2
        return Linearized(residuals, jacobian).whitened(np.diag(own) + SHARED_NOISE**2)


def doppler_factors(returns: np.ndarray, calibration: Calibration, acceleration: np.ndarray) -> list[Factor]:
    """One for each speed that many of the returns on anchors agree on, the likeliest first.

    Clutter agrees on none. Someone who brushes a wall does, and at times outnumbers it.
    """
    if not len(returns):
        return []
    returns = returns[:: len(returns) // MOST_RETURNS + 1]
    speeds = -returns["range_rate"] / np.cos(returns["azimuth"])
    bearing_error = returns["yaw_error"] + GATE * BEARING_NOISE
    tolerance = GATE * RANGE_RATE_NOISE + np.abs(speeds[:, None] * np.sin(returns["azimuth"])) * bearing_error
    misses = (returns["range_rate"] + speeds[:, None] * np.cos(returns["azimuth"])) / tolerance
    votes, factors = np.maximum(1 - misses**2, 0), list[Factor]()
    least = max(votes.sum(axis=1).max() / 2, 1.0)
    while votes.sum(axis=1).max() > least or not factors:
        best = votes.sum(axis=1).argmax()
        factors.append(Doppler(returns[votes[best] > 0], calibration, acceleration, float(speeds[best])))
        votes[:, votes[best] > 0] = 0
    return factors
