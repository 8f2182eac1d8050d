"""What the sensors give, and what each stage hands to the next."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.motion import Motion

LONGEST_SWEEP = 1.0  # s
MOST_POINTS = 2_000_000  # in a scan


class Label(IntEnum):
    """A point's class, numbered as in SemanticKITTI-MOS."""

    UNUSABLE = 0
    STATIC = 9
    MOVING = 251


class Verdict(IntEnum):
    STATIC = 0
    MOVING = 1
    HELD = 2  # it moved, and has paused


class TargetClass(IntEnum):
    STATIC = 0
    MOVING = 1
    GHOST = 2


@dataclass(frozen=True)
class Scan:
    """One LiDAR message, in its own point order."""

    stamp: float
    xyz: np.ndarray
    intensity: np.ndarray | None = None
    time: np.ndarray | None = None  # seconds after the stamp
    ring: np.ndarray | None = None
    layout: str = ""  # how its fields were read, in words
    defect: str = ""  # why it cannot be used, if it could not be decoded

    @staticmethod
    def unusable(stamp: float, defect: str) -> "Scan":
        return Scan(stamp, np.empty((0, 3), np.float32), defect=defect)


@dataclass(frozen=True)
class RadarScan:
    """One radar message. Azimuth is counter-clockwise, and range rate is positive for what recedes."""

    stamp: float
    range: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray
    range_rate: np.ndarray


class Reading(NamedTuple):
    """One message from the wheels or the gyro."""

    stamp: float
    sensor: str  # a field of `Aids`
    value: np.ndarray


class Aids(NamedTuple):
    """NaN where there is no reading."""

    wheels: np.ndarray  # the robot's velocity, in its own frame
    gyro: np.ndarray  # its angular velocity, in the LiDAR frame


NO_AIDS = Aids(np.full(3, np.nan), np.full(3, np.nan))
Message = Scan | RadarScan | Reading


@dataclass(frozen=True)
class Rig:
    """Where the sensors are mounted, as far as is known."""

    T_base_lidar: np.ndarray | None = None
    T_lidar_radar: np.ndarray | None = None


class Sweep(NamedTuple):
    """Usable LiDAR points, each in the LiDAR frame of its own instant."""

    xyz: np.ndarray
    intensity: np.ndarray
    time: np.ndarray  # seconds after the middle of the sweep
    beam: np.ndarray  # counted from the lowest

    def select(self, mask: np.ndarray) -> "Sweep":
        chosen = np.flatnonzero(mask)
        return Sweep(*(field.take(chosen, axis=0) for field in self))


# A radar return: as its message had it, and placed in the LiDAR's frame and sweep.
RADAR_RETURN = np.dtype(
    [
        ("stamp", "f8"),
        ("index", "i4"),
        ("range", "f8"),
        ("azimuth", "f8"),
        ("range_rate", "f8"),
        ("time", "f8"),
        ("origin", "f8", 3),
        ("direction", "f8", 3),
        ("yaw_error", "f8"),  # by which the radar's mount may still be off
    ],
    align=True,
)


class EgoVelocity(NamedTuple):
    """The radar's own velocity, according to a group of returns taken as static. In the LiDAR frame."""

    speed: float
    variance: float
    direction: np.ndarray  # only as good as the radar's stated yaw
    origin: np.ndarray
    support: int
    flanking: bool  # its returns are strung out along both sides of the way ahead


@dataclass(frozen=True)
class SyncedScan:
    stamp: float  # the middle of the sweep
    sweep: Sweep
    usable: np.ndarray  # which of the message's points are in the sweep, at its end
    times_inferred: bool
    radar: np.ndarray  # of RADAR_RETURN
    ego_velocities: list[EgoVelocity]  # every reading that the Doppler allows, likeliest first
    T_base_lidar: np.ndarray | None
    calibration: Calibration | None  # None without a radar
    aids: Aids

    @property
    def trusted_radar(self) -> np.ndarray:
        """No returns, while the radar is set aside."""
        return self.radar if self.calibration and self.calibration.trusted else self.radar[:0]

    def labelled(self, moving: np.ndarray) -> np.ndarray:
        """From which points of the sweep move, to a `Label` for each point of the message."""
        own, labels = moving[-np.count_nonzero(self.usable) :], np.zeros(len(self.usable), np.uint32)
        labels[self.usable] = own * np.uint32(Label.MOVING - Label.STATIC) + np.uint32(Label.STATIC)
        return labels


@dataclass(frozen=True)
class Estimate:
    """The result of registering one scan."""

    stamp: float
    motion: Motion
    covariance: np.ndarray  # 12x12: position, rotation and twist, in the LiDAR frame
    blind_directions: np.ndarray  # unit rows in the LiDAR frame, along which no geometry holds the pose
    fit: float  # the share of the upright features that lie on the map

    @property
    def knows_twist(self) -> bool:
        """False for the first scan, which has nothing to be compared with."""
        return bool(self.covariance[:3, :3].any())


class Placement(NamedTuple):
    """Where a scan lies. Its place in a submap holds when a loop closure later moves that."""

    estimate: Estimate  # in the map frame, as it is now
    submap: int
    T_submap_lidar: np.ndarray
    T_map_odom: np.ndarray  # the only part that ever jumps


@dataclass(frozen=True)
class SegmentedScan:
    """Arrays run over the points of the sweep."""

    synced: SyncedScan
    sweep: Sweep  # with its times zeroed, if inferring them did not help
    estimate: Estimate  # in the odometry frame, which starts out as the map frame
    mount: np.ndarray  # the LiDAR's pose in a map frame that starts where the robot stands
    began: float  # the stamp at which that odometry frame was laid down
    xyz: np.ndarray  # deskewed
    height: np.ndarray  # above the local ground
    object: np.ndarray  # -1 for ground
    moving: np.ndarray
    standing_for: np.ndarray  # seconds for which earlier scans have shown a surface here
    features: np.ndarray  # edges and planes
    feature_points: np.ndarray  # a point of the sweep on each feature

    @property
    def up(self) -> np.ndarray:
        """The robot's vertical, in the LiDAR frame."""
        return self.mount[2, :3]

    def labels(self) -> np.ndarray:
        """A `Label` for each point of the message, in its order. A mover who has paused is static here."""
        return self.synced.labelled(self.moving)


@dataclass(frozen=True)
class RadarTargets:
    returns: np.ndarray  # of RADAR_RETURN
    radial_speed: np.ndarray  # compensated: zero for a static target
    target_class: np.ndarray
    point: np.ndarray  # the LiDAR point that supports each, or -1


# A mover's box. Its velocity is over the ground, and its heading lies along its length.
TRACK = np.dtype(
    [
        ("xyz", "f4", 3),
        ("velocity", "f4", 3),
        ("heading", "f4", 3),
        ("size", "f4", 3),
        ("id", "u4"),
        ("held", "?"),
    ],
    align=True,
)


@dataclass(frozen=True)
class JudgedScan:
    segmented: SegmentedScan
    verdict: np.ndarray  # for each point of the sweep
    setting_off: np.ndarray  # the points on objects that have only just begun to move
    targets: RadarTargets
    ego_velocity: EgoVelocity | None
    tracks: np.ndarray  # of TRACK, in the LiDAR frame

    def labels(self) -> np.ndarray:
        """A `Label` for each point of the message, in its order."""
        return self.segmented.synced.labelled(self.verdict != Verdict.STATIC)
