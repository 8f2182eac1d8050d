"""A MEMS IMU, low on the robot and askew. It reports at every tick of the robot's motion."""

import numpy as np
from scipy.spatial.transform import Rotation

from aquila_slam.core import se3
from aquila_slam.simulation.robot import Robot
from aquila_slam.simulation.route import TICK

T_BASE_IMU = se3.from_parts((-0.1, 0.05, 0.3), (0.02, -0.01, 1.2))
GRAVITY = np.array([0.0, 0.0, -9.81])
GYRO, ACCELEROMETER = (0.004, 0.004), (0.06, 0.04)  # bias and noise, in rad/s and m/s^2


def imu_readings(robot: Robot, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, turn rates and specific forces, along its own axes."""
    poses = robot.poses(robot.times) @ T_BASE_IMU
    turns = Rotation.from_matrix(poses[:, :3, :3])
    turn_rate = (turns[:-2].inv() * turns[2:]).as_rotvec() / (2 * TICK)
    force = turns[1:-1].inv().apply(np.diff(poses[:, :3, 3], 2, axis=0) / TICK**2 - GRAVITY)
    for readings, (bias, noise) in ((turn_rate, GYRO), (force, ACCELEROMETER)):
        readings += rng.normal(0, bias, 3) + rng.normal(0, noise, readings.shape)
    return robot.times[1:-1], turn_rate, force
