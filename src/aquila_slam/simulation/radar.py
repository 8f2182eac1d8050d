"""A Delphi ESR: a few targets a scan, with multipath ghosts and clutter among them."""

from dataclasses import dataclass

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.records import TargetClass
from aquila_slam.simulation.robot import Robot
from aquila_slam.simulation.shapes import Kind, Rays, cast
from aquila_slam.simulation.world import World

SCAN_PERIOD, SLOTS = 0.05, 64
FIELD, REACH = np.radians(45.0), 60.0  # the mid-range mode
NARROW_FIELD, LONG_REACH = np.radians(10.0), 175.0
MIN_RANGE = 1.0
PROBES = 180
CELL = (2.0, np.radians(5.0))  # closer targets merge
NOISE = (0.12, np.radians(0.7), 0.06)  # range, azimuth, range rate
STEPS = (0.1, np.radians(0.1), 0.01)

TARGET = np.dtype(
    [("range", "f8"), ("azimuth", "f8"), ("range_rate", "f8"), ("class", "i8"), ("radial_speed", "f8")]
)


@dataclass(frozen=True)
class Radar:
    targets: float  # real ones in a scan, on average
    ghosts: float  # for each real one
    delay: float  # by which its stamps are late

    def scan(self, world: World, robot: Robot, time: float, rng: np.random.Generator) -> np.ndarray:
        before, pose, after = robot.poses(time + np.array([-0.01, 0.0, 0.01])) @ robot.T_base_radar
        velocity, shapes = (after - before)[:3, 3] / 0.02, world.shapes_at(time)
        azimuth, elevation = rng.uniform(-FIELD, FIELD, PROBES), rng.uniform(-0.01, 0.04, PROBES)
        sight = np.c_[np.cos(azimuth), np.sin(azimuth), elevation] @ pose[:3, :3].T
        sight /= np.linalg.norm(sight, axis=1, keepdims=True)

        def echoes(origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rays = Rays(origins, directions, np.zeros(PROBES), rng.exponential(size=PROBES))
            lengths, met = cast(shapes, world.terrain, rays, LONG_REACH)
            met = np.maximum(met, -1)
            targets = np.zeros(PROBES, TARGET)
            targets["range"], targets["azimuth"] = lengths, azimuth
            targets["radial_speed"] = (shapes["velocity"][met] * directions).sum(axis=1)
            targets["range_rate"] = targets["radial_speed"] - sight @ velocity
            moving = np.linalg.norm(shapes["velocity"][met], axis=1) > 0.3
            targets["class"] = np.where(moving, TargetClass.MOVING, TargetClass.STATIC)
            return targets, met >= 0, shapes[met]

        direct, found, struck = echoes(np.tile(pose[:3, 3], (PROBES, 1)), sight)
        surfaces = pose[:3, 3] + sight * (direct["range"] - 0.01)[:, None]
        mirrored, found_again, _ = echoes(surfaces, _reflected(sight, surfaces, struck))
        mirrored["range"] += direct["range"]
        mirrored = mirrored[found & found_again & (struck["kind"] == Kind.BOX) & (struck["object"] == 0)]

        real = _resolved(direct[found], rng.poisson(self.targets), rng)
        expected = self.ghosts * max(len(real), 1) / 3
        bounced = _resolved(real[real["range"] < 20], rng.poisson(expected), rng)
        for field in ("range", "range_rate"):
            bounced[field] *= 2
        clutter = np.zeros(rng.poisson(expected), TARGET)
        clutter["range"], clutter["azimuth"], clutter["range_rate"] = rng.uniform(
            (MIN_RANGE, -FIELD, -8.0), (REACH, FIELD, 8.0), (len(clutter), 3)
        ).T
        ghosts = np.concatenate([bounced, _resolved(mirrored, rng.poisson(expected), rng), clutter])
        ghosts["class"], ghosts["radial_speed"] = TargetClass.GHOST, np.nan
        targets = rng.permutation(np.concatenate([real, ghosts]))[:SLOTS]
        for field, noise, step in zip(("range", "azimuth", "range_rate"), NOISE, STEPS, strict=True):
            targets[field] = np.round(rng.normal(targets[field], noise) / step) * step
        return targets


def _resolved(targets: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` of the targets in reach, at most one from each resolution cell."""
    reach = np.where(np.abs(targets["azimuth"]) < NARROW_FIELD, LONG_REACH, REACH)
    targets = targets[(targets["range"] > MIN_RANGE) & (targets["range"] < reach)]
    cells = targets["range"] // CELL[0] * 1000 + targets["azimuth"] // CELL[1]
    return targets[rng.permutation(np.unique(cells, return_index=True)[1])[:count]]


def _reflected(sight: np.ndarray, surfaces: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Directions after bouncing off the upright face of each box."""
    along = np.c_[np.cos(boxes["yaw"]), np.sin(boxes["yaw"]), np.zeros(len(boxes))]
    axes = np.stack([along, np.cross((0, 0, 1), along)], axis=1)
    outward = np.abs(np.einsum("nij,nj->ni", axes, surfaces - boxes["centre"])) - boxes["half"][:, :2]
    normal = axes[np.arange(len(boxes)), outward.argmax(axis=1)]
    return sight - 2 * normal * (sight * normal).sum(axis=1, keepdims=True)


def as_measured_by_hand(T_base_radar: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mount that /tf_static states: some degrees and centimetres off."""
    yaw = np.radians(rng.choice([-1, 1]) * rng.uniform(1.0, 4.0))
    return T_base_radar @ se3.from_parts(rng.uniform(-0.06, 0.06, 3), (0, 0, yaw))
