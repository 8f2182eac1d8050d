"""Pool the features that lie on one small piece of surface.

Near surfaces get far more returns than distant ones, and those share their lasers' errors. Counted one by
one, they would steer the odometry. Pooled, every beam still counts, but each piece of surface only once.
"""

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import SAME_PASS
from aquila_slam.core.vectors import add, advance, dot, load, store, subtract, unit
from aquila_slam.core.voxels import NONE, number_voxels
from aquila_slam.perception.features import PARALLEL
from aquila_slam.perception.segments import LENGTH


def pooled(features: np.ndarray) -> np.ndarray:
    return _pooled(features, number_voxels(features["point"], 2 * LENGTH))


@kernel
def _pooled(features: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    pools, sizes, count = features.copy(), np.zeros(len(features)), 0
    first, following = np.full(len(features), NONE), np.full(len(features), NONE)  # the pools in each voxel
    for i, feature in enumerate(features):
        index = first[voxels[i]]
        while index != NONE:
            pool = pools[index]
            alike = feature.is_edge or dot(load(feature.normal), unit(load(pool.normal))) > PARALLEL
            together = abs(pool.time - feature.time) < 2 * SAME_PASS and pool.time * feature.time >= 0
            if alike and together and pool.is_edge == feature.is_edge and pool.object == feature.object:
                break
            index = following[index]
        if index == NONE:
            pools[count], sizes[count] = feature, 1
            following[count], first[voxels[i]], count = first[voxels[i]], count, count + 1
        else:
            pool, sizes[index] = pools[index], sizes[index] + 1
            offset = subtract(load(feature.point), load(pool.point))
            store(pool.point, advance(load(pool.point), offset, 1 / sizes[index]))
            store(pool.normal, add(load(pool.normal), load(feature.normal)))
            pool.is_anchor |= feature.is_anchor
            pool.time += (feature.time - pool.time) / sizes[index]
    for pool in pools[:count]:
        store(pool.normal, unit(load(pool.normal)))
    return pools[:count]
