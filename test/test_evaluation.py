import numpy as np
import pytest
from evo.core import metrics
from evo.tools.file_interface import read_tum_trajectory_file

from aquila_slam import UserError
from aquila_slam.core import se3
from aquila_slam.evaluation.evaluate import evaluate
from aquila_slam.evaluation.points import LabelScore, MapScore
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.evaluation.truth import POINT_TRUTH, PointClass
from aquila_slam.outputs.trajectories import write_tum

STATIC, MOVING, PAUSED = PointClass


def wandering(twists):
    poses = [np.eye(4)]
    for twist in twists:
        poses.append(poses[-1] @ se3.exp(twist))
    return np.array(poses[1:])


@pytest.mark.parametrize("seed", range(5))
def test_trajectory_errors_match_evo(tmp_path, seed):
    rng, stamps = np.random.default_rng(seed), np.arange(300) / 10
    twists = rng.normal((0.3, 0, 0, 0, 0, 0.01), 0.02, (300, 6))
    write_tum(tmp_path / "true.tum", stamps, wandering(twists))
    write_tum(
        tmp_path / "ours.tum", stamps, se3.exp(rng.normal(size=6)) @ wandering(rng.normal(twists, 0.003))
    )
    scores = evaluate(tmp_path / "ours.tum", tmp_path / "true.tum")

    true, ours = (read_tum_trajectory_file(tmp_path / name) for name in ("true.tum", "ours.tum"))
    ours.align(true)
    position, angle = metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_deg
    stretches = {"delta": 10, "delta_unit": metrics.Unit.meters, "pairs_from_reference": True}
    for name, metric in (
        ("ate", metrics.APE(position)),
        ("rpe", metrics.RPE(position, **stretches)),
        ("rpe_degrees", metrics.RPE(angle, **stretches)),
    ):
        metric.process_data((true, ours))
        assert scores[name] == pytest.approx(metric.get_statistic(metrics.StatisticsType.rmse), rel=1e-5)


def test_poses_are_interpolated_in_time():
    screw = np.array([0, 0, 2.0, 0, 0, 1.0])
    trajectory = Trajectory(np.arange(3.0), np.array([se3.exp(screw * time) for time in range(3)]))
    assert np.allclose(trajectory.at(np.array([0.25, 2.1])), [se3.exp(screw * 0.25), se3.exp(screw * 2.1)])


def test_trajectories_on_different_clocks_are_refused(tmp_path):
    for name, start in (("a.tum", 0), ("b.tum", 100)):
        write_tum(tmp_path / name, start + np.arange(3.0), wandering(np.ones((3, 6))))
    with pytest.raises(UserError, match="do not overlap"):
        evaluate(tmp_path / "a.tum", tmp_path / "b.tum")


def test_paused_movers_count_neither_way_in_the_iou():
    truth = np.array(
        [(kind, 0, 1) for kind in (MOVING, MOVING, MOVING, STATIC, STATIC, PAUSED, PAUSED)], POINT_TRUTH
    )
    score = LabelScore()
    score.add(np.array([251, 251, 9, 251, 9, 251, 9]), truth)
    assert (score.scores()["moving_iou"], score.scores()["static_called_moving"]) == (50, 50)


def test_map_scores_follow_their_definitions():
    cases = [
        (0.14, STATIC, 0),
        (0.16, STATIC, 0),
        (0.1, PAUSED, 1),
        (0.1, MOVING, 0.2),
        *[(1, MOVING, 1)] * 3,
    ]
    score = MapScore(np.zeros((1, 3)))
    score.add(
        np.array([(x, 0, 0) for x, *_ in cases]),
        np.array([(kind, 0, height) for _, kind, height in cases], POINT_TRUTH),
    )
    assert score.scores() == pytest.approx({"map_sa": 50, "map_da": 75, "map_aa": (50 * 75) ** 0.5})
