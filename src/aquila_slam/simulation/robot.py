"""Where the robot's sensors truly are at any instant."""

import numpy as np
from scipy.spatial.transform import Rotation

from aquila_slam.core import se3
from aquila_slam.simulation.route import TICK
from aquila_slam.simulation.shapes import ground_height
from aquila_slam.simulation.world import World

HALF_WHEELBASE = 0.35  # m
SHAKE = np.radians(0.12)  # of each of three vibrations about each axis, at 1 m/s and over


class Robot:
    """Its wheels follow the terrain, and its body shakes as it drives."""

    def __init__(
        self,
        world: World,
        rng: np.random.Generator,
        lidar_heights: tuple[float, float],
        lidar_tilt: float,
        lidar_roll: float = 0.0,
    ) -> None:
        route = world.route
        self.times = np.arange(len(route.xy)) * TICK
        ahead = HALF_WHEELBASE * np.c_[np.cos(route.yaw), np.sin(route.yaw)]
        left = ahead[:, ::-1] * (-1, 1)
        front, back, port, starboard = (
            np.maximum(ground_height(world.terrain, route.xy + d), world.floor)
            for d in (ahead, -ahead, left, -left)
        )
        tilt = np.arctan(np.c_[back - front, port - starboard] / (2 * HALF_WHEELBASE))
        hertz, phase = rng.uniform(0.7, 4.0, (3, 3)), rng.uniform(0, 7, (3, 3))
        pace, cycles = (
            np.minimum(np.gradient(route.travelled, TICK), 1.0)[:, None],
            hertz * self.times[:, None, None],
        )
        shake, jolts = (pace * np.sin(turn * cycles + phase).sum(axis=2) for turn in (2 * np.pi, 4 * np.pi))
        tilt += world.jolt * jolts[:, :2]
        self._poses = np.tile(np.eye(4), (len(self.times), 1, 1))
        self._poses[:, :3, :3] = Rotation.from_euler(
            "ZYX", np.c_[route.yaw, tilt + SHAKE * shake[:, :2]]
        ).as_matrix()
        self._poses[:, :3, 3] = np.c_[route.xy, (front + back) / 2 + 0.001 * shake[:, 2]]

        lidar = se3.from_parts(
            rng.uniform((-0.2, -0.1, lidar_heights[0]), (0.3, 0.1, lidar_heights[1])),
            np.r_[rng.normal(0, lidar_tilt, 2), 0],
        )
        self.T_base_lidar = lidar @ se3.from_parts((0, 0, 0), (0, 0, rng.uniform(-np.pi, np.pi)))
        self.T_base_lidar = self.T_base_lidar @ se3.from_parts((0, 0, 0), (lidar_roll, 0, 0))
        self.T_base_radar = se3.from_parts(
            rng.uniform((0.3, -0.1, 0.35), (0.6, 0.1, 0.6)), (0, 0, rng.normal(0, 0.03))
        )

    def poses(self, times: np.ndarray) -> np.ndarray:
        """T_world_base at each time. Ticks are close enough to blend the matrices themselves."""
        tick = np.clip((times / TICK).astype(int), 0, len(self.times) - 2)
        share = (times / TICK - tick)[:, None, None]
        return self._poses[tick] * (1 - share) + self._poses[tick + 1] * share
