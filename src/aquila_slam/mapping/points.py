"""The 3-D map, composed from the submaps where the graph now has them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.voxel_map import VoxelMap

TILE = 500  # voxels


def compose_points(atlas: Atlas) -> Iterator[np.ndarray]:
    """Rows of x, y, z and intensity, a tile at a time so that the map is never held twice."""
    size = atlas.settings.voxel_size
    tiles: dict[int, VoxelMap] = defaultdict(lambda: VoxelMap(size))

    def tiled(submap: Submap) -> tuple[np.ndarray, np.ndarray]:
        voxels = submap.solid()
        voxels["xyz"] = submap.to_map(voxels["xyz"])
        x, y = np.floor(voxels["xyz"][:, :2].T.astype(float) / size).astype(int) // TILE
        return voxels, (x << 32) + y

    def distinct(keys: np.ndarray) -> np.ndarray:
        return np.unique(keys[np.diff(keys, prepend=keys[:1] + 1) != 0])

    last_to_touch = {key: submap for submap in atlas.submaps for key in distinct(tiled(submap)[1])}
    for submap in atlas.submaps:
        voxels, keys = tiled(submap)
        for key in distinct(keys):
            tiles[key].add(voxels.compress(keys == key))
            tiles[key].pack()
            if last_to_touch.get(key, submap) is submap:
                merged = tiles.pop(key).standing()
                yield np.c_[merged["xyz"], merged["intensity"]]
