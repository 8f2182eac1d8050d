"""Where a map lies on the earth. Fixes are kept in ECEF, so that maps made apart agree."""

import math

import numpy as np
import pymap3d

from aquila_slam.core import se3
from aquila_slam.mapping.graph import Graph

CORRELATION = 10.0  # s for which a receiver's error lasts, so that more fixes say no more


def add_fix(keyframe: np.void, antenna: np.ndarray, fix: np.void, elapsed: float) -> None:
    """To a keyframe's running means, given the antenna's place in its frame and the time since the last."""
    information = min(elapsed / CORRELATION, 1.0) / fix["variance"]
    keyframe["fix_information"] += information
    share = information[0] / keyframe["fix_information"][0]
    keyframe["antenna"] += share * (antenna - keyframe["antenna"])
    keyframe["fix"] += share * (np.array(pymap3d.geodetic2ecef(*fix["place"])) - keyframe["fix"])


def local_tangent(place: np.ndarray) -> np.ndarray:
    """T_earth_level, for the axes east, north and up at a place in ECEF."""
    latitude, longitude, _ = pymap3d.ecef2geodetic(*place)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = pymap3d.enu2uvw(*np.eye(3), latitude, longitude), place
    return pose


def first_placing(keyframes: np.ndarray, fixes: np.ndarray) -> np.ndarray:
    """T_level_map: the turn and the shift that lay the keyframes' antennas best on their fixes."""
    if not len(fixes):
        return np.eye(4)
    antennas = se3.apply_each(keyframes["pose"], keyframes["antenna"])
    ours, theirs = ((each - each.mean(axis=0)) @ (1, 1j, 0) for each in (antennas, fixes))
    pose = se3.from_parts((0, 0, 0), (0, 0, np.angle(np.vdot(ours, theirs))))
    pose[:3, 3] = fixes.mean(axis=0) - pose[:3, :3] @ antennas.mean(axis=0)
    return pose


def place_on_earth(graph: Graph) -> dict[str, object] | None:
    """The map's origin in WGS 84, and its axes against east, north and up there."""
    if graph.T_earth_map is None:
        return None
    origin = graph.T_earth_map[:3, 3]
    latitude, longitude, altitude = map(float, pymap3d.ecef2geodetic(*origin))
    turn, weights = se3.between(local_tangent(origin), graph.T_earth_map), graph.keyframes["fix_information"]
    places = graph.poses[:, :2, 3]
    spread = weights[:, 0] @ ((places - np.average(places, 0, weights[:, 0])) ** 2).sum(axis=1)
    return {
        "latitude": round(latitude, 9),
        "longitude": round(longitude, 9),
        "altitude": round(altitude, 3),
        "yaw": round(math.atan2(turn[1, 0], turn[0, 0]), 6),
        "yaw_deviation": round(1 / math.sqrt(spread + math.pi**-2), 6),
        "quaternion": se3.quaternion(turn).round(9).tolist(),
    }
