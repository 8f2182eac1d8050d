"""Where the ground lies under the LiDAR, from the planes of one scan."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.range_image import COLUMNS, RangeImage, locate, range_image
from aquila_slam.core.records import Sweep
from aquila_slam.perception.features import ring_features
from aquila_slam.perception.neighbourhoods import scattered_features
from aquila_slam.perception.scene import has_rings

ON_PLANE = 0.06  # m
SAME_NORMAL = np.cos(np.radians(10.0))
MAX_TILT = np.radians(50.0)  # of an unknown mount
MAX_SLOPE = np.radians(12.0)  # against a known one
USUAL_HEIGHT = 0.7  # m, where no ground shows at all
SKYWARD, CLEARLY = 0.9, 5.0  # ratios of returns
CANDIDATES, SECTORS = 300, 36


class Plane(NamedTuple):
    up: np.ndarray
    height: float  # of the LiDAR above it
    merit: float = 0.0


UNSEEN = Plane(np.array([0.0, 0.0, 1.0]), USUAL_HEIGHT)


def first_ground(sweep: Sweep, T_base_lidar: np.ndarray | None) -> tuple[np.ndarray, float, bool]:
    """The map frame's T_map_lidar, the LiDAR's height above the ground, and whether that is known."""
    image = range_image(sweep)
    if T_base_lidar is not None:
        plane = _lowest_plane(sweep, image, T_base_lidar[2, :3].copy(), is_level=True)
        return (
            T_base_lidar,
            plane.height if plane else max(float(T_base_lidar[2, 3]), 0.1),
            bool(plane or T_base_lidar[2, 3] > 0.1),
        )
    upward = UNSEEN.up
    plane = _lowest_plane(sweep, image, upward) or UNSEEN
    # Every beam that points at the ground returns. If the first ring sees sky instead, we may be upside down.
    first_ring, last_ring = np.count_nonzero(image.range[[0, -1]], axis=1)
    if first_ring < SKYWARD * last_ring and (overhead := _lowest_plane(sweep, image, -upward)):
        plane = overhead if overhead.merit > CLEARLY * max(plane.merit, 10) else plane
    return se3.levelling(plane.up, plane.height), plane.height, plane is not UNSEEN


def _lowest_plane(sweep: Sweep, image: RangeImage, up: np.ndarray, is_level: bool = False) -> Plane | None:
    """Ground is not the largest level plane, which may be a table. It has nothing beneath it, or else it
    is level and surrounds the robot, as the top of a dock does.
    """
    features = ring_features(image, up) if has_rings(image) else scattered_features(sweep, up)[0]
    level = features[features["normal"] @ up > np.cos(MAX_SLOPE if is_level else MAX_TILT)]
    points = image.xyz[image.range > 0][::7]
    points = points[np.linalg.norm(points, axis=1) < 15.0]
    columns, ranges = locate(points)
    sectors, drops = columns * SECTORS // COLUMNS, points @ up / ranges
    is_nearest = drops < drops.min(initial=0) / 2  # of the beams that point down, the steeper half
    best, most = None, -np.inf
    for seed in level[:: len(level) // CANDIDATES + 1]:
        normal, centre = seed["normal"], seed["point"]
        for tolerance in (3 * ON_PLANE, ON_PLANE):
            parallel = level["normal"] @ normal > SAME_NORMAL
            on = parallel & (np.abs((level["point"] - centre) @ normal) < tolerance)
            if on.sum() < 5:
                break
            normal, centre = _fit_plane(level[on])
        else:
            heights = (points - centre) @ normal
            on_plane = np.abs(heights) < ON_PLANE
            surrounds = (
                normal @ up > np.cos(MAX_SLOPE)
                and len(np.unique(sectors[on_plane & is_nearest])) > SECTORS / 2
            )
            merit = on_plane.sum() - (0 if surrounds else 3 * (heights < -0.25).sum())
            if merit > most and centre @ normal < 0:
                best, most = Plane(normal, float(-centre @ normal), merit), merit
    return best


def _fit_plane(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Near features count most, and their own normals settle what a narrow strip of floor leaves open."""
    weights = 1.0 / (25.0 + (features["point"] ** 2).sum(axis=1))
    centre = weights @ features["point"] / weights.sum()
    offsets, normals = features["point"] - centre, features["normal"]
    scatter = (offsets.T * weights) @ offsets - 0.1 * (normals.T * weights) @ normals
    normal = np.linalg.eigh(scatter)[1][:, 0]
    return normal * np.sign(normal @ normals[0]), centre
