"""The radar's delay, from the jolts that both it and an IMU feel."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import RANGE_RATE_NOISE
from aquila_slam.sync.jolts import STEP
from aquila_slam.sync.mount_fit import OUTLIER, Echoes, Path, Series, terms_of

ENOUGH_TO_TIME = 500  # returns


def delay_by_jolts(
    echoes: Echoes, path: Path, T_lidar_radar: np.ndarray, delay: float, deviation: float
) -> tuple[float, float]:
    """The mean and deviation of the delay, from a first guess at both and from how well the jolts line up.

    One jolt is much like the next, so no descent finds it: every delay is tried.
    """
    echoes = Echoes(*(each[:: len(echoes.stamps) // ENOUGH_TO_TIME + 1] for each in echoes))
    terms, delays = terms_of(echoes, path, T_lidar_radar, delay, False), np.arange(0, 4 * deviation, STEP / 2)
    delays = delay + np.r_[-delays[:0:-1], delays]
    to_radar = se3.adjoint(np.linalg.inv(T_lidar_radar)).T[:, :3]
    jolts = Series(path.jolts.stamps, path.jolts.twists @ to_radar).at(echoes.stamps[:, None] - delays)
    errors = terms.error + (jolts * echoes.sight).sum(axis=-1)
    costs = np.log1p(errors**2 / (OUTLIER * RANGE_RATE_NOISE) ** 2).sum(axis=1)
    costs += ((delays - delay) / deviation) ** 2 / 2
    weights = np.exp(costs.min() - costs)
    mean = np.average(delays, weights=weights)
    return mean, np.average((delays - mean) ** 2, weights=weights) ** 0.5
