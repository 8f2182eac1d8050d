"""An IMU, preintegrated from the middle of one sweep to the middle of the next.

Its gyro and its accelerometer are factors of their own, since many robots have only the first.
"""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import SAMPLE_GAP
from aquila_slam.estimation.state import (
    BEFORE,
    FORCE_BIAS,
    GRAVITY,
    GYRO_BIAS,
    NOW,
    POSITION,
    ROTATION,
    TURN_ACCELERATION,
    TURN_RATE,
    VELOCITY,
    Factor,
    Linearized,
    State,
    blank,
)
from aquila_slam.estimation.sweep_models import USUAL_TURN

GYRO_NOISE, FORCE_NOISE = 1e-3, 5e-3  # rad/s and m/s^2, per root hertz, with a robot's vibration
EARTH = 9.81  # m/s^2
USUAL_BIASES = np.repeat([0.02, 0.2, EARTH], 3)  # as standard deviations; the way down may be any way
IMU_BIASES = slice(GYRO_BIAS.start, FORCE_BIAS.stop)


class Preintegrated(NamedTuple):
    """The rotation vector, the shift and the change of velocity that the IMU felt, with no gravity."""

    delta: np.ndarray
    by_bias: np.ndarray  # the gyro's, then the accelerometer's
    covariance: np.ndarray

    def corrected(self, state: State) -> np.ndarray:
        return self.delta + self.by_bias @ state.bias(IMU_BIASES)


class Gyro(NamedTuple):
    felt: Preintegrated
    turn_rate: np.ndarray  # its mean over the sweep
    is_steadied: bool  # whether the rest of the turning has been taken out of the points
    sensor: str = "gyro"

    def linearize(self, before: State, now: State) -> Linearized:
        turned = se3.between(before.motion.pose, now.motion.pose)
        turn = se3.log(turned)[3:]
        jacobian, elapsed = blank(9), now.stamp - before.stamp
        jacobian[:3, NOW, ROTATION] = se3.log_jacobian(np.r_[0, 0, 0, turn])[3:, 3:]
        jacobian[:3, BEFORE, ROTATION] = -jacobian[:3, NOW, ROTATION].T
        jacobian[:3, NOW, IMU_BIASES] = -self.felt.by_bias[:3]
        jacobian[3:6, NOW, TURN_RATE] = jacobian[3:6, NOW, GYRO_BIAS] = np.eye(3)
        jacobian[6:, NOW, TURN_ACCELERATION] = np.eye(3)
        residuals = np.concatenate(
            [
                turn - self.felt.corrected(now)[:3],
                now.motion.twist[3:] + now.bias(GYRO_BIAS) - self.turn_rate,
                now.motion.angular_acceleration,
            ]
        )
        deviations = np.repeat(GYRO_NOISE * elapsed**0.5 / np.array([1, USUAL_TURN, USUAL_TURN**2]), 3)
        rows = 9 if self.is_steadied else 6
        return Linearized((residuals / deviations)[:rows], (jacobian / deviations[:, None, None])[:rows])


class Accelerometer(NamedTuple):
    felt: Preintegrated
    origin: np.ndarray
    sensor: str = "accelerometer"

    def linearize(self, before: State, now: State) -> Linearized:
        """Both residuals are along the earlier scan's axes."""
        elapsed, moved = now.stamp - before.stamp, se3.between(before.motion.pose, now.motion.pose)
        turned, to_before, lever = moved[:3, :3], before.motion.pose[:3, :3].T, se3.hat(self.origin)
        start, end = (each.motion.twist[:3] - lever @ each.motion.twist[3:] for each in (before, now))
        gravity = to_before @ now.bias(GRAVITY)
        place = moved[:3, 3] + turned @ self.origin - gravity * elapsed**2 / 2
        velocity = turned @ end - gravity * elapsed
        residuals = np.concatenate([place - self.origin - start * elapsed, velocity - start])
        jacobian, shift, change = blank(6), slice(0, 3), slice(3, 6)
        jacobian[shift, BEFORE, POSITION], jacobian[shift, NOW, POSITION] = -np.eye(3), turned
        jacobian[shift, NOW, ROTATION], jacobian[change, NOW, ROTATION] = (
            -turned @ lever,
            -turned @ se3.hat(end),
        )
        jacobian[change, NOW, VELOCITY], jacobian[change, NOW, TURN_RATE] = turned, -turned @ lever
        for rows, seen, span, fall in (
            (shift, place, elapsed, elapsed**2 / 2),
            (change, velocity, 1, elapsed),
        ):
            jacobian[rows, BEFORE, ROTATION] = se3.hat(seen)
            jacobian[rows, BEFORE, VELOCITY], jacobian[rows, BEFORE, TURN_RATE] = (
                -span * np.eye(3),
                span * lever,
            )
            jacobian[rows, NOW, GRAVITY] = -fall * to_before
        jacobian[:, NOW, IMU_BIASES] = -self.felt.by_bias[3:]
        return Linearized(residuals - self.felt.corrected(now)[3:], jacobian).whitened(
            self.felt.covariance[3:, 3:]
        )


def imu_factors(frame: Frame, start: float) -> list[Factor]:
    """None, unless the frame's samples cover the time since `start`."""
    if not covers(samples := frame.imu, start, frame.stamp):
        return []
    felt = preintegrated(samples, start, frame.stamp)
    gyro = Gyro(felt, mean_turn_rate(frame), frame.is_steadied)
    gravities = np.linalg.norm(samples["force"].mean(axis=0)) / EARTH
    feels_gravity = 1 / 2 < gravities < 2  # or it is absent, or in another unit
    if not feels_gravity or frame.is_enclosed:  # a lift takes the anchors along
        return [gyro]
    return [gyro, Accelerometer(felt, samples["origin"][-1])]


def covers(samples: np.ndarray, start: float, end: float) -> bool:
    within = np.clip(samples["stamp"], start, end)
    return len(samples) > 1 and np.diff(within, prepend=start, append=end).max() < SAMPLE_GAP


def preintegrated(samples: np.ndarray, start: float, end: float) -> Preintegrated:
    import gtsam  # slow to import, and many robots have no IMU

    parameters = gtsam.PreintegrationParams(np.zeros(3))
    parameters.setGyroscopeCovariance(GYRO_NOISE**2 * np.eye(3))
    parameters.setAccelerometerCovariance(FORCE_NOISE**2 * np.eye(3))
    parameters.setIntegrationCovariance((FORCE_NOISE * (end - start) / 2) ** 2 * np.eye(3))
    integrator, times = gtsam.PreintegratedImuMeasurementsTangent(parameters), samples["stamp"] - start
    marks = np.unique(np.clip(np.r_[0, times, end - start], 0, end - start))
    middles = (marks[1:] + marks[:-1]) / 2
    forces, rates = (_resampled(samples[name], times, middles) for name in ("force", "turn_rate"))
    for force, rate, span in zip(forces, rates, np.diff(marks), strict=True):
        integrator.integrateMeasurement(force, rate, span)

    def delta(bias: np.ndarray) -> np.ndarray:
        state = integrator.predict(gtsam.NavState(), gtsam.imuBias.ConstantBias(bias[3:], bias[:3]))
        return np.concatenate([gtsam.Rot3.Logmap(state.attitude()), state.position(), state.velocity()])

    # GTSAM's correction is linear in the biases, so these differences are its own Jacobian.
    unbiased, nudge = delta(np.zeros(6)), GYRO_NOISE
    by_bias = np.array([delta(bias) - unbiased for bias in nudge * np.eye(6)]).T / nudge
    return Preintegrated(unbiased, by_bias, integrator.preintMeasCov())


def mean_turn_rate(frame: Frame) -> np.ndarray:
    first, last = turned_by(frame, np.array([-1, 1]) * frame.span / 2)
    return (last - first) / frame.span


def turned_by(frame: Frame, times: np.ndarray) -> np.ndarray:
    """The rotation vectors from the middle of the sweep to some times within it."""
    samples, stamp = frame.imu, frame.stamp
    marks = np.unique(np.r_[samples["stamp"] - stamp, times, 0.0])
    rates = _resampled(samples["turn_rate"], samples["stamp"] - stamp, (marks[1:] + marks[:-1]) / 2)
    turns = np.r_[np.zeros((1, 3)), np.cumsum(rates * np.diff(marks)[:, None], axis=0)]
    return turns[np.searchsorted(marks, times)] - turns[np.searchsorted(marks, 0.0)]


def _resampled(vectors: np.ndarray, times: np.ndarray, new_times: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(new_times, times, component) for component in vectors.T])
