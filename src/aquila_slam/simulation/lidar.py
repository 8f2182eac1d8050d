"""A VLP-16, as its ROS 2 driver publishes it: 76 packets a message, stamped at the last."""

import numpy as np

from aquila_slam.evaluation.truth import POINT_TRUTH, PointClass
from aquila_slam.simulation.robot import Robot
from aquila_slam.simulation.shapes import GROUND, NOTHING, Rays, cast, ground_height
from aquila_slam.simulation.world import World

FIRING_PERIOD, LASER_PERIOD = 55.296e-6, 2.304e-6
FIRINGS_PER_PACKET, PACKETS = 24, 76
FIRINGS = FIRINGS_PER_PACKET * PACKETS
SCAN_PERIOD = FIRINGS * FIRING_PERIOD  # 363 degrees
TURNS_PER_SECOND = 10.0
RINGS = np.arange(16).reshape(2, 8).T.ravel()  # in firing order
ELEVATIONS = np.radians(-15.0 + 2.0 * RINGS)
MIN_RANGE, MAX_RANGE, RANGE_NOISE = 0.4, 100.0, 0.015
MOVING_SPEED = 0.3  # m/s

POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("time", "<f4")]
)


def lidar_scan(
    world: World, robot: Robot, start: float, rng: np.random.Generator
) -> tuple[float, np.ndarray, np.ndarray]:
    """The stamp, the points, and the truth about each."""
    firings = start + FIRING_PERIOD * np.arange(FIRINGS)
    times = firings[:, None] + LASER_PERIOD * np.arange(16)
    azimuth = (-2 * np.pi * (TURNS_PER_SECOND * times % 1.0)).astype(np.float32)
    level, rise = np.cos(ELEVATIONS), np.broadcast_to(np.sin(ELEVATIONS), times.shape)
    beams = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), rise], axis=-1)
    poses = robot.poses(firings) @ robot.T_base_lidar
    origins = np.repeat(poses[:, :3, 3], 16, axis=0)
    directions = (beams @ poses[:, :3, :3].transpose(0, 2, 1)).reshape(-1, 3)
    middle, count = start + SCAN_PERIOD / 2, times.size
    shapes = world.shapes_at(middle)
    rays = Rays(origins, directions, times.ravel() - middle, rng.exponential(size=count))
    lengths, met = cast(shapes, world.terrain, rays, MAX_RANGE)

    dropped = rng.random(count) < 0.01 + 0.5 * (lengths / MAX_RANGE) ** 3
    kept = np.flatnonzero((met != NOTHING) & (lengths > MIN_RANGE) & ~dropped)
    lengths, met, on_ground = lengths[kept], met[kept], met[kept] == GROUND
    stamp = float(firings[-FIRINGS_PER_PACKET])
    points = np.empty(len(kept), POINT)
    measured = lengths + rng.normal(0, RANGE_NOISE, len(kept))
    points["x"], points["y"], points["z"] = beams.reshape(-1, 3).take(kept, axis=0).T * measured
    points["intensity"] = np.where(on_ground, 8, shapes["albedo"][met]) * rng.uniform(0.8, 1.2, len(kept))
    points["ring"], points["time"] = RINGS[kept % 16], times.ravel()[kept] - stamp

    truth = np.empty(len(kept), POINT_TRUTH)
    moving = np.linalg.norm(shapes["velocity"], axis=1) > MOVING_SPEED
    classes = np.select(
        [moving, shapes["object"] > 0], [PointClass.MOVING, PointClass.PAUSED], PointClass.STATIC
    )
    truth["class"] = np.where(on_ground, PointClass.STATIC, classes[met])
    truth["object"] = np.where(on_ground, 0, shapes["object"][met])
    hits = origins.take(kept, axis=0) + directions.take(kept, axis=0) * lengths[:, None]
    truth["height"] = hits[:, 2] - ground_height(world.terrain, hits)
    return stamp, points, truth
