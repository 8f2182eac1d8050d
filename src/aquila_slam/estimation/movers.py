"""Tracks, fed back to the odometry."""

from collections import deque
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.frame import Frame
from aquila_slam.core.jit import kernel
from aquila_slam.core.motion import Motion
from aquila_slam.core.vectors import advance, cross, dot, load, subtract, unit
from aquila_slam.estimation.factors.lidar import GLANCING
from aquila_slam.estimation.local_map import in_map
from aquila_slam.perception.anchors import GAP
from aquila_slam.perception.scene import Scene


class Movers(NamedTuple):
    """The tracks of one scan."""

    stamp: float
    began: float
    T_odom_lidar: np.ndarray
    up: np.ndarray
    tracks: np.ndarray  # of TRACK

    @staticmethod
    def of(frame: Frame) -> "Movers":
        return Movers(frame.stamp, frame.began, frame.estimate.motion.pose, frame.up.copy(), frame.tracks)

    def cover(self, scene: Scene, predicted: Motion, stamp: float) -> np.ndarray:
        """Which features of a later scan lie in the boxes, where those should be by then.

        An anchor looks like a mover when the pose is wrong, and is then needed most. So a box takes none,
        but for what juts from a wall into a small box: that is someone who brushes it.
        """
        relative = predicted._replace(pose=se3.between(self.T_odom_lidar, predicted.pose))
        features = scene.features
        on_wall = scene.walls[features["index"]]
        return _in_boxes(features, on_wall, relative, self.tracks, stamp - self.stamp, self.up)


class TrackFeedback:
    """Tracks come back a fixed number of scans late, so results do not depend on how the stages overlap."""

    LAG = 4  # scans

    def __init__(self) -> None:
        self._stamps: deque[float] = deque(maxlen=self.LAG + 1)
        self._movers: deque[Movers] = deque(maxlen=2 * self.LAG)

    def add(self, tracked: Frame) -> None:
        self._movers.append(Movers.of(tracked))

    def due(self, frame: Frame) -> Movers | None:
        """Call this once for each frame. Live, tracks that are later than they should be are done without."""
        self._stamps.append(frame.stamp)
        wanted = self._stamps[0] if len(self._stamps) > self.LAG else None
        return next((each for each in reversed(self._movers.copy()) if each.stamp == wanted), None)


@kernel
def _in_boxes(
    features: np.ndarray,
    on_wall: np.ndarray,
    motion: Motion,
    tracks: np.ndarray,
    elapsed: float,
    up: np.ndarray,
) -> np.ndarray:
    within = np.zeros(len(features), np.bool_)
    for i, feature in enumerate(features):
        if feature.is_anchor and not on_wall[i]:
            continue
        point, normal = in_map(feature, motion)
        for track in tracks:
            offset, heading = (
                subtract(point, advance(load(track.xyz), load(track.velocity), elapsed)),
                load(track.heading),
            )
            along, aside = dot(offset, heading), dot(offset, cross(load(up), heading))
            outside = max(abs(along) - track.size[0] / 2, abs(aside) - track.size[1] / 2)
            faces = feature.is_edge or abs(dot(normal, unit(load(track.velocity)))) > GLANCING
            fits = not feature.is_anchor or (faces and max(track.size[0], track.size[1]) < VEHICLE)
            within[i] |= outside < GAP and fits
    return within
