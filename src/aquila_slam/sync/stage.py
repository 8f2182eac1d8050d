"""Give each LiDAR scan its radar returns, in the LiDAR's frame and on its clock."""

import math
from collections import deque

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import FRESH
from aquila_slam.core.range_image import locate
from aquila_slam.core.records import LONGEST_SWEEP, RADAR_RETURN, RadarScan, Rig, Scan, Sweep, SyncedScan
from aquila_slam.core.settings import Settings
from aquila_slam.sync.beams import find_beams, infer_times
from aquila_slam.sync.ego_velocity import ego_velocities

MIN_POINTS = 100
RADAR_BUFFER = 1000  # messages


class UnusableScan(Exception):
    """A scan to count and pass over. The message is the reason."""


class Synchronizer:
    def __init__(self, settings: Settings, rig: Rig) -> None:
        self._settings = settings
        T_lidar_radar = rig.T_lidar_radar if settings.use_radar else None
        if settings.use_radar and settings.radar_mount is not None:
            *position, yaw = settings.radar_mount
            T_lidar_radar = se3.from_parts(position, (0.0, 0.0, yaw))
        self._rig = Rig(rig.T_base_lidar, T_lidar_radar)
        self._radar: deque[np.ndarray] = deque(maxlen=RADAR_BUFFER)
        self._last_stamp = -math.inf
        self._intervals: deque[float] = deque(maxlen=15)

    @property
    def needs_radar_mount(self) -> bool:
        return self._settings.use_radar and self._rig.T_lidar_radar is None

    def mount_radar(self, T_lidar_radar: np.ndarray | None) -> None:
        """For a radar that appears after the start."""
        self._rig = Rig(self._rig.T_base_lidar, T_lidar_radar)

    def add_radar(self, scan: RadarScan) -> None:
        if self._rig.T_lidar_radar is not None and len(scan.range):
            self._radar.append(_in_lidar_frame(scan, self._rig.T_lidar_radar))

    def process(self, scan: Scan) -> SyncedScan:
        """Never waits for the radar: returns that come late go with the next scan."""
        sweep, usable, stamp = self._sweep_of(scan)
        if not stamp > self._last_stamp:
            raise UnusableScan("a stamp no later than the one before")
        self._intervals.append(stamp - self._last_stamp)
        self._last_stamp = stamp
        radar = self.take_radar(until=stamp + max(float(sweep.time.max()), self._period() / 2))
        fresh = radar[(np.abs(radar["time"]) < FRESH) & np.isfinite(radar["range_rate"] + radar["azimuth"])]
        velocities = [] if self._rig.T_lidar_radar is None else ego_velocities(fresh, self._rig.T_lidar_radar)
        return SyncedScan(stamp, sweep, usable, scan.time is None, radar, velocities, self._rig)

    def take_radar(self, until: float = math.inf) -> np.ndarray:
        """The buffered returns stamped up to `until`, timed against the latest sweep."""
        due = [returns for returns in self._radar if returns["stamp"][0] <= until]
        self._radar = deque((returns for returns in self._radar if returns["stamp"][0] > until), RADAR_BUFFER)
        radar = np.concatenate(due, dtype=RADAR_RETURN) if due else np.empty(0, RADAR_RETURN)
        radar["time"] = radar["stamp"] - self._last_stamp
        return radar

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


def _in_lidar_frame(scan: RadarScan, T_lidar_radar: np.ndarray) -> np.ndarray:
    returns = np.zeros(len(scan.range), RADAR_RETURN)
    returns["stamp"], returns["index"] = scan.stamp, np.arange(len(returns))
    returns["range"], returns["azimuth"], returns["range_rate"] = scan.range, scan.azimuth, scan.range_rate
    elevation = np.where(np.isfinite(scan.elevation), scan.elevation, 0.0)  # many radars measure none
    level = np.cos(elevation)
    direction = np.array([level * np.cos(scan.azimuth), level * np.sin(scan.azimuth), np.sin(elevation)])
    returns["origin"], returns["direction"] = T_lidar_radar[:3, 3], (T_lidar_radar[:3, :3] @ direction).T
    return returns
