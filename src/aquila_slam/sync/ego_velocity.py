"""The ego velocities that a set of radar returns allows.

Traffic that keeps pace reads just like a world standing still, so the largest group of returns proves
nothing. Every consistent group is offered, and the LiDAR picks.
"""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE, fit_ego_velocity
from aquila_slam.core.records import EgoVelocity

MAX_GROUPS = 3
MAX_RETURNS = 200
MOST_THREADS, THREAD_MEMORY = 8, 3.0  # s
AGILITY = 0.3  # m^2/s^3
SCATTER = 0.25  # m/s between the groups of successive scans, on a real ESR
GATE = 4.0  # standard deviations
SLIPS = np.radians([0.0, 4.0, -4.0, 10.0, -10.0, 25.0, -25.0, 45.0, -45.0, 70.0, -70.0, 90.0])


def ego_velocities(returns: np.ndarray, T_lidar_radar: np.ndarray) -> list[EgoVelocity]:
    """Best supported first."""
    returns = returns[:: len(returns) // MAX_RETURNS + 1]
    # Each return, taken as static, proposes a speed for each direction in which the radar might travel.
    off_course = returns["azimuth"] - SLIPS[:, None]
    cosine, passing = np.cos(off_course), np.abs(np.sin(off_course))
    speed = (-returns["range_rate"] / np.where(np.abs(cosine) > 0.2, cosine, np.nan))[:, :, None]
    miss = returns["range_rate"] + speed * cosine[:, None]
    tolerance = 2.5 * RANGE_RATE_NOISE + 3.0 * BEARING_NOISE * np.abs(speed) * passing[:, None]
    agrees = np.abs(miss) < tolerance
    # Wide tolerances and sideways travel each make chance agreement easier.
    merit = np.where(agrees, 1.0 - (miss / tolerance) ** 2, 0.0) / (1.0 + 0.5 * np.abs(SLIPS))[:, None, None]

    groups: list[EgoVelocity] = []
    unclaimed = np.ones(len(returns), bool)
    while len(groups) < MAX_GROUPS and unclaimed.any():
        group = unclaimed & agrees.reshape(-1, len(returns))[np.argmax(merit @ unclaimed)]
        if group.sum() < 2:
            break
        groups.append(fit_ego_velocity(returns[group], T_lidar_radar))
        unclaimed &= ~group
    return groups


class Thread(NamedTuple):
    """One history of speeds that the groups could add up to."""

    merit: float
    speed: float
    variance: float


class Speedometer:
    """The radar's own best guess: traffic comes and goes, but the static world is always there."""

    def __init__(self) -> None:
        self._threads: list[Thread] = []
        self._stamp = 0.0

    @property
    def speed(self) -> float:
        return self._threads[0].speed if self._threads else 0.0

    def ranked(self, groups: list[EgoVelocity], stamp: float) -> list[EgoVelocity]:
        """The same groups, the likeliest first."""
        elapsed, self._stamp = min(abs(stamp - self._stamp), THREAD_MEMORY), stamp
        fading, drift = math.exp(-elapsed / THREAD_MEMORY), AGILITY * elapsed
        waiting, continued = (
            [Thread(merit * fading, speed, variance + drift) for merit, speed, variance in self._threads],
            [],
        )
        for group in groups:
            near = [
                each
                for each in waiting
                if (each.speed - group.speed) ** 2 < GATE**2 * (each.variance + group.variance)
            ]
            thread = max(near, default=Thread(0.0, group.speed, 1e6))
            waiting = [each for each in waiting if each is not thread]
            gain = thread.variance / (thread.variance + group.variance + SCATTER**2)
            speed = thread.speed + gain * (group.speed - thread.speed)
            continued.append(
                Thread(thread.merit + math.log(group.support), speed, thread.variance * (1 - gain))
            )
        self._threads = sorted(continued + waiting, reverse=True)[:MOST_THREADS]
        return [groups[i] for i in np.argsort([-thread.merit for thread in continued], kind="stable")]
