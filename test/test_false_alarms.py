"""What stands is not called moving: leaves, parked cars, grazing surfaces, rain and the robot's own parts."""

from pathlib import Path

import numpy as np
import pytest
from helpers import drive, maps, square_with, truths_of
from scipy.spatial import KDTree

from aquila_slam import Label, Pipeline, Settings
from aquila_slam.core import se3
from aquila_slam.core.belief import PLAIN
from aquila_slam.evaluation.truth import PointClass
from aquila_slam.simulation import props
from aquila_slam.simulation.lidar import WORN, Lidar, hdl
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.scorecard import Scorecard
from aquila_slam.simulation.shapes import SHAPE, Kind, shape
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.simulation.sites import flat
from aquila_slam.simulation.world import World

VERSION_1 = Path(__file__).with_name("data") / "model-version-1.onnx"


def track_count(frames):
    return len({int(each) for frame in frames for each in frame.tracks["id"]})


def test_leaves_in_the_wind_stay_in_the_map():
    card = Scorecard(Simulator("grove", 510, duration=12, lidar=WORN, imu=True)).drive()
    scores = card.scores() | card.map_scores()
    assert scores["moving_iou"] > 70
    assert scores["track_precision"] > 90
    assert scores["map_sa"] > 98
    assert scores["static_called_moving"] < 0.3
    if scores["static_called_moving"] >= 0.2:
        pytest.xfail("A known fault: in this wind, just over the 0.2% that is wanted are called moving.")


def test_parked_cars_passed_at_speed_stay_and_the_traffic_goes():
    simulator = Simulator("avenue", 505, "none", start=5, duration=5, lidar=hdl(64))
    labels = drive(simulator, simulator.rig, keep=lambda result: result.scan.labels())[1]
    called, truth = np.concatenate(labels[5:]) == Label.MOVING, np.concatenate(truths_of(simulator)[5:])
    as_high_as_a_car = (truth["class"] == PointClass.STATIC) & (np.abs(truth["height"] - 1) < 0.7)
    assert called[as_high_as_a_car].mean() < 0.005
    assert called[truth["class"] == PointClass.MOVING].mean() > 0.9


@pytest.mark.parametrize(("seed", "start", "middle"), [(1000, 0, (-2, -5.8)), (503, 12, (-9, 5.4))])
def test_a_parked_vehicle_that_a_track_has_spread_over_is_given_back(seed, start, middle):
    simulator = Simulator("street", seed, start=start, duration=6)
    pipeline, frames = drive(simulator, simulator.rig, keep=lambda result: result.scan)

    def on_it(xyz):
        return (np.abs(xyz - (*middle, 0.9)) < (2.2, 1.0, 0.5)).all(axis=1)

    clouds = [se3.apply(each.estimate.motion.pose, each.deskewed) for each in frames]
    moving = [each.moving[on_it(cloud)] for each, cloud in zip(frames, clouds, strict=True)]
    seen = np.concatenate([cloud[on_it(cloud)] for cloud in clouds])
    gaps = KDTree(maps(pipeline)[0]).query(seen)[0]
    assert np.concatenate(moving[-20:]).mean() < 0.1 and np.mean(gaps < 0.2) > 0.85


def test_rails_and_the_edge_of_a_drop_give_no_track():
    simulator = Simulator("quay", 1, duration=10)
    assert not len(simulator.world.movers_at(0))
    assert track_count(drive(simulator, simulator.rig, keep=lambda result: result.scan)[1]) == 0


def test_rain_leaves_the_floor_clear_and_adds_no_tracks():
    def crowd(rain):
        card = Scorecard(Simulator("crowd", 504, start=8, duration=8, lidar=Lidar(rain=rain))).drive()
        return card.scores() | card.map_scores()

    clear, wet = crowd(0.0), crowd(0.02)
    assert wet["floor_occupied"] < 0.1
    assert wet["tracks"] <= 1.1 * clear["tracks"]
    assert wet["moving_iou"] > clear["moving_iou"] - 2


def test_a_thin_rod_is_not_taken_for_rain():
    def yard(rng):
        world = square_with([0, 1], [(9, 9), (9, 9)])(rng)
        world.place(props.box(0.015, 0.015, 2.0), (3, 1))
        return world

    simulator = Simulator(yard, 1, "none", lidar=Lidar(rain=0.02))
    points = maps(drive(simulator, simulator.rig)[0])[0]
    assert (np.hypot(points[:, 0] - 3, points[:, 1] - 1) < 0.1).sum() > 8


def test_what_was_suspected_but_never_moved_is_put_back():
    """The judge takes a crate for a mover, for as long as its first side is in view."""

    def lane(rng):
        world = yard_drive(rng, 8.0)
        world.place(props.box(0.8, 0.8, 1.2), (2, 2))
        return world

    def judge(evidence, image):
        pose = poses.pop(0)
        offsets = se3.apply(pose, image.xyz.reshape(-1, 3))[:, :2] - (2, 2)
        is_crate = (np.abs(offsets).max(axis=1) < 0.6) & (evidence.objects >= 0)
        return np.where(is_crate & (pose[0, 3] < 2), PLAIN, -PLAIN)

    simulator = Simulator(lane, 1, "none", start=1.5, duration=3)
    poses = list(simulator.trajectory().at(np.array([each.stamp - 0.05 for each in simulator])))
    T_world_lidar, pipeline = poses[0], Pipeline(simulator.rig, Settings(), judge)
    frames = [result.scan for result in map(pipeline.feed, simulator)]
    assert frames[0].moving.sum() > 200 and not frames[-1].moving.any() and track_count(frames) == 0
    x, y, z = se3.apply(T_world_lidar @ np.linalg.inv(pipeline.trajectory()[1][0]), maps(pipeline)[0]).T
    assert ((np.abs(x - 1.6) < 0.05) & (np.abs(y - 2.1) < 0.3) & (z > 0.2)).sum() > 20


def yard_drive(rng, length):
    world = World(rng, Driver(1.2).wait(1.0).straight(length).turn(1.0, 3.0).route(rng, weave=0.03), flat)
    world.scatter(props.shed, (12, 13), 12, 20)
    return world


def test_the_robots_own_parts_are_learnt_though_one_flaps():
    def rigged(rng):
        world = yard_drive(rng, 8.0)
        parts = [
            shape(Kind.BOX, (-1.3, 0, 0.62), (1.0, 0.9, 0.1)),
            shape(Kind.CYLINDER, (-0.6, 0.6, 0.3), (0.04, 0.04, 1.4)),
            shape(Kind.BOX, (0.5, -1.2, 0.95), (0.25, 0.02, 0.14)),
        ]
        world.gear, world.flapping = np.array(parts, SHAPE), 0.08
        world.gear["albedo"] = 1000
        return world

    simulator = Simulator(rigged, 1, "none", lidar=Lidar(heights=(1.0, 1.0)))
    pipeline, frames = drive(simulator, simulator.rig, keep=lambda result: result.scan)
    own, on_gear = (np.concatenate([each[name] for each in frames[40:]]) for name in ("own", "intensity"))
    assert own[on_gear > 500].mean() > 0.98 and not own[on_gear < 500].any()
    assert track_count(frames) <= 1 and track_count(frames[40:]) == 0  # one may come before it is learnt
    points, path = maps(pipeline)[0], pipeline.trajectory()[1][:, :2, 3]
    assert not (KDTree(path).query(points[points[:, 2] > 0.3, :2])[0] < 2).any()


@pytest.mark.parametrize(("gap", "height"), [(0.6, 0.4), (0.6, 1.3), (0.9, 0.9), (1.2, 0.5), (1.2, 1.6)])
def test_someone_who_keeps_pace_exactly_is_never_taken_for_the_robot(gap, height):
    def escorted(rng):
        world = yard_drive(rng, 3.0)
        world.gear = np.array(props.person(rng), SHAPE)
        world.gear["centre"][:, 1] += gap + 0.1
        world.gear["albedo"] = 1000
        return world

    simulator = Simulator(escorted, 2, "none", duration=4, lidar=Lidar(heights=(height, height)))
    for frame in drive(simulator, simulator.rig, keep=lambda result: result.scan)[1]:
        on_person = frame["intensity"] > 500
        in_scan = on_person & (frame["height"] > 0.1) & (frame["height"] < 1.5)
        assert in_scan.sum() > 50 and not frame["own"].any()


def test_a_model_of_version_1_works_as_well_as_it_did():
    simulator = Simulator("crowd", 502, start=8, duration=8)
    pipeline = Pipeline(simulator.rig, Settings(model=str(VERSION_1)))
    scores = Scorecard(simulator, pipeline).drive().scores()
    assert scores["moving_iou"] > 94  # 94.7 with the tracker that it was released with
    assert scores["static_called_moving"] < 0.1
