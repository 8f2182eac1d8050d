"""How good a model is, and how quick, as it is run in use."""

import timeit

import numpy as np

from aquila_slam.core.range_image import COLUMNS
from aquila_slam.evaluation.points import LabelScore
from aquila_slam.segmentation.channels import CHANNELS
from aquila_slam.segmentation.network import ROWS, Network
from aquila_slam.training.examples import MOVING, Examples


def score_masks(masks: np.ndarray, examples: Examples) -> LabelScore:
    moving = examples.scored & (examples.truth == MOVING)
    static = examples.scored & (examples.truth != MOVING)
    return LabelScore(
        *(int(pixels.sum()) for pixels in (masks & moving, ~masks & moving, masks & static, static))
    )


def score(network: Network, examples: Examples) -> LabelScore:
    return score_masks(network.scores(examples.channels) > 0, examples)


def latency(network: Network) -> float:
    """Milliseconds for one image on one core. The least of several is the one that nothing disturbed."""
    blank = np.zeros((1, CHANNELS, ROWS, COLUMNS), np.int8)
    return 1e3 * min(timeit.repeat(lambda: network.scores(blank), number=1, repeat=20))
