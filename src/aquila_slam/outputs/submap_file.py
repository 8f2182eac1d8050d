"""A submap as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from aquila_slam.core.settings import Settings
from aquila_slam.estimation.local_map import PATCH
from aquila_slam.mapping.marks import MARK, Marks
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.voxel_map import VOXEL
from aquila_slam.mapping.wake import COLUMN

FARTHEST = 2000.0  # m from a submap's origin
# What is stored of a patch. The rest serves only the odometry.
LANDMARK = np.dtype([(name, PATCH[name]) for name in PATCH.names or () if name != "anchor_votes"], align=True)


def arrays_of(submap: Submap) -> dict[str, Any]:
    wake = submap.wake.read().ravel()
    return {
        "keyframes": submap.keyframes,
        "keyframe_poses": submap.keyframe_poses,
        "voxels": submap.voxels.standing(),
        "voids": submap.voids.all(),
        "trail": submap.trail.all(),
        "crossed": np.packbits(submap.crossed.read()),
        "wake_cells": (marked := np.flatnonzero(wake["hits"])).astype(np.int32),
        "wake": wake[marked],
        "landmarks": require_fields(submap.landmarks.items(), LANDMARK),
    }


def submap_of(arrays: Mapping[str, np.ndarray], settings: Settings) -> Submap:
    submap = Submap(settings)
    submap.keyframes = exactly(arrays["keyframes"], np.dtype(int))
    submap.keyframe_poses = arrays["keyframe_poses"].reshape(len(submap.keyframes), 4, 4)
    voxels, voids, trail = (
        exactly(arrays[name], kind) for name, kind in (("voxels", VOXEL), ("voids", MARK), ("trail", MARK))
    )
    landmarks = require_fields(exactly(arrays["landmarks"], LANDMARK), PATCH)
    places = (
        voxels["xyz"],
        voids["xyz"],
        voids["toward"],
        trail["xyz"],
        landmarks["mean"],
        submap.keyframe_poses,
    )
    if not all((np.abs(each) < FARTHEST).all() for each in places):
        raise ValueError("a place in it is out of range")
    landmarks["anchor_votes"] = 1
    submap.voxels.restore(voxels)
    submap.landmarks.restore(landmarks)
    submap.voids, submap.trail = Marks(voids), Marks(trail)
    submap.crossed.cells.ravel()[:] = np.unpackbits(arrays["crossed"], count=submap.crossed.cells.size)
    submap.wake.cells.ravel()[arrays["wake_cells"]] = exactly(arrays["wake"], COLUMN)
    submap.pack()
    return submap


def exactly(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return rows.astype(dtype, casting="equiv").reshape(len(rows))
