"""Rigid transforms as 4x4 arrays. `T_a_b` takes points from frame b to frame a.

A twist is (vx, vy, vz, wx, wy, wz) in the moving frame. SciPy's rotations are too slow per call, and
to import, for the registration loop.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from aquila_slam.core.jit import brief, kernel
from aquila_slam.core.vectors import (
    add,
    advance,
    cross,
    load,
    load_row,
    norm,
    rotate_back,
    scale,
    store,
    store_row,
    subtract,
    transform,
    unit,
)


@brief
def exp(twist: np.ndarray) -> np.ndarray:
    """The pose reached by holding a twist for one second."""
    linear, angular = load(twist[:3]), load(twist[3:])
    angle = max(norm(angular), 1e-9)
    axis = scale(angular, 1.0 / angle)
    sine, versine = math.sin(angle), 2.0 * math.sin(angle / 2) ** 2
    pose = np.zeros((4, 4))
    for column, basis in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        turned = cross(axis, basis)
        store(pose[:3, column], advance(advance(basis, turned, sine), cross(axis, turned), versine))
    turned = cross(axis, linear)
    curve = add(scale(turned, versine / angle), scale(cross(axis, turned), 1.0 - sine / angle))
    store(pose[:3, 3], add(linear, curve))
    pose[3, 3] = 1.0
    return pose


@brief
def quaternion(pose: np.ndarray) -> np.ndarray:
    """The rotation as (x, y, z, w), with w not negative."""
    trace = pose[0, 0] + pose[1, 1] + pose[2, 2]
    result = np.empty(4)
    i = 0
    for axis in (1, 2):
        i = axis if pose[axis, axis] > pose[i, i] else i
    if trace > pose[i, i]:
        store(result, (pose[2, 1] - pose[1, 2], pose[0, 2] - pose[2, 0], pose[1, 0] - pose[0, 1]))
        result[3] = 1.0 + trace
    else:  # Near half a turn, only the diagonal holds the axis accurately.
        j, k = (i + 1) % 3, (i + 2) % 3
        result[i] = 1.0 - trace + 2.0 * pose[i, i]
        result[j], result[k] = pose[j, i] + pose[i, j], pose[k, i] + pose[i, k]
        result[3] = pose[k, j] - pose[j, k]
    length = math.copysign(math.hypot(norm(load(result)), result[3]), result[3])
    for axis in range(4):
        result[axis] /= length
    return result


@brief
def log(pose: np.ndarray) -> np.ndarray:
    """The twist that reaches a pose in one second."""
    rotation = quaternion(pose)
    axis, shift = unit(load(rotation)), load(pose[:3, 3])
    half_angle = math.atan2(norm(load(rotation)), rotation[3])
    turned = cross(axis, shift)
    bend = 1.0 - half_angle / math.tan(half_angle) if half_angle > 1e-9 else 0.0
    twist = np.empty(6)
    store(twist[:3], advance(advance(shift, turned, -half_angle), cross(axis, turned), bend))
    store(twist[3:], scale(axis, 2.0 * half_angle))
    return twist


@kernel
def apply(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    flat, moved, pose = points.ravel(), np.empty(points.size, points.dtype), pose.copy()
    for i in range(len(points)):
        store_row(moved, i, transform(pose, load_row(flat, i)))
    return moved.reshape(-1, 3)


def apply_each(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point, moved by a pose of its own."""
    return np.einsum("nij,nj->ni", poses[:, :3, :3], points) + poses[:, :3, 3]


@brief
def between(T_map_a: np.ndarray, T_map_b: np.ndarray) -> np.ndarray:
    """T_a_b."""
    pose = np.zeros((4, 4))
    for column in range(3):
        store(pose[:3, column], rotate_back(T_map_a, load(T_map_b[:3, column])))
    store(pose[:3, 3], rotate_back(T_map_a, subtract(load(T_map_b[:3, 3]), load(T_map_a[:3, 3]))))
    pose[3, 3] = 1.0
    return pose


def from_parts(translation: ArrayLike, rotation_vector: ArrayLike) -> np.ndarray:
    pose = exp(np.concatenate([np.zeros(3), np.asarray(rotation_vector)]))
    pose[:3, 3] = translation
    return pose


def from_quaternion(translation: ArrayLike, xyzw: np.ndarray) -> np.ndarray:
    sine = max(float(np.linalg.norm(xyzw[:3])), 1e-12)
    return from_parts(translation, xyzw[:3] / sine * 2.0 * math.atan2(sine, xyzw[3]))


def adjoint(T_a_b: np.ndarray) -> np.ndarray:
    """The matrix that takes a twist from frame b to frame a."""
    rotation = T_a_b[:3, :3]
    return np.block([[rotation, np.cross(T_a_b[:3, 3], rotation.T).T], [np.zeros((3, 3)), rotation]])


def steps(poses: np.ndarray) -> np.ndarray:
    """The distance from each pose to the next."""
    return np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)


def orthonormal(pose: np.ndarray) -> np.ndarray:
    """Remove the rounding errors that chains of products would otherwise compound."""
    return exp(log(pose))


def levelling(up: np.ndarray, height: float) -> np.ndarray:
    """T_ground_sensor, for a sensor `height` above a plane whose normal it sees as `up`."""
    axis = np.cross(up, (0.0, 0.0, 1.0))
    sine = float(np.linalg.norm(axis))
    axis = axis / sine if sine > 1e-9 else np.array([1.0, 0.0, 0.0])
    return from_parts((0.0, 0.0, height), axis * math.atan2(sine, up[2]))


def hat(vector: np.ndarray) -> np.ndarray:
    """The matrix that takes the cross product with a vector."""
    x, y, z = vector.tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def log_jacobian(twist: np.ndarray) -> np.ndarray:
    """How log(T exp(step)) changes with the step, where `twist` is log(T). Good to 0.2% at one radian."""
    bracket = np.zeros((6, 6))
    bracket[:3, :3] = bracket[3:, 3:] = hat(twist[3:])
    bracket[:3, 3:] = hat(twist[:3])
    return np.eye(6) + bracket / 2 + bracket @ bracket / 12


def are_close(pose: np.ndarray, other: np.ndarray, metres: float, radians: float) -> bool:
    step = log(between(pose, other))
    return math.dist(pose[:3, 3], other[:3, 3]) < metres and math.hypot(*step[3:]) < radians
