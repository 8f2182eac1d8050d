"""Closures, GNSS, gravity and storeys."""

from functools import partial

import numpy as np
import pymap3d
import pytest
from helpers import ate, drive, scans_of
from hypothesis import given, settings
from hypothesis import strategies as st

from aquila_slam import open_recording, save
from aquila_slam.core import se3
from aquila_slam.core.records import FIX
from aquila_slam.mapping.drift import usual_drift
from aquila_slam.mapping.earth import add_fix, place_on_earth
from aquila_slam.mapping.graph import GUESS, Graph
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.optimiser import closed, optimised
from aquila_slam.mapping.storeys import storeys_of
from aquila_slam.simulation import buildings, gnss, props
from aquila_slam.simulation.bag_writer import write_simulation
from aquila_slam.simulation.drifting import drifted, mapped, tracked
from aquila_slam.simulation.grid_truth import lane_free
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import EPOCH, Simulator
from aquila_slam.simulation.sites import flat
from aquila_slam.simulation.world import World


def chain(steps, covariance=None):
    graph = Graph().with_keyframe(np.eye(4), 0)
    for number, step in enumerate(steps):
        noise = usual_drift(np.linalg.norm(step[:3, 3])) if covariance is None else covariance
        graph = graph.with_keyframe(graph.poses[-1] @ step, 0).with_edge(number, number + 1, step, noise)
    return graph


@pytest.fixture(scope="module")
def ring():
    simulator = Simulator("ring", 2, "none")
    return simulator, tracked(scans_of(simulator)[::2], simulator.rig)


def test_a_ring_corridor_closes_after_half_a_metre_of_drift(ring):
    assert ate(mapped(drifted(ring[1], shift=(0.4, 0.3, 0))), ring[0]) < 0.03


def test_one_that_climbs_to_a_like_storey_does_not(ring):
    climbing = drifted(
        ring[1], shift=(0, 0, 2.7), scans=slice(len(ring[1]) * 2 // 3)
    )  # its ceiling is at 2.6 m
    assert not mapped(climbing).results().atlas.graph.edges["is_closure"].any()


def test_a_closure_that_would_bend_the_map_is_refused():
    graph = chain([se3.from_parts((2, 0, 0), (0, 0, 0.05))] * 120)
    for error, bearable in ((0.8, True), (12.0, False)):
        seen = graph.poses[-1] @ se3.from_parts((error, 0, 0), (0, 0, 0))
        assert (closed(graph, 0, 120, seen) is not None) == bearable


@pytest.mark.parametrize("has_pillars", [False, True])
def test_six_metres_of_correction_are_borne_along_a_tunnel_and_only_there(has_pillars):
    def tunnel(rng):
        world = World(rng, Driver(6.0, response=2.0).wait(0.5).straight(50).route(rng), flat)
        for side in (-1.5, 1.5):
            world.place(props.box(600, 0.2, 2.6), (0, side))
            for x in np.cumsum(rng.uniform(2, 5, 30 * has_pillars)) - 20:
                world.place(props.box(0.5, 0.8, 2.6), (x, side))
        return world

    simulator = Simulator(tunnel, 1)
    graph = drive(simulator, simulator.rig, keep=lambda _: None)[0].results().atlas.graph
    further = se3.from_parts((6, 0, 0), (0, 0, 0)) @ graph.poses[-1]
    assert (
        closed(graph, 0, len(graph.poses) - 1, np.linalg.inv(graph.poses[0]) @ further) is None
    ) == has_pillars


@settings(max_examples=15)
@given(st.tuples(*[st.floats(-500, 500)] * 3), st.floats(-3, 3))
def test_a_segment_is_joined_from_wherever_it_was_guessed_to_be(place, yaw):
    step = se3.from_parts((2, 0, 0), (0, 0, 0.1))
    graph = chain([step] * 10)
    graph.edges["covariance"][4] = GUESS
    seen = se3.from_parts(place, (0, 0, yaw))
    joined = closed(graph, 2, 8, seen)
    assert np.allclose(joined.poses[:5], graph.poses[:5], atol=1e-4) and not joined.segments().any()
    assert np.allclose(joined.poses[10], graph.poses[2] @ seen @ step @ step, atol=1e-3)


def test_gnss_holds_a_kilometre_within_a_metre_and_places_it():
    rng, turns = np.random.default_rng(0), 0.02 * np.sin(np.arange(250) / 20)
    truth = (
        se3.from_parts((0, 0, 0), (0, 0, 2.0))
        @ chain(se3.from_parts((4, 0, 0), (0, 0, each)) for each in turns).poses
    )
    graph = chain(se3.from_parts((4.008, 0, 0), (0, 2e-5, each + 6e-5)) for each in turns)
    for keyframe, pose in zip(graph.keyframes, truth, strict=True):
        for noise in rng.normal(0, 2, (5, 3)) + 60 * (rng.random((5, 1)) < 0.004):
            place = pymap3d.enu2geodetic(*pose[:3, 3] + noise, -33.9, 151.2, 40)
            add_fix(keyframe, np.zeros(3), np.array((0, place, (4, 4), np.zeros(3)), FIX)[()], 0.2)
    assert np.linalg.norm((truth[0] @ graph.poses - truth)[:, :3, 3], axis=1).max() > 5
    solved = optimised(graph)
    places = pymap3d.ecef2enu(*(solved.T_earth_map @ solved.poses)[:, :3, 3].T, -33.9, 151.2, 40)
    assert np.linalg.norm(np.transpose(places) - truth[:, :3, 3], axis=1).max() < 1
    assert place_on_earth(solved)["yaw"] == pytest.approx(2.0, abs=0.02)


def test_a_bag_with_fixes_gives_its_place_on_the_earth(tmp_path):
    write_simulation(Simulator("highway", 1, "none", duration=7, fixes=True), tmp_path)
    recording = open_recording(tmp_path / "bag")
    earth = save(drive(recording, recording.rig)[0], tmp_path / "out")["earth"]
    assert np.hypot(*pymap3d.geodetic2enu(earth["latitude"], earth["longitude"], 0, *gnss.ORIGIN)[:2]) < 1.5
    assert abs(earth["yaw"] - gnss.HEADING) < min(3 * earth["yaw_deviation"], 0.1)


def test_gravity_keeps_a_long_drive_from_curling_up():
    graph = chain([se3.from_parts((4, 0, 0), (0, -2e-4, 0))] * 250)
    graph.keyframes["up"], graph.keyframes["up_information"] = (0, 0, 1), 0.04 / np.radians(0.3) ** 2
    assert graph.poses[-1, 2, 3] > 20
    solved = optimised(graph).poses[:, :3, 3]
    assert (
        np.abs(solved[:, 2] - np.polyval(np.polyfit(solved[:, 0], solved[:, 2], 1), solved[:, 0])).max() < 0.5
    )


def test_a_ramp_to_a_deck_gives_a_grid_for_each(tmp_path):
    simulator = Simulator("deck", 3, "none")
    pipeline = drive(scans_of(simulator)[::2], simulator.rig, keep=lambda _: None)[0]
    lanes = lane_free(results := pipeline.results(), simulator)
    assert len(lanes) == 2 and min(lanes) > 99
    assert save(pipeline, tmp_path)["levels"] == ["levels/0.yaml", "levels/1.yaml"]
    lower, upper = ((tmp_path / "levels" / name).read_bytes() for name in ("0.pgm", "1.pgm"))
    assert (tmp_path / "map.pgm").read_bytes() == lower != upper
    on_top = compose_grid(results.atlas, storeys_of(results.atlas)[1])
    assert np.array_equal(compose_grid(results.atlas).cells, on_top.cells)


@pytest.mark.parametrize("imu", [False, True])
def test_a_lift_gives_a_grid_for_each_floor_though_their_walls_are_the_same(imu):
    simulator = Simulator(partial(buildings.lift, length=14.0), 4, "none", start=3, imu=imu)
    messages = list(simulator)
    scans = {scan.stamp for scan in scans_of(messages)[1::2]}
    pipeline = drive(
        (each for each in messages if not hasattr(each, "xyz") or each.stamp in scans), simulator.rig
    )[0]
    lanes = lane_free(results := pipeline.results(), simulator)
    assert len(lanes) == 2 and min(lanes) > 99
    if imu:
        assert results.quality() == "good" and ate(pipeline, simulator) < 0.05
    else:
        assert results.quality() == "degraded" and "height is unknown" in results.problems()[-1]


def test_a_blackout_among_like_aisles_joins_no_wrong_one():
    simulator = Simulator("warehouse", 1, "none", duration=52)
    scans = scans_of(simulator)[::3]
    pipeline = drive([*scans[:47], *scans[80:]], simulator.rig, keep=lambda _: None)[0]
    assert pipeline.results().atlas.unmerged() or ate(pipeline, simulator) < 0.05


@pytest.mark.exhaustive
def test_nor_one_that_stands_out_from_its_twins_only_at_the_seventh_look():
    simulator = Simulator("warehouse", 1006, "none")
    route = simulator.world.route
    turning = EPOCH + np.argmax(np.abs(route.yaw) > 1) / len(route.yaw) * route.duration
    pipeline = mapped(
        tracked((each for each in simulator if not -4 < each.stamp - turning < 6), simulator.rig)
    )
    assert pipeline.results().atlas.unmerged() or ate(pipeline, simulator) < 0.05
