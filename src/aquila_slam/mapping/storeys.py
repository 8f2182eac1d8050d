"""Floors that lie over one another, each of which needs a grid of its own."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.elevation import HIGHEST_RISE
from aquila_slam.mapping.graph import HEADROOM
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.surface import CENTIMETRE

STRIDE = 3  # cells between the samples of a floor
CELL, FEWEST = 0.6, 10  # m; so many of those cells must have two floors
CLEARANCE = 0.3  # m short of the next floor, up to which a grid follows the ramp to it


class Storey(NamedTuple):
    """Neighbouring ones overlap on the ramp between them."""

    lowest: float = -math.inf
    highest: float = math.inf
    beyond: frozenset[int] = frozenset()  # submaps that lead on from it at any height, over no other floor

    def shows(self, submap: int, floors: np.ndarray) -> np.ndarray:
        return ((floors > self.lowest) & (floors < self.highest)) | (submap in self.beyond)


def storeys_of(atlas: Atlas) -> list[Storey]:
    """From the lowest. Hills and ramps make no storey, however high, unless one floor lies over another."""
    if np.ptp(atlas.graph.poses[:, 2, 3]) < HEADROOM:
        return [Storey()]
    samples = [_open_floor(submap) for submap in atlas.submaps]
    owners, xyz = np.repeat(np.arange(len(samples)), list(map(len, samples))), np.concatenate(samples)
    cells = np.floor(xyz[:, :2] / CELL).astype(np.int64) @ (1 << 32, 1)
    order = np.lexsort((xyz[:, 2], cells))
    cells, z, owners = cells[order], xyz[order, 2], owners[order]
    under = np.flatnonzero((np.diff(cells) == 0) & (np.diff(z) > HEADROOM))
    under, limits = under[np.argsort(z[under + 1])], [-math.inf]
    stacked = np.unique(owners[np.isin(cells, cells[under])])
    while len(under) >= FEWEST:  # the fewest cuts that part each floor from the one over it
        ceiling = z[under[FEWEST // 2] + 1]
        parted = z[under] < ceiling - 2 * CLEARANCE
        if parted.sum() >= FEWEST:
            floor = np.sort(z[under[parted]])[-FEWEST // 2]
            limits += [ceiling - CLEARANCE, floor + CLEARANCE]
        under = under[~parted]
    storeys = [Storey(low, high) for low, high in np.reshape([*limits, math.inf], (-1, 2)).tolist()]
    return [_with_wings(atlas, storey, stacked) for storey in storeys] if len(storeys) > 1 else storeys


def storey_at(storeys: list[Storey], atlas: Atlas, keyframe: int) -> int:
    """The one that a keyframe is deepest in."""
    z, submap = atlas.graph.poses[keyframe, 2, 3], atlas.graph.keyframes["submap"][keyframe]
    is_wing = any(submap in each.beyond for each in storeys)
    depths = [(is_wing and submap in each.beyond, min(z - each.lowest, each.highest - z)) for each in storeys]
    return depths.index(max(depths))


def _open_floor(submap: Submap) -> np.ndarray:
    """Places with floor all round them: the top and the foot of a wall are not over one another."""
    surface = submap.surface()
    free, z = surface.is_free()[::STRIDE, ::STRIDE], surface.levels[::STRIDE, ::STRIDE] * CENTIMETRE
    is_open = free.copy()
    for shift, axis in ((2, 0), (-2, 0), (2, 1), (-2, 1)):
        is_open &= np.roll(free, shift, axis) & (np.abs(np.roll(z, shift, axis) - z) < HIGHEST_RISE)
    rows, columns = np.nonzero(is_open)
    return submap.to_map(surface.places(STRIDE * (rows * surface.cells.shape[1] + columns)))


def _with_wings(atlas: Atlas, storey: Storey, stacked: np.ndarray) -> Storey:
    graph, ends = atlas.graph, atlas.graph.edges["ends"]
    owners = graph.keyframes["submap"]
    is_stacked = np.isin(owners, stacked)
    wings = graph.components(graph.edges[~is_stacked[ends].any(axis=1)])
    junctions = ends[is_stacked[ends].sum(axis=1) == 1].ravel()
    junctions = junctions[~is_stacked[junctions] & storey.shows(-1, graph.poses[junctions, 2, 3])]
    return storey._replace(beyond=frozenset(owners[np.isin(wings, wings[junctions])].tolist()))
