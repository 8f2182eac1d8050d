"""The ego velocities that a set of radar returns allows.

Traffic that keeps pace reads just like a world standing still, so the largest group of returns proves
nothing. Every consistent group is offered, and the LiDAR picks.
"""

import numpy as np

from aquila_slam.core.doppler import BEARING_NOISE, RANGE_RATE_NOISE, fit_ego_velocity
from aquila_slam.core.records import EgoVelocity

MAX_GROUPS = 3
MAX_RETURNS = 200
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
