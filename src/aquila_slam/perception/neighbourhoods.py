"""Edges, planes and objects in a cloud that has no rings, from each point's nearest neighbours."""

import numpy as np

from aquila_slam.core.records import FEATURE, Sweep
from aquila_slam.core.tables import table
from aquila_slam.core.voxels import thinned
from aquila_slam.perception.features import BASELINE, PARALLEL, is_upright
from aquila_slam.perception.segments import POLE_WIDTH

NEIGHBOURS = 10
THIN = 0.1  # of the variance along the next axis, under which a neighbourhood has no extent along this one


def scattered_features(sweep: Sweep, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features, and each point's object, which is -1 on what is level."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and most LiDARs have rings
    from scipy.spatial import KDTree

    kept = thinned(sweep.xyz, BASELINE)
    points = sweep.xyz[kept].astype(np.float64)
    tree = KDTree(points)
    distances, near = tree.query(points, range(1, min(NEIGHBOURS, len(points)) + 1))
    offsets = points[near] - points[near].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    normals = axes[:, :, 0] * -np.sign((axes[:, :, 0] * points).sum(axis=1, keepdims=True))
    is_line = variances[:, 1] < THIN * variances[:, 2]
    is_edge = is_line & (np.abs(axes[:, :, 2] @ up) > PARALLEL)
    is_plane = ~is_line & (variances[:, 0] < THIN * variances[:, 1])
    features = table(
        FEATURE,
        len(points),
        point=points,
        normal=normals * is_plane[:, None],
        time=sweep.time[kept],
        index=kept,
        is_edge=is_edge,
    )
    raised = is_upright(features, up)
    first, place = np.nonzero((distances < 2 * POLE_WIDTH) & raised[:, None] & raised[near])
    links = coo_array((np.ones(len(first)), (first, near[first, place])), shape=(len(points),) * 2)
    objects = np.where(raised, csgraph.connected_components(links, directed=False)[1], -1)
    return features[is_edge | is_plane], objects[tree.query(sweep.xyz)[1]].astype(np.int64)
