"""Whether the robot is shut in a space as small as a lift's car."""

import numpy as np

from aquila_slam.core.range_image import COLUMNS, RangeImage

CAR = 3.5  # m, within which all of such a car lies
GAPS = 0.005  # the share of returns that may come from beyond it


def is_enclosed(image: RangeImage) -> bool:
    """One wall may be too near to measure. A LiDAR that sees only half of the circle cannot tell."""
    is_close = np.count_nonzero(image.range > CAR) < GAPS * np.count_nonzero(image.range)
    return bool(is_close and np.count_nonzero(image.range.any(axis=0)) > 0.55 * COLUMNS)
