"""Loop closure: recognise an unlinked submap twice over, and see whether the graph can bear it."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.mapping.atlas import LINKED, Atlas, Tether
from aquila_slam.mapping.errand import Errand
from aquila_slam.mapping.glance import Glance, are_close
from aquila_slam.mapping.graph import edge, optimised
from aquila_slam.mapping.places import CONVINCING, OFF_TRACK, recognise

SPACING = 2.0  # m between attempts
NO_DRIFT = (0.25, 0.01)  # m and rad, within which a fit at the expected place needs no search
AGREEING = (0.2, 0.01)  # m and rad, between two sightings


class Closure(NamedTuple):
    tether: Tether
    edges: np.ndarray | None = None  # with `poses`, once it is confirmed
    poses: list[np.ndarray] | None = None


class LoopCloser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._errand = atlas, Errand[Closure](patient)
        self._unconfirmed: Tether | None = None
        self._tried_at = np.full(3, np.inf)

    def process(self, glance: Glance) -> None:
        atlas = self._atlas
        if closure := self._errand.poll():
            self._unconfirmed = closure.tether
            if closure.edges is not None and closure.poses and len(closure.poses) == len(atlas.submaps):
                for submap, pose in zip(atlas.submaps, closure.poses, strict=True):
                    submap.T_map_submap = pose
                atlas.edges, self._unconfirmed = closure.edges, None
                assert atlas.tether
                atlas.tie(atlas.tether, atlas.revisiting)
        position = glance.motion.pose[:3, 3]
        if not self._errand.busy and math.dist(position, self._tried_at) > SPACING:
            self._tried_at = position
            if (index := self._candidate(atlas.T_map_odom @ glance.motion.pose)) is not None:
                frozen, earlier = atlas.snapshot(), self._unconfirmed
                self._errand.start(lambda: _attempt(glance, frozen, index, earlier))

    def _candidate(self, T_map_lidar: np.ndarray) -> int | None:
        """The unlinked submap that we would be deepest in, among those that drift could hide."""
        gaps = []
        for index, (edges, doubt) in self._atlas.reach.items():
            submap = self._atlas.submaps[index]
            if (
                edges > LINKED
                and (gap := submap.nearest_footing(submap.locate(T_map_lidar)[:3, 3])[1]) < OFF_TRACK + doubt
            ):
                gaps.append((gap, index))
        return min(gaps)[1] if gaps else None


def _attempt(glance: Glance, atlas: Atlas, index: int, earlier: Tether | None) -> Closure | None:
    submap, pose = atlas.submaps[index], glance.motion.pose
    expected = submap.locate(atlas.T_map_odom @ pose)
    fix = glance.fix_in(submap, expected)
    if not (fix.fit > CONVINCING and fix.pinned and are_close(fix.T_submap_lidar, expected, *NO_DRIFT)):
        sighting = recognise(glance, {index: submap})
        if (
            not sighting
            or math.dist(sighting.fix.T_submap_lidar[:3, 3], expected[:3, 3]) > atlas.reach[index][1]
        ):
            return None
        fix = sighting.fix
    tether = Tether(index, fix.T_submap_lidar @ np.linalg.inv(pose))
    if not (
        earlier
        and earlier.submap == index
        and are_close(earlier.T_submap_odom @ pose, fix.T_submap_lidar, *AGREEING)
    ):
        return Closure(tether)
    assert atlas.tether
    T_old_active = tether.T_submap_odom @ np.linalg.inv(atlas.tether.T_submap_odom)
    edges = np.concatenate([atlas.edges, edge(index, atlas.tether.submap, T_old_active, is_closure=True)])
    return Closure(
        tether,
        edges,
        optimised([each.T_map_submap for each in atlas.submaps], edges, max(atlas.inherited, 1)),
    )
