"""All the submaps, the graph that places them, and where in one of them the odometry frame lies."""

import copy
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.glance import Glance
from aquila_slam.mapping.graph import EDGE, edge, reach_from
from aquila_slam.mapping.submap import RADIUS, Submap

LINKED = 2  # edges, within which two submaps agree well enough to be used together
LEAD = 0.8  # of the radius, by which a new submap lies ahead of the robot
EDIT = np.dtype([("xy", "f8", 2), ("value", "i1")])


class Tether(NamedTuple):
    submap: int
    T_submap_odom: np.ndarray


class Atlas:
    def __init__(self, voxel_size: float, resolution: float) -> None:
        self.voxel_size, self.resolution = voxel_size, resolution
        self.submaps: list[Submap] = []
        self.edges = np.empty(0, EDGE)
        self.edits = np.empty(0, EDIT)  # cells that the user has painted
        self.inherited = 0  # submaps that came from a saved map, and keep their poses
        self.tether: Tether | None = None
        self.changing = False  # a saved map is not, until it is extended
        self.revisiting = False
        self.reach: dict[int, tuple[int, float]] = {}  # as `reach_from` the active submap
        self.slip = 0.0  # m, since the active submap was entered

    @property
    def active(self) -> Submap:
        assert self.tether
        return self.submaps[self.tether.submap]

    @property
    def T_map_odom(self) -> np.ndarray:
        return self.active.T_map_submap @ self.tether.T_submap_odom if self.tether else np.eye(4)

    def linked(self) -> list[int]:
        return [index for index, (edges, _) in self.reach.items() if edges <= LINKED]

    def snapshot(self) -> "Atlas":
        """Safe to read while mapping goes on."""
        twin = copy.copy(self)
        twin.submaps = [submap.snapshot() for submap in self.submaps]
        return twin

    def tie(self, tether: Tether, revisiting: bool = True) -> None:
        if self.tether and self.tether.submap != tether.submap:
            self.untie()
        self.tether, self.revisiting, self.slip = tether, revisiting, 0.0
        self.reach = reach_from(tether.submap, self.edges)

    def untie(self) -> None:
        if self.tether:
            self.sweep()
            self.active.voxels.pack()
        self.tether, self.reach = None, {}

    def sweep(self) -> None:
        """Clean in hindsight: the active submap by its neighbours' movers, and they by its."""
        for other in (self.submaps[index] for index in self.linked() if self.changing):
            if other.distance_to(self.active.T_map_submap[:3, 3]) < 4 * RADIUS:
                for swept, by in {(other, self.active), (self.active, other)}:
                    swept.voxels.sweep(by.wake, by.locate(swept.T_map_submap))

    def cross_to(self, index: int) -> None:
        self.tie(Tether(index, self.submaps[index].locate(self.T_map_odom)))

    def keep_up(self, glance: Glance) -> None:
        """On leaving a submap, enter a linked one if that covers the place: a revisit adds no memory."""
        pose = self.T_map_odom @ glance.motion.pose
        if self.tether and self.active.distance_to(pose[:3, 3]) < RADIUS:
            return
        distance, nearest = min(
            ((self.submaps[i].distance_to(pose[:3, 3]), i) for i in self.linked()), default=(np.inf, 0)
        )
        if distance < RADIUS - 0.5:
            self.cross_to(nearest)
            return
        velocity = pose[:3, :3] @ glance.motion.twist[:3] * (1, 1, 0)
        # Whole metres, so that the cells of neighbouring submaps line up.
        origin = np.round(pose[:3, 3] + LEAD * RADIUS * velocity / max(np.linalg.norm(velocity), 0.1))
        submap = Submap(se3.from_parts(origin, (0, 0, 0)), self.voxel_size, self.resolution)
        if self.tether:
            link = edge(
                self.tether.submap,
                len(self.submaps),
                self.active.locate(submap.T_map_submap),
                False,
                self.slip,
            )
            self.edges = np.concatenate([self.edges, link])
        self.submaps.append(submap)
        self.tie(Tether(len(self.submaps) - 1, submap.locate(self.T_map_odom)), revisiting=False)
