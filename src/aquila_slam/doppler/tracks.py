"""What is kept of a track, what a scan shows of it, and its box."""

import numpy as np

from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.jit import Record, inlined

FEWEST_POINTS = 4  # that show a mover, though fewer will carry its track on
SOLID, MOST_SOLID = 5, 100  # scans in which a box has held one object that long, less those in which not

SEEN = [
    ("size", "f8", 3),
    ("yaw", "f8"),
    ("bottom", "f8"),
    ("solidity", "i8"),
    ("points", "i8"),
    ("time", "f8"),  # s after the middle of the sweep, at which the beams met it
]
DETECTION = np.dtype(
    [
        ("place", "f8", 2),
        ("covariance", "f8", (2, 2)),
        ("shift", "f8", 2),  # of the centre, because the box has been resized and not because it has moved
        *SEEN,
        ("odds", "f8"),  # that its points move, by this scan alone
        ("track", "i8"),  # the one whose box it was found in, or NONE
    ],
    align=True,
)
TRACK_STATE = np.dtype(
    [
        ("state", "f8", 4),  # x, y, vx, vy
        ("covariance", "f8", (4, 4)),
        *SEEN,
        ("serial", "i8"),
        ("id", "i8"),  # 0 until it is confirmed
        ("hits", "i8"),
        ("existence", "f8"),  # the log-odds that its detections are of one thing, and not clutter
        ("belief", "f8"),  # the log-odds that it is a mover, from the next three
        ("odds", "f8"),
        ("doppler", "f8"),
        ("farthest", "f8"),  # m from its birthplace
        ("birthplace", "f8", 2),
        ("born_at", "f8"),
        ("seen_at", "f8"),
        ("moved_at", "f8"),
        ("memory", "f8", 40),  # the motion model's
    ],
    align=True,
)


@inlined
def is_vehicle(track: Record) -> bool:
    return track.solidity >= SOLID and track.size[0] > VEHICLE


@inlined
def outside(track: Record, x: float, y: float, cosine: float, sine: float) -> float:
    """How far a place is outside a track's box: negative within. The last two are of the box's yaw."""
    dx, dy = x - track.state[0], y - track.state[1]
    return max(
        abs(cosine * dx + sine * dy) - track.size[0] / 2, abs(cosine * dy - sine * dx) - track.size[1] / 2
    )
