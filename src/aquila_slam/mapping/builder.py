"""Each scan adds its static points to the active submap, and clears what it sees through nearby."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import locate
from aquila_slam.core.tables import table
from aquila_slam.core.view import View, make_view
from aquila_slam.mapping import marks
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.free_space import FREE_RANGE, cross, free_reach
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.own_trail import OwnTrail, erase_near
from aquila_slam.mapping.submap import RADIUS, Submap
from aquila_slam.mapping.voids import voids_in
from aquila_slam.mapping.voxel_map import CLEARING_RANGE, as_voxels
from aquila_slam.mapping.wake import mark_boxes, mark_wake
from aquila_slam.mapping.withheld import Withheld
from aquila_slam.perception.enclosure import CAR

BODY = np.float32(0.2)  # m behind its near side that any mover fills
WAKE = np.float32(1.8)  # m: whoever sets off straight toward us hides the very place where they stood
CLEARING_PARTS = 3  # each voxel is checked once in this many scans
FEW_VOIDS = 20  # in a scan, as feet and kerbs make
SWEEPING = 100  # scans between cleanings in hindsight
NEW_VIEW = (0.3, 5)  # m or scans, between additions to the landmarks
LONGEST_STRIDE = 3.0  # m between two scans, over which the robot is taken to have driven straight


class Builder:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas, self._scans = atlas, 0
        self._viewed_from, self._viewed_at = np.full(3, np.inf), 0
        self._newest_track, self._own_trail = 0, OwnTrail()
        self._withheld, self._stood_at = Withheld(), np.full(3, np.inf)
        self._stood_in: Submap | None = None

    def add(self, frame: Frame, keyframe: Keyframe) -> None:
        atlas, sweep, height, settings = self._atlas, frame.sweep, frame["height"], self._atlas.settings
        xyz, static = frame.deskewed, frame.static
        on_mover = frame.moving & (frame["suspect"] == 0)  # suspicion alone clears nothing
        depth = np.where(frame["setting_off"], WAKE, BODY) * on_mover
        view, ranges = make_view(xyz, sweep.beam, depth, int(sweep.beam.max()) + 1), locate(xyz)[1]
        assert atlas.anchor
        submap, pose = atlas.active, atlas.anchor.T_submap_odom @ keyframe.motion.pose
        submap.change()
        step, slope = settings.min_obstacle_height, settings.max_slope
        voids, sinking = voids_in(view, frame.T_ground_lidar, pose, step, slope)
        submap.voids.add(voids)
        self._clear(view, pose, atlas.T_map_odom @ keyframe.motion.pose, len(voids) > FEW_VOIDS)

        kept = np.flatnonzero((static | (frame["suspect"] > 0)) & (ranges < settings.map_range))
        voxels, is_sure = as_voxels(sweep._replace(xyz=xyz), height, kept, view, sinking, pose), static[kept]
        submap.voxels.add(voxels.compress(is_sure))
        self._withheld.add(submap, voxels.compress(~is_sure), frame["suspect"][kept[~is_sure]])
        self._withheld.restore(frame.standing)
        self._own_trail.erase(submap.voxels, pose, frame)
        movers = np.flatnonzero((frame["object"] >= 0) & on_mover & (ranges < FREE_RANGE))
        mark_wake(submap.wake.cells, se3.apply(pose, xyz.take(movers, axis=0)), height[movers])
        mark_boxes(submap.wake.cells, frame.tracks, self._newest_track, pose, keyframe.mount)
        self._newest_track = int(frame.tracks["id"].max(initial=self._newest_track))

        if self._scans % CLEARING_PARTS == 0:
            low, blocking = height < settings.robot_height, static & (height > step)
            cross(submap.crossed.cells, pose[:2, 3], free_reach(xyz, pose, low, blocking))
        self._tread(submap, (pose @ np.linalg.inv(frame.T_ground_lidar))[:3, 3])
        if not atlas.revisiting:
            self._add_landmarks(keyframe, pose, frame.estimate.stamp)
        self._scans += 1
        if self._scans % SWEEPING == 0:
            atlas.sweep()

    def open_doors(self) -> None:
        """A lift's doors have shut across the way that the robot came in by, and are no wall."""
        submap = self._atlas.active
        trail = submap.trail.all()["xyz"]
        submap.change()
        erase_near(submap.voxels, trail[np.linalg.norm(trail - self._stood_at, axis=1) < CAR], upright=True)

    def _clear(
        self, view: View, T_submap_lidar: np.ndarray, T_map_lidar: np.ndarray, has_voids: bool
    ) -> None:
        for submap in (self._atlas.submaps[index] for index in self._atlas.linked):
            pose = T_submap_lidar if submap is self._atlas.active else submap.locate(T_map_lidar)
            if math.hypot(*pose[:3, 3]) < RADIUS + CLEARING_RANGE:
                submap.change()
                part = self._scans % CLEARING_PARTS
                submap.voxels.clear_seen_through(
                    view, pose, submap.wake.cells, part, CLEARING_PARTS, has_voids
                )

    def _tread(self, submap: Submap, place: np.ndarray) -> None:
        stride = math.dist(place, self._stood_at)
        start = self._stood_at if stride < LONGEST_STRIDE and submap is self._stood_in else place
        places = np.linspace(place, start, 1 + int(min(stride, LONGEST_STRIDE) / marks.CELL))
        submap.trail.add(table(marks.MARK, len(places), xyz=places))
        self._stood_in, self._stood_at = submap, place

    def _add_landmarks(self, keyframe: Keyframe, T_submap_lidar: np.ndarray, stamp: float) -> None:
        position = T_submap_lidar[:3, 3]
        if (
            math.dist(position, self._viewed_from) > NEW_VIEW[0]
            or self._scans - self._viewed_at >= NEW_VIEW[1]
        ):
            self._viewed_from, self._viewed_at = position, self._scans
            motion = keyframe.motion._replace(pose=T_submap_lidar)
            self._atlas.active.landmarks.insert(keyframe.features, motion, stamp)
