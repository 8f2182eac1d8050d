"""A plain rule that turns evidence of motion into a mask: the baseline that the network must beat."""

import numpy as np

from aquila_slam.core.belief import PLAIN
from aquila_slam.core.extents import LONGEST_MOVER, extents
from aquila_slam.core.range_image import RangeImage
from aquila_slam.perception.objects import find_objects
from aquila_slam.segmentation.channels import STANDING
from aquila_slam.segmentation.evidence import Evidence

VACATED_SHARE = 0.1
MOVING_SHARE = 0.25  # of an object's pixels
FEWEST_PIXELS, FEWEST_IN_PART = 3, 12
HIGHEST_FOOT = 1.8  # m: what starts above this is foliage, not traffic


def plain_rule(evidence: Evidence, image: RangeImage) -> np.ndarray:
    """The log-odds that each pixel moves: it is sure either way."""
    arrived = evidence.arrived | (evidence.vacated > VACATED_SHARE)
    standing, low = (evidence.standing_for > STANDING) & ~arrived, evidence.height < HIGHEST_FOOT

    def voted(objects: np.ndarray, fewest: int) -> np.ndarray:
        slots = objects + 1
        enough = np.maximum(MOVING_SHARE * np.bincount(slots), np.bincount(slots, standing) / 2)
        moving = (np.bincount(slots, arrived) >= np.maximum(enough, fewest)) & (np.bincount(slots, low) > 0)
        return moving[slots] & (objects >= 0)

    sizes = extents(image.xyz.reshape(-1, 3), evidence.objects, evidence.objects.max() + 2)
    moving = voted(evidence.objects, FEWEST_PIXELS) & (sizes < LONGEST_MOVER)[evidence.objects]
    # Someone brushing past a wall is one object with it, and must be found by their own pixels.
    moving |= voted(find_objects(image, (arrived & ~moving).reshape(image.range.shape)), FEWEST_IN_PART)
    return np.where(moving, PLAIN, -PLAIN)
