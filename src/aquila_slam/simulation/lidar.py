"""A spinning LiDAR, as the VLP-16's ROS 2 driver publishes it: 76 packets a message, stamped at the last."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.recfunctions import repack_fields

from aquila_slam.evaluation.truth import POINT_TRUTH, PointClass
from aquila_slam.simulation.robot import Robot
from aquila_slam.simulation.shapes import GROUND, NOTHING, Rays, cast, ground_height, incidence
from aquila_slam.simulation.world import World

FIRING_PERIOD, BURST = 55.296e-6, 16 * 2.304e-6  # s between firings, and for all the lasers to fire
FIRINGS_PER_PACKET, PACKETS = 24, 76
FIRINGS = FIRINGS_PER_PACKET * PACKETS
SCAN_PERIOD = FIRINGS * FIRING_PERIOD  # 363 degrees
TURNS_PER_SECOND = 10.0
MIN_RANGE, MAX_RANGE = 0.4, 100.0
MOVING_SPEED = 0.3  # m/s
PULSE = (0.15, 1.5)  # m between two surfaces, within which their echoes can blend
DARK = 20.0  # albedo
DROP, RAIN_RANGE = -3, 4.0  # what a beam meets in rain or in a puddle; the mean m to a drop

POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("time", "<f4")]
)


def even_beams(count: int = 16) -> np.ndarray:
    return np.radians(np.linspace(-15.0, 15.0, count))


@dataclass(frozen=True)
class Lidar:
    """A clean VLP-16, unless told otherwise."""

    elevations: np.ndarray = field(default_factory=even_beams)
    heights: tuple[float, float] = (0.5, 1.3)  # m, between which it is mounted
    tilt: float = 0.02  # rad, of the mount, as a standard deviation
    view: float = 2 * np.pi  # rad of azimuth that it reports
    range_noise: float = 0.015  # m
    dropouts: float = 0.01
    dark_dropouts: float = 0.0  # on dark surfaces
    mixed_edges: float = 0.0  # the share of returns at an edge that fall between the two surfaces
    miscalibration: float = 0.0  # m in each laser's range, and a tenth of that in radians in its azimuth
    elevation_error: float = 0.0  # rad, of each laser
    grazing_error: float = (
        0.0  # of its range, by which a return from ground a degree off the beam reads short
    )
    offset: float = 0.0  # m by which the lasers sit above the centre, at most. An HDL-64's do.
    rain: float = 0.0  # the share of beams that meet a drop, if nothing is nearer
    roll: float = 0.0  # rad, of the mount: a quarter turn lays it on its side
    by_ring: bool = False  # as KITTI stores a turn: see `_by_ring`

    def scan(
        self, world: World, robot: Robot, start: float, rng: np.random.Generator
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The stamp, the points, and the truth about each."""
        lasers = len(self.elevations)
        rings = np.argsort(np.arange(lasers) % ((lasers + 1) // 2), kind="stable")  # in firing order
        firings = start + FIRING_PERIOD * np.arange(FIRINGS)
        times = firings[:, None] + BURST / lasers * np.arange(lasers)
        azimuth = (-2 * np.pi * (TURNS_PER_SECOND * times % 1.0)).astype(np.float32)
        if self.by_ring:
            azimuth = (-np.pi - 2 * np.pi * (times - start) / SCAN_PERIOD).astype(np.float32) % -(2 * np.pi)
        beams = _directions(azimuth, self.elevations[rings])
        aimed = _directions(azimuth, self.elevations[rings] + self.elevation_error * np.cos(5.0 * rings**2))
        poses = robot.poses(firings) @ robot.T_base_lidar
        lifts = np.tile(self.offset * (1 + rings / lasers) / 2, FIRINGS)
        origins = np.repeat(poses[:, :3, 3], lasers, axis=0)
        origins += np.repeat(poses[:, :3, 2], lasers, axis=0) * lifts[:, None]
        directions = (aimed @ poses[:, :3, :3].transpose(0, 2, 1)).reshape(-1, 3)
        middle, count = start + SCAN_PERIOD / 2, times.size
        shapes = world.shapes_at(middle)
        rays = Rays(origins, directions, times.ravel() - middle, rng.exponential(size=count))
        lengths, met = cast(shapes, world.terrain, rays, MAX_RANGE)

        albedo = np.where(met < 0, 8, shapes["albedo"][np.maximum(met, 0)])
        loss = self.dropouts + self.dark_dropouts * ((met >= 0) & (albedo < DARK))
        dropped = (rng.random(count) < loss + 0.5 * (lengths / MAX_RANGE) ** 3) | (
            azimuth.ravel() < -self.view
        )
        dropped |= _glancing(shapes, rays, lengths, met, rng)
        if world.puddles:
            ends = origins + directions * lengths[:, None]
            wet = np.flatnonzero((met == GROUND) & world.is_wet(ends))
            mirrored = Rays(
                ends[wet] + (0, 0, 0.01), directions[wet] * (1, 1, -1), rays.time[wet], rays.luck[wet]
            )
            if len(wet):
                further, behind = cast(shapes, world.terrain, mirrored, MAX_RANGE / 3)
                lengths[wet], met[wet] = lengths[wet] + further, np.where(behind == NOTHING, NOTHING, DROP)
        if self.rain:
            drops = MIN_RANGE + rng.exponential(RAIN_RANGE, count)
            wet = (rng.random(count) < self.rain) & (drops < lengths)
            lengths[wet], met[wet], albedo[wet] = drops[wet], DROP, 1
        kept = np.flatnonzero((met != NOTHING) & (lengths > MIN_RANGE) & ~dropped)
        measured = self._blended(lengths, rng)[kept] + rng.normal(0, self.range_noise, len(kept))
        steepness = np.maximum(np.abs(directions[kept, 2]) / np.radians(1.0), 1.0)
        measured -= (met[kept] == GROUND) * self.grazing_error * lengths[kept] / steepness
        if self.miscalibration:
            errors = self.miscalibration * np.sin(7.0 * rings**2)
            measured += errors[kept % lasers]
            beams = _directions(azimuth + errors[::-1] / 10, self.elevations[rings])
        stamp, points = float(firings[-FIRINGS_PER_PACKET]), np.empty(len(kept), POINT)
        points["x"], points["y"], points["z"] = beams.reshape(-1, 3).take(kept, axis=0).T * measured
        points["z"] += lifts[kept]
        points["intensity"] = albedo[kept] * rng.uniform(0.8, 1.2, len(kept))
        points["ring"], points["time"] = rings[kept % lasers], times.ravel()[kept] - stamp
        hits = origins.take(kept, axis=0) + directions.take(kept, axis=0) * lengths[kept, None]
        truth = _truth(shapes, met[kept], hits[:, 2] - ground_height(world.terrain, hits))
        return (middle, *_by_ring(points, truth)) if self.by_ring else (stamp, points, truth)

    def _blended(self, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.mixed_edges:
            return lengths
        step = np.roll(lengths, len(self.elevations)) - lengths
        at_edge = (np.abs(step) > PULSE[0]) & (np.abs(step) < PULSE[1])
        return lengths + step * at_edge * (rng.random(len(step)) < self.mixed_edges) * rng.uniform(
            0, 0.5, len(step)
        )


WORN = Lidar(
    dark_dropouts=0.3,
    mixed_edges=0.5,
    miscalibration=0.015,
    elevation_error=np.radians(0.1),
    grazing_error=0.01,
)


def hdl(beams: int = 64) -> Lidar:
    """A worn unit on a car's roof, that looks mostly down."""
    return replace(
        WORN, elevations=np.radians(np.linspace(-24.0, 3.0, beams)), heights=(1.6, 1.9), offset=0.2
    )


def _glancing(
    shapes: np.ndarray, rays: Rays, lengths: np.ndarray, met: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Which beams are lost on paint or glass. Whole panels go at once, and the more the farther they are."""
    lost = np.zeros(len(met), bool)
    glossy = np.flatnonzero((met >= 0) & (shapes["gloss"][np.maximum(met, 0)] > 0))
    solids, ways = shapes[met[glossy]], rays.direction[glossy]
    hits = rays.origin[glossy] + ways * lengths[glossy, None] - solids["velocity"] * rays.time[glossy, None]
    least = solids["gloss"] * (lengths[glossy] / 10) ** 0.2 * rng.uniform(0.7, 1.3, len(glossy))
    lost[glossy] = incidence(solids, hits, ways) < least
    return lost


def _by_ring(points: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ring by ring, anticlockwise from ahead, with no times. The sweep ran clockwise from behind."""
    order = np.lexsort((np.arctan2(points["y"], points["x"]) % (2 * np.pi), -points["ring"].astype(int)))
    return repack_fields(points[["x", "y", "z", "intensity"]])[order], truth[order]


def _directions(azimuth: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    level, rise = np.cos(elevations), np.broadcast_to(np.sin(elevations), azimuth.shape)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), rise], axis=-1)


def _truth(shapes: np.ndarray, met: np.ndarray, heights: np.ndarray) -> np.ndarray:
    moving = np.linalg.norm(shapes["velocity"], axis=1) > MOVING_SPEED
    classes = np.select(
        [moving, shapes["object"] > 0], [PointClass.MOVING, PointClass.PAUSED], PointClass.STATIC
    )
    truth = np.empty(len(met), POINT_TRUTH)
    solids = np.maximum(met, 0)
    truth["class"] = np.where(met < 0, PointClass.STATIC, classes[solids])
    truth["object"], truth["height"] = np.where(met < 0, 0, shapes["object"][solids]), heights
    truth["class"][met == DROP], truth["height"][met == DROP] = (
        PointClass.PAUSED,
        0.0,
    )  # it counts neither way
    return truth
