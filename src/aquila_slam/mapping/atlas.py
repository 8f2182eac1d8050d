"""All the submaps, the graph that places them, and where in one of them the odometry frame lies."""

import copy
from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import Motion
from aquila_slam.mapping.graph import EDGE, LINKED, UNKNOWN, edge, is_guess, reach_from
from aquila_slam.mapping.submap import RADIUS, Submap

LEAD = 0.8  # of the radius, by which a new submap lies ahead of the robot
EDIT = np.dtype([("xy", "f8", 2), ("value", "i1")])


class SubmapAnchor(NamedTuple):
    submap: int
    T_submap_odom: np.ndarray


class Atlas:
    def __init__(self, voxel_size: float, resolution: float) -> None:
        self.voxel_size, self.resolution = voxel_size, resolution
        self.submaps: list[Submap] = []
        self.edges = np.empty(0, EDGE)
        self.edits = np.empty(0, EDIT)  # cells that the user has painted
        self.inherited = 0  # submaps that came from a saved map, and keep their poses
        self.anchor: SubmapAnchor | None = None
        self.changing = False  # a saved map is not, until it is extended
        self.revisiting = False
        self.reach: dict[int, tuple[int, float]] = {}  # as `reach_from` the active submap
        self.slip = 0.0  # m, since the active submap was entered

    @property
    def active(self) -> Submap:
        assert self.anchor
        return self.submaps[self.anchor.submap]

    @property
    def T_map_odom(self) -> np.ndarray:
        return self.active.T_map_submap @ self.anchor.T_submap_odom if self.anchor else np.eye(4)

    def linked(self) -> list[int]:
        return [index for index, (edges, _) in self.reach.items() if edges <= LINKED]

    def snapshot(self) -> "Atlas":
        """Safe to read while mapping goes on."""
        twin = copy.copy(self)
        twin.submaps = [submap.snapshot() for submap in self.submaps]
        return twin

    def tie(self, anchor: SubmapAnchor, revisiting: bool = True) -> None:
        if self.anchor and self.anchor.submap != anchor.submap:
            self.untie()
        self.anchor, self.revisiting, self.slip = anchor, revisiting, 0.0
        self.reach = reach_from(anchor.submap, self.edges)

    def untie(self) -> None:
        if self.anchor:
            self.sweep()
            self.active.voxels.pack()
        self.anchor, self.reach = None, {}

    def sweep(self) -> None:
        """Clean in hindsight: the active submap by its neighbours' movers, and they by its."""
        for other in (self.submaps[index] for index in self.linked() if self.changing):
            if other.distance_to(self.active.T_map_submap[:3, 3]) < 4 * RADIUS:
                for swept, by in {(other, self.active), (self.active, other)}:
                    swept.voxels.sweep(by.wake, by.locate(swept.T_map_submap))

    def cross_to(self, index: int) -> None:
        self.tie(SubmapAnchor(index, self.submaps[index].locate(self.T_map_odom)))

    def start(self, T_map_lidar: np.ndarray, motion: Motion) -> None:
        """Begin a segment. After a loss, its place among the others is a guess until a loop closes."""
        self.untie()
        self._add_submap(T_map_lidar @ np.linalg.inv(motion.pose), motion, len(self.submaps) - 1, UNKNOWN)

    def keep_up(self, motion: Motion) -> None:
        """On leaving a submap, enter a linked one if that covers the place: a revisit adds no memory."""
        assert self.anchor
        position = (self.T_map_odom @ motion.pose)[:3, 3]
        if self.active.distance_to(position) < RADIUS:
            return
        distance, nearest = min((self.submaps[index].distance_to(position), index) for index in self.linked())
        if distance < RADIUS - 0.5:
            self.cross_to(nearest)
        else:
            self._add_submap(self.T_map_odom, motion, self.anchor.submap, self.slip)

    def unmerged(self) -> list[int]:
        """The first submap of each segment that nothing but a guess ties to the start of the map."""
        guessed = is_guess(self.edges)
        sound = reach_from(0, self.edges[~guessed])
        return [int(index) for index in self.edges["ends"][guessed, 1] if index not in sound]

    def _add_submap(self, T_map_odom: np.ndarray, motion: Motion, before: int, slip: float) -> None:
        pose = T_map_odom @ motion.pose
        velocity = pose[:3, :3] @ motion.twist[:3] * (1, 1, 0)
        # Whole metres, so that the cells of neighbouring submaps line up.
        origin = np.round(pose[:3, 3] + LEAD * RADIUS * velocity / max(np.linalg.norm(velocity), 0.1))
        submap = Submap(se3.from_parts(origin, (0, 0, 0)), self.voxel_size, self.resolution)
        if self.submaps:
            link = edge(
                before, len(self.submaps), self.submaps[before].locate(submap.T_map_submap), False, slip
            )
            self.edges = np.concatenate([self.edges, link])
        self.submaps.append(submap)
        self.tie(SubmapAnchor(len(self.submaps) - 1, submap.locate(T_map_odom)), revisiting=False)
