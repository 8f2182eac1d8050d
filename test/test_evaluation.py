import json
import shutil

import numpy as np
import pytest
from evo.core import metrics
from evo.tools.file_interface import read_kitti_poses_file, read_tum_trajectory_file
from helpers import assert_refused, command, scans_of

from aquila_slam import UserError, open_recording
from aquila_slam.core import se3
from aquila_slam.evaluation.evaluate import evaluate
from aquila_slam.evaluation.points import LabelScore, MapScore
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.evaluation.truth import POINT_TRUTH, PointClass, points_file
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
    scores = evaluate(tmp_path / "ours.tum", tmp_path / "true.tum").scores()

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


@pytest.fixture(scope="module")
def sequence(simulation, tmp_path_factory):
    """The simulation as SemanticKITTI would have it: a camera's poses, and instances in the labels."""
    folder, scans = tmp_path_factory.mktemp("sequence"), scans_of(open_recording(simulation / "bag"))
    for name in ("velodyne", "labels"):
        (folder / name).mkdir()
    for number, scan in enumerate(scans):
        np.c_[scan.xyz, scan.intensity].tofile(folder / "velodyne" / f"{number:06d}.bin")
        truth = np.load(points_file(simulation / "truth", number))
        labels = np.choose(truth["class"], (50, 254, 0)) + (truth["object"].astype(int) << 16)
        labels.astype("<u4").tofile(folder / "labels" / f"{number:06d}.label")
    middles = np.array([scan.stamp + scan.time.mean() for scan in scans])
    T_camera_lidar = se3.from_parts((0, -0.1, -0.3), (1.2, -1.2, 1.2))
    poses = Trajectory.read(simulation / "truth" / "trajectory.tum").at(middles) @ np.linalg.inv(
        T_camera_lidar
    )
    np.savetxt(folder / "poses.txt", (np.linalg.inv(poses[0]) @ poses)[:, :3].reshape(-1, 12))
    (folder / "calib.txt").write_text("P0: 1 0 0\nTr: " + " ".join(map(str, T_camera_lidar[:3].flat)))
    return folder


def test_a_semantic_kitti_sequence_is_mapped_scored_and_drawn(sequence, tmp_path):
    out, page = tmp_path / "out", tmp_path / "scores.html"
    assert command("run", sequence, "-o", out, "--labels", "--kitti").returncode == 0
    ours = np.array(read_kitti_poses_file(out / "poses_kitti.txt").poses_se3)
    assert np.allclose(ours, Trajectory.read(out / "trajectory.tum").poses, atol=1e-5)
    scores = json.loads(command("evaluate", out, sequence, "--json", "--plot", page).stdout)
    assert scores["ate"] < 0.03
    assert scores["moving_iou"] > 70
    assert f"{scores['moving_iou']:.4f}" in page.read_text()

    page.write_text("mine")
    assert_refused(command("evaluate", out, sequence, "--plot", page), "is in the way")
    assert page.read_text() == "mine"


def test_kitti_files_must_have_a_line_and_a_label_for_each_scan(sequence, tmp_path):
    (tmp_path / "short.txt").write_text("".join((sequence / "poses.txt").read_text().splitlines(True)[1:]))
    with pytest.raises(UserError, match="paired by line"):
        evaluate(tmp_path / "short.txt", sequence / "poses.txt")
    shutil.copytree(sequence / "labels", tmp_path / "labels")
    assert evaluate(tmp_path / "labels", sequence).scores()["moving_iou"] == 100
    (tmp_path / "labels" / "000003.label").write_bytes(bytes(8))
    with pytest.raises(UserError, match="has 2 labels"):
        evaluate(tmp_path / "labels", sequence)
