"""One seeded drive through a scene, as a stream of messages with their truth."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.calibration import Calibration
from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Fix, ImuSample, Message, RadarScan, Rig, Scan
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.inputs.clouds import scan_from_fields
from aquila_slam.simulation import gnss, radar
from aquila_slam.simulation.imu import T_BASE_IMU, imu_readings
from aquila_slam.simulation.lidar import SCAN_PERIOD, Lidar
from aquila_slam.simulation.robot import Robot
from aquila_slam.simulation.scenes import SCENES
from aquila_slam.simulation.world import World

EPOCH = 1_700_000_000.0  # the stamp at which every drive starts
RADARS = {"dense": (12.0, 0.55), "sparse": (3.5, 0.3), "none": None}


class LidarMessage(NamedTuple):
    arrival: float
    stamp: float
    points: np.ndarray
    truth: np.ndarray

    def record(self) -> Scan:
        return scan_from_fields(self.points, self.stamp)


class RadarMessage(NamedTuple):
    arrival: float
    targets: np.ndarray

    def record(self) -> RadarScan:
        ranges, azimuths, rates = (self.targets[name] for name in ("range", "azimuth", "range_rate"))
        return RadarScan(self.arrival, ranges, azimuths, np.zeros(len(ranges)), rates)


class ImuMessage(NamedTuple):
    arrival: float
    turn_rate: np.ndarray
    force: np.ndarray
    T_lidar_imu: np.ndarray

    def record(self) -> ImuSample:
        turn, origin = self.T_lidar_imu[:3, :3], self.T_lidar_imu[:3, 3]
        return ImuSample(self.arrival, turn @ self.turn_rate, turn @ self.force, origin)


class GnssMessage(NamedTuple):
    arrival: float
    place: np.ndarray
    antenna: np.ndarray  # in the LiDAR frame

    def record(self) -> Fix:
        return Fix(self.arrival, self.place, np.full(2, gnss.NOISE**2), self.antenna)


class Simulator:
    """Also a `Recording`, so that a pipeline can be fed from it with no bag between."""

    def __init__(
        self,
        scene: str | Callable[[np.random.Generator], World],
        seed: int = 0,
        radar_kind: str = "dense",
        start: float = 0.0,
        duration: float | None = None,
        lidar: Lidar | None = None,
        imu: bool = False,
        fixes: bool = False,
    ) -> None:
        """`scene` is one of the names in SCENES, or makes a world of its own."""
        scenes, scene = (SCENES, scene) if isinstance(scene, str) else ({"made up": scene}, "made up")
        for name, known in ((scene, scenes), (radar_kind, RADARS)):
            if name not in known:
                raise UserError(f"Cannot simulate '{name}'. Choose one of: {', '.join(known)}.")
        self._seed = [seed, *scene.replace("still", "crowd").encode()]  # those two share their layouts
        self.world = scenes[scene](np.random.default_rng([*self._seed, 0]))
        rng = np.random.default_rng([*self._seed, 1])
        self.lidar = lidar or Lidar()
        self.robot = Robot(self.world, rng, self.lidar.heights, self.lidar.tilt, self.lidar.roll)
        self.has_imu, self.has_gnss = imu, fixes
        density = RADARS[radar_kind]
        self.radar = None if density is None else radar.Radar(*density, delay=rng.uniform(0.02, 0.07))
        stated_mount = radar.as_measured_by_hand(self.robot.T_base_radar, rng)
        self.rig = Rig(self.robot.T_base_lidar, se3.between(self.robot.T_base_lidar, stated_mount))
        self._start, self._end = start, min(self.world.route.duration, start + (duration or np.inf))
        self.scan_count = int((self._end - start) / SCAN_PERIOD)
        if self.scan_count < 1:
            raise UserError(
                f"That leaves no scan of a {self.world.route.duration:.0f} s drive. Widen the interval."
            )
        self.damage: list[str] = []
        self.choices = {"input": f"{scene}, seed {seed}", "lidar": "simulated", "radar": radar_kind}

    def trajectory(self) -> Trajectory:
        """The LiDAR's true poses, every 5 ms."""
        times = self.robot.times[
            (self.robot.times > self._start - 0.2) & (self.robot.times < self._end + 0.2)
        ]
        return Trajectory(EPOCH + times, self.robot.poses(times) @ self.robot.T_base_lidar)

    def true_calibration(self) -> Calibration:
        mount = se3.between(self.robot.T_base_lidar, self.robot.T_base_radar)
        return Calibration(mount, self.radar.delay if self.radar else 0.0)

    def messages(self) -> Iterator[LidarMessage | RadarMessage | ImuMessage | GnssMessage]:
        return heapq.merge(
            self._lidar_messages(),
            self._radar_messages(),
            self._imu_messages(),
            self._gnss_messages(),
            key=lambda message: message.arrival,
        )

    def __iter__(self) -> Iterator[Message]:
        return (message.record() for message in self.messages())

    def _lidar_messages(self) -> Iterator[LidarMessage]:
        rng = np.random.default_rng([*self._seed, 2])
        for start in self._start + SCAN_PERIOD * np.arange(self.scan_count):
            stamp, points, truth = self.lidar.scan(self.world, self.robot, start, rng)
            yield LidarMessage(EPOCH + start + SCAN_PERIOD, EPOCH + stamp, points, truth)

    def _imu_messages(self) -> Iterator[ImuMessage]:
        if self.has_imu:
            mount = se3.between(self.robot.T_base_lidar, T_BASE_IMU)
            for time, turn_rate, force in zip(
                *imu_readings(self.robot, np.random.default_rng([*self._seed, 4])), strict=True
            ):
                if self._start <= time <= self._end:
                    yield ImuMessage(EPOCH + time, turn_rate, force, mount)

    def _gnss_messages(self) -> Iterator[GnssMessage]:
        if self.has_gnss:
            antenna = se3.between(self.robot.T_base_lidar, gnss.T_BASE_ANTENNA)[:3, 3]
            for time, place in zip(
                *gnss.gnss_readings(self.robot, np.random.default_rng([*self._seed, 5])), strict=True
            ):
                if self._start <= time <= self._end:
                    yield GnssMessage(EPOCH + time, place, antenna)

    def _radar_messages(self) -> Iterator[RadarMessage]:
        rng = np.random.default_rng([*self._seed, 3])
        if self.radar:
            for time in np.arange(self._start, self._end - 0.1, radar.SCAN_PERIOD):
                yield RadarMessage(
                    EPOCH + time + self.radar.delay, self.radar.scan(self.world, self.robot, time, rng)
                )
