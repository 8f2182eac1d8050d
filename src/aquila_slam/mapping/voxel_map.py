"""A submap's 3-D part: voxels with the log-odds that they are occupied, from hits and misses."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import Record, fetch_ahead, inlined, kernel
from aquila_slam.core.range_image import locate
from aquila_slam.core.records import Sweep
from aquila_slam.core.vectors import Vector, advance, dot, load, norm, store, subtract, transform
from aquila_slam.core.view import View, look
from aquila_slam.core.voxels import AHEAD, enter, voxel_table
from aquila_slam.mapping.wake import GLIMPSED, column_at, movers_at

CLEARING_RANGE = 35.0  # m
CLEARING_REACH, STURDY_REACH, WAKE_REACH = 0.08, 0.012, 0.5  # m from a beam
FOOT_RANGE = 12.0  # m, within which a beam can tell a foot from the ground
RELISTING = 9  # scans
STURDY = 6  # hits
PLUMB = 0.08  # m between the returns of two rings, as seen from above
SURE_GROUND = 20  # hits
MOST_HITS = 200
OUTWEIGHS = 3
# Tenths of log-odds. A voxel is checked in one scan of three, so a miss counts for more than a hit.
FIRST_HIT, HIT, MISS, SUREST = 20, 10, -18, 54

VOXEL = np.dtype(
    [
        ("xyz", "f4", 3),  # the mean of its points
        ("intensity", "f4"),
        ("height", "i1"),  # above the ground in HEIGHT_STEPs, as seen from nearest; zero for ground itself
        ("nearest", "u1"),  # m
        ("hits", "u1"),  # points
        ("odds", "i1"),  # it is gone once they are zero
        ("batch", "u1"),  # the last addition that hit it, so that a scan counts once
        ("upright", "?"),  # it has been seen with something straight above or below it
        ("sunken", "?"),  # only by beams that had gone under the ground before it
    ]
)
HEIGHT_STEP = 0.04  # m

Suspects = tuple[np.ndarray, np.ndarray, np.ndarray]  # the voxels to check: numbers, places and reaches


@kernel
def as_voxels(
    sweep: Sweep,
    height: np.ndarray,
    kept: np.ndarray,
    view: View,
    sinking: np.ndarray,
    T_submap_lidar: np.ndarray,
) -> np.ndarray:
    """The `kept` points, as voxels of one hit each. The sweep is deskewed, and made the view."""
    voxels, (columns, ranges) = np.empty(len(kept), VOXEL), locate(sweep.xyz)
    for number, i in enumerate(kept):
        voxel = voxels[number]
        store(voxel.xyz, transform(T_submap_lidar, load(sweep.xyz[i])))
        voxel.intensity, voxel.nearest, voxel.hits = sweep.intensity[i], ranges[i], 1
        voxel.odds, voxel.batch = FIRST_HIT, 0
        voxel.height = min(max(np.rint(height[i] / HEIGHT_STEP), -127), 127)
        voxel.upright = _is_upright(view.beams[columns[i]], sweep.beam[i])
        voxel.sunken = ranges[i] > sinking[columns[i], sweep.beam[i]]
    return voxels


@inlined
def _is_upright(column: np.ndarray, beam: int) -> bool:
    own, upright = column[beam], False
    for row in (max(beam - 1, 0), min(beam + 1, len(column) - 1)):
        gap = own.range * (1 - own.rise**2 / 2) - column[row].range * (1 - column[row].rise ** 2 / 2)
        upright |= (row != beam) & (abs(gap) < PLUMB)
    return upright


class VoxelMap:
    def __init__(self, size: float) -> None:
        self._size, self._count = size, 0
        self._voxels = np.empty(0, VOXEL)
        self._table: np.ndarray | None = None
        self._suspects: Suspects | None = None
        self._checks = self._batches = 0

    def __len__(self) -> int:
        return self._count

    def add(self, voxels: np.ndarray) -> None:
        if self._table is None or self._count + len(voxels) > len(self._voxels):
            standing, capacity = self.standing(), 2 * (self._count + len(voxels))
            self._voxels, self._table, self._suspects = np.empty(capacity, VOXEL), voxel_table(capacity), None
            self._count = _merge(self._voxels, 0, self._table, standing, self._size, self._batches)
        self._batches = (self._batches + 1) % 256
        self._count = _merge(self._voxels, self._count, self._table, voxels, self._size, self._batches)

    def clear_seen_through(
        self, view: View, T_submap_lidar: np.ndarray, wake: np.ndarray, part: int, parts: int, has_voids: bool
    ) -> None:
        """Check one of `parts` equal shares of the voxels. Most are ground or far off, and are set aside.

        Ground that is sure is checked only while the scans have voids.
        """
        sensor, self._checks = T_submap_lidar[:3, 3].copy(), self._checks + 1
        if self._suspects is None or self._checks % RELISTING == 0:
            self._suspects = _suspects(self.all(), sensor, wake, MOST_HITS if has_voids else SURE_GROUND)
        start, stop = (len(self._suspects[0]) * each // parts for each in (part, part + 1))
        numbers, places, reaches = (each[start:stop] for each in self._suspects)
        residuals = look(view, se3.between(T_submap_lidar, np.eye(4)), places, reaches)
        _count_misses(self._voxels, numbers, residuals, sensor)

    def sweep(self, wake: np.ndarray, T_wake_voxels: np.ndarray) -> None:
        _sweep_away(self.all(), T_wake_voxels, wake)

    def all(self) -> np.ndarray:
        """Those that are gone among them."""
        return self._voxels[: self._count]

    def standing(self) -> np.ndarray:
        return self.all().compress(self.all()["odds"] > 0)

    def pack(self) -> None:
        """Free the room for growth, until the next `add`."""
        self.restore(self.standing())

    def restore(self, voxels: np.ndarray) -> None:
        self._voxels, self._table, self._count = voxels, None, len(voxels)
        self._suspects = None


@kernel
def _merge(
    voxels: np.ndarray, count: int, table: np.ndarray, additions: np.ndarray, size: float, batch: int
) -> int:
    places = np.empty((len(additions), 3))
    for i, addition in enumerate(additions):
        store(places[i], load(addition.xyz))
    indices = enter(table, count, places, size)
    for i, index in enumerate(indices):
        fetch_ahead(voxels, indices[min(i + AHEAD, len(indices) - 1)])
        if index == count or voxels[index].odds <= 0:
            voxels[index] = additions[i]
            count += index == count
        else:
            _absorb(voxels[index], additions[i], voxels[index].batch != batch)
        voxels[index].batch = batch
    return count


@inlined
def _absorb(voxel: Record, addition: Record, is_news: bool) -> None:
    share = addition.hits / (voxel.hits + addition.hits)
    store(voxel.xyz, advance(load(voxel.xyz), subtract(load(addition.xyz), load(voxel.xyz)), share))
    voxel.intensity += (addition.intensity - voxel.intensity) * share
    voxel.hits, voxel.odds = (
        min(voxel.hits + addition.hits, MOST_HITS),
        min(voxel.odds + HIT * is_news, SUREST),
    )
    voxel.upright |= addition.upright
    voxel.sunken &= addition.sunken
    if addition.nearest < voxel.nearest or (addition.nearest == voxel.nearest and addition.height == 0):
        voxel.height, voxel.nearest = addition.height, addition.nearest


@kernel
def _suspects(voxels: np.ndarray, sensor: np.ndarray, wake: np.ndarray, sure: int) -> Suspects:
    numbers, places = np.empty(len(voxels), np.int64), np.empty((len(voxels), 3), np.float32)
    reaches, count = np.empty(len(voxels), np.float32), 0
    for number, voxel in enumerate(voxels):
        offset = subtract(load(voxel.xyz), load(sensor))
        farthest = CLEARING_RANGE if voxel.height != 0 else FOOT_RANGE * (voxel.hits <= sure)
        if voxel.odds > 0 and dot(offset, offset) < farthest**2:
            numbers[count], reaches[count] = number, _reach(voxel, wake)
            store(places[count], load(voxel.xyz))
            count += 1
    return numbers[:count], places[:count], reaches[:count]


@inlined
def _reach(voxel: Record, wake: np.ndarray) -> float:
    """How near a beam must pass to clear it. A table top fits between two beams; a bus's side does not."""
    if voxel.hits <= STURDY or voxel.height == 0:
        return CLEARING_REACH
    if not voxel.upright:
        return STURDY_REACH
    return WAKE_REACH if movers_at(wake, load(voxel.xyz)) else CLEARING_REACH


@kernel
def _sweep_away(voxels: np.ndarray, T_wake_voxels: np.ndarray, wake: np.ndarray) -> None:
    """What was glimpsed in a wake goes, unless its column has shown more of standing than of movers."""
    movers, columns = np.zeros(len(voxels), np.int32), np.empty((len(voxels), 2), np.int16)
    standing = np.zeros(wake.shape, np.int32)
    for i, voxel in enumerate(voxels):
        place = transform(T_wake_voxels, load(voxel.xyz))
        movers[i] = movers_at(wake, place) if voxel.odds > 0 else 0
        if movers[i]:
            columns[i, 0], columns[i, 1] = column_at(place)
            standing[column_at(place)] += voxel.hits
    for i, voxel in enumerate(voxels):
        if (
            movers[i] > voxel.hits
            and voxel.hits <= GLIMPSED
            and OUTWEIGHS * movers[i] > standing[columns[i, 0], columns[i, 1]]
        ):
            voxel.odds = 0


@inlined
def _ended_lower(voxel: Record, residual: float, sensor: Vector) -> bool:
    """Beams skim true ground closely. Only one that lands well below a voxel shows that it was a foot."""
    ray = subtract(load(voxel.xyz), sensor)
    return 0.03 + 0.004 * norm(ray) < residual * abs(ray[2]) / norm(ray) < np.inf


@kernel
def _count_misses(voxels: np.ndarray, numbers: np.ndarray, residuals: np.ndarray, sensor: np.ndarray) -> None:
    for i, number in enumerate(numbers):
        fetch_ahead(voxels, numbers[min(i + AHEAD, len(numbers) - 1)])
        voxel = voxels[number]
        if residuals[i] > 0 and (voxel.height != 0 or _ended_lower(voxel, residuals[i], load(sensor))):
            in_mover = residuals[i] == np.inf  # which is surer than a beam that passed near
            voxel.odds = max(voxel.odds + MISS * (1 + in_mover), 0)
        elif residuals[i] == 0 and voxel.odds > FIRST_HIT:
            voxel.odds = min(voxel.odds + HIT, SUREST)
