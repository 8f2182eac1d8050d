"""What wheels and a gyro may say. Each is heeded only while it has lately agreed with the LiDAR."""

import numpy as np

from aquila_slam.core.doppler import sensor_velocity
from aquila_slam.core.records import Aids, EgoVelocity, Estimate

WHEEL_NOISE = (0.03, 0.03)  # m/s, and of the speed
TRUSTED = {"wheels": 0.15, "gyro": 0.06}  # m/s and rad/s of disagreement, on average
MEMORY = 10  # scans


class Aiding:
    def __init__(self, T_robot_lidar: np.ndarray) -> None:
        self._forward, self._up = T_robot_lidar[0, :3], T_robot_lidar[2, :3]
        self._axle = np.linalg.inv(T_robot_lidar)[:3, 3]
        self._errors = dict.fromkeys(TRUSTED, 0.0)

    def wheel_speeds(self, aids: Aids) -> list[EgoVelocity]:
        """As a radar would give them, so that slip meets the same gates as traffic does."""
        if np.isnan(speed := aids.wheels[0]) or self._errors["wheels"] > TRUSTED["wheels"]:
            return []
        variance = (WHEEL_NOISE[0] + WHEEL_NOISE[1] * abs(speed)) ** 2
        return [EgoVelocity(speed, variance, self._forward, self._axle, support=1, flanking=False)]

    def turn_rate(self, aids: Aids) -> float:
        """About the robot's vertical, or NaN."""
        return float(aids.gyro @ self._up) if self._errors["gyro"] < TRUSTED["gyro"] else np.nan

    def check(self, aids: Aids, estimate: Estimate) -> None:
        twist = estimate.motion.twist
        errors = {"gyro": (aids.gyro - twist[3:]) @ self._up}
        if not len(estimate.blind_directions):
            errors["wheels"] = aids.wheels[0] - sensor_velocity(twist, self._axle) @ self._forward
        for sensor, error in errors.items():
            if np.isfinite(error):
                self._errors[sensor] += (min(abs(error), 1.0) - self._errors[sensor]) / MEMORY
