"""A world: terrain, what stands on it, what moves over it, and the robot's route."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from aquila_slam.core.tables import table
from aquila_slam.evaluation.tracks import MOVER
from aquila_slam.simulation.props import Parts
from aquila_slam.simulation.route import TICK, Route
from aquila_slam.simulation.shapes import SHAPE, Kind, Terrain, ground_height

MOVER_TICK = 0.05  # s
STRIDE = 1.4  # m
FLUTTER = 17.0  # rad/s


def _placed(parts: np.ndarray, base: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    placed = parts.copy()
    x, y, z = parts["centre"].T
    turned = np.stack([np.cos(yaw) * x - np.sin(yaw) * y, np.sin(yaw) * x + np.cos(yaw) * y, z], axis=-1)
    placed["centre"], placed["yaw"] = base + turned, parts["yaw"] + yaw
    return placed


class World:
    def __init__(
        self, rng: np.random.Generator, route: Route, relief: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        """`relief` gives the height of the ground at x and y."""
        self.rng, self.route = rng, route
        self.jolt = 0.0  # rad, of each of three quick shocks in roll and in pitch, at 1 m/s and over
        self.wind = 0.0  # m by which foliage sways
        self.gear = np.empty(0, SHAPE)  # the robot's own parts, in its frame
        self.flapping = 0.0  # m by which the last of those swings to each side
        self.floor = np.full(
            len(route.xy), -np.inf
        )  # at each tick, the height of a deck that the robot is on
        self.machinery: Callable[[float], np.ndarray] = lambda _: np.empty(
            0, SHAPE
        )  # doors and lifts, by time
        self.hole = np.empty((0, 2))  # the corners of an opening in the floor, anticlockwise
        self.puddles = 0.0  # about the share of the ground that mirrors
        corner, far_corner, spacing = route.xy.min(axis=0) - 110, route.xy.max(axis=0) + 110, 0.5
        x, y = (np.arange(low, high, spacing) for low, high in zip(corner, far_corner, strict=True))
        heights = relief(*np.meshgrid(x, y, indexing="ij"))
        steepest = float(np.hypot(*np.gradient(heights, spacing)).max())
        self.terrain = Terrain(heights, (corner[0], corner[1]), spacing, steepest, float(heights.max()))
        self.times = np.arange(0.0, route.duration + 1.0, MOVER_TICK)
        self._robot_ticks = np.minimum(np.round(self.times / TICK).astype(int), len(route.xy) - 1)
        self._fixed = self._mover_parts = np.empty(0, SHAPE)
        self._swing = np.empty(0)
        self._paths = np.empty((len(self.times), 0, 5))  # x, y, z, yaw and distance walked

    @property
    def robot_travelled(self) -> np.ndarray:
        """At each of `times`."""
        return self.route.travelled[self._robot_ticks]

    def _painted(self, parts: Parts) -> np.ndarray:
        shapes = np.array(parts, SHAPE)
        shapes["albedo"] = self.rng.uniform(5, 100)
        return shapes

    def place(self, parts: Parts, xy: ArrayLike, yaw: float = 0.0, level: float | None = None) -> None:
        """On the terrain, unless a `level` is given."""
        base = np.r_[xy, ground_height(self.terrain, np.array([xy])) if level is None else level]
        self._fixed = np.concatenate([self._fixed, _placed(self._painted(parts), base, yaw)])

    def scatter(
        self,
        make: Callable[[np.random.Generator], Parts],
        counts: tuple[int, int],
        near: float,
        far: float,
        overrun: float = 0.0,
    ) -> None:
        """Place things beside the route, none nearer than `near`, and up to `overrun` past its ends."""
        count = self.rng.integers(*counts)
        along = self.rng.uniform(-far - overrun, self.route.length + far + overrun, count)
        left = self.rng.uniform(near, far, count) * self.rng.choice([-1, 1], count)
        for xy in self.route.beside(along, left):
            if np.linalg.norm(self.route.xy[::50] - xy, axis=1).min() >= near:
                self.place(make(self.rng), xy, self.rng.uniform(0, np.pi))

    def add_mover(self, parts: Parts, xy: np.ndarray, legs: bool = False, berth: float = 0.0) -> None:
        """`xy` is its place at each of `times`. It steps aside to keep `berth` from the robot."""
        offset = xy - self.route.xy[self._robot_ticks]
        gap = np.linalg.norm(offset, axis=1, keepdims=True)
        xy = xy + offset * ((gap**4 + berth**4) ** 0.25 / np.maximum(gap, 1e-3) - 1.0)
        step = np.gradient(xy, axis=0)
        pace = np.linalg.norm(step, axis=1)
        under_way = pace >= min(0.2 * MOVER_TICK, pace.max())
        yaw = np.interp(self.times, self.times[under_way], np.unwrap(np.arctan2(*step[under_way].T[::-1])))
        path = np.c_[xy, ground_height(self.terrain, xy), yaw, np.cumsum(pace)]
        self._paths = np.concatenate([self._paths, path[:, None]], axis=1)
        shapes, swing = self._painted(parts), np.zeros(len(parts))
        shapes["object"] = self._paths.shape[1]
        if legs:
            swing[:2] = 0.2, -0.2
        self._mover_parts = np.concatenate([self._mover_parts, shapes])
        self._swing = np.r_[self._swing, swing]

    def is_wet(self, xy: np.ndarray) -> np.ndarray:
        return (
            np.cos(0.8 * xy[:, 0] + 1) + np.cos(1.3 * xy[:, 1] + 0.3 * xy[:, 0])
            > 2 - 2 * np.pi * self.puddles
        )

    def movers_at(self, time: float) -> np.ndarray:
        """The truth about each, but for how many points fall on it."""
        tick, share = divmod(time / MOVER_TICK, 1.0)
        before, after = self._paths[int(tick) : int(tick) + 2, :, :2]
        movers = table(MOVER, len(before), id=np.arange(len(before)) + 1)
        movers["place"], movers["velocity"] = before + (after - before) * share, (after - before) / MOVER_TICK
        np.maximum.at(movers["length"], self._mover_parts["object"] - 1, 2 * self._mover_parts["half"][:, 0])
        return movers

    def shapes_at(self, time: float) -> np.ndarray:
        tick, share = divmod(time / MOVER_TICK, 1.0)
        before, after = self._paths[int(tick) : int(tick) + 2, self._mover_parts["object"] - 1]
        x, y, z, yaw, walked = (before + (after - before) * share).T
        parts = self._mover_parts.copy()
        parts["centre"][:, 0] += self._swing * np.sin(2 * np.pi * walked / STRIDE)
        parts["velocity"] = (after - before)[:, :3] / MOVER_TICK
        movers = _placed(parts, np.c_[x, y, z], yaw)
        return np.concatenate([self._swayed(time), movers, self.machinery(time), self._gear_at(time)])

    def _swayed(self, time: float) -> np.ndarray:
        """Each crown has a pace and a phase of its own."""
        if not self.wind:
            return self._fixed
        shapes = self._fixed.copy()
        leafy = np.flatnonzero((shapes["depth"] > 0) & (shapes["kind"] == Kind.ELLIPSOID))
        pace = 2.0 + np.sin(np.outer(leafy, (1.0, 7.0)))
        shapes["centre"][leafy, :2] += self.wind * np.sin(pace * time + leafy[:, None] ** 2)
        return shapes

    def _gear_at(self, time: float) -> np.ndarray:
        tick, gear = min(round(time / TICK), len(self.route.xy) - 2), self.gear.copy()
        gear["centre"][-1:, 1] += self.flapping * np.sin(FLUTTER * time)
        gear["velocity"][:, :2] = (self.route.xy[tick + 1] - self.route.xy[tick]) / TICK
        xy = self.route.xy[tick]
        return _placed(gear, np.r_[xy, ground_height(self.terrain, xy[None])], self.route.yaw[tick])
