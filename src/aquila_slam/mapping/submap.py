"""One neighbourhood of the map, in a frame of its own so that it can be moved as a whole."""

import copy
import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.estimation.local_map import LocalMap
from aquila_slam.mapping.free_space import FREE_RANGE, cast_rays
from aquila_slam.mapping.voxel_map import VoxelMap
from aquila_slam.mapping.wake import blank_wake

RADIUS = 25.0  # m from its origin, within which the sensor adds to it
STRIDE = 1.0  # m between keyframe_poses


class Submap:
    def __init__(self, T_map_submap: np.ndarray, voxel_size: float, resolution: float) -> None:
        self.T_map_submap, self.resolution = T_map_submap, resolution
        self.voxels = VoxelMap(voxel_size)
        half = int((RADIUS + FREE_RANGE) / resolution) + 2
        self.free = np.zeros((2 * half, 2 * half), bool)  # by y, then x, with the origin in the middle
        self.wake = blank_wake()
        self.landmarks = LocalMap(math.inf, math.inf)
        self.keyframe_poses = np.empty((0, 4, 4))  # where the robot has stood, and how the ground lies there

    def snapshot(self) -> "Submap":
        """Shares the cells, which may be refined while they are read, but keeps today's count and pose."""
        twin = copy.copy(self)
        twin.voxels, twin.landmarks = copy.copy(self.voxels), copy.copy(self.landmarks)
        return twin

    def distance_to(self, position: np.ndarray) -> float:
        """From its origin to a place in the map frame."""
        return math.dist(self.T_map_submap[:3, 3], position)

    def nearest_keyframe(self, place: np.ndarray) -> tuple[np.ndarray, float]:
        """To a place in its own frame, as seen from above, and how far that is."""
        distances = np.linalg.norm(self.keyframe_poses[:, :2, 3] - place[:2], axis=1)
        return (
            (self.keyframe_poses[distances.argmin()], distances.min())
            if len(distances)
            else (np.eye(4), math.inf)
        )

    def tread(self, T_submap_robot: np.ndarray) -> None:
        if self.nearest_keyframe(T_submap_robot[:3, 3])[1] > STRIDE:
            self.keyframe_poses = np.r_[self.keyframe_poses, [T_submap_robot]]

    def mark_free(self, place: np.ndarray, reach: np.ndarray) -> None:
        x, y = np.clip(place[:2], -RADIUS, RADIUS) / self.resolution + len(self.free) // 2
        cast_rays(self.free, x, y, reach / self.resolution)

    def locate(self, T_map_other: np.ndarray) -> np.ndarray:
        return se3.between(self.T_map_submap, T_map_other)
