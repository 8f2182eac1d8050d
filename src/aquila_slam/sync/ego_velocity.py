"""The ego velocities that a set of radar returns allows.

Traffic that keeps pace reads just like a world standing still, so the largest group of returns proves
nothing. Every consistent group is offered, and the LiDAR picks.
"""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE, fit_ego_velocity
from aquila_slam.core.jit import inlined, kernel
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
    groups = _grouped(returns)
    return [
        fit_ego_velocity(returns[groups == group], T_lidar_radar)
        for group in range(groups.max(initial=-1) + 1)
    ]


@kernel
def _grouped(returns: np.ndarray) -> np.ndarray:
    """Each return's group, or -1."""
    groups, cosines = np.full(len(returns), -1), np.empty((len(SLIPS), len(returns)))
    for slip in range(len(SLIPS)):
        for i, echo in enumerate(returns):
            cosines[slip, i] = math.cos(echo.azimuth - SLIPS[slip])
    for group in range(MAX_GROUPS):
        most, best_slip, best_speed = 0.0, 0, math.nan
        # Each return, taken as static, proposes a speed for each direction in which the radar might travel.
        for slip in range(len(SLIPS)):
            for proposer, cosine in enumerate(cosines[slip]):
                speed, merit = -returns[proposer].range_rate / cosine, 0.0
                for i in range(len(returns) if abs(cosine) > 0.2 else 0):
                    merit += (groups[i] < 0) * _agreement(returns[i].range_rate, cosines[slip, i], speed)
                merit /= 1.0 + 0.5 * abs(SLIPS[slip])  # sideways travel makes chance agreement easier
                if merit > most:
                    most, best_slip, best_speed = merit, slip, speed
        members = [
            i
            for i, echo in enumerate(returns)
            if groups[i] < 0 and _agreement(echo.range_rate, cosines[best_slip, i], best_speed) > 0
        ]
        if len(members) < 2:
            break
        for i in members:
            groups[i] = group
    return groups


@inlined
def _agreement(range_rate: float, cosine: float, speed: float) -> float:
    """From 0 to 1, for a return at that cosine from the direction of travel."""
    tolerance = 2.5 * RANGE_RATE_NOISE + 3.0 * BEARING_NOISE * abs(speed) * math.sqrt(1.0 - cosine**2)
    agreement = 1.0 - ((range_rate + speed * cosine) / tolerance) ** 2
    return agreement if agreement > 0 else 0.0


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
        waiting = [
            Thread(merit * fading, speed, variance + drift) for merit, speed, variance in self._threads
        ]
        continued = []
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
