"""Find the robot in a saved map, follow it there, and say when that fails."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.background import BackgroundJob
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.places import recognise
from aquila_slam.mapping.submap import RADIUS

FOLLOWING = 0.4  # fit, under which a scan gets no pose
JUMP = (0.5, 0.1)  # m and rad from one scan to the next, beyond which a fit is a coincidence
PATIENCE = 5  # scans without a pose, after which the whole map is searched
LONGEST_REST = 20  # scans between searches that keep failing


class Localiser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._search_job = atlas, BackgroundJob[SubmapAnchor](patient)
        self._misses, self._searches, self._rest = PATIENCE, 0, 0
        self._hint: np.ndarray | None = None  # T_map_robot, until the next scan ties it to the odometry
        self._hinted: np.ndarray | None = None  # T_map_odom

    def hint(self, T_map_robot: np.ndarray) -> None:
        self._hint = T_map_robot

    def process(self, keyframe: Keyframe) -> bool:
        """Whether the atlas's anchor holds for this scan."""
        if self._hint is not None:
            self._hinted, self._hint = self._hint @ keyframe.mount @ np.linalg.inv(keyframe.motion.pose), None
            self._atlas.untie()
            self._misses, self._rest = PATIENCE, 0
        if found := self._search_job.poll():
            self._atlas.tie(found)
        if self._atlas.anchor and self._follow(keyframe, strictly=self._misses >= PATIENCE and not found):
            self._misses, self._searches, self._rest, self._hinted = 0, 0, 0, None
            return True
        self._misses, self._rest = self._misses + 1, self._rest - 1
        if self._misses >= PATIENCE and self._rest < 0 and not self._search_job.busy:
            self._searches += 1
            self._rest = min(self._searches, LONGEST_REST)
            hinted = self._hinted if self._searches % 2 else None  # a hint may be wrong
            self._search_job.start(lambda: self._search(keyframe, hinted))
        return False

    def _follow(self, keyframe: Keyframe, strictly: bool) -> bool:
        atlas, pose = self._atlas, keyframe.motion.pose
        in_map = atlas.T_map_odom @ pose
        gaps = [
            (submap.nearest_keyframe(submap.locate(in_map)[:3, 3])[1] - 0.5 * (submap is atlas.active), index)
            for index, submap in enumerate(atlas.submaps)
            if submap.distance_to(in_map[:3, 3]) < 2 * RADIUS
        ]
        if not gaps:
            return False
        if atlas.submaps[nearest := min(gaps)[1]] is not atlas.active:
            atlas.cross_to(nearest)
        expected = atlas.active.locate(in_map)
        result = keyframe.registered_to(atlas.active, expected)
        # Once lost, odometry is no guide, and one stretch of corridor is like another.
        if (
            result.fit < FOLLOWING * (1.5 if strictly else 1)
            or (strictly and not result.pinned)
            or not se3.are_close(result.T_submap_lidar, expected, *JUMP)
        ):
            return False
        atlas.anchor = SubmapAnchor(nearest, result.T_submap_lidar @ np.linalg.inv(pose))
        return True

    def _search(self, keyframe: Keyframe, T_map_odom: np.ndarray | None) -> SubmapAnchor | None:
        hint = None if T_map_odom is None else T_map_odom @ keyframe.motion.pose
        candidate = recognise(keyframe, dict(enumerate(self._atlas.submaps)), hint)
        return candidate and SubmapAnchor(
            candidate.submap, candidate.result.T_submap_lidar @ np.linalg.inv(keyframe.motion.pose)
        )
