"""All the submaps. Each scan adds to one of them, and clears in any that it can see."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion, deskew
from aquila_slam.core.range_image import locate
from aquila_slam.core.records import JudgedScan, Verdict
from aquila_slam.core.settings import Settings
from aquila_slam.core.view import make_view
from aquila_slam.mapping.free_space import free_reach
from aquila_slam.mapping.submap import RADIUS, Submap
from aquila_slam.mapping.voxel_map import CLEARING_RANGE, as_voxels

BODY = np.float32(0.2)  # m behind its near side that any mover fills
WAKE = np.float32(1.8)  # m: whoever sets off straight toward us hides the very place where they stood
CLEARING_PARTS = 3  # each voxel is checked once in this many scans


class Atlas:
    def __init__(self, settings: Settings) -> None:
        self.submaps: list[Submap] = []
        self._settings = settings
        self._active: Submap | None = None
        self._scans = 0

    def add(self, scan: JudgedScan, motion: Motion) -> None:
        sweep, height, settings = scan.segmented.sweep, scan.segmented.height, self._settings
        xyz, static = deskew(motion, sweep.xyz, sweep.time), scan.verdict == Verdict.STATIC
        position, ranges, part = motion.pose[:3, 3], locate(xyz)[1], self._scans % CLEARING_PARTS
        depth = np.where(scan.setting_off, WAKE, np.where(static, np.float32(0), BODY))
        view = make_view(xyz, sweep.beam, depth, int(sweep.beam.max()) + 1)
        for submap in self.submaps:
            if submap.distance_to(position) < RADIUS + CLEARING_RANGE:
                pose = se3.between(submap.T_map_submap, motion.pose)
                submap.voxels.clear_seen_through(view, pose, part, CLEARING_PARTS)

        submap = self._submap_at(position)
        pose = se3.between(submap.T_map_submap, motion.pose)
        kept = np.flatnonzero(static & (ranges < settings.map_range))
        places = se3.apply(pose, xyz.take(kept, axis=0))
        submap.voxels.add(as_voxels(places, sweep.intensity[kept], height[kept], ranges[kept]))
        if part == 0:
            low, blocking = height < settings.robot_height, static & (height > settings.min_obstacle_height)
            submap.mark_free(pose, free_reach(xyz, pose, low, blocking))
        self._scans += 1

    def _submap_at(self, position: np.ndarray) -> Submap:
        """A place seen before gets its old submap, so that a revisit adds no memory."""
        if self._active and self._active.distance_to(position) < RADIUS:
            return self._active
        if self._active:
            self._active.voxels.pack()
        self._active = min(self.submaps, key=lambda submap: submap.distance_to(position), default=None)
        if self._active is None or self._active.distance_to(position) > 0.8 * RADIUS:
            self._active = Submap(position, self._settings)
            self.submaps.append(self._active)
        return self._active
