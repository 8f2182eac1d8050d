"""The odometry: a frame in, and the same frame out with its pose and its features."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.doppler import FRESH
from aquila_slam.core.frame import Frame
from aquila_slam.core.motion import deskew
from aquila_slam.core.range_image import locate, range_image
from aquila_slam.core.records import Support
from aquila_slam.core.settings import Settings
from aquila_slam.core.support import supporting_points
from aquila_slam.core.voxels import NONE
from aquila_slam.estimation.estimator import Estimator, Outcome
from aquila_slam.estimation.factors.doppler import doppler_factors
from aquila_slam.estimation.factors.imu import imu_factors
from aquila_slam.estimation.factors.rolling import Rolling, grip_factors
from aquila_slam.estimation.factors.wheels import wheel_factors
from aquila_slam.estimation.fusion import Belief
from aquila_slam.estimation.gate import FEW
from aquila_slam.estimation.movers import Movers
from aquila_slam.estimation.observation import Observation
from aquila_slam.estimation.state import ACCELERATION, Factor
from aquila_slam.estimation.steadying import steadied
from aquila_slam.estimation.sweep_models import SweepModel, likeliest_model
from aquila_slam.perception.enclosure import is_enclosed
from aquila_slam.perception.first_ground import first_ground
from aquila_slam.perception.scene import Scene, perceive


class Registered(NamedTuple):
    frame: Frame
    scene: Scene


class Odometry:
    """Call `register` for a frame, and then `insert`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._began, self._lost = settings, 0.0, 0
        self._estimator: Estimator | None = None
        self._last: Frame | None = None
        self._knows_ground, self._scans = False, 0

    def register(self, frame: Frame, movers: Movers | None = None) -> Registered:
        """`movers` are the tracks of some scans before."""
        if self._last is None or frame.stamp <= self._last.stamp:
            self._estimator, self._knows_ground, self._scans = None, False, 0
        self._look_for_ground(frame)
        sweep = steadied(frame) if self._used("gyro") else None
        frame = frame.adding(
            sweep._asdict() if sweep else {},
            mount=self._mount,
            T_ground_lidar=self._T_ground_lidar,
            knows_ground=self._knows_ground,
            is_steadied=bool(sweep),
        )
        scene = perceive(frame.sweep, range_image(frame.sweep), self._T_ground_lidar)
        frame = frame.adding(
            {},
            features=self._features(frame, scene, movers),
            is_enclosed=is_enclosed(scene.image),
            on_anchor=_on_anchor(frame, scene, self._belief),
        )
        scan = Observation.of(frame, self._factors(frame))
        outcome = self._estimate(scan, likeliest_model(frame.times_inferred, scene.has_rings))
        trusts_imu = frame.is_steadied and self._used("accelerometer")
        self._last = frame.adding({}, **outcome._asdict(), began=self._began, trusts_imu=trusts_imu)
        if self._belief and self._used("accelerometer") and outcome.estimate.support != Support.LOST:
            zenith, variance = self._belief.zenith()
            self._last = self._last.adding({}, zenith=zenith, zenith_variance=variance)
        return Registered(self._last, scene)

    def insert(self, moving: np.ndarray | None = None) -> None:
        """Add the latest scan to the local map, but for the points `moving`. Anchors go in regardless."""
        assert self._estimator and self._last
        features = self._last.features
        if moving is not None:
            features = features.compress(features["is_anchor"] | ~moving[features["index"]])
        if self._last.estimate.support != Support.LOST:
            self._estimator.insert(features)

    @property
    def _belief(self) -> Belief | None:
        return self._estimator.leader.belief if self._estimator else None

    def _used(self, sensor: str) -> bool:
        return self._belief is not None and self._belief.used(sensor)

    def _features(self, frame: Frame, scene: Scene, movers: Movers | None) -> np.ndarray:
        if self._belief and movers and movers.began == self._began:
            coasting = self._belief.state.motion.continued(frame.stamp - self._belief.state.stamp)
            scene.features["is_tracked"] = movers.cover(scene, coasting, frame.stamp)
            scene.features["is_anchor"] &= ~scene.features["is_tracked"]
        return scene.features

    def _factors(self, frame: Frame) -> list[Factor]:
        belief, factors = self._belief, [*wheel_factors(frame), Rolling(self._mount)]
        if frame.calibration and frame.calibration.trusted:
            returns = frame.radar[frame.on_anchor & (np.abs(frame.radar["time"]) < FRESH)]
            factors += doppler_factors(
                returns, frame.calibration, belief.state.bias(ACCELERATION) if belief else np.zeros(3)
            )
        if belief:
            factors += imu_factors(frame, belief.state.stamp)
        if belief and frame.T_base_lidar is not None:
            factors += grip_factors(frame.T_base_lidar, belief.state.motion.twist, factors)
        return factors

    def _look_for_ground(self, frame: Frame) -> None:
        """One scan may not show it. Later ones are tried ever more rarely, since some rigs never do."""
        self._scans += 1
        if not self._knows_ground and (self._scans.bit_count() == 1 or self._scans % 256 == 0):
            self._mount, height, self._knows_ground = first_ground(frame.sweep, frame.T_base_lidar)
            self._T_ground_lidar = se3.levelling(self._mount[2, :3], height)

    def _estimate(self, scan: Observation, model: SweepModel) -> Outcome:
        """After a few scans that fit nowhere, or one if it had only just begun, it starts again."""
        if self._estimator:
            outcome = self._estimator.estimate(scan)
            self._lost = self._lost + 1 if outcome.estimate.support == Support.LOST else 0
            if self._lost <= (0 if self._estimator.leader.first else FEW):
                return outcome
        self._lost = 0
        pose = self._last.estimate.motion.pose if self._last else self._mount
        self._estimator, self._began = Estimator(self._settings, scan, pose, model), scan.stamp
        return Outcome(self._estimator.leader.estimate, [], settled=False)


def _on_anchor(frame: Frame, scene: Scene, belief: Belief | None) -> np.ndarray:
    """Which radar returns fit an anchor better than anything that could move.

    Those beyond the LiDAR's beams count too. It will never say more of them, and most things stand.
    """
    if not len(frame.radar):
        return np.empty(0, bool)
    xyz = deskew(belief.state.motion, frame["xyz"], frame["time"]) if belief else frame["xyz"]
    nearest = supporting_points(frame.radar, xyz, scene.anchors | scene.movable, frame.up)
    rises, rise = xyz[:, 2] / locate(xyz)[1], frame.radar["direction"][:, 2]
    return np.where(nearest == NONE, (rise < rises.min()) | (rise > rises.max()), scene.anchors[nearest])
