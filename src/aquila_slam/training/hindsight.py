"""Label a recording without a labeller: each scan is set against the seconds after it, as well as before."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core import se3
from aquila_slam.core.range_image import COLUMNS
from aquila_slam.core.view import look
from aquila_slam.segmentation.evidence import REACH, Snapshot
from aquila_slam.training.examples import MOVING, STATIC, UNSURE, Examples, Glimpse

SPAN = 50  # scans to each side
WITNESSES = (-50, -35, -20, -10, -5, 5, 10, 20, 35, 50)  # scans, from the one being labelled
MOVING_SHARE, STATIC_SHARE = 0.5, 0.05  # of an object, that witnesses saw through
SEEN_SHARE = 0.3  # of an object, that they saw in place both before and after
REMAINING_SHARE = 0.7  # of an object, that has a return near it later on
FEWEST_PIXELS = 8
NEAR = 0.25  # m from a return, within which a leaf or a pane is still there
LEFT = 1.0  # s, in which a mover leaves its place


def labelled_in_hindsight(glimpses: Iterable[Glimpse], every: int) -> Iterator[Examples]:
    window: deque[tuple[Glimpse, Snapshot]] = deque(maxlen=2 * SPAN + 1)
    for number, glimpse in enumerate(glimpses):
        window.append((glimpse, Snapshot.of(glimpse.image, glimpse.frame.estimate, glimpse.evidence.objects)))
        if number >= SPAN and number % every == 0:
            middle = len(window) - 1 - SPAN
            before, after = (
                [window[middle + step][1] for step in WITNESSES if step * side > 0 and middle + step >= 0]
                for side in (-1, 1)
            )
            then, snapshot = window[middle]
            truth = _truth(snapshot, then.called, before, after)
            truth[then.image.pixel[then.frame["own"]]] = UNSURE
            yield then.labelled(truth)


def _truth(
    snapshot: Snapshot, called: np.ndarray, before: list[Snapshot], after: list[Snapshot]
) -> np.ndarray:
    """Whatever is not plain is left unsure."""

    def testimony(witnesses: list[Snapshot]) -> np.ndarray:
        poses = (se3.between(each.estimate.motion.pose, snapshot.estimate.motion.pose) for each in witnesses)
        return np.array(
            [look(each.view, pose, snapshot.xyz, REACH) for each, pose in zip(witnesses, poses, strict=True)]
        ).reshape(len(witnesses), len(snapshot.xyz))

    earlier, later = testimony(before), testimony(after)
    empty = (earlier > 0).sum(axis=0) + (later > 0).sum(axis=0)
    gone = (empty >= 2) & (empty > (earlier == 0).sum(axis=0) + (later == 0).sum(axis=0))
    stays = (earlier == 0).any(axis=0) & (later == 0).any(axis=0)
    objects = snapshot.objects[snapshot.off_ground]
    pixels = np.bincount(objects)[objects]
    gone_share, seen_share = (np.bincount(objects, each)[objects] / pixels for each in (gone, stays))
    # Someone who walks up and stops is still there later too, but was not before.
    remains = _nearness(snapshot, after) > 1 / 2
    remains &= (_nearness(snapshot, before) > 0) | ~(earlier > 0).any(axis=0)
    remains_share = np.bincount(objects, remains)[objects] / pixels
    false_alarm = called[snapshot.off_ground] & remains & (remains_share > REMAINING_SHARE)
    truth = np.where(snapshot.range > 0, STATIC, UNSURE)
    truth[snapshot.off_ground] = np.select(
        [
            false_alarm,
            (gone_share > MOVING_SHARE) & (remains_share < REMAINING_SHARE) & (pixels >= FEWEST_PIXELS),
            (gone_share < STATIC_SHARE) & (seen_share > SEEN_SHARE) & ~gone,
        ],
        [STATIC, MOVING, STATIC],
        UNSURE,
    )
    underfoot = (
        (truth[COLUMNS:] != STATIC) & (snapshot.range[COLUMNS:] > 0) & (snapshot.objects[:-COLUMNS] < 0)
    )
    truth[:-COLUMNS][underfoot] = UNSURE
    return truth


def _nearness(snapshot: Snapshot, witnesses: list[Snapshot]) -> np.ndarray:
    """For each point, the share of the witnesses from well before or after that have a return near it."""
    found = []
    for each in witnesses:
        if abs(each.estimate.stamp - snapshot.estimate.stamp) > LEFT:
            xyz = se3.apply(
                se3.between(each.estimate.motion.pose, snapshot.estimate.motion.pose), snapshot.xyz
            )
            found.append(
                KDTree(each.xyz, balanced_tree=False).query(xyz, distance_upper_bound=NEAR)[0] < NEAR
            )
    return np.mean(found, axis=0) if found else np.zeros(len(snapshot.xyz))
