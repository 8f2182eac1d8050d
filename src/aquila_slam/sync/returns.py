"""Radar returns, put into the LiDAR's frame and onto its clock."""

import numpy as np

from aquila_slam.core.calibration import Calibration, Unknown
from aquila_slam.core.doppler import MOUNT_YAW_ERROR
from aquila_slam.core.records import RADAR_RETURN, RadarScan
from aquila_slam.core.tables import table

REPORTED = np.dtype(
    [(name, "f8") for name in ("stamp", "index", "range", "azimuth", "elevation", "range_rate", "on_anchor")]
)
LIMITS = {"range": 1000.0, "azimuth": 7.0, "elevation": 2.0, "range_rate": 200.0}


def as_reported(scan: RadarScan) -> np.ndarray:
    """A return with any impossible value keeps its row, but has no range."""
    rows = table(REPORTED, len(scan.range), stamp=scan.stamp, index=np.arange(len(scan.range)))
    for name in LIMITS:
        rows[name] = getattr(scan, name)
    rows["elevation"][np.isnan(scan.elevation)] = 0.0  # many radars measure none
    within = [np.abs(rows[name]) < limit for name, limit in LIMITS.items()]
    possible = np.all(within, axis=0) & (rows["range"] > 0)
    for name in LIMITS:
        rows[name][~possible] = 0.0
    return rows


def lines_of_sight(rows: np.ndarray, azimuth_factor: float) -> np.ndarray:
    """Unit vectors in the radar's frame."""
    azimuth, level = azimuth_factor * rows["azimuth"], np.cos(rows["elevation"])
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(rows["elevation"])]).T


def placed(rows: np.ndarray, calibration: Calibration, sweep_stamp: float) -> np.ndarray:
    mount, (azimuth_factor, doppler_factor) = calibration.T_lidar_radar, calibration.factors
    return table(
        RADAR_RETURN,
        len(rows),
        stamp=rows["stamp"],
        index=rows["index"],
        range=rows["range"],
        azimuth=azimuth_factor * rows["azimuth"],
        range_rate=doppler_factor * rows["range_rate"],
        time=rows["stamp"] - calibration.delay - sweep_stamp,
        origin=mount[:3, 3],
        direction=lines_of_sight(rows, azimuth_factor) @ mount[:3, :3].T,
        yaw_error=min(3 * calibration.deviations[Unknown.YAW], MOUNT_YAW_ERROR),
    )
