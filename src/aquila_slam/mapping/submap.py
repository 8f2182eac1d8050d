"""One neighbourhood of the map, in a frame of its own so that it can be moved as a whole."""

import copy

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.free_space import FREE_RANGE, cast_rays
from aquila_slam.mapping.voxel_map import VoxelMap

RADIUS = 25.0  # m from its origin, within which the sensor adds to it


class Submap:
    def __init__(self, position: np.ndarray, settings: Settings) -> None:
        # Whole metres, so that the cells of neighbouring submaps line up.
        self.T_map_submap = se3.from_parts(np.round(position), (0.0, 0.0, 0.0))
        self.voxels = VoxelMap(settings.voxel_size)
        self.resolution = settings.grid_resolution
        half = int((RADIUS + FREE_RANGE) / self.resolution) + 2
        self.free = np.zeros((2 * half, 2 * half), bool)  # by y, then x, with the origin in the middle

    def snapshot(self) -> "Submap":
        """Shares the cells, which may be refined while they are read, but keeps today's count and pose."""
        twin = copy.copy(self)
        twin.voxels = copy.copy(self.voxels)
        return twin

    def distance_to(self, position: np.ndarray) -> float:
        return float(np.linalg.norm(self.T_map_submap[:3, 3] - position))

    def mark_free(self, T_submap_lidar: np.ndarray, reach: np.ndarray) -> None:
        x, y = T_submap_lidar[:2, 3] / self.resolution + len(self.free) // 2
        cast_rays(self.free, x, y, reach / self.resolution)
