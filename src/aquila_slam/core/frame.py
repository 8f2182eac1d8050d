"""One scan on its way through the stages. Each adds point layers, and fills in fields."""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aquila_slam.core.belief import PRIOR
from aquila_slam.core.calibration import Calibration
from aquila_slam.core.motion import Motion, deskew
from aquila_slam.core.records import (
    FEATURE,
    FIX,
    TRACK,
    Estimate,
    Label,
    RadarTargets,
    Support,
    Sweep,
)

UNPLACED = Estimate(
    0.0, Motion.steady(np.eye(4)), np.eye(12), np.eye(3), 0.0, Support.LOST, knows_twist=False
)


@dataclass(frozen=True)
class Frame:
    """The point layers, by the stage that adds them:

    sync          xyz, intensity, time and beam, as in `Sweep`
    segmentation  height above the local ground; object, -1 for ground; own, on the robot itself; odds, the
                  log-odds that it moves by this scan alone; standing_for, the seconds for which earlier
                  scans have shown a surface there
    doppler       belief, the log-odds that it lies on a mover; suspect, the serial number of a track that
                  is not yet confirmed; setting_off, on objects that have only just begun to move
    """

    stamp: float  # the middle of the sweep
    layers: dict[str, np.ndarray]
    usable: np.ndarray  # which of the message's points are in the layers, at their end
    times_inferred: bool
    T_base_lidar: np.ndarray | None
    calibration: Calibration | None  # None without a radar
    radar: np.ndarray  # of RADAR_RETURN
    imu: np.ndarray  # of IMU_SAMPLE, from the scan before to the end of this one
    wheels: np.ndarray  # of WHEEL_SAMPLE, likewise
    fixes: np.ndarray = field(
        default_factory=lambda: np.empty(0, FIX)
    )  # that have come since the scan before

    # From the odometry, in its own frame, which starts out as the map frame.
    estimate: Estimate = UNPLACED
    revised: list[Estimate] = field(default_factory=list)  # earlier scans' estimates that have changed
    settled: bool = True  # False while this estimate and those since the last settled one may yet change
    began: float = 0.0  # the stamp at which the odometry last started, and so lost touch with its past
    mount: np.ndarray = field(default_factory=lambda: np.eye(4))  # T_robot_lidar: as given, or on the ground
    T_ground_lidar: np.ndarray = field(default_factory=lambda: np.eye(4))  # from the ground straight under it
    knows_ground: bool = True  # False while no scan has shown the ground, and no mount says where it is
    zenith: np.ndarray = field(default_factory=lambda: np.zeros(3))  # against gravity, in the LiDAR frame
    zenith_variance: float = math.inf  # rad^2. Infinite without an accelerometer.
    features: np.ndarray = field(default_factory=lambda: np.empty(0, FEATURE))
    on_anchor: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # for each radar return
    is_enclosed: bool = False  # as in a lift
    is_steadied: bool = False  # whether the jolts that a gyro felt have been taken out of xyz
    trusts_imu: bool = False  # whether the anchors bore out both its gyro and its accelerometer

    # From the Doppler stage.
    targets: RadarTargets | None = None
    tracks: np.ndarray = field(default_factory=lambda: np.empty(0, TRACK))  # in the LiDAR frame
    standing: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # suspects that have gone nowhere

    def __getitem__(self, layer: str) -> np.ndarray:
        return self.layers[layer]

    def adding(self, layers: dict[str, np.ndarray], **fields: Any) -> "Frame":
        return replace(self, layers=self.layers | layers, **fields)

    @property
    def sweep(self) -> Sweep:
        return Sweep(*(self.layers[name] for name in Sweep._fields))

    @functools.cached_property
    def deskewed(self) -> np.ndarray:
        """The points in the LiDAR frame of the middle of the sweep."""
        return deskew(self.estimate.motion, self["xyz"], self["time"])

    @functools.cached_property
    def span(self) -> float:
        """The seconds from its first point to its last, as their times have it."""
        return max(2 * float(self["time"].max()), 1e-6)

    @property
    def up(self) -> np.ndarray:
        """The robot's vertical, in the LiDAR frame."""
        return self.mount[2, :3]

    @property
    def trusts_radar(self) -> bool:
        """False without a radar, and while it is set aside."""
        return self.calibration is not None and self.calibration.trusted

    @property
    def moving(self) -> np.ndarray:
        """Before the tracker, by this scan alone. Only tracking marks a mover who pauses."""
        return self.layers.get("belief", self["odds"]) > 0

    @functools.cached_property
    def static(self) -> np.ndarray:
        """The points that go in the map. What is in doubt is neither this nor moving."""
        return (self["belief"] < PRIOR) & ~self["own"]

    def labels(self) -> np.ndarray:
        """A `Label` for each point of the message, in its order."""
        classes = np.where(self.moving, np.uint32(Label.MOVING), np.uint32(Label.STATIC)) * ~self["own"]
        labels = np.zeros(len(self.usable), np.uint32)
        labels[self.usable] = classes[-np.count_nonzero(self.usable) :]
        return labels
