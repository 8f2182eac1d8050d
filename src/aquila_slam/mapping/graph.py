"""The pose graph over the submaps."""

import numpy as np

from aquila_slam.core import se3

# Standard deviations in radians and metres: from one submap to the next, and of a loop closure.
ODOMETRY_NOISE, CLOSURE_NOISE = (0.003, 0.1), (0.001, 0.03)
UNKNOWN = 1e3  # m of slip, across a loss
LINKED = 2  # edges, within which two submaps agree well enough to be used together
STRAIN = 5.0  # standard deviations, beyond which a closure would bend the map

EDGE = np.dtype(
    [("ends", "i8", 2), ("T_first_second", "f8", (4, 4)), ("noise", "f8", 2), ("is_closure", "?")]
)


def edge(
    first: int, second: int, T_first_second: np.ndarray, is_closure: bool, slip: float = 0.0
) -> np.ndarray:
    """`slip` is the distance between the two over which no geometry held the pose, times its likely error."""
    turn, shift = CLOSURE_NOISE if is_closure else ODOMETRY_NOISE
    turn = np.pi if slip >= UNKNOWN else turn
    return np.array([((first, second), T_first_second, (turn, shift + slip), is_closure)], EDGE)


def is_guess(edges: np.ndarray) -> np.ndarray:
    return edges["noise"][:, 1] >= UNKNOWN


def reach_from(start: int, edges: np.ndarray) -> dict[int, tuple[int, float]]:
    """For each submap: the fewest edges that lead to it, and how far off it may therefore lie, in metres."""
    links: dict[int, list[tuple[int, float]]] = {}
    lengths = np.linalg.norm(edges["T_first_second"][:, :3, 3], axis=1)
    for (first, second), drift_bound in zip(
        edges["ends"].tolist(), STRAIN * (edges["noise"][:, 1] + edges["noise"][:, 0] * lengths), strict=True
    ):
        links.setdefault(first, []).append((second, drift_bound))
        links.setdefault(second, []).append((first, drift_bound))
    reached, frontier = {start: (0, 0.0)}, [start]
    for here in frontier:
        for there, drift_bound in links.get(here, ()):
            if there not in reached:
                reached[there] = (
                    reached[here][0] + 1 + LINKED * (drift_bound > UNKNOWN),
                    reached[here][1] + drift_bound,
                )
                frontier.append(there)
    return reached


def optimised(poses: list[np.ndarray], edges: np.ndarray, fixed: int) -> list[np.ndarray] | None:
    """The poses that suit all the edges, or None if no poses do. The first `fixed` of them stay."""
    import gtsam  # slow to import, and most drives close no loop

    graph, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
    for index, pose in enumerate(poses):
        guess.insert(index, gtsam.Pose3(pose))
    for each in edges:
        noise = gtsam.noiseModel.Diagonal.Sigmas(np.repeat(each["noise"], 3))
        graph.add(
            gtsam.BetweenFactorPose3(*each["ends"].tolist(), gtsam.Pose3(each["T_first_second"]), noise)
        )
    for index in range(fixed):
        graph.add(
            gtsam.PriorFactorPose3(
                index, gtsam.Pose3(poses[index]), gtsam.noiseModel.Isotropic.Sigma(6, 1e-7)
            )
        )
    best = gtsam.LevenbergMarquardtOptimizer(graph, guess).optimize()
    if max(graph.at(index).error(best) for index in range(len(edges))) > STRAIN**2 / 2:
        return None
    return poses[:fixed] + [
        se3.orthonormal(np.ascontiguousarray(best.atPose3(i).matrix())) for i in range(fixed, len(poses))
    ]
