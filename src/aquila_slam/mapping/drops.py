"""Which voids are drops. A puddle makes them too, but its beams seem to run on through solid ground."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import kernel
from aquila_slam.core.vectors import advance, load, norm
from aquila_slam.mapping.elevation import HIGHEST_RISE, Elevation
from aquila_slam.mapping.rasters import Window, filled, widened
from aquila_slam.mapping.voids import SILENT
from aquila_slam.mapping.voxel_map import MOST_HITS

CRUST = (0.07, 0.15)  # m under ground that was seen, between which no beam can be
RIM = 0.3  # m before its end, within which a beam is meeting the far side of a hole
FOLLOWED = 6.0  # m along a beam
MOSTLY = 1.5  # times as many
FEWEST = 4  # beams, which prove no hole
# A dark mat loses beams too, and a slope lets shallow ones run on. So those must have swept a broad area.
STEEP, BROAD = 0.1, 7  # the sine of a beam's dip; cells to each side
JOINED = 2  # cells to each side, within which voids are of one hole


class Fate(IntEnum):
    """Of a beam, after its void."""

    OPEN_AIR = 0
    STOPPED = 1  # by the hole's far side
    UNDER = 2  # ground, as it could be through an opening in a floor
    THROUGH = 3  # the crust
    OVER = 4  # ground that goes on with no step, down a slope


class Holes(NamedTuple):
    drops: np.ndarray  # cells
    hollows: np.ndarray  # cells where the ground is not where it should be, if only by a little
    has_puddles: bool


def holes_in(voids: np.ndarray, ground: Elevation, hits: np.ndarray, window: Window, step: float) -> Holes:
    """`hits` counts the returns from the ground in each cell."""
    cells = window.cell_of(voids["xyz"])
    beams = np.bincount(cells, voids["hits"], len(hits))
    above, depth = voids["xyz"][:, 2] - ground.z[cells], -voids["toward"][:, 2]
    # Beams that start from a foot or a pallet only come back down to the ground.
    counted = (np.abs(above) < HIGHEST_RISE) & (depth - above > step / 2) & (ground.gap[cells] < np.inf)
    hits_nearby = hits.take(window.round_about(cells, JOINED), mode="clip").max(axis=1)
    counted &= np.minimum(beams[cells], MOST_HITS) > hits_nearby
    voids, cells, depth = voids[counted], cells[counted], (depth - above)[counted]
    if not len(voids):
        return Holes(window.mask(cells), window.mask(cells), False)
    from scipy import ndimage  # slow to import

    labels = ndimage.label(widened(window.mask(cells), JOINED))[0]
    holes, covered = labels.take(cells), filled((hits > 0).reshape(window.shape), JOINED)
    solid = np.where(covered, ground.z.reshape(window.shape), -np.inf)
    fates = _fates(voids, solid, window.corner, window.size, step)
    ends = voids["xyz"] + voids["toward"]  # on a slope, a beam may get under the ground only far on
    is_loose = (fates == Fate.OPEN_AIR) | (fates == Fate.OVER)
    fates[is_loose & (ends[:, 2] < solid.take(window.cell_of(ends)) - step)] = Fate.UNDER
    open_air, stopped, under, through, _ = (np.bincount(holes, fates == each)[holes] for each in Fate)
    is_puddle = (under + through > MOSTLY * (open_air + stopped)) & (through >= 2 * MOSTLY * stopped)
    lengths = np.linalg.norm(voids["toward"], axis=1)
    is_plain = (lengths < SILENT) & (-voids["toward"][:, 2] > STEEP * lengths)
    is_broad = np.isin(holes, labels[~widened(labels == 0, BROAD)])
    deep = (fates < Fate.THROUGH) & (depth > step) & (is_broad | is_plain)
    is_drop = (np.bincount(holes, deep * voids["hits"]) > FEWEST)[holes] & ~is_puddle
    return Holes(
        window.mask(cells[is_drop]),
        window.mask(cells[~is_puddle & (fates != Fate.OVER)]),
        bool(is_puddle.any()),
    )


@kernel
def _fates(voids: np.ndarray, solid: np.ndarray, corner: np.ndarray, size: float, step: float) -> np.ndarray:
    fates = np.zeros(len(voids), np.int64)
    for number, void in enumerate(voids):
        length = norm(load(void.toward))
        for along in np.arange(0.0, min(length + size, FOLLOWED), size / 2):
            x, y, z = advance(load(void.xyz), load(void.toward), along / length)
            row, column = int(y / size - corner[1]), int(x / size - corner[0])
            if not (0 <= row < len(solid) and 0 <= column < solid.shape[1]):
                break
            depth = solid[row, column] - z
            # A hole's far side would have returned the beam.
            if length > SILENT and along > RIM and depth > -np.inf:
                fates[number] = Fate.THROUGH.value
                break
            if void.xyz[2] - solid[row, column] < step:
                fates[number] = Fate.OVER.value
            if depth > CRUST[0]:
                beyond = Fate.THROUGH.value if depth < CRUST[1] else Fate.UNDER.value
                fates[number] = Fate.STOPPED.value if along > length - RIM else beyond
                break
    return fates
