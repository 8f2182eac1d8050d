"""The filter on points, and the whole stage on people."""

import numpy as np
import pytest
from helpers import drive, square_with
from hypothesis import given
from hypothesis import strategies as st

from aquila_slam.core.belief import PRIOR
from aquila_slam.core.tables import table
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.lstm import RecurrentMotion
from aquila_slam.doppler.tracker import ConstantVelocity, Tracker
from aquila_slam.doppler.tracks import DETECTION
from aquila_slam.evaluation.tracks import OSPA_CUTOFF, ospa
from aquila_slam.outputs.tracks import in_map
from aquila_slam.simulation import scenes
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.training.motion import manoeuvres


def follow(tracker, scans):
    for number, places in enumerate(scans):
        tracker.predict(number / 10)
        tracker.update(
            table(
                DETECTION,
                len(places),
                place=np.reshape(places, (-1, 2)),
                covariance=0.05**2 * np.eye(2),
                track=NONE,
                odds=5.0,
                points=30,
                size=(0.5, 0.5, 1.7),
            )
        )
        yield tracker.reported()


@given(speed=st.floats(0.8, 6), heading=st.floats(0, 6.3), seed=st.integers(0, 1000), recurrent=st.booleans())
def test_an_id_outlasts_an_occlusion_amid_clutter(speed, heading, seed, recurrent):
    rng, velocity = np.random.default_rng(seed), speed * np.array([np.cos(heading), np.sin(heading)])
    scans = [
        [*([] if 20 <= n < 30 else [rng.normal(velocity * n / 10, 0.05)]), rng.uniform(50, 150, 2)]
        for n in range(45)
    ]
    reports = list(follow(Tracker(30.0, RecurrentMotion() if recurrent else ConstantVelocity()), scans))
    assert {int(each) for report in reports for each in report["id"]} == {1}
    assert len(reports[28]) == 0
    states = np.concatenate([report["state"] for report in reports[-5:]])
    assert np.allclose(states.mean(axis=0), [*velocity * 4.2, *velocity], atol=0.3)


def test_the_lstm_learnt_that_turns_go_on():
    angles = np.arange(60) / 10
    circle = 3 * np.c_[np.cos(angles), np.sin(angles)]
    constant, recurrent = (
        np.linalg.norm(list(follow(Tracker(30.0, model), circle[:, None]))[-1]["state"][0, :2] - circle[-1])
        for model in (ConstantVelocity(), RecurrentMotion())
    )
    assert recurrent < 0.9 * constant


def test_the_lstm_follows_stops_and_turns_better_in_view_and_out_of_it():
    paths, errors = manoeuvres(np.random.default_rng(1), 80), {}
    for model in (ConstantVelocity, RecurrentMotion):
        for detected, place in zip(paths.detected.T, paths.place.T, strict=True):
            tracker = Tracker(30.0, model())
            scans = [[] if np.isnan(each) else [(each.real, each.imag)] for each in detected]
            for number, _ in enumerate(follow(tracker, scans)):
                if number > 8 and len(tracker.tracks):
                    error = np.abs(tracker.tracks["state"][:, :2] @ (1, 1j) - place[number]).min()
                    errors.setdefault((model, bool(scans[number])), []).append(error)
    for in_view, share in ((True, 0.95), (False, 0.85)):
        assert np.mean(errors[RecurrentMotion, in_view]) < share * np.mean(errors[ConstantVelocity, in_view])


def test_two_who_walk_abreast_are_paired_as_a_whole():
    """Both detections lie to the right, so that the nearest single pair would leave one of them out."""
    scans = [[(n / 10, 0.0), (n / 10, 0.25)] for n in range(15)] + [[(1.5, 0.15), (1.5, 0.4)]]
    last = list(follow(tracker := Tracker(30.0, ConstantVelocity()), scans))[-1]
    assert len(tracker.tracks) == 2 and (last["hits"] == 16).all()


@given(seed=st.integers(0, 1000))
def test_what_only_flickers_in_place_gets_no_track_and_loses_belief(seed):
    tracker, places = (
        Tracker(30.0, RecurrentMotion()),
        np.random.default_rng(seed).uniform(-0.03, 0.03, (40, 1, 2)),
    )
    assert not any(map(len, follow(tracker, places)))
    assert tracker.tracks["belief"].max() < PRIOR


def test_ospa_charges_for_distance_and_for_number():
    assert ospa(np.array([[0, 0.5], [9, 9]]), np.array([[0.0, 0]])) == pytest.approx((0.5 + OSPA_CUTOFF) / 2)
    assert ospa(np.empty((0, 2)), np.empty((0, 2))) == 0


def test_one_id_through_a_pause_with_a_box_and_a_velocity(monkeypatch):
    monkeypatch.setitem(
        scenes.SCENES, "square", square_with([0, 3, 11, 14], [(5, -4), (5, 0), (5, 0), (2, 3)])
    )
    simulator = Simulator("square", 1)
    tracks = drive(
        simulator, simulator.rig, keep=lambda result: in_map(result.scan.tracks, result.estimate.motion.pose)
    )[1]
    assert all(list(each["id"]) == [1] for each in tracks[10:])
    walking, paused = tracks[129], tracks[90]
    assert np.allclose(
        [walking[name][0] for name in ("x", "y", "vx", "vy", "yaw")],
        (2.94, 2.06, -1, 1, 0.75 * np.pi),
        atol=0.25,
    )
    assert np.allclose([paused[name][0] for name in ("x", "y", "vx", "vy")], (5, 0, 0, 0), atol=0.15)
    assert paused["width"] < 0.7 and paused["height"] > 1.2
