"""One attempt at a loop closure: a place is recognised twice over, and the graph and the maps bear it out."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.changes import change_among
from aquila_slam.mapping.graph import HEADROOM, UNKNOWN, Graph
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.optimiser import closed
from aquila_slam.mapping.places import CONVINCING, HINT, OFF_TRACK, Bounds, Candidate, recognise
from aquila_slam.mapping.submap import RADIUS, Submap

DEVIATIONS = 4.0  # of drift, within which a place is looked for
NO_DRIFT = (0.25, 0.01)  # m and rad, within which a fit at the expected place needs no search
AGREEING = (0.2, 0.01)  # m and rad, between two candidates
DISTINCT = (0.4, 5.0)  # a rival's fit; above that, how many times as much it must leave unexplained
ROOFED = 0.1  # of the floor: a LiDAR that looks along a ceiling sees only a quarter of it
OFF_THE_LIFT = 10.0  # m to drive before a floor is judged, since lobbies are all alike
SAME_DAY, LOOK_ALIKE = 0.05, 0.015  # the shares of a place that may differ: in one drive, and among its like


class Outcome(NamedTuple):
    anchor: SubmapAnchor | None  # of the place that was recognised
    graph: Graph | None = None  # once that is confirmed, or after GNSS or gravity has had its say
    has_twin: bool = False  # the place has not stood out from its rivals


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


def attempt(
    keyframe: Keyframe,
    atlas: Atlas,
    bounds: dict[int, Bounds],
    earlier: Outcome | None,
    across_a_guess: float = LOOK_ALIKE,
) -> Outcome | None:
    """`earlier` is what the attempt before this one found.

    Where only a guess leads to a place, any like it would do as well. So it must stand out from its rivals,
    and a share of only `across_a_guess` may differ.
    """
    expected = _as_expected(keyframe, atlas, bounds)
    if not (candidate := expected or recognise(keyframe, atlas.submaps, bounds)):
        return None
    submap, found, pose = (
        atlas.submaps[candidate.submap],
        candidate.result.T_submap_lidar,
        keyframe.motion.pose,
    )
    anchor = SubmapAnchor(candidate.submap, found @ np.linalg.inv(pose))
    T_map_lidar, believed = _placed(atlas, anchor, pose), atlas.T_map_odom @ pose
    is_guess, rise = bounds[candidate.submap].height == np.inf, T_map_lidar[2, 3] - believed[2, 3]
    if not is_guess and _is_roofed(submap if rise < 0 else atlas.active, abs(rise)):
        return None
    if not (
        earlier
        and earlier.anchor
        and se3.are_close(_placed(atlas, earlier.anchor, pose), T_map_lidar, *AGREEING)
    ):
        earlier = None
    if is_guess and _has_twin(candidate, earlier):
        return Outcome(anchor, has_twin=True)
    if not earlier or earlier.has_twin:
        return Outcome(anchor)
    old, poses = int(submap.keyframes[submap.nearest_keyframe(found[:3, 3])]), atlas.graph.poses
    T_old_new = np.linalg.inv(poses[old]) @ T_map_lidar @ np.linalg.inv(believed) @ poses[atlas.keyframe]
    if not (graph := closed(atlas.graph, old, atlas.keyframe, T_old_new)):
        return None
    is_saved = old < atlas.graph.fixed > 1
    tolerance = across_a_guess if is_guess else atlas.settings.max_change if is_saved else SAME_DAY
    return Outcome(anchor, graph if expected or _is_unchanged(atlas, graph, old, tolerance) else None)


def _placed(atlas: Atlas, anchor: SubmapAnchor, T_odom_lidar: np.ndarray) -> np.ndarray:
    """T_map_lidar."""
    pose = anchor.T_submap_odom @ T_odom_lidar
    return atlas.submaps[anchor.submap].frame_at(pose[:3, 3]) @ pose


def _has_twin(candidate: Candidate, earlier: Outcome | None) -> bool:
    """The true place need not be in the map, and then its twin would be the best of a close field.

    Asked often enough, a twin would pass by luck. So the doubt stays for as long as there is a rival.
    """
    is_close = 1 - candidate.rival < DISTINCT[1] * (1 - candidate.result.fit)
    return candidate.rival > DISTINCT[0] and (is_close or bool(earlier and earlier.has_twin))


def _is_roofed(submap: Submap, rise: float) -> bool:
    """At about that height. A like place on the next storey is then likelier than so much drift."""
    if rise < HEADROOM:
        return False
    surface, xyz = submap.surface(), submap.voxels.standing()["xyz"]
    at_that_height = np.abs(surface.height_of(xyz) - rise) < HEADROOM / 2
    roofed = np.unique(surface.window.cell_of(xyz[at_that_height]))
    return surface.is_free().take(roofed).sum() > ROOFED * surface.is_free().sum()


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
