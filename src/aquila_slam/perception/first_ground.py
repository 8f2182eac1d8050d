"""Where the ground lies under the LiDAR, from the planes of one scan."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.range_image import COLUMNS, RangeImage, locate, range_image
from aquila_slam.core.records import Sweep
from aquila_slam.perception.features import ring_features
from aquila_slam.perception.neighbourhoods import scattered_features
from aquila_slam.perception.scene import has_rings

ON_PLANE, BENEATH = 0.06, 0.25  # m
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
        mounted = float(T_base_lidar[2, 3])
        plane = _lowest_plane(sweep, image, T_base_lidar[2, :3].copy(), MAX_SLOPE)
        if plane and plane.height > mounted - 2 * ON_PLANE:  # a robot's frame is never under the ground
            return T_base_lidar, plane.height, True
        return T_base_lidar, max(mounted, 0.1), mounted > 0.1
    upward = UNSEEN.up
    plane = _lowest_plane(sweep, image, upward) or UNSEEN
    # Every beam that points at the ground returns. If the first ring sees sky instead, we may be upside down.
    first_ring, last_ring = np.count_nonzero(image.range[[0, -1]], axis=1)
    if first_ring < SKYWARD * last_ring and (overhead := _lowest_plane(sweep, image, -upward)):
        plane = overhead if overhead.merit > CLEARLY * max(plane.merit, 10) else plane
    if plane is UNSEEN:  # the ground is no higher than the lowest returns
        height = max(USUAL_HEIGHT, -float(np.percentile(sweep.xyz[:, 2], 0.5)))
        return se3.levelling(upward, height), height, False
    return se3.levelling(plane.up, plane.height), plane.height, True


def _lowest_plane(sweep: Sweep, image: RangeImage, up: np.ndarray, tilt: float = MAX_TILT) -> Plane | None:
    """Ground is not the largest level plane, which may be a table. It has nothing beneath it, or else it
    is level and surrounds the robot, as the top of a dock does.
    """
    features = ring_features(image, up) if has_rings(image) else scattered_features(sweep, up)[0]
    level = features[features["normal"] @ up > np.cos(tilt)]
    points = image.xyz[image.range > 0][::7]
    points = points[np.linalg.norm(points, axis=1) < 15.0]
    sectors = locate(level["point"].astype(np.float32))[0] * SECTORS // COLUMNS
    lowest = around = Plane(up, 0.0)
    for seed in level[:: len(level) // CANDIDATES + 1]:
        normal, centre = seed["normal"], seed["point"]
        for tolerance in (3 * ON_PLANE, ON_PLANE):
            parallel = level["normal"] @ normal > SAME_NORMAL
            on = parallel & (np.abs((level["point"] - centre) @ normal) < tolerance)
            if on.sum() < 5:
                break
            normal, centre = _fit_plane(level[on])
        else:
            heights, height = (points - centre) @ normal, float(-centre @ normal)
            on_plane = np.count_nonzero(np.abs(heights) < ON_PLANE) * (height > 0)
            if (merit := on_plane - 3 * np.count_nonzero(heights < -BENEATH)) > lowest.merit:
                lowest = Plane(normal, height, float(merit))
            surrounds = normal @ up > np.cos(MAX_SLOPE) and len(np.unique(sectors[on])) > SECTORS / 2
            if surrounds and on_plane > around.merit:
                around = Plane(normal, height, float(on_plane))
    if around.merit and not (lowest.merit and lowest.height < around.height + BENEATH):
        return around
    return lowest if lowest.merit else None


def _fit_plane(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Near features count most, and their own normals settle what a narrow strip of floor leaves open."""
    weights = 1.0 / (25.0 + (features["point"] ** 2).sum(axis=1))
    centre = weights @ features["point"] / weights.sum()
    offsets, normals = features["point"] - centre, features["normal"]
    scatter = (offsets.T * weights) @ offsets - 0.1 * (normals.T * weights) @ normals
    normal = np.linalg.eigh(scatter)[1][:, 0]
    return normal * np.sign(normal @ normals[0]), centre
