from dataclasses import replace

import numpy as np
import pytest
from helpers import ate, drive, remounted, scans_of

from aquila_slam.core import se3
from aquila_slam.core.records import Reading, Rig
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.simulation.world import World


def nothing(result):
    return None


def yard(driver):
    def make(rng):
        world = World(rng, driver.route(rng), lambda x, _: 0 * x)
        world.scatter(props.car, (25, 26), 6, 20)
        world.scatter(props.tree, (20, 21), 6, 25)
        world.scatter(lambda rng: props.building(rng, (5, 10)), (8, 9), 15, 30)
        return world

    return make


@pytest.fixture
def simulate(monkeypatch):
    def simulator(make_world, **options):
        monkeypatch.setitem(scenes.SCENES, "custom", make_world)
        return Simulator("custom", 5, **options)

    return simulator


@pytest.mark.parametrize(
    ("scene", "seed", "limit"),
    [
        ("crowd", 500, 0.0125),
        ("convoy", 500, 0.5),
        ("corridor", 500, 0.07),
        ("warehouse", 500, 0.03),
        ("ramps", 500, 0.03),
    ],
)
def test_whole_drives_meet_their_targets(scene, seed, limit):
    simulator = Simulator(scene, seed)
    assert ate(drive(simulator, simulator.rig, keep=nothing)[0], simulator) < limit


@pytest.mark.parametrize("radar", ["dense", "none"])
def test_a_flying_start_amid_traffic_that_keeps_pace(radar):
    simulator = Simulator("convoy", 501, radar, start=9, duration=5)
    assert ate(drive(simulator, simulator.rig)[0], simulator) < 0.1


def test_an_endless_corridor_is_reported_and_the_radar_carries_it(simulate):
    simulator = simulate(scenes.tunnel, duration=15)
    pipeline, estimates = drive(simulator, simulator.rig, keep=lambda result: result.estimate)
    assert ate(pipeline, simulator) < 0.1
    early, late = estimates[40], estimates[-1]
    (blind,) = late.blind_directions
    assert abs(late.motion.pose[0, :3] @ blind) > 0.99
    along, across = (late.covariance[:3, :3] @ axis @ axis for axis in late.motion.pose[:2, :3])
    assert along > 100 * across
    assert along > 2 * early.covariance[:3, :3].trace()


def test_a_sudden_fast_turn_on_the_spot(simulate):
    simulator = simulate(
        yard(Driver(2.0, response=0.3).straight(4).spin(2 * np.pi, 2.5).straight(4)), radar_kind="none"
    )
    stamps, poses = drive(simulator, simulator.rig)[0].trajectory()
    error = se3.log(
        se3.between(
            se3.between(poses[0], poses[-1]), se3.between(*simulator.trajectory().at(stamps[[0, -1]]))
        )
    )
    assert np.linalg.norm(error[:3]) < 0.03
    assert np.degrees(np.linalg.norm(error[3:])) < 0.3


def test_gaps_are_crossed(simulate):
    simulator = simulate(yard(Driver(2.0).straight(8).turn(1.5, 4).straight(8)), radar_kind="none")
    scans = scans_of(simulator)
    assert ate(drive(scans[:20] + scans[22:35] + scans[50:], simulator.rig)[0], simulator) < 0.03


@pytest.mark.parametrize("skewed", [True, False])
def test_inferred_times_are_kept_only_where_the_cloud_is_skewed(simulate, skewed):
    simulator = simulate(yard(Driver(5.0).straight(15).turn(1.5, 8).straight(15)), radar_kind="none")
    scans, truth = [], simulator.trajectory()
    for scan in scans_of(simulator):
        middle, xyz = scan.stamp + (scan.time.min() + scan.time.max()) / 2, scan.xyz
        if not skewed:
            poses = np.linalg.inv(truth.at(np.array([middle]))) @ truth.at(scan.stamp + scan.time)
            xyz = se3.apply_each(poses, xyz)
        scans.append(replace(scan, stamp=middle, xyz=xyz, time=None))
    pipeline, results = drive(scans, simulator.rig)
    assert results[-1].scan.segmented.sweep.time.any() == skewed
    assert ate(pipeline, simulator) < 0.05


def test_the_map_frame_is_the_first_base_pose_or_else_the_ground():
    simulator = Simulator("warehouse", 4, "none", duration=3)
    scans, rig = remounted(simulator, simulator.rig, (0.0, 0.0, 2.0))
    assert np.allclose(drive(scans, rig)[0].trajectory()[1][0], rig.T_base_lidar)
    first = drive(scans, Rig())[0].trajectory()[1][0]
    assert np.allclose(first[2], rig.T_base_lidar[2], atol=0.01)
    assert np.allclose(first[:2, 3], 0)


def with_aids(simulator, wheels=lambda speed, _: speed, gyro=lambda rate: rate):
    truth = simulator.trajectory()
    for message in simulator:
        for stamp in message.stamp - np.array([0.08, 0.05, 0.02]):
            twist = se3.log(se3.between(*truth.at(stamp + np.array([-0.01, 0.01])))) / 0.02
            speed = (se3.adjoint(simulator.rig.T_base_lidar) @ twist)[0]
            yield Reading(stamp, "wheels", np.array([wheels(speed, stamp - truth.stamps[0]), 0, 0]))
            yield Reading(stamp, "gyro", gyro(twist[3:]))
        yield message


def test_wheels_carry_an_endless_corridor_through_their_slip(simulate):
    simulator = simulate(scenes.tunnel, duration=15, radar_kind="none")
    messages = with_aids(simulator, wheels=lambda speed, time: speed + 2.0 * (6 < time < 7))
    assert ate(drive(messages, simulator.rig)[0], simulator) < 0.1


def test_wheels_and_a_gyro_that_are_wrong_do_no_harm():
    simulator = Simulator("crowd", 501, "none", start=26, duration=6)
    messages = with_aids(simulator, wheels=lambda speed, _: 0.6 * speed, gyro=np.degrees)
    assert ate(drive(messages, simulator.rig)[0], simulator) < 0.01
