"""Loop closure, and a second drive in a saved map."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import ate, cells_at, command, drive, maps
from PIL import Image, ImageDraw

from aquila_slam import Pipeline, Settings, UserError, save
from aquila_slam.core import se3
from aquila_slam.evaluation.trajectory import alignment
from aquila_slam.inputs.point_files import read_points
from aquila_slam.mapping.grid import FREE, OCCUPIED
from aquila_slam.outputs.saved_map import read_atlas
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.drifting import drifted, mapped, tracked
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import EPOCH, Simulator
from aquila_slam.simulation.world import World


def block(driver, people=0, van=False):
    """The same block whatever the route, the people and the robot."""

    def make(rng):
        world = World(rng, driver.route(rng), lambda x, y: 0.3 * np.sin(x / 15) + 0.2 * np.cos(y / 11))
        fixed = np.random.default_rng(0)
        world.place(props.box(26, 30, 8, -1), (20, 25))
        for xy in fixed.uniform((-22, -18), (62, 68), (130, 2)):
            if abs(np.abs(xy - (20, 25)).max() - 25) > 5:
                world.place(
                    fixed.choice(np.array([props.pole, props.car, props.tree, props.van]))(fixed),
                    xy,
                    fixed.uniform(0, 3),
                )
        if van:
            world.place(props.box(4, 1.5, 2), (12, -3.5))
        scenes.passers_by(world, (people, people + 1), (1.0, 3.0), 0.0)
        return world

    return make


def laps(count, side=1):
    driver = Driver(8.0, response=1.5).wait(0.5)
    for _ in range(int(4 * count)):
        driver.straight(40).turn(side * np.pi / 2, 5)
    return driver


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A map of a lap and a half, T_map_world, and the same drive mapped by odometry that drifts."""
    simulator = Simulator(block(laps(1.5), van=True), 1, "none")
    frames, pipeline, sizes = tracked(simulator, simulator.rig), Pipeline(), []
    for frame in frames:
        pipeline.map(frame)
        sizes.append(len(pipeline.results(complete=False).atlas.submaps))
    drifter = mapped(drifted(frames, shift=(1.6, 1.2, 0.3), scans=slice(80, 180)))
    save(pipeline, folder := tmp_path_factory.mktemp("site"))
    stamps, poses = pipeline.trajectory()
    return (
        folder,
        alignment(simulator.trajectory().at(stamps), poses),
        simulator,
        pipeline,
        drifter,
        sizes,
    )


def test_a_loop_is_closed_and_a_second_lap_adds_no_submap(site):
    *_, simulator, pipeline, _, sizes = site
    assert pipeline.mapper.atlas().graph.edges["is_closure"].any()
    assert ate(pipeline, simulator) < 0.02
    assert sizes[len(sizes) * 3 // 4] == sizes[-1]


def test_a_loop_is_closed_after_metres_of_drift(site):
    *_, simulator, _, drifter, _ = site
    stamps, poses = drifter.trajectory()
    truth = simulator.trajectory().at(stamps)
    assert drifter.mapper.atlas().graph.edges["is_closure"].any()
    again = np.linalg.norm(truth[-60:, :3, 3] - truth[60, :3, 3], axis=1).argmin() - 60
    assert (
        np.linalg.norm(
            se3.between(poses[60], poses[again])[:3, 3] - se3.between(truth[60], truth[again])[:3, 3]
        )
        < 0.15
    )


def revisit(site, start, duration=4.0, **settings):
    """Another robot, the other way round, among people."""
    driver = Driver(2.5).spin(np.pi, 3.0).turn(-np.pi / 2, 5)
    for _ in range(3):
        driver.straight(40).turn(-np.pi / 2, 5)
    simulator = Simulator(block(driver, people=25), 2 + int(start), "dense", start, duration)
    return simulator, drive(
        simulator, simulator.rig, Settings(map=str(site[0]), **settings), keep=lambda _: None
    )[0]


def errors(pipeline, simulator, T_map_world):
    stamps, poses = pipeline.trajectory()
    steps = np.array(
        [
            se3.log(se3.between(*pair))
            for pair in zip(T_map_world @ simulator.trajectory().at(stamps), poses, strict=True)
        ]
    )
    return np.linalg.norm(steps[:, :3], axis=1).max(), np.degrees(np.linalg.norm(steps[:, 3:], axis=1).max())


@pytest.mark.parametrize("start", [8, 27, 51])
def test_the_robot_is_found_and_the_map_is_left_alone(site, start):
    simulator, pipeline = revisit(site, start)
    assert pipeline.logbook.skipped.total() < 15
    assert (np.array(errors(pipeline, simulator, site[1])) < (0.05, 0.5)).all()
    assert sum(len(each.voxels) for each in pipeline.mapper.atlas().submaps) == sum(
        len(each.voxels) for each in read_atlas(site[0]).submaps
    )


def test_a_robot_that_is_carried_off_recovers_without_a_false_pose(site):
    here, there = (Simulator(block(laps(1)), 5, "none", start, 2.5) for start in (2, 14))
    shift = 14 - 2 - 2.42
    pipeline = drive(
        [*here, *(replace(scan, stamp=scan.stamp - shift) for scan in there)],
        here.rig,
        Settings(map=str(site[0])),
    )[0]
    stamps, poses = pipeline.trajectory()
    carried = stamps > here.trajectory().stamps[0] + 0.2 + 2.42
    truth = Simulator(block(laps(1)), 5, "none").trajectory().at(stamps + shift * carried)
    assert carried.sum() > 8
    assert np.linalg.norm((site[1] @ truth - poses)[:, :3, 3], axis=1).max() < 0.1


def test_the_wrong_place_gives_no_pose(site, tmp_path):
    simulator = Simulator("crowd", 801, start=10, duration=4)
    pipeline = drive(simulator, simulator.rig, Settings(map=str(site[0])))[0]
    with pytest.raises(UserError, match="no known place in the map"):
        save(pipeline, tmp_path)


def test_identical_aisles_are_told_apart_only_by_a_hint(tmp_path):
    def aisles(rng):
        world = World(rng, Driver(2.0).wait(0.5).straight(12).route(rng), lambda x, _: 0 * x)
        for x in np.arange(-60, 72, 3.0):
            for y in (-2, 2):
                world.place(props.box(1.5, 1, 3), (x, y))
        return world

    first, second = Simulator(aisles, 1, "none"), Simulator(aisles, 2, "none", 3.0, 2.0)
    save(drive(first, first.rig)[0], tmp_path)
    assert not len(drive(second, second.rig, Settings(map=str(tmp_path)))[0].trajectory()[0])
    pipeline = drive(second, second.rig, Settings(map=str(tmp_path), initial_pose=(5.2, 0.3, 0.1)))[0]
    assert errors(pipeline, second, np.eye(4))[0] < 0.05


def test_extending_clears_what_has_gone_and_keeps_what_was_painted(site, tmp_path):
    folder = shutil.copytree(site[0], tmp_path / "map")
    grid = maps(site[3])[1]
    van = se3.apply(site[1], np.array([[12, -2.75, 1.0]]))
    painted = np.array([[25.0, 1.0]])
    column, row = grid.cell(painted[0])
    with Image.open(folder / "map.pgm") as image:
        ImageDraw.Draw(image := image.convert("RGB")).circle(
            (column, image.height - 1 - row), 5, fill="black"
        )
    image.save(folder / "map.pgm", "PPM")
    beside_van = van[:, :2] + np.mgrid[-1:1:0.1, -0.1:0.15:0.1].reshape(2, -1).T
    assert (cells_at(grid, beside_van) == OCCUPIED).sum() > 15 and cells_at(grid, painted) == FREE

    simulator = Simulator(block(Driver(3.0).wait(1.5).straight(22).turn(-1.5, 3).straight(8)), 9, "none")
    save(
        pipeline := drive(
            simulator, simulator.rig, Settings(map=str(folder), extend=True), keep=lambda _: None
        )[0],
        folder,
    )
    assert errors(pipeline, simulator, site[1])[0] < 0.05
    grid = maps(Pipeline(settings=Settings(map=str(folder / "map.yaml"))))[1]
    assert (cells_at(grid, beside_van) == FREE).all() and cells_at(grid, painted) == OCCUPIED


def test_mistakes_with_a_saved_map_are_named(site, simulation, tmp_path):
    folder = shutil.copytree(site[0], tmp_path / "map")
    assert "would replace" in command("run", simulation / "bag", "--map", folder, "-o", folder).stderr
    Image.new("L", (10, 10)).save(folder / "map.pgm")
    for spoil, cause in (
        (None, "without resizing"),
        (lambda file: np.savez(file, version=3), "Upgrade"),
        (lambda file: np.savez(file, version=np.array(print)), "Cannot read"),
        (lambda file: file.unlink(), "holds no atlas"),
    ):
        if spoil:
            spoil(folder / "atlas.npz")
        with pytest.raises(UserError, match=cause):
            read_atlas(folder)


def test_export_as_ply(site, tmp_path):
    assert command("export", site[0], "-o", tmp_path / "map.ply").returncode == 0
    assert np.array_equal(read_points(tmp_path / "map.ply"), read_points(site[0] / "map.pcd"))
    assert "exists already" in command("export", site[0], "-o", tmp_path / "map.ply").stderr


def test_after_a_blackout_there_is_one_map_once_a_known_place_is_seen():
    simulator = Simulator(block(laps(1.25)), 1, "none")
    pipeline = drive(
        (scan for scan in list(simulator)[::2] if not 4 < scan.stamp - EPOCH < 14), simulator.rig
    )[0]
    results = pipeline.results()
    assert not results.atlas.unmerged() and results.atlas.graph.edges["is_closure"].any()
    assert ate(pipeline, simulator) < 0.05
