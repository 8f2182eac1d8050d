"""Loop closure: recognise a place twice over, and see whether the graph and the maps bear it out."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.background import BackgroundJob
from aquila_slam.mapping.changes import change_among
from aquila_slam.mapping.graph import HEADROOM, UNKNOWN, Graph
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.keyframing import NEARBY, SPACING
from aquila_slam.mapping.optimiser import closed, optimised
from aquila_slam.mapping.places import CONVINCING, HINT, OFF_TRACK, Bounds, Candidate, recognise
from aquila_slam.mapping.submap import RADIUS

DEVIATIONS = 4.0  # of drift, within which a place is looked for
NO_DRIFT = (0.25, 0.01)  # m and rad, within which a fit at the expected place needs no search
AGREEING = (0.2, 0.01)  # m and rad, between two candidates
SEARCHED = 8  # submaps for each keyframe, on average, once searches of the whole map keep failing
DISTINCT = (0.4, 5.0)  # a rival's fit; above that, how many times as much it must leave unexplained
OFF_THE_LIFT = 10.0  # m to drive before a floor is judged, since lobbies are all alike
SAME_DAY, LOOK_ALIKE = (
    0.05,
    0.015,
)  # the shares of a place that may differ: within a drive, and among its like


class Outcome(NamedTuple):
    anchor: SubmapAnchor | None  # of the place that was recognised
    graph: Graph | None = None  # once that is confirmed, or after GNSS or gravity has had its say


class LoopCloser:
    def __init__(self, atlas: Atlas, patient: bool) -> None:
        self._atlas, self._job = atlas, BackgroundJob[Outcome](patient)
        self._unconfirmed: SubmapAnchor | None = None
        self._tried_at, self._failures = np.full(3, np.inf), 0
        self._asked, self._submaps = atlas.graph, len(atlas.submaps)
        self.hint: np.ndarray | None = None  # T_map_odom, as the user has it

    def process(self, keyframe: Keyframe, is_urgent: bool) -> None:
        """If it `is_urgent`, a robot that has been lost searches without waiting to move."""
        atlas, position = self._atlas, keyframe.T_odom_robot[:3, 3]
        if outcome := self._job.poll():
            self._unconfirmed, self._failures = outcome.anchor, 0
            if outcome.graph:
                self._take(outcome.graph, outcome.anchor, keyframe)
        if self._job.busy:
            return
        rest = min(self._failures, len(atlas.submaps) / SEARCHED) if self._is_adrift() else 1
        if (is_urgent and self._is_adrift()) or math.dist(position, self._tried_at) > SPACING * max(rest, 1):
            self._tried_at = position
            if bounds := self._bounds(keyframe):
                frozen, earlier, self._asked = (
                    atlas.snapshot(bool(self._unconfirmed)),
                    self._unconfirmed,
                    atlas.graph,
                )
                self._failures += 1
                self._job.start(lambda: attempt(keyframe, frozen, bounds, earlier))
                return
        if self._submaps < len(atlas.submaps) and has_priors(graph := atlas.graph):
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
            submap, place = (
                atlas.submaps[anchor.submap],
                (anchor.T_submap_odom @ keyframe.T_odom_robot)[:3, 3],
            )
            nearest = submap.nearest_keyframe(place)
            if math.dist(place, submap.keyframe_poses[nearest, :3, 3]) < NEARBY - SPACING / 2:
                atlas.tie(anchor, int(submap.keyframes[nearest]))

    def _bounds(self, keyframe: Keyframe) -> dict[int, Bounds]:
        bounds = bounds_for(self._atlas, keyframe)
        if self.hint is None or not self._is_adrift() or self._failures % 2:  # a hint may be wrong
            return bounds
        near = Bounds(self.hint @ keyframe.T_odom_robot, HINT[0], math.inf, HINT[1])
        return {index: near for index, each in bounds.items() if each.reach == math.inf}


def bounds_for(atlas: Atlas, keyframe: Keyframe) -> dict[int, Bounds]:
    """Where the robot could be, in each submap that it may have come back to."""
    assert atlas.anchor
    reach, owners = atlas.reach, atlas.graph.keyframes["submap"]
    pose = atlas.T_map_odom @ keyframe.T_odom_robot
    offsets = atlas.graph.poses[:, :3, 3] - pose[:3, 3]
    gaps = np.hypot(offsets[:, 0], offsets[:, 1])
    level, upward = (np.where(each < UNKNOWN, DEVIATIONS * each, np.inf) for each in reach[1:3])
    possible = reach.has_detour & (gaps < OFF_TRACK + level) & (np.abs(offsets[:, 2]) < HEADROOM + upward)
    if atlas.revisiting:
        possible &= (gaps < gaps[atlas.keyframe]) | np.isinf(upward)
    else:
        possible &= owners != atlas.anchor.submap
    if reach.path[np.isfinite(upward)].max() < OFF_THE_LIFT:
        possible &= np.isinf(level) | np.isfinite(upward)
    farthest_first = np.flatnonzero(possible)[np.argsort(-gaps[possible])]
    return {
        int(owners[each]): Bounds(
            pose, level[each], upward[each], HINT[1] if level[each] < np.inf else np.inf
        )
        for each in farthest_first
    }


def has_priors(graph: Graph) -> bool:
    return bool(graph.keyframes["fix_information"].any() or graph.keyframes["up_information"].any())


def attempt(
    keyframe: Keyframe,
    atlas: Atlas,
    bounds: dict[int, Bounds],
    earlier: SubmapAnchor | None,
    across_a_guess: float = LOOK_ALIKE,
) -> Outcome | None:
    """`earlier` is what the attempt before this one found. Where only a guess leads to a place, any
    like it would do as well, and so a share of only `across_a_guess` may differ.
    """
    expected = _as_expected(keyframe, atlas, bounds)
    if not (candidate := expected or recognise(keyframe, atlas.submaps, bounds)):
        return None
    submap, found = atlas.submaps[candidate.submap], candidate.result.T_submap_lidar
    anchor = SubmapAnchor(candidate.submap, found @ np.linalg.inv(keyframe.motion.pose))
    T_map_lidar = submap.frame_at(found[:3, 3]) @ found
    if not expected and _may_be_another_storey(keyframe, atlas, candidate, bounds[candidate.submap]):
        return None
    is_guess, rival = bounds[candidate.submap].height == np.inf, candidate.rival
    if is_guess and rival > DISTINCT[0] and 1 - rival < DISTINCT[1] * (1 - candidate.result.fit):
        return None  # the true place need not be in the map, and then its twin would have no rival as good
    if not earlier:
        return Outcome(anchor)
    before = earlier.T_submap_odom @ keyframe.motion.pose
    if not se3.are_close(
        atlas.submaps[earlier.submap].frame_at(before[:3, 3]) @ before, T_map_lidar, *AGREEING
    ):
        return Outcome(anchor)
    old, poses = int(submap.keyframes[submap.nearest_keyframe(found[:3, 3])]), atlas.graph.poses
    T_map_new = T_map_lidar @ np.linalg.inv(atlas.T_map_odom @ keyframe.motion.pose) @ poses[atlas.keyframe]
    if not (graph := closed(atlas.graph, old, atlas.keyframe, np.linalg.inv(poses[old]) @ T_map_new)):
        return None
    tolerance = atlas.settings.max_change if old < atlas.graph.fixed > 1 else SAME_DAY
    tolerance = across_a_guess if is_guess else tolerance
    return (
        Outcome(anchor, graph) if expected or _is_unchanged(atlas, graph, old, tolerance) else Outcome(anchor)
    )


def _as_expected(keyframe: Keyframe, atlas: Atlas, bounds: dict[int, Bounds]) -> Candidate | None:
    """In the nearest of the submaps, unless only a guess leads there."""
    owners, pose = atlas.graph.keyframes["submap"], atlas.T_map_odom @ keyframe.motion.pose
    sure = [index for index, each in bounds.items() if each.height < np.inf]
    gaps = np.where(np.isin(owners, sure), atlas.graph.gaps(pose[:3, 3]), np.inf)
    if gaps.min() == np.inf:
        return None
    submap = atlas.submaps[index := int(owners[gaps.argmin()])]
    result = keyframe.registered_to(submap, expected := submap.locate(pose))
    fits = (
        result.fit > CONVINCING
        and result.pinned
        and se3.are_close(result.T_submap_lidar, expected, *NO_DRIFT)
    )
    return Candidate(index, result) if fits else None


def _may_be_another_storey(keyframe: Keyframe, atlas: Atlas, candidate: Candidate, bounds: Bounds) -> bool:
    """Under a ceiling, a like place some metres higher or lower is likelier than so much drift."""
    submap, found = atlas.submaps[candidate.submap], candidate.result.T_submap_lidar
    rise = (submap.frame_at(found[:3, 3]) @ found - atlas.T_map_odom @ keyframe.motion.pose)[2, 3]
    if bounds.height == np.inf or abs(rise) < HEADROOM:
        return False
    lower = submap if rise < 0 else atlas.active
    surface, xyz = lower.surface(), lower.voxels.standing()["xyz"]
    at_that_height = np.abs(surface.height_of(xyz) - abs(rise) + HEADROOM / 2) < HEADROOM / 2
    roofed = np.unique(surface.window.cell_of(xyz[at_that_height]))
    return 4 * surface.is_free().take(roofed).sum() > surface.is_free().sum()


def _is_unchanged(atlas: Atlas, graph: Graph, old: int, tolerance: float) -> bool:
    """Whether the old submaps and the new show the same things, once the loop is closed."""
    owners = atlas.graph.keyframes["submap"]
    own, others = (
        set(owners[each.path < RADIUS].tolist()) for each in (atlas.reach, atlas.graph.reach_from(old))
    )
    for submap in atlas.submaps:
        submap.follow(graph.poses)
    pairs = [(atlas.submaps[before], atlas.submaps[after]) for before in others - own for after in own]
    return not pairs or change_among(pairs).is_within(tolerance)
