"""3-vectors as tuples, which kernels keep in registers."""

import math

import numpy as np

from aquila_slam.core.jit import inlined

Vector = tuple[float, float, float]

ZERO = (0.0, 0.0, 0.0)


@inlined
def load(array: np.ndarray) -> Vector:
    return (np.float64(array[0]), np.float64(array[1]), np.float64(array[2]))


@inlined
def store(array: np.ndarray, a: Vector) -> None:
    array[0], array[1], array[2] = a


@inlined
def load_row(flat: np.ndarray, row: int) -> Vector:
    """From rows of three, flat: a stride known in advance lets the compiler take several at once."""
    return (np.float64(flat[3 * row]), np.float64(flat[3 * row + 1]), np.float64(flat[3 * row + 2]))


@inlined
def store_row(flat: np.ndarray, row: int, a: Vector) -> None:
    flat[3 * row], flat[3 * row + 1], flat[3 * row + 2] = a


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


@inlined
def scale(a: Vector, factor: float) -> Vector:
    return (a[0] * factor, a[1] * factor, a[2] * factor)


@inlined
def advance(a: Vector, direction: Vector, distance: float) -> Vector:
    return add(a, scale(direction, distance))


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@inlined
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def unit(a: Vector) -> Vector:
    return scale(a, 1.0 / max(norm(a), 1e-12))


@inlined
def across(a: Vector, axis: Vector) -> Vector:
    """The part of `a` at right angles to a unit axis."""
    return advance(a, axis, -dot(a, axis))


@inlined
def rotate(matrix: np.ndarray, a: Vector) -> Vector:
    """Multiply by a 3x3 matrix, or by the rotation of a 4x4 pose."""
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )


@inlined
def rotate_back(matrix: np.ndarray, a: Vector) -> Vector:
    return (
        matrix[0, 0] * a[0] + matrix[1, 0] * a[1] + matrix[2, 0] * a[2],
        matrix[0, 1] * a[0] + matrix[1, 1] * a[1] + matrix[2, 1] * a[2],
        matrix[0, 2] * a[0] + matrix[1, 2] * a[1] + matrix[2, 2] * a[2],
    )


@inlined
def transform(pose: np.ndarray, a: Vector) -> Vector:
    return add(rotate(pose, a), (pose[0, 3], pose[1, 3], pose[2, 3]))


@inlined
def bearing(x: float, y: float) -> float:
    """atan2(y, x) in turns, from 0 to 1. Good to 0.005 degrees, at a fifth of the cost."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-12)
    squared = ratio * ratio
    angle = ratio * (0.9992138 + squared * (-0.3211750 + squared * (0.1462645 - 0.0389865 * squared)))
    turns = angle / math.tau
    turns = 0.25 - turns if abs(y) > abs(x) else turns
    turns = 0.5 - turns if x < 0 else turns
    return 1.0 - turns if y < 0 else turns
