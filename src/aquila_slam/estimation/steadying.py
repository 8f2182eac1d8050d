"""Take out of a sweep the jolts that a gyro felt, which are too quick for a steady twist to describe."""

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMNS
from aquila_slam.core.records import Sweep
from aquila_slam.core.vectors import add, cross, load, load_row, store_row
from aquila_slam.estimation.factors.imu import covers, mean_turn_rate, turned_by


def steadied(frame: Frame) -> Sweep | None:
    """As if the LiDAR had turned at its mean rate throughout. None without times, or samples for them."""
    half = frame.span / 2
    if frame.times_inferred or not covers(frame.imu, frame.stamp - half, frame.stamp + half):
        return None
    times = np.linspace(-half, half, COLUMNS)
    jolts = turned_by(frame, times) - np.outer(times, mean_turn_rate(frame))
    return frame.sweep._replace(xyz=_turned(frame["xyz"], frame["time"], half, jolts))


@kernel
def _turned(xyz: np.ndarray, times: np.ndarray, half_sweep: float, turns: np.ndarray) -> np.ndarray:
    flat, result = xyz.ravel(), np.empty(xyz.size, xyz.dtype)
    for i, time in enumerate(times):
        instant = round((min(max(time / half_sweep, -1.0), 1.0) + 1) / 2 * (len(turns) - 1))
        point = load_row(flat, i)
        store_row(result, i, add(point, cross(load(turns[instant]), point)))
    return result.reshape(-1, 3)
