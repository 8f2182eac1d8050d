"""Find the robot in a saved map, follow it there, and say when that fails."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.background import BackgroundJob
from aquila_slam.mapping.graph import HEADROOM
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.places import HINT, Bounds, recognise
from aquila_slam.mapping.submap import RADIUS

FOLLOWING = 0.4  # fit, under which a scan gets no pose
JUMP = (0.5, 0.1)  # m and rad from one scan to the next, beyond which a fit is a coincidence
PATIENCE = 5  # scans without a pose, after which the whole map is searched
LONGEST_REST = 20  # scans between searches that keep failing
LOYALTY = 0.5  # m by which another keyframe must be nearer


class Localiser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._search_job = atlas, BackgroundJob[SubmapAnchor](patient)
        self._misses, self._searches, self._rest = PATIENCE, 0, 0
        self._hint: np.ndarray | None = None  # T_map_robot, until the next scan ties it to the odometry
        self._hinted: np.ndarray | None = None  # T_map_odom
        self._height = math.inf  # by which that may be off

    def hint(self, T_map_robot: np.ndarray, knows_height: bool = False) -> None:
        self._hint, self._height = T_map_robot, HEADROOM if knows_height else math.inf

    def process(self, keyframe: Keyframe) -> bool:
        """Whether the atlas's anchor holds for this scan."""
        atlas = self._atlas
        if self._hint is not None:
            self._hinted, self._hint = self._hint @ np.linalg.inv(keyframe.T_odom_robot), None
            atlas.untie()
            self._misses, self._rest = PATIENCE, 0
        if found := self._search_job.poll():
            submap, place = atlas.submaps[found.submap], (found.T_submap_odom @ keyframe.T_odom_robot)[:3, 3]
            atlas.tie(found, int(submap.keyframes[submap.nearest_keyframe(place)]))
        if atlas.anchor and self._follow(keyframe, strictly=self._misses >= PATIENCE and not found):
            self._misses, self._searches, self._rest, self._hinted = 0, 0, 0, None
            return True
        self._misses, self._rest = self._misses + 1, self._rest - 1
        if self._misses >= PATIENCE and self._rest < 0 and not self._search_job.busy:
            self._searches += 1
            self._rest = min(self._searches, LONGEST_REST)
            bounds = Bounds(np.eye(4))
            if self._hinted is not None and self._searches % 2:  # a hint may be wrong
                bounds = Bounds(self._hinted @ keyframe.T_odom_robot, HINT[0], self._height, HINT[1])
            self._search_job.start(lambda: self._search(keyframe, bounds))
        return False

    def _follow(self, keyframe: Keyframe, strictly: bool) -> bool:
        atlas, pose = self._atlas, keyframe.motion.pose
        gaps = atlas.graph.gaps((atlas.T_map_odom @ keyframe.T_odom_robot)[:3, 3])
        if gaps.min() > RADIUS:
            return False
        if gaps.min() < gaps[atlas.keyframe] - LOYALTY:
            atlas.move_to(int(gaps.argmin()))
        assert atlas.anchor
        result = keyframe.registered_to(atlas.active, expected := atlas.anchor.T_submap_odom @ pose)
        # Once lost, odometry is no guide, and one stretch of corridor is like another.
        if (
            result.fit < FOLLOWING * (1.5 if strictly else 1)
            or (strictly and not result.pinned)
            or not se3.are_close(result.T_submap_lidar, expected, *JUMP)
        ):
            return False
        atlas.anchor = atlas.anchor._replace(T_submap_odom=result.T_submap_lidar @ np.linalg.inv(pose))
        return True

    def _search(self, keyframe: Keyframe, bounds: Bounds) -> SubmapAnchor | None:
        submaps = self._atlas.submaps
        candidate = recognise(keyframe, submaps, dict.fromkeys(range(len(submaps)), bounds))
        return candidate and SubmapAnchor(
            candidate.submap, candidate.result.T_submap_lidar @ np.linalg.inv(keyframe.motion.pose)
        )
