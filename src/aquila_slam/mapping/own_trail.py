"""The robot's own parts are learnt only after it has driven off, and are mapped till then."""

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.voxels import thinned
from aquila_slam.mapping.voxel_map import VoxelMap

STEP, STEPS = 0.1, 50  # m and radians together; of those, within which every part has been learnt
NEAR = 0.2  # m


class OwnTrail:
    def __init__(self) -> None:
        self._poses: list[np.ndarray] = []
        self._voxels: VoxelMap | None = None  # in whose frame those are

    def erase(self, voxels: VoxelMap, T_submap_lidar: np.ndarray, frame: Frame) -> None:
        """At each step, from wherever the parts that are known by now have been."""
        poses, self._voxels = self._poses, voxels if self._voxels is None else self._voxels
        if (
            len(poses) == STEPS
            or voxels is not self._voxels
            or (poses and se3.are_close(poses[-1], T_submap_lidar, STEP, STEP))
        ):
            return
        poses.append(T_submap_lidar)
        if len(own := frame["xyz"][frame["own"]]):
            own = own[thinned(own, STEP)]
            erase_near(voxels, np.concatenate([se3.apply(pose, own) for pose in poses]))


def erase_near(voxels: VoxelMap, places: np.ndarray, upright: bool = False) -> None:
    """With `upright`, all that stands over or beside the places, as far as a robot is wide."""
    cells, axes, reach = voxels.all(), 2 if upright else 3, 3 * NEAR if upright else NEAR
    near = KDTree(places[:, :axes]).query(cells["xyz"][:, :axes], distance_upper_bound=reach)[0] < reach
    cells["odds"][near & ((cells["height"] != 0) | (not upright))] = 0
