"""Version 1 of atlas.npz, which had rigid submaps, no keyframes, and free space in place of ground."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields
from scipy.spatial import KDTree

from aquila_slam.core.tables import table
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.drift import usual_drift
from aquila_slam.mapping.free_space import CELL
from aquila_slam.mapping.graph import GUESS, KEYFRAME, Graph
from aquila_slam.mapping.grid import Grid
from aquila_slam.mapping.marks import MARK
from aquila_slam.mapping.rasters import Window
from aquila_slam.mapping.storeys import Storey
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.voxel_map import FIRST_HIT, HIT, SUREST, VOXEL
from aquila_slam.outputs.edits import Sheet, edits_at
from aquila_slam.outputs.folder import summary_in
from aquila_slam.outputs.submap_file import submap_of

FREE_REACH, LOST = (
    50.0,
    1e3,
)  # m: of its free cells from a submap's origin; the noise of an edge across a loss


def settings_of(stored: Mapping[str, np.ndarray], folder: Path) -> dict[str, Any]:
    """It kept two itself. The summary beside it has the rest."""
    sizes = dict(zip(("voxel_size", "grid_resolution"), stored["sizes"].tolist(), strict=True))
    return dict(summary_in(folder).get("settings", {})) | sizes


def migrate(stored: Mapping[str, np.ndarray], atlas: Atlas) -> list[Sheet]:
    """Into an empty atlas. The places where the robot stood become keyframes."""
    graph = Graph()
    for index, frame in enumerate(stored["poses"]):
        footings = stored[f"{index}/footings"] if len(stored[f"{index}/footings"]) else np.eye(4)[None]
        numbers = len(graph.keyframes) + np.arange(len(footings))
        atlas.submaps.append(_submap(stored, index, numbers, footings, atlas))
        added = table(KEYFRAME, len(footings), pose=frame @ footings, submap=index)
        graph = graph._replace(keyframes=np.append(graph.keyframes, added))
        for count in range(1, len(numbers)):
            graph = _joined(graph, numbers[:count], numbers[count : count + 1])
    for edge in stored["edges"]:
        first, second = (atlas.submaps[end].keyframes for end in edge["ends"])
        if edge["noise"][1] < LOST:
            graph = _joined(graph, first, second, bool(edge["is_closure"]))
    for edge in stored["edges"][stored["edges"]["noise"][:, 1] >= LOST]:
        first, second = (atlas.submaps[end].keyframes[0] for end in edge["ends"])
        if (parts := graph.components(graph.edges))[first] != parts[second]:
            graph = graph.with_edge(
                first, second, np.linalg.inv(graph.poses[first]) @ graph.poses[second], GUESS
            )
    atlas.graph, (resolution, x, y) = graph, stored["grid_frame"].tolist()
    atlas.edits.append(edits_at(stored["edits"]["xy"], stored["edits"]["value"], resolution, Storey(), graph))
    return [Sheet.of("map.yaml", Storey(), Grid(stored["grid"], resolution, (x, y)))]


def _joined(graph: Graph, these: np.ndarray, those: np.ndarray, is_closure: bool = False) -> Graph:
    """With an edge between the nearest two of them."""
    gaps = np.linalg.norm(graph.poses[these, None, :3, 3] - graph.poses[those, :3, 3], axis=2)
    row, column = np.unravel_index(gaps.argmin(), gaps.shape)
    step = np.linalg.inv(graph.poses[these[row]]) @ graph.poses[those[column]]
    return graph.with_edge(these[row], those[column], step, usual_drift(gaps.min()), is_closure)


def _submap(
    stored: Mapping[str, np.ndarray], index: int, numbers: np.ndarray, footings: np.ndarray, atlas: Atlas
) -> Submap:
    voxels, wake = require_fields(stored[f"{index}/voxels"], VOXEL), stored[f"{index}/wake"].ravel()
    voxels["odds"] = np.minimum(FIRST_HIT + HIT * (voxels["hits"].astype(int) - 1), SUREST)
    trail, ground = footings[:, :3, 3].copy(), voxels["xyz"][voxels["height"] == 0]
    if len(ground):  # the robot's frame need not have been on the ground
        trail[:, 2] = np.median(
            ground[KDTree(ground).query(trail, k=min(len(ground), 25))[1], 2].reshape(len(trail), -1), axis=1
        )
    resolution, side = float(stored["sizes"][1]), len(Submap(atlas.settings).crossed.cells)
    old_side = 2 * (int(FREE_REACH / resolution) + 2)
    free = np.unpackbits(stored[f"{index}/free"], count=old_side**2).reshape(old_side, old_side)
    arrays = {
        "keyframes": numbers,
        "keyframe_poses": footings,
        "voxels": voxels,
        "voids": np.empty(0, MARK),
        "trail": table(MARK, len(trail), xyz=trail),
        "crossed": np.packbits(Window(np.full(2, -side // 2), (side, side), CELL).sampled(free, resolution)),
        "wake_cells": (marked := np.flatnonzero(wake["hits"])),
        "wake": wake[marked],
        "landmarks": stored[f"{index}/landmarks"],
    }
    return submap_of(arrays, atlas.settings)
