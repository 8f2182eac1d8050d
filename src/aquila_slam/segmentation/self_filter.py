"""The robot's own parts: small or flat things close by that have come along for most of the drive.

Nothing in a scan tells a wide post from someone who keeps pace, so what could be a person is never taken.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from aquila_slam.core import se3
from aquila_slam.core.jit import kernel
from aquila_slam.core.range_image import COLUMN_ANGLE, COLUMNS, RangeImage
from aquila_slam.core.vectors import across, dot, load, store, subtract
from aquila_slam.segmentation.dwell import Dwell

REACH = 3.0  # m, within which all of such a thing lies
LEG = (0.1, 0.15)  # m, the least width and height that a person shows
STRIDE = 0.6  # m
PLAY = 0.25  # m, the voxel within which a part may flap
MEMORY, PROOF = 50.0, 0.5  # m and radians together, of the robot's travel
MOSTLY = 0.3  # of that travel. A flag is elsewhere for the rest.
CREEP = 0.01  # in a scan, under which a step is noise


class OwnParts(NamedTuple):
    """Flat pixels."""

    likely: np.ndarray
    proven: np.ndarray


class SelfFilter:
    def __init__(self) -> None:
        self._places = Dwell(PLAY, MEMORY, 10_000)  # in the LiDAR frame
        self._pose: np.ndarray | None = None

    def parts(
        self, image: RangeImage, objects: np.ndarray, moving: np.ndarray, pose: np.ndarray, up: np.ndarray
    ) -> OwnParts:
        """It learns from what is `moving`, so a row of posts along the way teaches it nothing."""
        step = float(np.linalg.norm(se3.log(se3.between(pose if self._pose is None else self._pose, pose))))
        self._pose, pixels = pose, np.flatnonzero(_could_be_own(image, objects, up))
        xyz, slots = image.xyz.reshape(-1, 3)[pixels], objects[pixels]
        dwell = self._places.at(xyz, np.eye(4))
        dwell = np.bincount(slots, dwell)[slots] / np.bincount(slots)[slots]
        parts = OwnParts(*np.zeros((2, len(objects)), bool))
        parts.likely[pixels] = dwell > MOSTLY * self._places.longest
        parts.proven[pixels] = parts.likely[pixels] & (dwell > PROOF)
        if step > CREEP:
            self._places.add(xyz[(moving | parts.proven)[pixels]], np.eye(4), step)
        return parts


def _could_be_own(image: RangeImage, objects: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Two legs, or a body and its arm, may be several objects. So neighbours are judged together."""
    widths, places = _upright_widths(image, objects, up)
    near = np.flatnonzero(widths < np.inf)
    widths[near] = (cdist(places[near], places[near]) < STRIDE) @ widths[near]
    return widths[objects] < LEG[0]


@kernel
def _upright_widths(image: RangeImage, objects: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each object, how wide a part of it stands up, or infinity out of reach; and a place on it."""
    count, xyz = objects.max() + 2, image.xyz.reshape(-1, 3)
    widths, places = np.zeros(count), np.zeros((count, 3))
    widths[-1] = np.inf  # the ground
    for pixel, number in enumerate(objects):
        distance = image.range[pixel // COLUMNS, pixel % COLUMNS]
        if distance > REACH:
            widths[number] = np.inf
        elif widths[number] < np.inf and (pixel < COLUMNS or objects[pixel - COLUMNS] != number):
            top = pixel
            while top + COLUMNS < len(objects) and objects[top + COLUMNS] == number:
                top += COLUMNS
            height = dot(subtract(load(xyz[top]), load(xyz[pixel])), load(up))
            widths[number] += (abs(height) > LEG[1]) * distance * COLUMN_ANGLE
            store(places[number], across(load(xyz[pixel]), load(up)))
    return widths, places
