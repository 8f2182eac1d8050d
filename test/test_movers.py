"""Segmentation and the Doppler stage, against the simulator's truth."""

import numpy as np
import pytest
from helpers import cells_at, drive, maps, square_with, truths_of

from aquila_slam import Settings
from aquila_slam.core.records import TargetClass
from aquila_slam.evaluation.truth import PointClass
from aquila_slam.mapping.grid import FREE
from aquila_slam.simulation import scenes
from aquila_slam.simulation.lidar import Lidar
from aquila_slam.simulation.route import TICK
from aquila_slam.simulation.scorecard import Scorecard
from aquila_slam.simulation.simulator import RadarMessage, Simulator


@pytest.mark.parametrize("scene", ["crowd", "convoy", "corridor"])
def test_movers_are_found_and_tracked_and_ghosts_are_not(scene):
    scores = Scorecard(Simulator(scene, 502, start=8, duration=12)).drive().scores()
    assert scores["moving_iou"] > 85
    assert scores["static_called_moving"] < 0.1
    assert min(scores["track_precision"], scores["track_recall"]) > 85
    assert scores["track_speed_error"] < 0.2
    assert scores["ghosts_called_moving"] < 5
    assert scores["movers_called_moving"] > 90


def test_an_empty_world_stays_static_through_a_turn_on_the_spot():
    route = Simulator("still", 502).world.route
    spinning = np.argmax((np.abs(np.diff(route.yaw)) > 0.5 * TICK) & (np.diff(route.travelled) < 1e-5)) * TICK
    assert spinning > 10
    assert (
        Scorecard(Simulator("still", 502, start=spinning - 4, duration=10))
        .drive()
        .scores()["static_called_moving"]
        < 0.05
    )


@pytest.mark.parametrize(
    ("beams", "degrees", "view"), [(32, (-25, 15), 360), (64, (-24, 3), 200), (128, (-22, 22), 360)]
)
def test_one_model_serves_any_lidar(beams, degrees, view):
    lidar = Lidar(np.radians(np.linspace(*degrees, beams)), view=np.radians(view))
    scores = Scorecard(Simulator("crowd", 503, "none", start=8, duration=3, lidar=lidar)).drive().scores()
    assert scores["moving_iou"] > 75
    assert scores["static_called_moving"] < 0.2
    assert scores["ate"] < 0.015


def test_ground_is_followed_up_a_ramp():
    simulator = Simulator("ramps", 502, "none", start=4, duration=12)
    scans = [result.scan for result in drive(simulator, simulator.rig)[1]]
    ground = np.concatenate([scan["object"] < 0 for scan in scans])
    height = np.concatenate(
        [truth["height"][scan.usable] for scan, truth in zip(scans, truths_of(simulator), strict=True)]
    )
    assert ground[np.abs(height) < 0.01].mean() > 0.97
    assert ground[height > 0.3].mean() < 0.02


def test_radar_returns_are_compensated_and_classed():
    simulator = Simulator("crowd", 503, start=8, duration=10)
    targets = drive(simulator, simulator.rig, keep=lambda result: result.scan.targets)[1]
    ours, speed = (
        np.concatenate([getattr(each, name) for each in targets]) for name in ("target_class", "radial_speed")
    )
    truth = np.concatenate([each.targets for each in simulator.messages() if isinstance(each, RadarMessage)])[
        : len(ours)
    ]
    ghost = truth["class"] == TargetClass.GHOST
    assert np.median(np.abs(speed - truth["radial_speed"])[~ghost]) < 0.1
    assert (ours[ghost] == TargetClass.GHOST).mean() > 0.75
    assert (ours[truth["class"] == TargetClass.STATIC] == TargetClass.STATIC).mean() > 0.8
    assert (ours[np.abs(truth["radial_speed"]) > 0.7] == TargetClass.MOVING).mean() > 0.85


@pytest.mark.parametrize(("hold_time", "held"), [(30.0, True), (1.0, False)])
def test_a_mover_who_pauses_is_held_for_the_hold_time(monkeypatch, hold_time, held):
    monkeypatch.setitem(scenes.SCENES, "square", square_with([0, 3, 14], [(5, -3), (5, 1), (5, 1)]))
    simulator = Simulator("square", 1)
    last = drive(simulator, simulator.rig, Settings(hold_time=hold_time))[1][-1].scan
    truth = truths_of(simulator)[-1][last.usable]
    person = (truth["class"] == PointClass.PAUSED) & (truth["height"] > 0.2)
    assert (last.moving if held else last.static)[person].mean() > 0.9
    assert list(last.tracks["held"]) == [True] * held
    assert last.static[truth["class"] == PointClass.STATIC].mean() > 0.999


@pytest.mark.parametrize("destination", [(7, 4), (3, 0), (11, 0)], ids=["across", "toward", "away"])
def test_someone_who_stood_from_the_start_leaves_both_maps(monkeypatch, destination):
    monkeypatch.setitem(scenes.SCENES, "square", square_with([0, 3, 7], [(7, 0), (7, 0), destination]))
    simulator = Simulator("square", 1, "none")
    points, grid = maps(drive(simulator, simulator.rig)[0])
    assert not ((np.hypot(points[:, 0] - 7, points[:, 1]) < 0.6) & (points[:, 2] > 0.25)).any()
    assert (cells_at(grid, np.mgrid[6.6:7.4:0.1, -0.4:0.4:0.1].reshape(2, -1).T) <= FREE).all()
