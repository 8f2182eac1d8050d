"""All the submaps, the graph that places them, and where in one of them the odometry frame lies."""

import copy
from typing import Any, NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.graph import UNKNOWN, Graph, is_guess
from aquila_slam.mapping.submap import RADIUS, Submap

LINKED = 3 * RADIUS  # m through the graph, within which two submaps agree well enough to be used together
EDIT = np.dtype([("xyz", "f8", 3), ("size", "f8"), ("value", "i1")])  # a cell that the user has painted


class SubmapAnchor(NamedTuple):
    submap: int
    T_submap_odom: np.ndarray


class Atlas:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.graph = settings, Graph()
        self.submaps: list[Submap] = []
        # These two are shared with the snapshots, since a save finds edits and is made from one of those.
        self.edits = [np.empty(0, EDIT)]
        self.saves: dict[Any, Any] = {}  # by folder: what it held when the map was last read or written there
        self.anchor: SubmapAnchor | None = None
        self.keyframe = 0  # the one that the robot is at
        self.revisiting = False  # else the active submap is new, and gains keyframes and landmarks
        self.linked: list[int] = []

    @property
    def active(self) -> Submap:
        assert self.anchor
        return self.submaps[self.anchor.submap]

    @property
    def T_map_odom(self) -> np.ndarray:
        if not self.anchor:
            return np.eye(4)
        return (
            self.active.frames[np.argmax(self.active.keyframes == self.keyframe)] @ self.anchor.T_submap_odom
        )

    def snapshot(self, frozen: bool = False) -> "Atlas":
        """Safe to read while mapping goes on. Unless it is `frozen`, later scans may refine its cells."""
        twin = copy.copy(self)
        twin.submaps = [
            each.snapshot(frozen and index in self.linked) for index, each in enumerate(self.submaps)
        ]
        return twin

    def adopt(self, graph: Graph) -> None:
        self.graph = graph
        for submap in self.submaps:
            submap.follow(graph.poses)
        if self.anchor:
            self.tie(self.anchor, self.keyframe, self.revisiting)

    def tie(self, anchor: SubmapAnchor, keyframe: int, revisiting: bool = True) -> None:
        if self.anchor and self.anchor.submap != anchor.submap:
            self.sweep()
            self.active.voxels.pack()
        self.anchor, self.keyframe, self.revisiting = anchor, keyframe, revisiting
        self.reach = self.graph.reach_from(keyframe)
        self._link(np.unique(self.graph.keyframes["submap"][self.reach.path < LINKED]).tolist())

    def untie(self) -> None:
        self.sweep()
        self.anchor = None
        self._link([])

    def move_to(self, keyframe: int) -> None:
        """To another that the graph places well enough, in whichever submap."""
        index, T_map_odom = int(self.graph.keyframes["submap"][keyframe]), self.T_map_odom
        submap = self.submaps[index]
        frame = submap.frames[np.argmax(submap.keyframes == keyframe)]
        self.tie(SubmapAnchor(index, se3.between(frame, T_map_odom)), keyframe)

    def add_keyframe(self, T_odom_robot: np.ndarray, covariance: np.ndarray) -> None:
        """To the active submap, with an edge from the last."""
        assert self.anchor
        self._chain(self.T_map_odom @ T_odom_robot, self.anchor.submap, covariance)
        self._enter(self.anchor, T_odom_robot)

    def add_submap(
        self,
        T_map_odom: np.ndarray,
        T_odom_robot: np.ndarray,
        ahead: np.ndarray,
        covariance: np.ndarray | None,
    ) -> None:
        """Round a place `ahead` of the robot. Without a covariance, it shares the keyframe just added."""
        pose, index = T_map_odom @ T_odom_robot, len(self.submaps)
        if covariance is None:
            self.graph = self.graph._replace(keyframes=self.graph.keyframes.copy())
            self.graph.keyframes["submap"][-1] = index
        else:
            self._chain(pose, index, covariance)
        # Whole metres, so that the cells of neighbouring submaps line up.
        frame = se3.from_parts(np.round(pose[:3, 3] + ahead), (0, 0, 0))
        self.submaps.append(Submap(self.settings))
        self._enter(SubmapAnchor(index, se3.between(frame, T_map_odom)), T_odom_robot)

    def forget_since(self, index: int) -> None:
        """The submaps from there on, which hang on the rest by a guess alone."""
        count, graph = self.submaps[index].keyframes[0], self.graph
        edges = graph.edges[graph.edges["ends"].max(axis=1) < count]
        self.keyframe = int(graph.edges["ends"][len(edges), 0])
        self.submaps, self.graph = (
            self.submaps[:index],
            graph._replace(keyframes=graph.keyframes[:count], edges=edges),
        )
        self.anchor, self.linked = None, []

    def sweep(self) -> None:
        """Clean in hindsight: the active submap by its neighbours' movers, and they by its."""
        for other in (self.submaps[index] for index in self.linked if self.active.edition):
            for swept, by in {(other, self.active), (self.active, other)}:
                T_map_keyframe = self.graph.poses[self.keyframe]
                T_by_swept = by.locate(T_map_keyframe) @ np.linalg.inv(swept.locate(T_map_keyframe))
                swept.change()
                swept.voxels.sweep(by.wake.cells, T_by_swept)

    def unmerged(self) -> list[int]:
        """The first submap of each segment that nothing but a guess ties to the start of the map."""
        return self.graph.keyframes["submap"][
            self.graph.edges["ends"][is_guess(self.graph.edges), 1]
        ].tolist()

    def unknown_of(self, index: int) -> str:
        """What is not known of a segment, given its first submap. A lift leaves only the height open."""
        edges = self.graph.edges[self.graph.edges["ends"][:, 1] == self.submaps[index].keyframes[0]]
        return "place" if edges["covariance"][:, 0, 0].max() >= UNKNOWN**2 else "height"

    def _chain(self, pose: np.ndarray, submap: int, covariance: np.ndarray) -> None:
        graph, new = self.graph.with_keyframe(pose, submap), len(self.graph.keyframes)
        step = se3.between(graph.poses[self.keyframe].copy(), pose)
        self.graph = graph.with_edge(self.keyframe, new, step, covariance) if new else graph

    def _enter(self, anchor: SubmapAnchor, T_odom_robot: np.ndarray) -> None:
        submap, keyframe = self.submaps[anchor.submap], len(self.graph.keyframes) - 1
        submap.keyframes = np.append(submap.keyframes, keyframe)
        submap.keyframe_poses = np.r_[submap.keyframe_poses, [anchor.T_submap_odom @ T_odom_robot]]
        submap.follow(self.graph.poses)
        self.tie(anchor, keyframe, revisiting=False)

    def _link(self, linked: list[int]) -> None:
        for index in set(self.linked) - set(linked):
            self.submaps[index].pack()
        self.linked = linked
