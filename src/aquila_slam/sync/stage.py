"""Give each LiDAR scan its radar returns, in the LiDAR's frame and on its clock."""

import math
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.calibration import BY_EYE, Calibration, mounted_at
from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import locate
from aquila_slam.core.records import (
    FIX,
    IMU_SAMPLE,
    LONGEST_SWEEP,
    RADAR_RETURN,
    WHEEL_SAMPLE,
    Aid,
    Fix,
    ImuSample,
    RadarScan,
    Rig,
    Scan,
    Sweep,
    WheelSample,
)
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.calibration_file import read_calibration
from aquila_slam.sync.beams import find_beams, infer_times
from aquila_slam.sync.calibrator import Calibrator
from aquila_slam.sync.precipitation import airborne
from aquila_slam.sync.returns import REPORTED, as_reported, placed
from aquila_slam.sync.samples import SampleBuffer
from aquila_slam.sync.timeline import Timeline
from aquila_slam.sync.turns import Turns

MIN_POINTS = 100
OTHER_CLOCK, STRANGE_SCANS = 0.3, 5  # s, for so many scans running
RADAR_BUFFER = 1000  # messages


class UnusableScan(Exception):
    """A scan to count and pass over. The message is the reason."""


class Synchronizer:
    def __init__(self, settings: Settings, rig: Rig) -> None:
        self._settings = settings
        self.mount_lidar(rig.T_base_lidar)
        self._calibrator: Calibrator | None = None
        self._radar: deque[np.ndarray] = deque(maxlen=RADAR_BUFFER)
        self._imu, self._wheels, self._turns = SampleBuffer(IMU_SAMPLE), SampleBuffer(WHEEL_SAMPLE), Turns()
        self._fixes: deque[Fix] = deque(maxlen=RADAR_BUFFER)
        self._timeline, self._strange_scans, self._arrivals = Timeline(settings.rate), 0, 0
        self.mount_radar(rig.T_lidar_radar)

    @property
    def calibration(self) -> Calibration | None:
        return self._calibrator.calibration if self._calibrator else None

    def mount_lidar(self, stated: np.ndarray | None) -> None:
        """Given T_base_lidar as tf states it, which the settings override."""
        self.T_base_lidar = stated
        if self._settings.lidar_mount:
            *place, roll, pitch, yaw = self._settings.lidar_mount
            turns = (se3.from_parts((0, 0, 0), turn) for turn in ((0, pitch, 0), (roll, 0, 0)))
            self.T_base_lidar = np.linalg.multi_dot([se3.from_parts(place, (0, 0, yaw)), *turns])

    def mount_radar(self, stated: np.ndarray | None) -> None:
        """Given T_lidar_radar as tf states it, which the settings override. It may come after the start."""
        settings, given = self._settings, None if stated is None else Calibration(stated)
        if settings.calibration:
            given = read_calibration(Path(settings.calibration).expanduser(), stated)
        elif settings.radar_mount is not None:
            given = Calibration(mounted_at(*settings.radar_mount, like=stated))
        self._calibrator = Calibrator(given) if given and settings.use_radar else None

    def add(self, message: RadarScan | Aid) -> None:
        if isinstance(message, Fix):
            self._fixes.append(message)
        elif isinstance(message, ImuSample):
            self._imu.add(message)
        elif isinstance(message, WheelSample):
            self._wheels.add(message)
        elif self._calibrator and len(message.range):
            self._radar.append(as_reported(message))
            self._arrivals += 1

    def learn(self, frame: Frame) -> None:
        """From a frame with its pose, which the radar is calibrated against."""
        if self._calibrator:
            self._calibrator.learn(frame)

    def process(self, scan: Scan) -> Frame:
        """Never waits for the radar: returns that come late go with the next scan."""
        sweep, usable, stamp = self._sweep_of(scan)
        sweep, stamp = self._turns.completed(sweep, stamp)
        before = self._timeline.stamp
        if not self._timeline.admit(stamp):
            raise UnusableScan("a stamp no later than the one before")
        radar, end = (
            np.empty(0, RADAR_RETURN),
            stamp + max(float(sweep.time.max()), self._timeline.period() / 2),
        )
        if self._calibrator:
            if stamp < before:
                self._radar.clear()
                self._calibrator = Calibrator(self._calibrator.calibration)
            self._calibrator = self._on_our_clock(self._calibrator, stamp)
            rows = self._take_radar(until=end + self._calibrator.calibration.delay)
            self._calibrator.add_scan(rows, sweep.xyz, stamp)
            radar = placed(rows, self._calibrator.calibration, stamp)
        start = before if before < stamp else 2 * stamp - end
        return Frame(
            stamp=stamp,
            layers=sweep._asdict(),
            usable=usable,
            times_inferred=scan.time is None,
            T_base_lidar=self.T_base_lidar,
            calibration=self.calibration,
            radar=radar,
            imu=self._imu.between(start, end),
            wheels=self._wheels.between(start, end),
            fixes=np.array([tuple(self._fixes.popleft()) for _ in range(len(self._fixes))], FIX),
        )

    def leftover_returns(self) -> np.ndarray:
        """Those that no scan has taken, timed against the latest."""
        if self.calibration is None:
            return np.empty(0, RADAR_RETURN)
        return placed(self._take_radar(math.inf), self.calibration, self._timeline.stamp)

    def _on_our_clock(self, calibrator: Calibrator, stamp: float) -> Calibrator:
        """Returns that keep arriving with stamps far from the scans' are on another clock."""
        gaps = [rows["stamp"][0] - calibrator.calibration.delay - stamp for rows in self._radar]
        arrived, self._arrivals = self._arrivals, 0
        if arrived:
            self._strange_scans = self._strange_scans + 1 if gaps and min(map(abs, gaps)) > OTHER_CLOCK else 0
        if self._strange_scans < STRANGE_SCANS:
            return calibrator
        self._strange_scans, known = 0, calibrator.calibration
        delay = known.delay + gaps[-1] - self._timeline.period() / 4
        return Calibrator(
            replace(known, delay=delay, deviations=np.append(known.deviations[:-1], BY_EYE[-1]))
        )

    def _take_radar(self, until: float) -> np.ndarray:
        due = [rows for rows in self._radar if rows["stamp"][0] <= until]
        self._radar = deque((rows for rows in self._radar if rows["stamp"][0] > until), RADAR_BUFFER)
        return np.concatenate(due, dtype=REPORTED) if due else np.empty(0, REPORTED)

    def _sweep_of(self, scan: Scan) -> tuple[Sweep, np.ndarray, float]:
        if scan.defect or not math.isfinite(scan.stamp):
            raise UnusableScan(scan.defect or "no stamp")
        xyz = np.array(scan.xyz, np.float32, order="C")  # a copy, since the caller may fill its buffer again
        ranges = locate(xyz)[1]
        usable = (ranges >= self._settings.min_range) & (ranges <= self._settings.max_range)
        if scan.time is not None:
            usable &= np.abs(scan.time) < 2 * LONGEST_SWEEP
        if self._settings.footprint:
            back, front, right, left = self._settings.footprint
            x, y, _ = (xyz if self.T_base_lidar is None else se3.apply(self.T_base_lidar, xyz)).T
            usable &= (x < back) | (x > front) | (y < right) | (y > left)
        if (count := np.count_nonzero(usable)) < MIN_POINTS:
            raise UnusableScan(f"fewer than {MIN_POINTS} usable points")
        chosen = np.flatnonzero(usable) if count < len(usable) else None

        def kept(values: np.ndarray) -> np.ndarray:
            return values if chosen is None else values.take(chosen, axis=0)

        xyz = kept(xyz)
        time = infer_times(xyz, self._timeline.period()) if scan.time is None else kept(scan.time)
        middle = float(time.min() + time.max()) / 2
        intensity = (
            np.zeros(count, np.float32) if scan.intensity is None else kept(scan.intensity).astype(np.float32)
        )
        intensity[~np.isfinite(intensity)] = 0.0
        beam = find_beams(xyz, kept(ranges), None if scan.ring is None else kept(scan.ring))
        sweep = Sweep(xyz, intensity, (time - middle).astype(np.float32), beam)
        if (drops := airborne(sweep)).any():
            sweep, usable[usable] = sweep.select(~drops), ~drops
        return sweep, usable, scan.stamp + (0.0 if scan.time is None else middle)
