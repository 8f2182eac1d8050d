"""The radar's mount, delay and signs, against the simulator's truth."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from helpers import ate, command, drive

from aquila_slam import Pipeline, Settings, UserError
from aquila_slam.core import se3
from aquila_slam.core.calibration import Unknown
from aquila_slam.core.records import RadarScan, Rig
from aquila_slam.inputs.calibration_file import described, read_calibration, write_calibration
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.simulation.world import World
from aquila_slam.sync.mount_fit import shifted

LATE = 0.1  # s


def simulated(driver):
    def make(rng):
        world = World(rng, driver.route(rng), lambda x, _: 0 * x)
        world.scatter(props.pole, (40, 41), 2.5, 12)
        world.scatter(props.car, (20, 21), 5, 14)
        world.scatter(props.van, (8, 9), 8, 18)
        return world

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(scenes.SCENES, "yard", make)
        simulator = Simulator("yard", 601)
    return simulator, list(simulator)


@pytest.fixture(scope="module")
def slalom():
    driver = Driver(2.0, response=0.7).wait(0.5)
    for side in (1, -1, 1):
        driver.straight(5).turn(side * 1.5, 2.5).straight(3).wait(1.0)
    return simulated(driver)


def altered(messages, **changes):
    def alter(scan):
        return replace(scan, **{name: change(getattr(scan, name)) for name, change in changes.items()})

    return [alter(each) if isinstance(each, RadarScan) else each for each in messages]


def calibrated(simulator, messages):
    """From 5 degrees, 20 cm and 100 ms wrong. Returns the result, and its errors."""
    true = simulator.true_calibration()
    pipeline = Pipeline(
        Rig(simulator.rig.T_base_lidar, shifted(true.T_lidar_radar, [0.14, -0.14, np.radians(5)]))
    )
    for message in altered(messages, stamp=lambda stamp: stamp - true.delay + LATE):
        pipeline.segment(message)
    found = pipeline.synchronizer.calibration
    return found, np.abs(
        np.r_[se3.log(se3.between(true.T_lidar_radar, found.T_lidar_radar))[[0, 1, 5]], found.delay - LATE]
    )


@pytest.mark.parametrize("signs", [(1, 1), (-1, -1)])
def test_turns_and_stops_reveal_everything(slalom, signs, tmp_path):
    simulator, messages = slalom
    found, errors = calibrated(
        simulator, altered(messages, azimuth=lambda a: signs[0] * a, range_rate=lambda r: signs[1] * r)
    )
    assert tuple(found.signs) == signs
    assert found.estimated.all()
    assert (errors < (0.03, 0.03, np.radians(0.3), 0.01)).all()
    assert (errors < 3 * found.deviations).all()

    write_calibration(tmp_path / "calibration.yaml", found)
    settings = Settings(calibration=str(tmp_path))
    loaded = Pipeline(simulator.rig, settings).synchronizer.calibration
    assert np.allclose(loaded.T_lidar_radar, found.T_lidar_radar, atol=5e-3)
    assert described(loaded) == described(found)


def test_a_straight_drive_leaves_the_position_as_given_and_says_so():
    found, errors = calibrated(*simulated(Driver(2.0).straight(20)))
    assert errors[Unknown.YAW] < np.radians(0.4)
    assert np.allclose(errors[[Unknown.X, Unknown.Y, Unknown.DELAY]], (0.14, 0.14, LATE), atol=0.002)
    advice = described(found).not_revealed
    assert set(advice) == {"x", "y", "z", "delay"}
    assert "turn" in advice["x"] and "stop" in advice["delay"]


def test_a_crowd_in_the_way_costs_nothing_that_was_learnt(slalom):
    simulator, messages = slalom
    end = messages[-1].stamp
    blocked = [
        replace(each, range_rate=each.range_rate - 1.0)
        if isinstance(each, RadarScan) and end - 7 < each.stamp < end - 4
        else each
        for each in messages
    ]
    clear, crowded = (
        drive(each, simulator.rig, keep=lambda _: None)[0].logbook for each in (messages, blocked)
    )
    assert crowded.radar_set_aside > 0
    assert (crowded.calibration.deviations < 1.5 * clear.calibration.deviations).all()
    assert abs(crowded.calibration.delay - simulator.radar.delay) < 0.01


@pytest.mark.parametrize(("seed", "radar", "start"), [(69, "sparse", 12), (70, "dense", 0)])
def test_a_convoy_that_fills_the_view_does_not_turn_the_radar(seed, radar, start):
    simulator = Simulator("convoy", seed, radar, start, duration=10)
    found = drive(simulator, simulator.rig, keep=lambda _: None)[0].logbook.calibration
    assert abs(found.yaw - simulator.true_calibration().yaw) < np.radians(4)


def test_a_radar_that_disagrees_is_set_aside(slalom):
    simulator, messages = slalom
    pipeline, _ = drive(
        altered(messages, range_rate=lambda rate: 1.4 * rate), simulator.rig, keep=lambda _: None
    )
    assert pipeline.logbook.radar_set_aside > 0.7 * simulator.scan_count
    assert ate(pipeline, simulator) < 0.015


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("radar: {x: 1, y: 0, z: 0, yaw: 90}", "yaw cannot be 90"),
        ("radar: {x: 1, y: 0, z: 0, yw: 0}", "Did you mean yaw"),
        ("radar: {x: 1, y: 0, yaw: 0}", "z is missing"),
        ("version: 2", "Upgrade"),
        ("", "radar is missing"),
    ],
)
def test_mistakes_in_a_typed_file_are_named(tmp_path, text, cause):
    (tmp_path / "typed.yaml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_calibration(tmp_path / "typed.yaml", None)


def test_the_command_writes_a_file_that_run_loads(simulation, tmp_path):
    said = command("calibrate", simulation / "bag", "-o", tmp_path / "radar.yaml").stdout
    assert "azimuth is as reported" in said and "turn on the spot" in said
    found = yaml.safe_load((tmp_path / "radar.yaml").read_text())
    found["radar"]["z"] = 0.123
    (tmp_path / "radar.yaml").write_text(yaml.safe_dump(found))
    command("run", simulation / "bag", "-o", tmp_path / "out", "--calibration", tmp_path / "radar.yaml")
    assert yaml.safe_load((tmp_path / "out" / "calibration.yaml").read_text())["radar"]["z"] == pytest.approx(
        0.123, abs=0.01
    )

    (tmp_path / "notes.yaml").write_text("mine: true")
    assert "in the way" in command("calibrate", simulation / "bag", "-o", tmp_path / "notes.yaml").stderr
