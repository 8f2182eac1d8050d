"""The keyframes' poses that best suit the edges, gravity and GNSS."""

import numpy as np

from aquila_slam.core import se3
from aquila_slam.mapping.earth import first_placing, local_tangent
from aquila_slam.mapping.graph import REGISTRATION, UNKNOWN, Graph, is_guess

STRAIN = 6.0  # standard deviations in all, beyond which a closure would bend the map
SLOPE = 0.1  # rad, by which the map's own frame may be off level
HELD = 1e-4  # m and rad
MOST_ROUNDS, SETTLED = 20, 1e-3
ROTATION_FIRST = np.ix_(*[np.r_[3:6, :3]] * 2)  # as GTSAM has it


def closed(graph: Graph, old: int, new: int, T_old_new: np.ndarray) -> Graph | None:
    """With a loop closure between two keyframes, or None if the other edges cannot bear it."""
    segments = graph.segments()
    if segments[old] != segments[new]:
        graph = _joined(graph, old, new, T_old_new)
    before = _strain(graph)
    graph = optimised(graph.with_edge(old, new, T_old_new, REGISTRATION, closure=True))
    return graph if _strain(graph) - before < STRAIN**2 else None


def optimised(graph: Graph) -> Graph:
    """The solution is found in a level frame, in which the map's own frame is one more unknown."""
    import gtsam  # slow to import, and most drives close no loop

    keyframes, origin, sigmas = graph.keyframes, len(graph.keyframes), gtsam.noiseModel.Diagonal.Sigmas
    with_fixes = np.flatnonzero(keyframes["fix_information"][:, 0])
    T_earth_level = local_tangent(keyframes["fix"][with_fixes[0]]) if len(with_fixes) else np.eye(4)
    fixes = se3.apply(np.linalg.inv(T_earth_level), keyframes["fix"][with_fixes])
    T_level_map = first_placing(keyframes[with_fixes], fixes)

    factors, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
    for index, pose in enumerate([*T_level_map @ graph.poses, T_level_map]):
        guess.insert(index, gtsam.Pose3(pose))
    leeway = [SLOPE, SLOPE, *([np.pi, *3 * [UNKNOWN]] if len(fixes) else 4 * [HELD])]
    factors.add(gtsam.PriorFactorPose3(origin, gtsam.Pose3(T_level_map), sigmas(np.array(leeway))))
    for index, pose in enumerate(graph.poses[: graph.fixed]):
        factors.add(gtsam.BetweenFactorPose3(origin, index, gtsam.Pose3(pose), sigmas(np.full(6, HELD))))
    for edge in graph.edges:
        noise = gtsam.noiseModel.Gaussian.Covariance(edge["covariance"][ROTATION_FIRST])
        factors.add(
            gtsam.BetweenFactorPose3(*edge["ends"].tolist(), gtsam.Pose3(edge["T_first_second"]), noise)
        )
    zenith, huber = gtsam.Unit3(np.array([0.0, 0.0, 1.0])), gtsam.noiseModel.mEstimator.Huber(1.0)
    for index in np.flatnonzero(keyframes["up_information"]).tolist():
        noise = sigmas(np.full(2, keyframes["up_information"][index] ** -0.5))
        factors.add(gtsam.AttitudeFactorPose3(index, zenith, noise, gtsam.Unit3(keyframes["up"][index])))
    for index, fix in zip(with_fixes.tolist(), fixes, strict=True):
        noise = sigmas(keyframes["fix_information"][index][[0, 0, 1]] ** -0.5)
        robust = gtsam.noiseModel.Robust.Create(huber, noise)
        factors.add(gtsam.GPSFactorArm(index, fix, keyframes["antenna"][index], robust))

    # Damping would stall it: the edges are a million times as stiff as the fixes.
    parameters = gtsam.GaussNewtonParams()
    parameters.setLinearSolverType("MULTIFRONTAL_QR")
    solver = gtsam.GaussNewtonOptimizer(factors, guess, parameters)
    for _ in range(MOST_ROUNDS):
        before = solver.error()
        solver.iterate()
        if abs(solver.error() - before) < SETTLED:
            break
    best = solver.values()
    *poses, T_level_map = (np.ascontiguousarray(best.atPose3(i).matrix()) for i in range(origin + 1))
    poses = [se3.orthonormal(se3.between(T_level_map, pose)) for pose in poses]
    graph = graph.with_poses(np.array([*graph.poses[: graph.fixed], *poses[graph.fixed :]]))
    return graph._replace(T_earth_map=T_earth_level @ T_level_map if len(fixes) else None)


def _joined(graph: Graph, old: int, new: int, T_old_new: np.ndarray) -> Graph:
    """The latest guess that lies between two keyframes goes, and all that hung on it moves as one."""
    for index in np.flatnonzero(is_guess(graph.edges))[::-1]:
        parts = graph.components(edges := np.delete(graph.edges, index))
        if parts[old] != parts[new]:
            break
    move = graph.poses[old] @ T_old_new @ np.linalg.inv(graph.poses[new])
    moved = parts != parts[0]
    poses = np.where(
        moved[:, None, None], (move if moved[new] else np.linalg.inv(move)) @ graph.poses, graph.poses
    )
    return graph.with_poses(poses)._replace(edges=edges, fixed=min(graph.fixed, int(moved.argmax())))


def _strain(graph: Graph) -> float:
    """The sum of the edges' squared Mahalanobis distances."""
    poses, edges = np.ascontiguousarray(graph.poses), graph.edges
    misfits = np.linalg.inv(poses[edges["ends"][:, 0]] @ edges["T_first_second"]) @ poses[edges["ends"][:, 1]]
    errors = np.reshape([se3.log(each) for each in misfits], (-1, 6, 1))
    return float((errors * np.linalg.solve(edges["covariance"], errors)).sum())
