"""A plain rule that turns evidence of motion into a mask."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core.extents import LONGEST_MOVER, extents
from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMNS, RangeImage
from aquila_slam.segmentation.evidence import Evidence
from aquila_slam.segmentation.objects import find_objects

STANDING = 0.6  # s in one place, after which a pixel speaks against motion
RECEDING_SPEED = (0.4, 45.0)  # m/s
RECEDING_AGE = 2.0  # s
VACATED_SHARE = 0.1
MOVING_SHARE = 0.25  # of an object's pixels
FEWEST_PIXELS, FEWEST_IN_PART = 3, 12
UNDERFOOT = 0.15  # m of range
HIGHEST_FOOT = 1.8  # m: what starts above this is foliage, not traffic


class Decision(NamedTuple):
    """For each pixel."""

    moving: np.ndarray
    objects: np.ndarray  # with movers parted from what they touch
    standing_for: np.ndarray


def decide(evidence: Evidence, image: RangeImage) -> Decision:
    arrived, standing_for = _read_residuals(evidence.residuals, evidence.ages)
    arrived |= evidence.vacated > VACATED_SHARE
    standing = (standing_for > STANDING) & ~arrived
    moving = _moving_objects(evidence.objects, arrived, standing, evidence.height, FEWEST_PIXELS, 1)
    sizes = extents(image.xyz.reshape(-1, 3), evidence.objects, evidence.objects.max() + 2)
    moving &= (sizes < LONGEST_MOVER)[evidence.objects]
    # Someone brushing past a wall is one object with it, and must be found by their own pixels.
    parts = find_objects(image, (arrived & ~moving).reshape(image.range.shape))
    moving_parts = _moving_objects(parts, arrived, standing, evidence.height, FEWEST_IN_PART, 3)
    objects = np.where(moving_parts, evidence.objects.max() + 1 + parts, evidence.objects)
    moving |= moving_parts
    # Feet and wheels pass for ground, but lie straight below their owner.
    plumb = np.abs(np.diff(image.range, axis=0)).ravel() < UNDERFOOT
    feet = np.flatnonzero(moving[COLUMNS:] & (objects[:-COLUMNS] < 0) & plumb)
    moving[feet], objects[feet] = True, objects[feet + COLUMNS]
    return Decision(moving, objects, standing_for)


@kernel
def _read_residuals(residuals: np.ndarray, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pixel's surface has newly arrived, and for how long it has been seen in place."""
    arrived, standing_for = np.zeros(residuals.shape[1], np.bool_), np.zeros(residuals.shape[1], np.float32)
    for pixel in range(len(arrived)):
        empty, returned, last_speed = 0, 0, 0.0
        for view in range(len(ages)):
            residual = residuals[view, pixel]
            # What moves straight away enters no space seen empty: it is hidden by its earlier selves.
            speed = -residual / ages[view]
            receding = RECEDING_SPEED[0] < speed < RECEDING_SPEED[1] and abs(speed - last_speed) < 0.3 * speed
            receding &= ages[view] < RECEDING_AGE and standing_for[pixel] < 0.2 and residual < -0.25
            last_speed = speed
            if residual > 0 or receding:
                empty += 1
            elif residual == 0 and empty:
                returned += 1  # it was there before it was absent: it flickers, as leaves do
            elif residual == 0:
                standing_for[pixel] = ages[view]
        arrived[pixel] = empty > returned
    return arrived, standing_for


TALLY = np.dtype([("pixels", "i8"), ("arrived", "i8"), ("standing", "i8"), ("foot", "f8"), ("wide", "i8")])


@kernel
def _moving_objects(
    objects: np.ndarray,
    arrived: np.ndarray,
    standing: np.ndarray,
    height: np.ndarray,
    fewest: int,
    narrowest: int,
) -> np.ndarray:
    tallies, width = np.zeros(objects.max() + 1, TALLY), 0
    for pixel, number in enumerate(objects):
        if number >= 0:
            tally = tallies[number]
            width = width + 1 if pixel % COLUMNS and objects[pixel - 1] == number else 1
            tally.foot = min(tally.foot, height[pixel]) if tally.pixels else height[pixel]
            tally.wide = max(tally.wide, width)
            tally.pixels += 1
            tally.arrived += arrived[pixel]
            tally.standing += standing[pixel]
    moving = np.zeros(len(objects), np.bool_)
    for pixel, number in enumerate(objects):
        if number >= 0:
            tally = tallies[number]
            enough = max(fewest, MOVING_SHARE * tally.pixels, tally.standing / 2)
            moving[pixel] = tally.arrived >= enough and tally.foot < HIGHEST_FOOT and tally.wide >= narrowest
    return moving
