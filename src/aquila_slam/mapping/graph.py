"""The graph of keyframes: where each lies, what ties them together, and how far they may have drifted."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from aquila_slam.core.tables import table

UNKNOWN = 100.0  # m, the standard deviation of a guess
HEADROOM = 1.8  # m: places that lie farther above one another are on different storeys
DETOUR = (2.0, 10.0)  # a path this many times as long as the straight line, and so many m more, has come back
REGISTRATION = np.diag(np.repeat([0.02, 0.001], 3)) ** 2  # m and rad: the covariance of a scan on a submap
GUESS = np.diag(np.repeat([UNKNOWN, 1.0], 3)) ** 2

KEYFRAME = np.dtype(
    [
        ("pose", "f8", (4, 4)),  # T_map_robot
        ("submap", "i8"),
        ("up", "f8", 3),  # against gravity, in its own frame
        ("up_information", "f8"),  # zero without an IMU
        ("antenna", "f8", 3),  # where the GNSS fixes near it were taken, in its own frame
        ("fix", "f8", 3),  # their mean, in ECEF
        ("fix_information", "f8", 2),  # level and upward; zero without any
    ]
)
# A covariance is over the second end's position and then its rotation, along its own axes.
EDGE = np.dtype(
    [("ends", "i8", 2), ("T_first_second", "f8", (4, 4)), ("covariance", "f8", (6, 6)), ("is_closure", "?")]
)


class Reach(NamedTuple):
    """From one keyframe to each of the others, through the graph."""

    path: np.ndarray  # m
    level_drift: np.ndarray  # m of standard deviation. UNKNOWN or more, across a guess.
    upward_drift: np.ndarray
    has_detour: np.ndarray  # so that the two may be nearer than the graph can vouch for


class Graph(NamedTuple):
    keyframes: np.ndarray = np.empty(0, KEYFRAME)
    edges: np.ndarray = np.empty(0, EDGE)
    fixed: int = 1  # so many of the first keyframes keep their poses: all those of a saved map
    T_earth_map: np.ndarray | None = None  # to ECEF, where there have been fixes

    @property
    def poses(self) -> np.ndarray:
        return self.keyframes["pose"]

    def with_keyframe(self, pose: np.ndarray, submap: int) -> "Graph":
        return self._replace(
            keyframes=np.append(self.keyframes, table(KEYFRAME, 1, pose=pose, submap=submap))
        )

    def with_edge(
        self,
        first: int,
        second: int,
        T_first_second: np.ndarray,
        covariance: np.ndarray,
        closure: bool = False,
    ) -> "Graph":
        edge = np.array([((first, second), T_first_second, covariance, closure)], EDGE)
        return self._replace(edges=np.append(self.edges, edge))

    def with_poses(self, poses: np.ndarray) -> "Graph":
        keyframes = self.keyframes.copy()
        keyframes["pose"] = poses
        return self._replace(keyframes=keyframes)

    def has_priors(self) -> bool:
        return bool(self.keyframes["fix_information"].any() or self.keyframes["up_information"].any())

    def gaps(self, position: np.ndarray) -> np.ndarray:
        """From a place to each keyframe, as seen from above. Infinite to those on other storeys."""
        offsets = position - self.poses[:, :3, 3]
        above = np.einsum("ij,ij->i", offsets, self.poses[:, :3, 2])
        return np.where(np.abs(above) < HEADROOM, np.hypot(offsets[:, 0], offsets[:, 1]), np.inf)

    def reach_from(self, start: int) -> Reach:
        variances = np.diagonal(self.edges["covariance"], axis1=1, axis2=2)
        lengths = np.linalg.norm(self.edges["T_first_second"][:, :3, 3], axis=1)

        def summed(weights: np.ndarray) -> np.ndarray:
            return csgraph.dijkstra(self._links(self.edges, weights + 1e-12), directed=False, indices=start)

        path = summed(lengths + UNKNOWN**2 * is_guess(self.edges))
        # An error of heading moves the end of a path by about a third of its length.
        swing = summed(variances[:, 3:].max(axis=1)) * (summed(lengths) / 3) ** 2
        straight = np.linalg.norm(self.poses[:, :3, 3] - self.poses[start, :3, 3], axis=1)
        return Reach(
            path,
            np.sqrt(summed(variances[:, :2].max(axis=1)) + swing),
            np.sqrt(summed(variances[:, 2]) + swing),
            path > DETOUR[0] * straight + DETOUR[1],
        )

    def components(self, edges: np.ndarray) -> np.ndarray:
        """A number for each keyframe, shared by all those that `edges` join."""
        return csgraph.connected_components(self._links(edges, np.ones(len(edges))), directed=False)[1]

    def segments(self) -> np.ndarray:
        """A number for each keyframe, shared by all those that more than a guess joins."""
        return self.components(self.edges[~is_guess(self.edges)])

    def _links(self, edges: np.ndarray, weights: np.ndarray) -> coo_array:
        return coo_array((weights, tuple(edges["ends"].T)), shape=(len(self.keyframes),) * 2).tocsr()


def is_guess(edges: np.ndarray) -> np.ndarray:
    """Across a loss, or a ride in a lift whose height nothing measured."""
    return edges["covariance"][:, 2, 2] >= UNKNOWN**2
