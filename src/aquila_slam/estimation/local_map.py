"""The map that scans are registered to: small patches of plane and of upright edge.

A feature joins the nearest patch that it lies on, or founds a new one. Voxels only index the patches and
never cut them, so the map is the same at every heading, and a wall never blends with the floor.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.motion import Motion, at_mid_sweep
from aquila_slam.core.vectors import (
    Vector,
    add,
    advance,
    cross,
    dot,
    load,
    norm,
    rotate,
    scale,
    store,
    subtract,
    transform,
    unit,
)
from aquila_slam.core.voxels import NONE, Buckets, first_near, link
from aquila_slam.estimation.gate import FEW, GATE
from aquila_slam.perception.features import PARALLEL

RADIUS = 0.5  # m
PLANE_GATE, EDGE_GATE = 0.08, 0.3  # m off a patch, beyond which a feature founds its own
VOXEL = 2 * (RADIUS + PLANE_GATE)
MEMORY = 30.0  # s. Longer loops are the pose graph's to close.
FLEETING = 5.0  # s, after which a patch that was seen only a few times was never there
# m^2 of spread, at which a patch's places say as much of its normal as its features do
STIFFNESS = RADIUS**2

PATCH = np.dtype(
    [
        ("mean", "f8", 3),
        ("normal", "f8", 3),  # for an edge, the level direction in which it is thinnest
        ("is_edge", "?"),
        ("count", "i4"),
        ("scans", "i4"),
        ("variance", "f8"),  # along the normal
        ("cross_variance", "f8"),  # for an edge, in the other level direction
        ("last_seen", "f8"),
        ("baseline", "f8"),  # how far the sensor has moved while seeing it in place
        ("first_viewpoint", "f8", 3),
        ("facing", "f8", 3),  # the sum of the features' normals
        ("scatter", "f8", (3, 3)),
        ("anchor_votes", "i4"),  # its features that were anchors, less those that were not
    ],
    align=True,
)


class Patches(NamedTuple):
    items: np.ndarray
    buckets: Buckets


class LocalMap:
    def __init__(self, reach: float, memory: float = MEMORY) -> None:
        """Keeps what lies within `reach` of the sensor and was seen in the last `memory` seconds."""
        self._reach, self._memory = reach, memory
        self._pruned_at = -math.inf
        self._count = 0
        self.patches = Patches(np.zeros(0, PATCH), Buckets.empty(0, VOXEL))

    def insert(self, features: np.ndarray, motion: Motion, stamp: float) -> None:
        if self._count + len(features) > len(self.patches.items) or stamp > self._pruned_at + FLEETING:
            self._prune(motion.pose[:3, 3], stamp, room=len(features))
        self._count = _insert(self.patches, self._count, features, motion, stamp)

    def emptied(self) -> "LocalMap":
        return LocalMap(self._reach, self._memory)

    def copy(self) -> "LocalMap":
        return copy.deepcopy(self)

    def items(self) -> np.ndarray:
        return self.patches.items[: self._count]

    def restore(self, items: np.ndarray) -> None:
        self.patches, self._count = Patches(items, Buckets.of(items["mean"], VOXEL)), len(items)

    def _prune(self, position: np.ndarray, stamp: float, room: int) -> None:
        items = self.patches.items
        self._count = _keep_current(items[: self._count], position, self._reach, stamp, self._memory)
        if self._count + 2 * room > len(items):
            items = np.concatenate([items, np.zeros(self._count + 4 * room, PATCH)], dtype=PATCH)
        self.patches = Patches(items, Buckets.of(items["mean"][: self._count], VOXEL, capacity=len(items)))
        self._pruned_at = stamp


@kernel
def _keep_current(items: np.ndarray, position: np.ndarray, reach: float, stamp: float, memory: float) -> int:
    count = 0
    for i in range(len(items)):
        lifetime = memory if items[i].scans > FEW else FLEETING
        if (
            stamp - items[i].last_seen < lifetime
            and norm(subtract(load(items[i].mean), load(position))) < reach
        ):
            items[count] = items[i]
            count += 1
    return count


@inlined
def nearest_patch(patches: Patches, point: Vector, normal: Vector, is_edge: bool, reach: float) -> int:
    """The patch of the same kind that a feature most likely belongs to, within `reach` of its surface."""
    best, least = NONE, math.inf
    for corner in range(8):
        index = first_near(patches.buckets, point, corner, least)
        while index != NONE:
            patch = patches.items[index]
            offset = subtract(point, load(patch.mean))
            alike = (patch.is_edge == is_edge) & (is_edge | (dot(normal, load(patch.normal)) > PARALLEL))
            if alike & (dot(offset, offset) < least):
                off = offset[0] ** 2 + offset[1] ** 2 if is_edge else dot(offset, load(patch.normal)) ** 2
                cost = dot(offset, offset) + GATE**2 * off
                if off < reach * reach and cost < least:
                    best, least = index, cost
            index = patches.buckets.following[index]
    return best if least < (2 * VOXEL) ** 2 else NONE


@inlined
def in_map(feature: Record, motion: Motion) -> tuple[Vector, Vector]:
    """A feature's place and normal."""
    point = transform(motion.pose, at_mid_sweep(motion, load(feature.point), feature.time))
    return point, rotate(motion.pose, load(feature.normal))


@kernel
def _insert(patches: Patches, count: int, features: np.ndarray, motion: Motion, stamp: float) -> int:
    viewpoint = load(motion.pose[:3, 3])
    for feature in features:
        point, normal = in_map(feature, motion)
        index = nearest_patch(
            patches, point, normal, feature.is_edge, EDGE_GATE if feature.is_edge else PLANE_GATE
        )
        if index == NONE or norm(subtract(point, load(patches.items[index].mean))) > RADIUS:
            index, count = count, count + 1
            _found(patches.items[index], feature.is_edge, viewpoint)
            link(patches.buckets, index, point)
        patch = patches.items[index]
        patch.scans += patch.last_seen != stamp
        patch.last_seen = stamp
        patch.anchor_votes += 1 if feature.is_anchor else -1
        patch.baseline = max(patch.baseline, norm(subtract(viewpoint, load(patch.first_viewpoint))))
        _accumulate(patch, point, normal)
        if patch.is_edge:
            _fit_edge(patch)
        else:
            _fit_plane(patch)
    return count


@inlined
def _found(patch: Record, is_edge: bool, viewpoint: Vector) -> None:
    patch.is_edge, patch.count, patch.scans, patch.last_seen = is_edge, 0, 0, math.nan
    patch.baseline, patch.anchor_votes = 0.0, 0
    store(patch.first_viewpoint, viewpoint)
    for row in range(3):
        patch.mean[row] = patch.facing[row] = 0.0
        store(patch.scatter[row], (0.0, 0.0, 0.0))


@inlined
def _accumulate(patch: Record, point: Vector, normal: Vector) -> None:
    patch.count += 1
    offset = subtract(point, load(patch.mean))
    store(patch.mean, advance(load(patch.mean), offset, 1.0 / patch.count))
    store(patch.facing, add(load(patch.facing), normal))
    for row in range(3):
        store(
            patch.scatter[row],
            advance(load(patch.scatter[row]), offset, offset[row] * (1.0 - 1.0 / patch.count)),
        )


@inlined
def _fit_plane(patch: Record) -> None:
    """Tilt the features' own mean normal to fit their places, as far as their spread supports it."""
    normal = unit(load(patch.facing))
    u = unit(cross(normal, (1.0, 0.0, 0.0) if normal[0] ** 2 < 1 / 2 else (0.0, 1.0, 0.0)))
    v = cross(normal, u)
    along_u, along_v = rotate(patch.scatter, u), rotate(patch.scatter, v)
    uu, uv, vv = dot(along_u, u) + STIFFNESS, dot(along_u, v), dot(along_v, v) + STIFFNESS
    un, vn = dot(along_u, normal), dot(along_v, normal)
    tilt = add(scale(u, un * vv - vn * uv), scale(v, vn * uu - un * uv))
    normal = unit(advance(normal, tilt, -1.0 / (uu * vv - uv * uv)))
    store(patch.normal, normal)
    patch.variance = (dot(rotate(patch.scatter, normal), normal) + (PLANE_GATE / GATE) ** 2) / patch.count


@inlined
def _fit_edge(patch: Record) -> None:
    xx, xy, yy = patch.scatter[0, 0], patch.scatter[0, 1], patch.scatter[1, 1]
    widest, difference = math.atan2(2 * xy, xx - yy) / 2, math.hypot((xx - yy) / 2, xy)
    store(patch.normal, (-math.sin(widest), math.cos(widest), 0.0))
    patch.variance = ((xx + yy) / 2 - difference + (EDGE_GATE / GATE) ** 2) / patch.count
    patch.cross_variance = ((xx + yy) / 2 + difference + (EDGE_GATE / GATE) ** 2) / patch.count
