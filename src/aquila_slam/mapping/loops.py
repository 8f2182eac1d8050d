"""Loop closure: recognise an unlinked submap twice over, and see whether the graph can bear it."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.background import BackgroundJob
from aquila_slam.mapping.graph import LINKED, edge, optimised
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.places import CONVINCING, OFF_TRACK, recognise

SPACING = 2.0  # m between attempts
NO_DRIFT = (0.25, 0.01)  # m and rad, within which a fit at the expected place needs no search
AGREEING = (0.2, 0.01)  # m and rad, between two candidates


class Closure(NamedTuple):
    anchor: SubmapAnchor
    edges: np.ndarray | None = None  # with `poses`, once it is confirmed
    poses: list[np.ndarray] | None = None


class LoopCloser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._search_job = atlas, BackgroundJob[Closure](patient)
        self._unconfirmed: SubmapAnchor | None = None
        self._tried_at = np.full(3, np.inf)

    def process(self, keyframe: Keyframe) -> None:
        atlas = self._atlas
        if closure := self._search_job.poll():
            self._unconfirmed = closure.anchor
            if closure.edges is not None and closure.poses and len(closure.poses) == len(atlas.submaps):
                for submap, pose in zip(atlas.submaps, closure.poses, strict=True):
                    submap.T_map_submap = pose
                atlas.edges, self._unconfirmed = closure.edges, None
                assert atlas.anchor
                atlas.tie(atlas.anchor, atlas.revisiting)
        position = keyframe.motion.pose[:3, 3]
        if not self._search_job.busy and math.dist(position, self._tried_at) > SPACING:
            self._tried_at = position
            if (index := self._candidate(atlas.T_map_odom @ keyframe.motion.pose)) is not None:
                frozen, earlier = atlas.snapshot(), self._unconfirmed
                self._search_job.start(lambda: _attempt(keyframe, frozen, index, earlier))

    def _candidate(self, T_map_lidar: np.ndarray) -> int | None:
        """The unlinked submap that we would be deepest in, among those that drift could hide."""
        gaps = []
        for index, (edges, drift_bound) in self._atlas.reach.items():
            submap = self._atlas.submaps[index]
            if (
                edges > LINKED
                and (gap := submap.nearest_keyframe(submap.locate(T_map_lidar)[:3, 3])[1])
                < OFF_TRACK + drift_bound
            ):
                gaps.append((gap, index))
        return min(gaps)[1] if gaps else None


def _attempt(keyframe: Keyframe, atlas: Atlas, index: int, earlier: SubmapAnchor | None) -> Closure | None:
    submap, pose = atlas.submaps[index], keyframe.motion.pose
    expected = submap.locate(atlas.T_map_odom @ pose)
    result = keyframe.registered_to(submap, expected)
    if not (
        result.fit > CONVINCING
        and result.pinned
        and se3.are_close(result.T_submap_lidar, expected, *NO_DRIFT)
    ):
        candidate = recognise(keyframe, {index: submap})
        if (
            not candidate
            or math.dist(candidate.result.T_submap_lidar[:3, 3], expected[:3, 3]) > atlas.reach[index][1]
        ):
            return None
        result = candidate.result
    anchor = SubmapAnchor(index, result.T_submap_lidar @ np.linalg.inv(pose))
    if not (
        earlier
        and earlier.submap == index
        and se3.are_close(earlier.T_submap_odom @ pose, result.T_submap_lidar, *AGREEING)
    ):
        return Closure(anchor)
    assert atlas.anchor
    T_old_active = anchor.T_submap_odom @ np.linalg.inv(atlas.anchor.T_submap_odom)
    edges = np.concatenate([atlas.edges, edge(index, atlas.anchor.submap, T_old_active, is_closure=True)])
    return Closure(
        anchor,
        edges,
        optimised([each.T_map_submap for each in atlas.submaps], edges, max(atlas.inherited, 1)),
    )
