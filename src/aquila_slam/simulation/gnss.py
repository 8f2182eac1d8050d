"""A GNSS receiver on a mast."""

import numpy as np
import pymap3d

from aquila_slam.core import se3
from aquila_slam.simulation.robot import Robot

T_BASE_ANTENNA = se3.from_parts((-0.3, 0.2, 1.5), (0, 0, 0))
ORIGIN, HEADING = (48.0, 11.0, 500.0), 0.7  # of the world: in WGS 84, and its x axis from east
PERIOD, NOISE = 0.2, 2.0  # s; m along each axis


def gnss_readings(robot: Robot, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Times, and rows of latitude, longitude and altitude."""
    times = np.arange(0.0, robot.times[-1], PERIOD)
    places = (se3.from_parts((0, 0, 0), (0, 0, HEADING)) @ robot.poses(times) @ T_BASE_ANTENNA)[:, :3, 3]
    return times, np.column_stack(
        pymap3d.enu2geodetic(*(places + rng.normal(0, NOISE, places.shape)).T, *ORIGIN)
    )
