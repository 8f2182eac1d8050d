"""Where a scan's beams went on down through the place at which the ground should have been."""

import math

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import inlined, kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, wrap
from aquila_slam.core.vectors import advance, load, rotate, scale, store
from aquila_slam.core.view import SKY_WIDTH, View
from aquila_slam.mapping.marks import MARK

REACH = 10.0  # m, beyond which a crest hides as much as a drop
UNEVEN = 0.02  # of the way from the last ground, by which it may have fallen unnoticed
SILENT = 200.0  # m: a beam with no return is taken to have run on farther than this
STRIDE = 0.5  # m, over which a slope is measured


def voids_in(
    view: View, T_ground_lidar: np.ndarray, T_submap_lidar: np.ndarray, step: float, slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """Marks at the places, each with the way from there to the beam's end,
    and the range at which each beam is under the ground.

    A beam with no return counts only if its ring mostly does return from the ground, as no ring does that
    glances off a polished floor.
    """
    sinking = np.full(view.beams.shape, np.inf, np.float32)
    voids, rings, returned = _walk(view.beams, T_ground_lidar, step, slope, sinking)
    silent = np.bincount(rings[rings >= 0], minlength=len(returned))
    voids = voids[(rings < 0) | (returned > silent)[rings]]
    T_submap_ground = T_submap_lidar @ np.linalg.inv(T_ground_lidar)
    voids["xyz"] = se3.apply(T_submap_ground, np.ascontiguousarray(voids["xyz"]))
    voids["toward"] = voids["toward"] @ T_submap_ground[:3, :3].T
    return voids, sinking


@kernel
def _walk(
    beams: np.ndarray, T_ground_lidar: np.ndarray, step: float, steepest: float, sinking: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Outward along each column. No void is marked beyond a return that is not on its ground.

    Gives the voids, the ring of each that had no return or else -1, and how often each ring met the ground.
    """
    rows, sensor = beams.shape[1], load(T_ground_lidar[:3, 3])
    voids, rings, returned, count = (
        np.empty(beams.size, MARK),
        np.empty(beams.size, np.int64),
        np.zeros(rows),
        0,
    )
    for column in range(COLUMNS):
        cosine, sine = math.cos((column + 0.5) * COLUMN_ANGLE), math.sin((column + 0.5) * COLUMN_ANGLE)
        reach, z, slope, stride_reach, stride_z = 0.0, 0.0, 0.0, 0.0, 0.0
        follows_ground, is_unbroken = False, True
        for number in range(rows):
            row = number if T_ground_lidar[2, 2] > 0 else rows - 1 - number
            beam = beams[column, row]
            level = math.sqrt(max(1.0 - beam.rise**2, 0.0))
            way = rotate(T_ground_lidar, (level * cosine, level * sine, np.float64(beam.rise)))
            outward, falling = math.hypot(way[0], way[1]), min(slope, 0.0)
            crossing = (z - falling * reach - sensor[2]) / (way[2] - falling * outward)
            if crossing <= 0:
                break
            unnoticed = step / 2 + UNEVEN * (crossing * outward - reach)
            sinking[column, row] = crossing - unnoticed / (way[2] - falling * outward)
            may_mark = is_unbroken and crossing * outward < REACH
            is_lost, follows_ground = may_mark and follows_ground and _is_silent(beams, column, row), False
            if beam.range == 0 and not is_lost:
                continue
            length = beam.range or crossing + 2 * SILENT
            run, height = length * outward - reach, sensor[2] + length * way[2]
            if length > sinking[column, row]:
                is_unbroken = follows_ground = is_lost  # over water, each further beam is lost too
                if may_mark:
                    store(voids[count].xyz, advance(sensor, way, crossing))
                    store(voids[count].toward, scale(way, length - crossing))
                    voids[count].hits, rings[count], count = 1.0, -1 if beam.range else row, count + 1
            elif height - z > min(step / 2 + steepest * run, step + (max(slope, 0.0) + UNEVEN) * run):
                is_unbroken = False
            else:
                reach, z, follows_ground = reach + run, height, True
                returned[row] += 1
                if reach - stride_reach > STRIDE:
                    slope, stride_reach, stride_z = (z - stride_z) / (reach - stride_reach), reach, z
    return voids[:count], rings[:count], returned


@inlined
def _is_silent(beams: np.ndarray, column: int, row: int) -> bool:
    """Over too many columns for a dropout."""
    silent = True
    for step in range(-SKY_WIDTH, SKY_WIDTH + 1):
        silent &= beams[wrap(column + step), row].range == 0
    return silent
