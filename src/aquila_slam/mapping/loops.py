"""When to look for a loop or to solve for GNSS and gravity, and how the outcome reaches the atlas."""

import math

import numpy as np

from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.background import BackgroundJob
from aquila_slam.mapping.closure import Outcome, attempt, bounds_for
from aquila_slam.mapping.graph import UNKNOWN, Graph
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.keyframing import NEARBY, SPACING
from aquila_slam.mapping.optimiser import optimised
from aquila_slam.mapping.places import HINT, Bounds

SEARCHED = 8  # submaps for each keyframe, on average, once searches of the whole map keep failing


class LoopCloser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._job = atlas, BackgroundJob[Outcome](patient)
        self._unconfirmed: Outcome | None = None
        self._tried_at, self._failures = np.full(3, np.inf), 0
        self._asked, self._submaps = atlas.graph, len(atlas.submaps)
        self.hint: np.ndarray | None = None  # T_map_odom, as the user has it

    def process(self, keyframe: Keyframe, is_urgent: bool) -> None:
        """If it `is_urgent`, a robot that has been lost searches without waiting to move."""
        atlas, position = self._atlas, keyframe.T_odom_robot[:3, 3]
        if outcome := self._job.poll():
            self._unconfirmed = outcome
            self._failures = self._failures if outcome.has_twin else 0
            if outcome.graph:
                self._take(outcome.graph, outcome.anchor, keyframe)
        if self._job.busy:
            return
        rest = min(self._failures, len(atlas.submaps) / SEARCHED) if self._is_adrift() else 1
        if (is_urgent and self._is_adrift()) or math.dist(position, self._tried_at) > SPACING * max(rest, 1):
            self._tried_at = position
            if bounds := self._bounds(keyframe):
                earlier, self._asked = self._unconfirmed, atlas.graph
                # A second sighting compares the maps.
                frozen = atlas.snapshot(frozen=earlier is not None and not earlier.has_twin)
                self._failures += 1
                self._job.start(lambda: attempt(keyframe, frozen, bounds, earlier))
                return
        if self._submaps < len(atlas.submaps) and (graph := atlas.graph).has_priors():
            self._asked, self._submaps = graph, len(atlas.submaps)
            graph = graph._replace(keyframes=graph.keyframes.copy())  # fixes are still being added
            self._job.start(lambda: Outcome(None, optimised(graph)))

    def _is_adrift(self) -> bool:
        return bool(self._atlas.reach.level_drift[0] >= UNKNOWN)

    def _take(self, solved: Graph, anchor: SubmapAnchor | None, keyframe: Keyframe) -> None:
        """Keyframes that have come since move with the last that was solved for."""
        atlas, count, now = self._atlas, len(solved.keyframes), self._atlas.graph
        edges = now.edges[len(self._asked.edges) :]
        hung_on = edges["ends"][0, 0] if len(edges) else 0
        later = solved.poses[hung_on] @ np.linalg.inv(now.poses[hung_on]) @ now.poses[count:]
        graph = solved._replace(keyframes=now.keyframes, edges=np.append(solved.edges, edges))
        atlas.adopt(graph.with_poses(np.r_[solved.poses, later]))
        self._unconfirmed = None
        if anchor:
            submap = atlas.submaps[anchor.submap]
            place = (anchor.T_submap_odom @ keyframe.T_odom_robot)[:3, 3]
            nearest = submap.nearest_keyframe(place)
            if math.dist(place, submap.keyframe_poses[nearest, :3, 3]) < NEARBY - SPACING / 2:
                atlas.tie(anchor, int(submap.keyframes[nearest]))

    def _bounds(self, keyframe: Keyframe) -> dict[int, Bounds]:
        bounds = bounds_for(self._atlas, keyframe)
        if self.hint is None or not self._is_adrift() or self._failures % 2:  # a hint may be wrong
            return bounds
        near = Bounds(self.hint @ keyframe.T_odom_robot, HINT[0], math.inf, HINT[1])
        return {index: near for index, each in bounds.items() if each.reach == math.inf}
