"""Give each LiDAR scan its radar returns, in the LiDAR's frame and on its clock."""

import math
from collections import deque
from pathlib import Path

import numpy as np

from aquila_slam.core.calibration import Calibration, mounted_at
from aquila_slam.core.doppler import FRESH
from aquila_slam.core.range_image import locate
from aquila_slam.core.records import (
    LONGEST_SWEEP,
    RADAR_RETURN,
    Estimate,
    RadarScan,
    Rig,
    Scan,
    Sweep,
    SyncedScan,
)
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.calibration_file import read_calibration
from aquila_slam.sync.beams import find_beams, infer_times
from aquila_slam.sync.calibrator import Calibrator
from aquila_slam.sync.ego_velocity import Speedometer, ego_velocities
from aquila_slam.sync.returns import REPORTED, as_reported, placed

MIN_POINTS = 100
RADAR_BUFFER = 1000  # messages


class UnusableScan(Exception):
    """A scan to count and pass over. The message is the reason."""


class Synchronizer:
    def __init__(self, settings: Settings, rig: Rig) -> None:
        self._settings, self.T_base_lidar = settings, rig.T_base_lidar
        self._calibrator: Calibrator | None = None
        self._radar: deque[np.ndarray] = deque(maxlen=RADAR_BUFFER)
        self._speedometer = Speedometer()
        self._last_stamp = -math.inf
        self._intervals: deque[float] = deque(maxlen=15)
        self.mount_radar(rig.T_lidar_radar)

    @property
    def calibration(self) -> Calibration | None:
        return self._calibrator.calibration if self._calibrator else None

    def mount_radar(self, stated: np.ndarray | None) -> None:
        """Given T_lidar_radar as tf states it, which the settings override. It may come after the start."""
        settings, given = self._settings, None if stated is None else Calibration(stated)
        if settings.calibration:
            given = read_calibration(Path(settings.calibration).expanduser(), stated)
        elif settings.radar_mount is not None:
            given = Calibration(mounted_at(*settings.radar_mount, like=stated))
        self._calibrator = Calibrator(given) if given and settings.use_radar else None

    def add_radar(self, scan: RadarScan) -> None:
        if self._calibrator and len(scan.range):
            self._radar.append(as_reported(scan))

    def learn(self, estimate: Estimate) -> None:
        """The one thing that flows back: the LiDAR's motion, to calibrate the radar against."""
        if self._calibrator:
            self._calibrator.add_pose(estimate)

    def process(self, scan: Scan) -> SyncedScan:
        """Never waits for the radar: returns that come late go with the next scan."""
        sweep, usable, stamp = self._sweep_of(scan)
        if not stamp > self._last_stamp:
            raise UnusableScan("a stamp no later than the one before")
        self._intervals.append(stamp - self._last_stamp)
        self._last_stamp = stamp
        radar, velocities = np.empty(0, RADAR_RETURN), []
        if self._calibrator:
            end = stamp + max(float(sweep.time.max()), self._period() / 2)
            rows = self._take_radar(until=end + self._calibrator.calibration.delay)
            self._calibrator.add_scan(rows, sweep.xyz, stamp)
            calibration = self._calibrator.calibration
            radar = placed(rows, calibration, stamp)
            fresh = radar[(np.abs(radar["time"]) < FRESH) & (radar["range"] > 0) & calibration.trusted]
            velocities = self._speedometer.ranked(ego_velocities(fresh, calibration.T_lidar_radar), stamp)
        return SyncedScan(
            stamp, sweep, usable, scan.time is None, radar, velocities, self.T_base_lidar, self.calibration
        )

    def leftover_returns(self) -> np.ndarray:
        """Those that no scan has taken, timed against the latest."""
        if self.calibration is None:
            return np.empty(0, RADAR_RETURN)
        return placed(self._take_radar(math.inf), self.calibration, self._last_stamp)

    def _take_radar(self, until: float) -> np.ndarray:
        due = [rows for rows in self._radar if rows["stamp"][0] <= until]
        self._radar = deque((rows for rows in self._radar if rows["stamp"][0] > until), RADAR_BUFFER)
        return np.concatenate(due, dtype=REPORTED) if due else np.empty(0, REPORTED)

    def _sweep_of(self, scan: Scan) -> tuple[Sweep, np.ndarray, float]:
        xyz = np.ascontiguousarray(scan.xyz, np.float32)
        ranges = locate(xyz)[1]
        usable = (ranges >= self._settings.min_range) & (ranges <= self._settings.max_range)
        if scan.time is not None:
            usable &= np.abs(scan.time) < 2 * LONGEST_SWEEP
        chosen = np.flatnonzero(usable)
        if len(chosen) < MIN_POINTS:
            raise UnusableScan(f"fewer than {MIN_POINTS} usable points")
        xyz = xyz.take(chosen, axis=0)
        time = infer_times(xyz, self._period()) if scan.time is None else scan.time[chosen]
        middle = float(time.min() + time.max()) / 2
        intensity = np.zeros(len(xyz)) if scan.intensity is None else scan.intensity[chosen]
        beam = find_beams(xyz, ranges[chosen], None if scan.ring is None else scan.ring[chosen])
        sweep = Sweep(xyz, intensity.astype(np.float32), (time - middle).astype(np.float32), beam)
        return sweep, usable, scan.stamp + (0.0 if scan.time is None else middle)

    def _period(self) -> float:
        """The usual time between scans. A dropped scan does not lengthen the next sweep."""
        intervals = sorted(interval for interval in self._intervals if interval < LONGEST_SWEEP)
        return intervals[len(intervals) // 3] if intervals else 1.0 / self._settings.rate
