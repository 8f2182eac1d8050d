"""Segmentation and the Doppler stage, against the simulator's truth."""

import numpy as np
import pytest
from helpers import cells_at, drive, maps, truths_of

from aquila_slam import Settings
from aquila_slam.core.records import TargetClass, Verdict
from aquila_slam.evaluation.points import LabelScore
from aquila_slam.evaluation.truth import PointClass
from aquila_slam.mapping.compose import FREE
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import RadarMessage, Simulator
from aquila_slam.simulation.world import World


def label_scores(simulator):
    score = LabelScore()
    _, labels = drive(simulator, simulator.rig, keep=lambda result: result.scan.labels())
    for ours, truth in zip(labels, truths_of(simulator), strict=True):
        score.add(ours, truth)
    return score.scores()


@pytest.mark.parametrize("scene", ["crowd", "convoy", "corridor"])
def test_movers_are_found(scene):
    assert label_scores(Simulator(scene, 502, start=8, duration=10))["moving_iou"] > 80


def test_an_empty_world_stays_static():
    assert label_scores(Simulator("still", 502, start=8, duration=10))["static_called_moving"] < 0.2


def test_ground_is_followed_up_a_ramp():
    simulator = Simulator("ramps", 502, "none", start=4, duration=12)
    scans = [result.scan.segmented for result in drive(simulator, simulator.rig)[1]]
    ground = np.concatenate([scan.object < 0 for scan in scans])
    height = np.concatenate(
        [truth["height"][scan.synced.usable] for scan, truth in zip(scans, truths_of(simulator), strict=True)]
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


def square_with(times, places):
    """A parked robot, and one person who is at each place at its time."""

    def make(rng):
        world = World(rng, Driver(1.0).straight(0.01).wait(times[-1]).route(rng), lambda x, _: 0 * x)
        for angle in np.arange(4) * np.pi / 2:
            world.place(props.box(0.3, 24, 4), (12 * np.cos(angle), 12 * np.sin(angle)), angle)
        path = np.stack([np.interp(world.times, times, axis) for axis in np.transpose(places)], axis=1)
        world.add_mover(props.person(rng), path, legs=True)
        return world

    return make


@pytest.mark.parametrize(("hold_time", "verdict"), [(30.0, Verdict.HELD), (1.0, Verdict.STATIC)])
def test_a_mover_who_pauses_is_held_for_the_hold_time(monkeypatch, hold_time, verdict):
    monkeypatch.setitem(scenes.SCENES, "square", square_with([0, 3, 14], [(5, -3), (5, 1), (5, 1)]))
    simulator = Simulator("square", 1)
    last = drive(simulator, simulator.rig, Settings(hold_time=hold_time))[1][-1].scan
    truth = truths_of(simulator)[-1][last.segmented.synced.usable]
    assert (
        last.verdict[(truth["class"] == PointClass.PAUSED) & (truth["height"] > 0.2)] == verdict
    ).mean() > 0.9
    assert (last.verdict[truth["class"] == PointClass.STATIC] == Verdict.STATIC).mean() > 0.999


@pytest.mark.parametrize("destination", [(7, 4), (3, 0), (11, 0)], ids=["across", "toward", "away"])
def test_someone_who_stood_from_the_start_leaves_both_maps(monkeypatch, destination):
    monkeypatch.setitem(scenes.SCENES, "square", square_with([0, 3, 7], [(7, 0), (7, 0), destination]))
    simulator = Simulator("square", 1, "none")
    points, grid = maps(drive(simulator, simulator.rig)[0])
    assert not ((np.hypot(points[:, 0] - 7, points[:, 1]) < 0.6) & (points[:, 2] > 0.25)).any()
    assert (cells_at(grid, np.mgrid[6.6:7.4:0.1, -0.4:0.4:0.1].reshape(2, -1).T) <= FREE).all()
