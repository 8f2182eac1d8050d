from dataclasses import replace

import numpy as np
import pytest
from helpers import ate, drive, exhaustive, remounted, scans_of

from aquila_slam.core import se3
from aquila_slam.core.records import ImuSample, Rig, WheelSample
from aquila_slam.evaluation.trajectory import absolute_error
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.lidar import WORN, Lidar, even_beams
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
        exhaustive("crowd", 500, 0.0125),
        ("convoy", 500, 0.125),
        ("corridor", 500, 0.07),
        exhaustive("warehouse", 500, 0.03),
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
    late = estimates[-1]
    (blind,) = late.blind_directions
    assert abs(late.motion.pose[0, :3] @ blind) > 0.99
    along, across = (late.covariance[:3, :3] @ axis @ axis for axis in late.motion.pose[:2, :3])
    assert along > 100 * across


def test_the_covariance_grows_along_an_endless_corridor(simulate):
    """At a steady speed. In pulling away, the radar's unknown delay would add more than the drift."""
    simulator = simulate(scenes.tunnel, start=4, duration=15)
    estimates = drive(simulator, simulator.rig, keep=lambda result: result.estimate)[1]
    early, late = (estimates[index].covariance[:3, :3].trace() for index in (40, -1))
    assert late > 2 * early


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


def test_scans_lost_in_a_turn_with_no_times_to_say_so(simulate):
    simulator = simulate(yard(Driver(4.0).straight(8).turn(2.5, 5).straight(8)), radar_kind="none")
    scans = scans_of(simulator)
    kept = np.flatnonzero(np.arange(len(scans)) % 20 < 16)
    evenly = [replace(scans[index], stamp=scan.stamp) for index, scan in zip(kept, scans, strict=False)]
    stamps, poses = drive(evenly, simulator.rig)[0].trajectory()
    assert len(poses) == len(kept)
    assert (
        absolute_error(poses, simulator.trajectory().at(stamps + (kept - np.arange(len(kept))) / 10)) < 0.03
    )


@pytest.mark.parametrize(("scene", "limit"), [("crowd", 0.0125), ("tunnel", 0.1)])
@pytest.mark.parametrize("course", [np.pi / 2, np.pi], ids=["sideways", "backwards"])
def test_a_robot_that_does_not_face_the_way_it_drives(scene, limit, course):
    simulator = Simulator(scene, 5, duration=10)
    rig = simulator.rig
    turned = Rig(se3.from_parts((0, 0, 0), (0, 0, course)) @ rig.T_base_lidar, rig.T_lidar_radar)
    assert ate(drive(simulator, turned, keep=nothing)[0], simulator) < limit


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
    assert results[-1].estimate.motion.timing[0] == pytest.approx(float(skewed), abs=0.02)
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
            yield WheelSample(stamp, wheels(speed, stamp - truth.stamps[0]))
            yield ImuSample(stamp, gyro(twist[3:]), np.zeros(3), np.zeros(3))
        yield message


def test_wheels_carry_an_endless_corridor_through_their_slip(simulate):
    simulator = simulate(scenes.tunnel, duration=15, radar_kind="none")
    messages = with_aids(simulator, wheels=lambda speed, time: speed + 2.0 * (6 < time < 7))
    assert ate(drive(messages, simulator.rig)[0], simulator) < 0.1


def test_wheels_and_a_gyro_that_are_wrong_do_no_harm():
    simulator = Simulator("crowd", 501, "none", start=26, duration=6)
    messages = with_aids(simulator, wheels=lambda speed, _: 0.6 * speed, gyro=np.degrees)
    assert ate(drive(messages, simulator.rig)[0], simulator) < 0.01


def town_corner():
    return yard(Driver(8.0, response=1.5).straight(30).turn(1.5, 12).straight(30))


def test_a_turn_stored_as_kitti_stores_it_does_not_drift():
    """With every other scan left out, the order of the points belies both the sweep and its length."""
    simulator = Simulator(
        town_corner(), 5, "none", lidar=replace(WORN, elevations=even_beams(32), by_ring=True)
    )
    pipeline, results = drive(scans_of(simulator)[::2], simulator.rig)
    stamps, poses = pipeline.trajectory()
    error = se3.between(
        se3.between(*poses[[0, -1]]), se3.between(*simulator.trajectory().at(stamps[[0, -1]]))
    )
    assert abs(np.degrees(se3.log(error)[5])) < 0.1
    assert ate(pipeline, simulator) < 0.06
    assert results[-1].estimate.motion.timing == pytest.approx((-0.5, 0.05), abs=0.01)


@pytest.mark.parametrize("timed", [True, False])
def test_two_scans_a_second_through_sharp_turns(timed):
    driver = Driver(2.5, response=0.4).straight(6).turn(2.0, 2).straight(5).spin(-2.5, 1.5).straight(6)
    simulator = Simulator(yard(driver), 5, "none")
    scans = [
        scan if timed else replace(scan, stamp=scan.stamp + scan.time.mean(), time=None)
        for scan in scans_of(simulator)[::5]
    ]
    pipeline = drive(scans, simulator.rig)[0]
    assert len(pipeline.trajectory()[0]) == len(scans)
    assert ate(pipeline, simulator) < 0.05


def test_a_thin_cloud_with_no_rings():
    simulator = Simulator(
        "still", 5, "none", start=20, duration=8, lidar=Lidar(np.radians(np.linspace(-20, 40, 96)))
    )
    rng, scans = np.random.default_rng(0), []
    for scan in scans_of(simulator):
        kept = np.sort(rng.choice(len(scan.xyz), 3000, replace=False))
        scans.append(replace(scan, xyz=scan.xyz[kept], time=scan.time[kept], ring=None, intensity=None))
    pipeline = drive(scans, simulator.rig)[0]
    assert pipeline.results().quality() == "good" and ate(pipeline, simulator) < 0.03


@pytest.mark.parametrize(("scene", "seed"), [("crowd", 1), exhaustive("crowd", 2), ("warehouse", 3)])
def test_a_lidar_on_its_side(scene, seed):
    simulator = Simulator(scene, seed, duration=15, lidar=Lidar(roll=np.pi / 2))
    pipeline = drive(simulator, simulator.rig, keep=nothing)[0]
    assert len(pipeline.trajectory()[0]) == simulator.scan_count
    assert ate(pipeline, simulator) < 0.05


@pytest.mark.exhaustive
def test_an_imu_steadies_a_rough_ride_and_times_the_radar():
    simulator = Simulator("meadow", 1, lidar=WORN, imu=True)
    messages = list(simulator)
    aided, alone = (
        drive(each, simulator.rig, keep=nothing)[0]
        for each in (messages, [each for each in messages if not isinstance(each, ImuSample)])
    )
    assert ate(aided, simulator) < min(0.02, ate(alone, simulator))
    assert aided.logbook.calibration.delay == pytest.approx(simulator.radar.delay, abs=0.005)


def share_of_scans_that_use_the_imu(force_scale):
    simulator = Simulator("meadow", 2, "none", start=4, duration=2, imu=True)
    messages = (
        each._replace(force=force_scale * each.force) if isinstance(each, ImuSample) else each
        for each in simulator
    )
    return np.mean(drive(messages, simulator.rig, keep=lambda result: result.scan.trusts_imu)[1])


def test_an_accelerometer_in_the_wrong_unit_is_left_out():
    assert share_of_scans_that_use_the_imu(1 / 9.81) == 0


def test_an_imu_is_used_from_a_flying_start_on_rough_ground():
    assert share_of_scans_that_use_the_imu(1) > 0.7
