"""How the LiDAR moves during one sweep."""

import math
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import Vector, add, advance, cross, load, load_row, scale, store_row

# From a point's stated time t to its true one: the first number times t, plus the second with t's sign.
type Timing = tuple[float, float]
AS_STATED, INSTANTANEOUS = (1.0, 0.0), (0.0, 0.0)


class Motion(NamedTuple):
    """The pose at the middle of a sweep, and its rates of change in the LiDAR's own frame."""

    pose: np.ndarray
    twist: np.ndarray
    angular_acceleration: np.ndarray  # a shaking mount does not turn steadily, even for a tenth of a second
    timing: Timing = AS_STATED  # it differs only where point times had to be inferred

    @staticmethod
    def steady(pose: np.ndarray, twist: np.ndarray | None = None, timing: Timing = AS_STATED) -> "Motion":
        return Motion(pose, np.zeros(6) if twist is None else twist, np.zeros(3), timing)

    def continued(self, elapsed: float) -> "Motion":
        """Where holding the twist for `elapsed` seconds leads."""
        return Motion.steady(self.pose @ se3.exp(self.twist * elapsed), self.twist, self.timing)

    def plus(self, step: np.ndarray) -> "Motion":
        """After a step in the pose, the twist and the angular acceleration."""
        pose = self.pose @ se3.exp(step[:6])
        return Motion(pose, self.twist + step[6:12], self.angular_acceleration + step[12:15], self.timing)

    def minus(self, other: "Motion") -> np.ndarray:
        """The step that leads here from `other`."""
        moved, spun = (
            se3.between(other.pose, self.pose),
            self.angular_acceleration - other.angular_acceleration,
        )
        return np.concatenate([se3.log(moved), self.twist - other.twist, spun])


@inlined
def true_time(motion: Motion, stated: float) -> float:
    return motion.timing[0] * stated + motion.timing[1] * math.copysign(1.0, stated)


@inlined
def at_mid_sweep(motion: Motion, point: Vector, stated_time: float) -> Vector:
    """A point measured some time after the middle of the sweep, in the LiDAR frame of that middle."""
    time = true_time(motion, stated_time)
    turn = scale(advance(load(motion.twist[3:]), load(motion.angular_acceleration), time / 2), time)
    travel = scale(load(motion.twist), time)
    first_order = add(cross(turn, point), travel)
    return advance(add(point, first_order), cross(turn, first_order), 0.5)


@kernel
def deskew(motion: Motion, points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Undo the motion within a sweep."""
    flat, result = points.ravel(), np.empty(points.size, points.dtype)
    for i in range(len(points)):
        store_row(result, i, at_mid_sweep(motion, load_row(flat, i), np.float64(times[i])))
    return result.reshape(-1, 3)
