"""Which things cannot move: those that are long, behind all else, tall, thin and high, or far away."""

import math

import numpy as np

from aquila_slam.core.extents import LONGEST_MOVER, VEHICLE
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage, wrap
from aquila_slam.core.vectors import across, load, norm, subtract, transform
from aquila_slam.perception.features import BASELINE
from aquila_slam.perception.segments import LONGEST_DROPOUT, POLE_WIDTH

TALLEST_VEHICLE, TALLEST_PERSON = 4.3, 2.3  # m
FAR = 30.0  # m, beyond which little keeps pace with a robot
GAP = POLE_WIDTH / 2  # m between two things, at least
BEND = 3.0  # by which the step in range from one pixel to the next can change along one oblique surface


@kernel
def walls(
    image: RangeImage, objects: np.ndarray, height: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which pixels lie on a wall, and which on something that stands out at both sides. All are flat.

    Each ring is judged by itself, so that a person who brushes a wall does not pass for part of it.
    What lies straight above or below a wall is wall too.
    """
    on_wall, stands_out = np.zeros(len(objects), np.bool_), np.zeros(len(objects), np.bool_)
    for row, ring in enumerate(image.range):
        pixels = slice(row * COLUMNS, (row + 1) * COLUMNS)
        numbers, xyz = objects[pixels], image.xyz[row]
        surface = _runs(xyz, ring, numbers, False)[0]
        length, free_ends = _runs(xyz, ring, numbers, True)
        on_wall[pixels] = (surface > VEHICLE) & ((length > LONGEST_MOVER) | (free_ends == 0))
        stands_out[pixels] = free_ends == 2
    flat = image.xyz.reshape(-1, 3)
    on_wall &= height > GAP  # lower down, a ring can run from a wall over the floor to a shoe
    votes = np.zeros(objects.max() + 2, np.int64)  # a bus may have both ends hidden in a ring or two
    for pixel, number in enumerate(objects):
        votes[number] += 1 if on_wall[pixel] else -1 if stands_out[pixel] else 0
    for pixel, number in enumerate(objects):
        on_wall[pixel] &= votes[number] > 0
    for pixel in range(COLUMNS, len(objects)):
        on_wall[pixel] |= on_wall[pixel - COLUMNS] and _plumb(flat[pixel], flat[pixel - COLUMNS], up)
    for pixel in range(len(objects) - COLUMNS - 1, -1, -1):
        on_wall[pixel] |= on_wall[pixel + COLUMNS] and _plumb(flat[pixel], flat[pixel + COLUMNS], up)
    return on_wall, stands_out


@inlined
def _plumb(point: np.ndarray, other: np.ndarray, up: np.ndarray) -> bool:
    offset = subtract(load(point), load(other))
    return norm(across(offset, load(up))) < BASELINE


@kernel
def _runs(
    xyz: np.ndarray, ring: np.ndarray, objects: np.ndarray, cornering: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of a ring, the length of its run, and at how many ends that is not hidden."""
    lengths, free_ends = np.full(COLUMNS, np.inf), np.zeros(COLUMNS, np.int64)
    ends = [
        column
        for column in range(COLUMNS)
        if objects[column] >= 0 and not _runs_on(ring, objects, column, cornering)
    ]
    for i, last in enumerate(ends):
        first = wrap(ends[i - 1] + 1)
        while objects[first] < 0:
            first = wrap(first + 1)
        width, free = (last - first) % COLUMNS + 1, 0
        if width < COLUMNS / 2:  # else it surrounds the robot
            for end, side in ((first, -1), (last, 1)):
                beside = _next_return(ring, end, side)
                free += objects[beside] < 0 or ring[beside] > ring[end]
            for step in range(width):
                lengths[wrap(first + step)] = norm(subtract(load(xyz[last]), load(xyz[first])))
                free_ends[wrap(first + step)] = free
    return lengths, free_ends


@inlined
def _runs_on(ring: np.ndarray, objects: np.ndarray, column: int, cornering: bool) -> bool:
    """Whether the step to the next return is short, or like those on both sides. At a corner, one will do."""
    beside = _next_return(ring, column, 1)
    step = ring[beside] - ring[column]
    if objects[beside] < 0 or (objects[beside] == objects[column] and abs(step) < GAP / 2):
        return objects[beside] >= 0
    before, after = ring[_next_return(ring, column, -1)], ring[_next_return(ring, beside, 1)]
    like_before = before > 0 and 1 / BEND < (ring[column] - before) / step < BEND
    like_after = after > 0 and 1 / BEND < (after - ring[beside]) / step < BEND
    return like_before + like_after >= 2 - cornering or (cornering and abs(step) < GAP)


@inlined
def _next_return(ring: np.ndarray, column: int, side: int) -> int:
    """The next column with a return, past any dropout."""
    for _ in range(LONGEST_DROPOUT):
        column = wrap(column + side)
        if ring[column] > 0:
            break
    return column


@kernel
def landmarks(
    xyz: np.ndarray,
    height: np.ndarray,
    objects: np.ndarray,
    stands_out: np.ndarray,
    T_ground_lidar: np.ndarray,
) -> np.ndarray:
    """For each object, whether it is a pole, too tall for traffic or far away. Last is the ground."""
    count = objects.max() + 1
    low, high = np.full((count, 3), math.inf), np.full((count, 3), -math.inf)
    freedom, found = np.zeros(count), np.zeros(count + 1, np.bool_)
    far = np.ones(count, np.bool_)
    for i, number in enumerate(objects):
        if number >= 0:
            level = transform(T_ground_lidar, load(xyz[i]))
            found[number] |= min(height[i], level[2]) > TALLEST_VEHICLE
            far[number] &= norm(level) > FAR
            freedom[number] += 1 if stands_out[i] else -1
            for axis in range(3):
                low[number, axis] = min(low[number, axis], level[axis])
                high[number, axis] = max(high[number, axis], level[axis])
    for number in range(count):
        x, y, z = subtract(load(high[number]), load(low[number]))
        found[number] |= far[number] or (
            math.hypot(x, y) < POLE_WIDTH and z > TALLEST_PERSON and freedom[number] > 0
        )
    return found
