"""All that one sweep shows by itself."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.extents import LONGEST_MOVER, extents
from aquila_slam.core.range_image import RangeImage
from aquila_slam.core.records import Sweep
from aquila_slam.perception.anchors import landmarks, walls
from aquila_slam.perception.features import is_upright, ring_features
from aquila_slam.perception.foliage import is_leafy
from aquila_slam.perception.ground import find_ground
from aquila_slam.perception.neighbourhoods import scattered_features
from aquila_slam.perception.objects import find_objects
from aquila_slam.perception.pooling import pooled


class Scene(NamedTuple):
    image: RangeImage
    height: np.ndarray  # of each pixel above the ground
    objects: np.ndarray  # of each pixel, flat: -1 for ground and for no return
    features: np.ndarray
    anchors: np.ndarray  # which points of the sweep stand up from the ground, and cannot move
    walls: np.ndarray  # which of those are anchors by their length
    movable: np.ndarray  # which stand up from it, and could
    has_rings: bool


def perceive(sweep: Sweep, image: RangeImage, T_ground_lidar: np.ndarray) -> Scene:
    up = T_ground_lidar[2, :3].copy()
    is_ground, height = find_ground(image, T_ground_lidar)
    objects = find_objects(image, (image.range > 0) & ~is_ground)
    if is_ringed := has_rings(image):
        features, (on_wall, stands_out) = ring_features(image, up), walls(image, objects, height.ravel(), up)
        fixed = landmarks(image.xyz.reshape(-1, 3), height.ravel(), objects, stands_out, T_ground_lidar)
        features["sways"] = is_leafy(image.range, objects, image.pixel[features["index"]])
        owners, on_wall = image.to_points(objects, -1), image.to_points(on_wall & (objects >= 0))
    else:
        features, owners = scattered_features(sweep, up)
        heights = se3.apply(T_ground_lidar, sweep.xyz)[:, 2].copy()
        fixed = landmarks(sweep.xyz, heights, owners, owners >= 0, T_ground_lidar)
        on_wall = np.append(extents(sweep.xyz, owners, len(fixed) - 1) > LONGEST_MOVER, False).take(owners)
    anchors = on_wall | fixed.take(owners)
    features["object"] = owners[features["index"]]
    level_ground = (features["object"] < 0) & ~is_upright(features, up)  # feet and wheels pass for ground too
    features["is_anchor"] = anchors[features["index"]] | level_ground
    features["sways"] &= ~features["is_anchor"]
    return Scene(
        image, height, objects, pooled(features), anchors, on_wall, (owners >= 0) & ~anchors, is_ringed
    )


def has_rings(image: RangeImage) -> bool:
    """Whether most returns have another close beside them."""
    filled = image.range > 0
    flanked = filled[:, :-2] & (filled[:, 1:-1] | filled[:, 2:])
    return bool(2 * np.count_nonzero(flanked) > np.count_nonzero(filled))
