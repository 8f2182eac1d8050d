"""The robot's own body: things close by that keep their pixels and their range wherever it goes."""

import numpy as np

from aquila_slam.core import se3

REACH = 1.2  # m, within which all of such a thing lies
STEADY = 0.05  # m of range
PROOF = 1.5  # m and radians together, that the robot has moved


class SelfFilter:
    def __init__(self) -> None:
        self._ranges = self._moved = np.empty(0)  # for each pixel
        self._pose = np.eye(4)

    def pixels(self, ranges: np.ndarray, objects: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Which pixels of this scan show it."""
        if len(ranges) != len(self._ranges):
            self._ranges, self._moved, self._pose = np.zeros(len(ranges)), np.zeros(len(ranges)), pose
        own, near = np.zeros(len(ranges), bool), np.flatnonzero((ranges > 0) & (ranges < REACH))
        if len(near):
            near = near[np.bincount(objects + 1, ranges >= REACH)[objects[near] + 1] == 0]
        step, self._pose = float(np.linalg.norm(se3.log(se3.between(self._pose, pose)))), pose
        steady = np.abs(ranges[near] - self._ranges[near]) < STEADY
        anew = near[~steady & (self._moved[near] < PROOF)]
        self._ranges[anew], self._moved[anew] = ranges[anew], 0.0
        self._moved[near[steady]] += step * (step > 0.01)
        own[near] = steady & (self._moved[near] >= PROOF)
        return own
