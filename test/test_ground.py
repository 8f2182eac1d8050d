"""Free means that the robot could drive there."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import cells_at, drive, maps, scans_of
from scipy.spatial import KDTree

from aquila_slam import Scan, open_recording
from aquila_slam.core import se3
from aquila_slam.mapping.grid import FREE, OCCUPIED
from aquila_slam.simulation import props
from aquila_slam.simulation.grid_truth import lane_free, rim_open
from aquila_slam.simulation.lidar import WORN
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.shapes import SHAPE, Kind, shape
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.simulation.sites import flat
from aquila_slam.simulation.world import World


def area(left, right, bottom, top):
    return np.mgrid[left:right:0.1, bottom:top:0.1].reshape(2, -1).T


def yard(relief=flat, driver=None):
    """Sheds on the left, and whatever the relief has on the right."""

    def make(rng):
        world = World(rng, (driver or Driver(2.5).wait(0.3).straight(12)).route(rng), relief)
        for x in range(-12, 28, 5):
            world.place(
                props.box(*rng.uniform(2, 4, 3)), (x, rng.uniform(9, 13)), rng.uniform(0, 3), level=0.0
            )
        return world

    return make


def dock(depth, driver=None):
    """With its edge 1.5 m to the right."""

    def make(rng):
        world = yard(lambda x, _: np.full_like(x, -depth), driver)(rng)
        world.floor[:] = 0.0
        world.place(props.box(80, 30, depth), (6, 13.5))
        return world

    return make


def grid_of(world, has_mount=True):
    simulator = Simulator(world, 1, "none")
    pipeline = drive(simulator, simulator.rig if has_mount else None, keep=lambda _: None)[0]
    (stamp, *_), (pose, *_) = pipeline.trajectory()
    T_map_world, grid = (
        pose @ np.linalg.inv(simulator.trajectory().at(np.array([stamp]))[0]),
        maps(pipeline)[1],
    )
    return lambda xy: cells_at(grid, se3.apply(T_map_world, np.c_[xy, np.zeros(len(xy))]))


def test_a_stairwell_is_closed_on_every_side():
    simulator = Simulator("stairwell", 7, "none", lidar=WORN)
    results = drive(scans_of(simulator)[::2], simulator.rig, keep=lambda _: None)[0].results()
    assert rim_open(results, simulator) == 0
    assert lane_free(results, simulator)[0] > 99


@pytest.mark.parametrize(("depth", "has_mount"), [(1.2, False), (0.17, True), (150.0, True)])
def test_a_dock_a_kerb_down_and_a_quay_over_water_have_an_edge(depth, has_mount):
    cells = grid_of(dock(depth), has_mount)
    assert (cells(area(3, 10, -1.7, -1.1)).reshape(70, -1) == OCCUPIED).any(axis=1).all()
    assert (cells(area(0, 11, -0.5, 3)) == FREE).all()
    assert depth < 1 or not (cells(area(-5, 15, -12, -1.8)) == FREE).any()


def test_the_blind_circle_is_free_only_where_the_ground_all_round_it_agrees():
    standing = Driver(1.0).straight(0.01).wait(1.5)
    assert (grid_of(yard(driver=standing))(area(-1.5, 1.5, -1.7, 1.5)) == FREE).all()
    assert not (grid_of(dock(1.2, standing))(area(-1.5, 1.5, -3, -1.5)) == FREE).any()


def test_a_bank_too_steep_is_occupied_and_a_gentle_one_is_free():
    def banks(x, y):
        return np.where(x < 6, 0.45, 0.12) * np.clip(-2.5 - y, 0, 3)

    cells = grid_of(yard(banks))
    assert (cells(area(1, 4.5, -4.5, -2.5)).reshape(35, -1) == OCCUPIED).any(axis=1).all()
    assert (cells(area(8, 11, -4.5, -2)) == FREE).all()


def test_a_lorry_that_has_left_the_dock_leaves_a_drop():
    def make(rng):
        world = dock(1.2, Driver(2.5).wait(0.3).straight(12).spin(np.pi, 3.0).straight(12))(rng)
        bed = np.array([shape(Kind.BOX, (6, -4, -1.2), (3, 5, 1.2))], SHAPE)
        world.machinery = lambda time: bed[: int(time < 6.5)]
        return world

    assert (grid_of(make)(area(4.7, 7.3, -2.2, -1.1)).reshape(26, -1) == OCCUPIED).any(axis=1).all()


def test_puddles_change_neither_map():
    def with_puddles(share):
        simulator = Simulator(yard(), 1, "none")
        simulator.world.puddles = share
        return maps(drive(simulator, simulator.rig, keep=lambda _: None)[0])

    (_, dry), (points, wet) = with_puddles(0.0), with_puddles(0.05)
    assert (wet.cells == OCCUPIED).sum() < 1.01 * (dry.cells == OCCUPIED).sum()
    assert (cells_at(wet, area(0, 11, -4, 4)) == FREE).all()
    assert not (points[np.abs(points[:, 1]) < 8, 2] < -0.3).any()


def test_a_real_tilted_floor_is_found_and_none_of_its_rings_is_occupied(real):
    pipeline = drive(open_recording(real("vlp16-tilted-floor") / "scans"))[0]
    pose, (points, grid) = pipeline.trajectory()[1][0], maps(pipeline)
    assert pose[2, 3] == pytest.approx(0.553, abs=0.02)
    assert np.degrees(np.arccos(pose[2, 2])) == pytest.approx(2.7, abs=0.3)
    floor = points[(np.abs(points[:, 2]) < 0.04) & (np.linalg.norm(points, axis=1) < 8)]
    things = KDTree(points[(points[:, 2] > 0.08) & (points[:, 2] < 1.6), :2])
    clear = floor[things.query(floor[:, :2])[0] > 0.3]
    assert len(clear) > 1000 and not (cells_at(grid, clear) == OCCUPIED).any()


def test_a_height_that_is_a_guess_is_said_to_be_until_a_scan_shows_the_ground():
    simulator = Simulator(yard(), 1, "none", duration=1.0)
    scans = scans_of(simulator)
    blind = [
        Scan(each.stamp, each.xyz[se3.apply(simulator.rig.T_base_lidar, each.xyz)[:, 2] > 0.5])
        for each in scans
    ]
    assert "height and tilt are guesses" in drive(blind)[0].results().problems()[-1]
    pipeline, results = drive([*blind[:3], *(replace(each, time=None, ring=None) for each in scans[3:])])
    assert not any("guesses" in line for line in pipeline.results().problems())
    assert results[-1].scan.T_ground_lidar[2, 3] == pytest.approx(simulator.rig.T_base_lidar[2, 3], abs=0.02)
