"""What was seen along one stretch of the drive. It stays as it was built, and bends with its keyframes."""

import copy
import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.settings import Settings
from aquila_slam.core.vectors import advance, dot, load, scale, store, subtract, transform
from aquila_slam.estimation.local_map import LocalMap
from aquila_slam.mapping import free_space, wake
from aquila_slam.mapping.marks import Marks
from aquila_slam.mapping.rasters import Raster, widened
from aquila_slam.mapping.surface import Cell, Surface, surface_of
from aquila_slam.mapping.voxel_map import VoxelMap

RADIUS = 25.0  # m from its origin, within which the sensor adds to it
RIGID = 1e-4  # by which its keyframes' frames may differ, for it to move as one


class Submap:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.voxels, self.voids, self.trail = VoxelMap(settings.voxel_size), Marks(), Marks()
        self.crossed = Raster(round((RADIUS + free_space.FREE_RANGE) / free_space.CELL) + 2, np.dtype("u1"))
        self.wake = Raster(wake.HALF, wake.COLUMN)
        self.landmarks = LocalMap(math.inf, math.inf)
        self.keyframes = np.empty(0, int)  # their numbers in the graph
        self.keyframe_poses = np.empty((0, 4, 4))  # T_submap_robot
        self.frames = np.empty((0, 4, 4))  # T_map_submap, as each of them has it
        self.edition = 0  # it counts the changes
        self.as_saved: Surface | None = None  # of a saved map's submap, before this drive changed it
        self._surfaces: dict[int, Surface] = {}  # by edition, and shared with the snapshots

    def snapshot(self, frozen: bool) -> "Submap":
        """Unless `frozen`, it shares the cells, but keeps today's count and poses."""
        twin = copy.copy(self)
        twin.voxels, twin.landmarks = copy.copy(self.voxels), copy.copy(self.landmarks)
        if frozen:
            twin.voxels.pack()
            twin.crossed, twin.voids, twin.trail = (
                copy.deepcopy(self.crossed),
                copy.copy(self.voids),
                copy.copy(self.trail),
            )
        return twin

    def change(self) -> None:
        """Call this before its contents change."""
        if not self.edition and len(self.voxels):
            self.as_saved = self.surface()
        self.edition += 1

    def pack(self) -> None:
        """Free the room that only work on it needs."""
        for part in (self.voxels, self.crossed, self.wake):
            part.pack()
        if len(self.landmarks.items()) < len(self.landmarks.patches.items):
            self.landmarks.restore(self.landmarks.items().copy())

    def surface(self) -> Surface:
        if (surface := self._surfaces.get(self.edition)) is None:
            trail = np.ascontiguousarray(self.trail.all()["xyz"])
            surface = surface_of(
                self.voxels.standing(), self.voids.all(), trail, self.crossed.read(), self._settings
            )
            self._surfaces.clear()
            self._surfaces[self.edition] = surface
        return surface

    def solid(self) -> np.ndarray:
        """Its voxels, but for what puddles show under the ground."""
        voxels, surface = self.voxels.standing(), self.surface()
        if not surface.has_puddles:
            return voxels
        is_closed = (surface.cells == Cell.OBSTACLE) | surface.is_free()
        covered = widened(is_closed, 1).take(surface.window.cell_of(voxels["xyz"]))
        is_under = surface.height_of(voxels["xyz"]) < -self._settings.min_obstacle_height
        return voxels.compress(~(covered & is_under & voxels["sunken"]))

    def follow(self, poses: np.ndarray) -> None:
        """Given those of all the graph's keyframes."""
        self.frames = poses[self.keyframes] @ np.linalg.inv(self.keyframe_poses)

    def nearest_keyframe(self, place: np.ndarray) -> int:
        """Among its own, to a place in its own frame."""
        return int(np.linalg.norm(self.keyframe_poses[:, :3, 3] - place, axis=1).argmin())

    def frame_at(self, place: np.ndarray) -> np.ndarray:
        """T_map_submap, round a place in its own frame."""
        return self.frames[self.nearest_keyframe(place)]

    def locate(self, T_map_other: np.ndarray) -> np.ndarray:
        """T_submap_other."""
        places = se3.apply_each(self.frames, self.keyframe_poses[:, :3, 3])
        return se3.between(
            self.frames[np.linalg.norm(places - T_map_other[:3, 3], axis=1).argmin()], T_map_other
        )

    def to_map(self, xyz: np.ndarray) -> np.ndarray:
        """Each place moves with the keyframes near it."""
        if np.ptp(self.frames, axis=0).max() < RIGID:
            return se3.apply(self.frames[0], np.ascontiguousarray(xyz))
        return _blended(
            self.frames, np.ascontiguousarray(self.keyframe_poses[:, :3, 3]), np.ascontiguousarray(xyz)
        )

    def poses_in_map(self, poses: np.ndarray) -> np.ndarray:
        offsets = poses[:, None, :3, 3] - self.keyframe_poses[:, :3, 3]
        in_map = self.frames[np.linalg.norm(offsets, axis=2).argmin(axis=1)] @ poses
        in_map[:, :3, 3] = self.to_map(poses[:, :3, 3])
        return in_map


@kernel
def _blended(frames: np.ndarray, centres: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Shepard's interpolation."""
    moved = np.empty_like(xyz)
    for i in range(len(xyz)):
        point, total, weights = load(xyz[i]), (0.0, 0.0, 0.0), 0.0
        for number in range(len(centres)):
            offset = subtract(point, load(centres[number]))
            weight = 1.0 / (dot(offset, offset) + RIGID) ** 2
            total, weights = advance(total, transform(frames[number], point), weight), weights + weight
        store(moved[i], scale(total, 1.0 / weights))
    return moved
