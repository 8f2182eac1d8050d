"""Join two saved maps, as a segment is joined after a loss."""

import copy
import itertools

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import FEATURE
from aquila_slam.core.tables import table
from aquila_slam.estimation.gate import FEW
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.changes import change_among
from aquila_slam.mapping.closure import LOOK_ALIKE, attempt, bounds_for
from aquila_slam.mapping.graph import GUESS
from aquila_slam.mapping.keyframe import LANDMARK_RANGE, Keyframe
from aquila_slam.mapping.keyframing import SPACING
from aquila_slam.mapping.places import CONVINCING, Bounds, recognise
from aquila_slam.mapping.submap import RADIUS, Submap

STRIDE = 3  # keyframes between searches
MOST_FEATURES = 2000


def merged(first: Atlas, second: Atlas) -> Atlas | None:
    """In the first's frame, or None if no place is surely in both. Both are used up."""
    atlas, start, submaps = _side_by_side(first, second), len(first.graph.keyframes), len(first.submaps)
    apart, as_saved, earlier = atlas.graph, atlas.graph.poses, None
    tolerance = atlas.settings.max_change  # until the second map shows that its places look alike
    for number in range(start, len(apart.keyframes)):
        if not earlier and (number - start) % STRIDE:
            continue
        submap = atlas.submaps[index := int(apart.keyframes["submap"][number])]
        own_pose = submap.keyframe_poses[np.argmax(submap.keyframes == number)]
        atlas.tie(SubmapAnchor(index, own_pose @ np.linalg.inv(as_saved[number])), number, revisiting=False)
        keyframe = Keyframe(_seen_from(submap, own_pose), Motion.steady(as_saved[number].copy()), np.eye(4))
        bounds = {other: each for other, each in bounds_for(atlas, keyframe).items() if other < submaps}
        if earlier and atlas.graph is apart:
            own = recognise(
                keyframe, atlas.submaps, dict.fromkeys(range(submaps, len(atlas.submaps)), Bounds(np.eye(4)))
            )
            tolerance = tolerance if own and own.rival < CONVINCING else LOOK_ALIKE
        outcome = attempt(keyframe, atlas.snapshot(), bounds, earlier, tolerance) if bounds else None
        earlier = outcome if outcome and not outcome.graph else None
        if outcome and outcome.graph:
            is_first = atlas.graph is apart
            atlas.adopt(outcome.graph)
            if is_first and not _agree(atlas.submaps[:submaps], atlas.submaps[submaps:], tolerance):
                atlas.adopt(apart)
    atlas.untie()
    return None if atlas.graph is apart else atlas


def _side_by_side(first: Atlas, second: Atlas) -> Atlas:
    """With only a guess between them."""
    atlas, start = copy.copy(first), len(first.graph.keyframes)
    keyframes, edges = second.graph.keyframes.copy(), second.graph.edges.copy()
    keyframes["submap"] += len(first.submaps)
    edges["ends"] += start
    for submap in second.submaps:
        submap.keyframes = submap.keyframes + start
    atlas.submaps = first.submaps + second.submaps
    graph = first.graph._replace(
        keyframes=np.append(first.graph.keyframes, keyframes), edges=np.append(first.graph.edges, edges)
    )
    atlas.adopt(graph.with_edge(0, start, np.linalg.inv(graph.poses[0]) @ graph.poses[start], GUESS))
    return atlas


def _seen_from(submap: Submap, pose: np.ndarray) -> np.ndarray:
    """The landmarks that may have been in view from a keyframe, as features in its frame."""
    patches, T_robot_submap = submap.landmarks.items(), np.linalg.inv(pose)
    since_first = np.linalg.norm(patches["first_viewpoint"] - pose[:3, 3], axis=1)
    near = np.linalg.norm(patches["mean"] - pose[:3, 3], axis=1) < LANDMARK_RANGE
    patches = patches[near & (since_first < patches["baseline"] + SPACING) & (patches["scans"] > FEW)]
    patches = patches[:: len(patches) // MOST_FEATURES + 1]
    return table(
        FEATURE,
        len(patches),
        point=se3.apply(T_robot_submap, np.ascontiguousarray(patches["mean"])),
        normal=patches["normal"] @ pose[:3, :3] * ~patches["is_edge"][:, None],
        object=-1,
        is_edge=patches["is_edge"],
        is_anchor=True,
    )


def _agree(these: list[Submap], those: list[Submap], max_change: float) -> bool:
    """Wherever they overlap."""
    pairs = [
        (one, other)
        for one, other in itertools.product(these, those)
        if np.linalg.norm(one.frames[0, :3, 3] - other.frames[0, :3, 3]) < 2 * RADIUS
    ]
    return change_among(pairs).is_within(max_change)
