"""Each scan adds its static points to the active submap, and clears what it sees through nearby."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import COLUMNS, locate
from aquila_slam.core.settings import Settings
from aquila_slam.core.view import View, make_view
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.free_space import FREE_RANGE, free_reach
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.own_trail import OwnTrail
from aquila_slam.mapping.submap import RADIUS
from aquila_slam.mapping.voxel_map import CLEARING_RANGE, as_voxels
from aquila_slam.mapping.wake import mark_boxes, mark_wake
from aquila_slam.mapping.withheld import Withheld

BODY = np.float32(0.2)  # m behind its near side that any mover fills
WAKE = np.float32(1.8)  # m: whoever sets off straight toward us hides the very place where they stood
CLEARING_PARTS = 3  # each voxel is checked once in this many scans
SWEEPING = 100  # scans between cleanings in hindsight
PASSAGE = np.full(COLUMNS, 0.25)  # m round the robot's middle, that its own passage shows to be free
NEW_VIEW = (0.3, 5)  # m or scans, between additions to the landmarks


class Builder:
    def __init__(self, atlas: Atlas, settings: Settings) -> None:
        self._atlas, self._settings, self._scans = atlas, settings, 0
        self._viewed_from, self._viewed_at = np.full(3, np.inf), 0
        self._newest_track, self._own_trail = 0, OwnTrail()
        self._withheld = Withheld()

    def add(self, frame: Frame, keyframe: Keyframe) -> None:
        sweep, height, settings = frame.sweep, frame["height"], self._settings
        xyz, static = frame.deskewed, frame.static
        on_mover = frame.moving & (frame["suspect"] == 0)  # suspicion alone clears nothing
        depth = np.where(frame["setting_off"], WAKE, BODY) * on_mover
        view, ranges = make_view(xyz, sweep.beam, depth, int(sweep.beam.max()) + 1), locate(xyz)[1]
        T_map_lidar, submap = self._atlas.T_map_odom @ keyframe.motion.pose, self._atlas.active
        self._clear(view, T_map_lidar)

        pose, kept = submap.locate(T_map_lidar), np.flatnonzero(static & (ranges < settings.map_range))
        submap.voxels.add(as_voxels(sweep._replace(xyz=xyz), height, kept, view, pose))
        suspects = np.flatnonzero((frame["suspect"] > 0) & ~static & (ranges < settings.map_range))
        voxels = as_voxels(sweep._replace(xyz=xyz), height, suspects, view, pose)
        self._withheld.add(submap.voxels, voxels, frame["suspect"][suspects])
        self._withheld.restore(frame.standing)
        self._own_trail.erase(submap.voxels, pose, frame)
        movers = np.flatnonzero((frame["object"] >= 0) & on_mover & (ranges < FREE_RANGE))
        mark_wake(submap.wake, se3.apply(pose, xyz.take(movers, axis=0)), height[movers])
        mark_boxes(submap.wake, frame.tracks, self._newest_track, pose, keyframe.mount)
        self._newest_track = int(frame.tracks["id"].max(initial=self._newest_track))
        if self._scans % CLEARING_PARTS == 0:
            low, blocking = height < settings.robot_height, static & (height > settings.min_obstacle_height)
            submap.mark_free(pose[:3, 3], free_reach(xyz, pose, low, blocking))
        self._add_landmarks(keyframe, pose, frame.estimate.stamp)
        self._scans, self._atlas.changing = self._scans + 1, True
        if self._scans % SWEEPING == 0:
            self._atlas.sweep()

    def _clear(self, view: View, T_map_lidar: np.ndarray) -> None:
        for submap in (self._atlas.submaps[index] for index in self._atlas.linked()):
            if submap.distance_to(T_map_lidar[:3, 3]) < RADIUS + CLEARING_RANGE:
                submap.voxels.clear_seen_through(
                    view,
                    submap.locate(T_map_lidar),
                    submap.wake,
                    self._scans % CLEARING_PARTS,
                    CLEARING_PARTS,
                )

    def _add_landmarks(self, keyframe: Keyframe, T_submap_lidar: np.ndarray, stamp: float) -> None:
        submap, position = self._atlas.active, T_submap_lidar[:3, 3]
        if (
            math.dist(position, self._viewed_from) > NEW_VIEW[0]
            or self._scans - self._viewed_at >= NEW_VIEW[1]
        ):
            self._viewed_from, self._viewed_at = position, self._scans
            submap.landmarks.insert(keyframe.features, keyframe.motion._replace(pose=T_submap_lidar), stamp)
            submap.tread(T_submap_robot := T_submap_lidar @ np.linalg.inv(keyframe.mount))
            submap.mark_free(T_submap_robot[:3, 3], PASSAGE)
