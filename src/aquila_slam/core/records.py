"""What the sensors give, and the parts of what the stages make of it."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aquila_slam.core.motion import Motion

LONGEST_SWEEP = 1.0  # s
MOST_POINTS = 2_000_000  # in a scan


class Label(IntEnum):
    """A point's class, numbered as in SemanticKITTI-MOS."""

    UNUSABLE = 0
    STATIC = 9
    MOVING = 251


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


class ImuSample(NamedTuple):
    """One message from an IMU, along the LiDAR's axes."""

    stamp: float
    turn_rate: np.ndarray
    force: np.ndarray  # specific force: it points up at rest
    origin: np.ndarray  # of the IMU, in the LiDAR frame


class WheelSample(NamedTuple):
    stamp: float
    speed: float  # along the robot's x axis


class Fix(NamedTuple):
    """One message from a GNSS receiver."""

    stamp: float
    place: np.ndarray  # latitude and longitude in degrees, and the altitude over the WGS 84 ellipsoid
    variance: np.ndarray  # m^2, level and upward
    origin: np.ndarray  # of the antenna, in the LiDAR frame


FIX = np.dtype([("stamp", "f8"), ("place", "f8", 3), ("variance", "f8", 2), ("origin", "f8", 3)])
SAMPLE_GAP = 0.1  # s between the samples of an IMU or of wheels, at most
IMU_SAMPLE = np.dtype([("stamp", "f8"), ("turn_rate", "f8", 3), ("force", "f8", 3), ("origin", "f8", 3)])
WHEEL_SAMPLE = np.dtype([("stamp", "f8"), ("speed", "f8")])
type Aid = ImuSample | WheelSample | Fix
type Message = Scan | RadarScan | Aid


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


# An edge or a piece of plane, in the LiDAR frame of its own instant.
FEATURE = np.dtype(
    [
        ("point", "f8", 3),
        ("normal", "f8", 3),  # toward the sensor; zero for an upright edge
        ("time", "f8"),
        ("index", "i4"),  # of a point of the sweep that lies on it
        ("object", "i4"),  # -1 for ground
        ("is_edge", "?"),
        ("is_anchor", "?"),  # it lies on something that cannot move
        ("is_tracked", "?"),  # or in the box of something that has been seen to
        ("sways", "?"),  # it lies among leaves
    ],
    align=True,
)


class Support(IntEnum):
    """What a pose rests on."""

    HELD = 0  # anchors, or a sensor that agreed with them
    GUESSED = 1  # in some direction, only the motion so far, or things that could move
    LOST = 2  # nothing: the scan fits nowhere near


@dataclass(frozen=True)
class Estimate:
    """The odometry's result for one scan."""

    stamp: float
    motion: Motion
    covariance: np.ndarray  # 12x12: position, rotation and twist, in the LiDAR frame
    blind_directions: np.ndarray  # unit rows in the LiDAR frame, along which the geometry is degenerate
    fit: float  # the inlier share of the upright features, with the anchors counting most
    support: Support = Support.HELD
    lidar_deviation: float = math.inf  # m, in the direction that the LiDAR by itself holds least
    knows_twist: bool = True  # False for the first scan, which has nothing to be compared with


class Placement(NamedTuple):
    """Where a scan lies. Its place in a submap holds when a loop closure later moves that."""

    estimate: Estimate  # in the map frame, as it is now
    submap: int
    T_submap_lidar: np.ndarray
    T_map_odom: np.ndarray  # the only part that ever jumps
    revised: list[tuple[Estimate, np.ndarray]]  # earlier scans' new estimates, each with its T_old_new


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
