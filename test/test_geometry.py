import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion, deskew
from aquila_slam.core.range_image import COLUMNS, locate
from aquila_slam.core.voxels import number_voxels, thinned


def vectors(size, limit):
    return arrays(np.float64, size, elements=st.floats(-limit, limit))


@given(vectors(6, 5))
def test_exp_is_the_matrix_exponential(twist):
    vx, vy, vz, wx, wy, wz = twist
    generator = np.array([[0, -wz, wy, vx], [wz, 0, -wx, vy], [-wy, wx, 0, vz], [0, 0, 0, 0]])
    assert np.allclose(se3.exp(twist), expm(generator), atol=1e-7)


@given(vectors(3, 100), vectors(3, math.pi))
def test_log_and_quaternion_keep_any_pose(translation, rotation_vector):
    pose = se3.from_parts(translation, rotation_vector)
    assert np.allclose(se3.exp(se3.log(pose)), pose, atol=1e-6)
    assert np.allclose(Rotation.from_quat(se3.quaternion(pose)).as_matrix(), pose[:3, :3])
    assert np.allclose(se3.from_quaternion(translation, -se3.quaternion(pose)), pose, atol=1e-7)


@given(vectors(6, 5), vectors(6, 5))
def test_between_is_the_relative_pose(first, second):
    a, b = se3.exp(first), se3.exp(second)
    assert np.allclose(a @ se3.between(a, b), b)


@given(vectors(3, 1).filter(lambda up: np.linalg.norm(up) > 0.1))
def test_levelling_turns_up_into_z(up):
    up = up / np.linalg.norm(up)
    assert np.allclose(se3.levelling(up, 0.5)[:3] @ np.r_[up, 1], (0, 0, 1.5), atol=1e-7)


@given(vectors(3, 30), vectors(3, 1), vectors(3, 30), st.floats(-0.05, 0.05))
def test_deskewing_follows_the_twist(velocity, turn_rate, point, time):
    twist = np.r_[velocity, turn_rate]
    deskewed = deskew(Motion.steady(np.eye(4), twist), np.float32([point]), np.float32([time]))
    assert np.allclose(deskewed, se3.apply(se3.exp(twist * time), np.float32([point])), atol=0.01)


def test_columns_are_even_slices_of_azimuth():
    columns = np.tile(np.arange(COLUMNS), 2)
    azimuth = (columns + np.repeat([0.05, 0.95], COLUMNS)) * 2 * np.pi / COLUMNS
    found, ranges = locate(
        np.float32(np.c_[4 * np.cos(azimuth), 4 * np.sin(azimuth), np.full(len(azimuth), 3)])
    )
    assert np.array_equal(found, columns)
    assert np.allclose(ranges, 5)


@given(arrays(np.int64, (50, 3), elements=st.integers(-3, 3)), st.integers(-500_000, 500_000))
def test_points_share_a_number_only_within_a_voxel(cells, offset):
    points = (cells + offset + 0.5) * 0.1
    numbers = number_voxels(points, 0.1)
    assert np.array_equal(numbers[:, None] == numbers, (cells[:, None] == cells).all(axis=2))
    assert np.array_equal(thinned(points, 0.1), np.sort(np.unique(cells, axis=0, return_index=True)[1]))
