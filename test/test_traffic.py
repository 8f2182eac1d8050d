"""The pose in company that keeps pace, and hides the world."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from helpers import ate, drive, truths_of

from aquila_slam import LidarOdometry, Pipeline, Scan
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.perception.features import is_upright
from aquila_slam.simulation.company import Escort, Group
from aquila_slam.simulation.simulator import Simulator

# The worst that benchmarks/hunt.py has found.
FINDS = [
    Escort(4.5, 3.25, 3.55, 0.0, 0.0, 0.0, 0.0, 1.0, 9.0, 1.55),
    Escort(4.37, 2.8, 3.65, -1.6, 0.5, -0.31, 0.59, 1.02, 8.98, 1.51),
    Group(0.79, 1.38, 7.02, 1.72, 3.26, 0.06, -0.02, 0.99, 1.2),  # no floor in view
    Group(1.54, 1.66, 48.93, 1.7, 3.02, -0.1, 0.36, 0.98, 1.12),
    Group(1.55, 1.33, 42.28, 1.87, 2.78, -0.29, 0.23, 1.02, 0.86),
    Group(1.49, 1.17, 35.27, 2.68, 3.19, -0.37, -0.54, 0.98, 1.19),
]


@pytest.mark.parametrize(
    ("scene", "seed", "radar", "start"),
    [
        ("escort", 1, "dense", 0),
        ("escort", 2, "none", 0),
        ("escort", 3, "sparse", 7),
        ("escort", 6, "none", 7),
        ("group", 1, "dense", 0),
        ("group", 2, "sparse", 6),
    ],
)
def test_company_does_not_carry_the_pose_along(scene, seed, radar, start):
    simulator = Simulator(scene, seed, radar, start, duration=9)
    pipeline = drive(simulator, simulator.rig, keep=lambda _: None)[0]
    assert len(pipeline.trajectory()[0]) == simulator.scan_count
    assert ate(pipeline, simulator) < 0.125


@pytest.mark.parametrize("speed", [1.5, 15.0, 33.0])
def test_doppler_measures_the_world_though_most_returns_are_on_traffic(speed):
    simulator = Simulator(Escort(speed, 3.0, 4.2, 0, 0, 0, 0, 1, 11, 2.5), 0, start=8, duration=3)
    pipeline, frames = drive(simulator, simulator.rig, keep=lambda result: result.scan)
    rates = np.concatenate([frame.radar["range_rate"] for frame in frames])
    used = np.concatenate([frame.on_anchor for frame in frames])
    keeps_pace = np.abs(rates) < speed / 4
    assert keeps_pace[used].mean() < keeps_pace.mean() / 3
    assert pipeline.results().quality() == "good" and ate(pipeline, simulator) < 0.125


def test_boxed_in_at_speed_with_no_radar_it_says_that_it_cannot_tell():
    simulator = Simulator("escort", 4, "none", start=7, duration=3)
    assert drive(simulator, simulator.rig)[0].results().quality() == "failed"


@pytest.mark.parametrize("layout", FINDS)
def test_what_the_hunt_found(layout):
    simulator = Simulator(layout, 0, "dense")
    pipeline = drive(simulator, simulator.rig, keep=lambda _: None)[0]
    assert ate(pipeline, simulator) < 0.2 or pipeline.results().quality() != "good"


def test_someone_who_brushes_the_wall_does_not_pass_for_it():
    """Only the radar holds the distance, from one wall, so the error of its mount's yaw remains."""
    simulator = Simulator(Group(0.83, 1.56, 6.27, 1.81, 3.18, 0.12, 0.14, 0.99, 1.2), 0, "dense")
    assert ate(drive(simulator, simulator.rig, keep=lambda _: None)[0], simulator) < 0.3


@functools.cache
def upright_features(scene):
    """Those of a whole drive, and which of them lie on movers."""
    simulator = Simulator(scene, 5, start=2, duration=6)
    frames = [result.scan for result in drive(simulator, simulator.rig)[1]]
    upright = [frame.features[is_upright(frame.features, frame.up)] for frame in frames]
    on_mover = np.concatenate(
        [
            truth["object"][frame.usable][features["index"]] > 0
            for frame, features, truth in zip(frames, upright, truths_of(simulator), strict=True)
        ]
    )
    return np.concatenate(upright), on_mover


@pytest.mark.parametrize("scene", ["escort", "group"])
def test_anchors_are_seldom_on_movers(scene):
    features, on_mover = upright_features(scene)
    # A bus passes for a wall while both its ends are hidden.
    assert features["is_anchor"][on_mover].mean() < 0.05
    assert features["is_anchor"][~on_mover].mean() > 0.5


@pytest.mark.parametrize("scene", ["escort", "group"])
def test_tracks_come_back_to_the_odometry(scene):
    features, on_mover = upright_features(scene)
    late = slice(len(features) * 2 // 3, None)
    assert features["is_tracked"][late][on_mover[late]].mean() > 0.7
    assert features["is_tracked"][~on_mover].mean() < 0.02


def test_the_odometry_alone_holds_among_buses():
    simulator = Simulator("escort", 1, "none", duration=9)
    estimates = list(map(LidarOdometry(simulator.rig).feed, simulator))
    ours = Trajectory(
        np.array([each.stamp for each in estimates]), np.array([each.motion.pose for each in estimates])
    )
    assert absolute_error(*paired(ours, simulator.trajectory())) < 0.125


def test_when_the_other_explanation_wins_the_past_is_corrected():
    """The radar first says that the robot stands, in a corridor where the LiDAR cannot tell."""
    simulator = Simulator("tunnel", 5, start=4, duration=5)
    pipeline, shown, deaf_until = Pipeline(simulator.rig), [], simulator.trajectory().stamps[0] + 0.7
    for message in simulator:
        if not isinstance(message, Scan) and message.stamp < deaf_until:
            message = replace(message, range_rate=0 * message.range_rate)
        if result := pipeline.feed(message):
            shown.append(result.estimate.motion.pose[0, 3])
    final = pipeline.trajectory()[1][:, 0, 3]
    assert np.diff(shown).max() > 0.2  # the leader changed
    assert np.diff(final).max() < 0.15
    assert np.allclose(np.diff(final)[6:], 0.11, atol=0.02)
