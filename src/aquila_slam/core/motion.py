"""How the LiDAR moves during one sweep."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.vectors import Vector, add, advance, cross, load, load_row, scale, store_row


class Motion(NamedTuple):
    """The pose at the middle of a sweep, and its rates of change in the LiDAR's own frame."""

    pose: np.ndarray
    twist: np.ndarray
    angular_acceleration: np.ndarray  # a shaking mount does not turn steadily, even for a tenth of a second

    @staticmethod
    def steady(pose: np.ndarray, twist: np.ndarray | None = None) -> "Motion":
        return Motion(pose, np.zeros(6) if twist is None else twist, np.zeros(3))

    def carried(self, anchor: np.ndarray, new_anchor: np.ndarray) -> "Motion":
        """The same motion in another frame, where the pose `anchor` is `new_anchor`."""
        return self._replace(pose=se3.orthonormal(new_anchor @ se3.between(anchor, self.pose)))

    def continued(self, twist: np.ndarray, elapsed: float) -> "Motion":
        """Where holding `twist` for `elapsed` seconds leads."""
        return Motion.steady(self.pose @ se3.exp(twist * elapsed), twist)


@inlined
def at_mid_sweep(motion: Motion, point: Vector, time: float) -> Vector:
    """A point measured `time` after the middle of the sweep, in the LiDAR frame of that middle."""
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
