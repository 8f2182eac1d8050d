"""What is estimated, and the Gaussian over two successive scans in which the factors meet."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion

# A step in the state is made of these 3-vectors. Gravity is in the odometry frame, the rest in the LiDAR's.
POSITION, ROTATION, VELOCITY, TURN_RATE, TURN_ACCELERATION, GYRO_BIAS, FORCE_BIAS, GRAVITY = (
    slice(start, start + 3) for start in range(0, 24, 3)
)
RADAR_YAW, RADAR_DELAY = slice(24, 25), slice(25, 26)
ACCELERATION = slice(26, 29)
POSE, TWIST, MOTION, BIASES = slice(0, 6), slice(6, 12), slice(0, 15), slice(15, 29)
SIZE = BIASES.stop
BEFORE, NOW = 0, 1
LEVER = 10.0  # m, at which a turn is set against a shift


class State(NamedTuple):
    stamp: float
    motion: Motion
    biases: np.ndarray  # all that only other sensors, or successive scans, reveal

    def bias(self, which: slice) -> np.ndarray:
        return self.biases[which.start - BIASES.start : which.stop - BIASES.start]

    def plus(self, step: np.ndarray) -> "State":
        return State(self.stamp, self.motion.plus(step), self.biases + step[BIASES])


def apart(pose: np.ndarray, other: np.ndarray) -> float:
    return length_of(se3.log(se3.between(pose, other)))


def length_of(twist: np.ndarray) -> float:
    """About how far, or how fast, it moves what is in view."""
    return math.hypot(*twist[:3], *LEVER * twist[3:])


def time_to_cover(move: np.ndarray, twist: np.ndarray) -> float:
    """For how long a twist must be held to come nearest to a move."""
    scales = np.repeat([1, LEVER], 3)
    return np.linalg.lstsq((scales * twist)[:, None], scales * move, rcond=None)[0].item()


class Linearized(NamedTuple):
    """Whitened, so that the residuals are independent and of unit variance."""

    residuals: np.ndarray
    jacobian: np.ndarray  # by residual, then BEFORE or NOW, then the state's step

    def whitened(self, covariance: np.ndarray) -> "Linearized":
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        jacobian = whitener @ self.jacobian.reshape(len(whitener), -1)
        return Linearized(whitener @ self.residuals, jacobian.reshape(self.jacobian.shape))

    def select(self, rows: np.ndarray) -> "Linearized":
        return Linearized(self.residuals[rows], self.jacobian[rows])


def blank(rows: int) -> np.ndarray:
    """A Jacobian to fill in."""
    return np.zeros((rows, 2, SIZE))


class Factor(Protocol):
    """What one sensor says of two successive states."""

    @property
    def sensor(self) -> str: ...

    def linearize(self, before: State, now: State) -> Linearized: ...


@dataclass(frozen=True)
class Window:
    """Normal equations for the steps from two states: the last scan's, and this one's."""

    before: State
    now: State
    prior: np.ndarray  # the information on the earlier state, by itself
    information: np.ndarray
    gradient: np.ndarray

    @staticmethod
    def opened(before: State, information: np.ndarray, now: State) -> "Window":
        """With what is known of the earlier state, and nothing of the later."""
        both = np.zeros((2 * SIZE, 2 * SIZE))
        both[:SIZE, :SIZE] = information
        return Window(before, now, information, both, np.zeros(2 * SIZE))

    def plus(self, *factors: Linearized) -> "Window":
        if not factors:
            return self
        residuals, jacobian = map(np.concatenate, zip(*factors, strict=True))
        jacobian = jacobian.reshape(-1, 2 * SIZE)
        information, gradient = jacobian.T @ jacobian, jacobian.T @ residuals
        return replace(self, information=self.information + information, gradient=self.gradient + gradient)

    def plus_lidar(self, equations: np.ndarray) -> "Window":
        """Given normal equations for this scan's motion, with the gradient as their last column."""
        information, gradient, rows = (
            self.information.copy(),
            self.gradient.copy(),
            slice(SIZE, SIZE + MOTION.stop),
        )
        information[rows, rows] += equations[:, :-1]
        gradient[rows] += equations[:, -1]
        return replace(self, information=information, gradient=gradient)

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        inverse = np.linalg.inv(self.information)
        return (inverse + inverse.T) / 2

    @functools.cached_property
    def step(self) -> np.ndarray:
        return -np.linalg.solve(self.information, self.gradient)

    def latest(self) -> State:
        """This scan's likeliest state."""
        return self.now.plus(self.step[SIZE:])

    def carried(self, covariance: np.ndarray) -> np.ndarray:
        """What an error in the earlier state, of which the window knows nothing, leaves in this one."""
        sensitivity = self.covariance[SIZE:, :SIZE] @ self.prior
        return sensitivity @ covariance @ sensitivity.T

    def step_covariance(self) -> np.ndarray:
        """Of this scan's pose, were the last one's exact."""
        rest = slice(POSE.stop, None)
        return np.linalg.inv(self.information[rest, rest])[SIZE - POSE.stop : SIZE, SIZE - POSE.stop : SIZE]
