"""Every Jacobian against finite differences, and what the factors make of known motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aquila_slam.core import se3
from aquila_slam.core.calibration import Calibration
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import IMU_SAMPLE, RadarScan
from aquila_slam.core.tables import table
from aquila_slam.estimation.factors import lidar
from aquila_slam.estimation.factors.doppler import doppler_factors
from aquila_slam.estimation.factors.imu import Accelerometer, Gyro, preintegrated
from aquila_slam.estimation.factors.rolling import Grip, Rolling
from aquila_slam.estimation.factors.smoothness import Smoothness
from aquila_slam.estimation.factors.standstill import Standstill
from aquila_slam.estimation.factors.wheels import Wheels
from aquila_slam.estimation.state import BIASES, MOTION, SIZE, State
from aquila_slam.simulation.imu import GRAVITY
from aquila_slam.simulation.simulator import ImuMessage, Simulator
from aquila_slam.sync.mount_fit import Echoes, Path, shifted, terms_of
from aquila_slam.sync.returns import as_reported, placed

seeds, NUDGE, ELAPSED = st.integers(0, 10_000), 1e-6, 0.1


def random_pose(rng):
    return se3.from_parts(rng.normal(0, 1, 3), rng.normal(0, 1, 3))


def random_states(rng):
    motion = Motion(random_pose(rng), rng.normal(0, (3, 3, 3, 0.5, 0.5, 0.5)), rng.normal(0, 1, 3))
    biases = rng.normal(0, 0.05, SIZE)[BIASES] + np.r_[np.zeros(6), GRAVITY, np.zeros(5)]
    now = State(ELAPSED, motion.continued(ELAPSED), biases).plus(rng.normal(0, 0.02, SIZE))
    return State(0.0, motion, biases), now


def returns_of(azimuths, range_rates, mount, stamp=0.0):
    scan = RadarScan(stamp, np.full(len(azimuths), 10.0), azimuths, 0 * azimuths, range_rates)
    return placed(as_reported(scan), Calibration(mount), 0.0)


def random_factors(rng):
    stamps, mount, azimuths = np.arange(-0.01, 0.12, 0.005), random_pose(rng), rng.uniform(-0.7, 0.7, 6)
    readings = {name: rng.normal(0, 0.5, (len(stamps), 3)) for name in ("turn_rate", "force")}
    felt = preintegrated(table(IMU_SAMPLE, len(stamps), stamp=stamps, **readings), 0.0, ELAPSED)
    returns = returns_of(azimuths, -3 * np.cos(azimuths), mount, stamp=-0.03)
    return {
        "smoothness": Smoothness(rng.uniform(0.5, 3, 6), ELAPSED),
        "standstill": Standstill(),
        "wheels": Wheels(1.0, mount),
        "doppler": doppler_factors(returns, Calibration(mount, learnt=np.full(4, 0.02)), rng.normal(0, 1, 3))[
            0
        ],
        "ground": Rolling(mount),
        "grip": Grip(mount, rng.normal(0, 1, 6)),
        "gyro": Gyro(felt, rng.normal(0, 1, 3), is_steadied=True),
        "accelerometer": Accelerometer(felt, rng.normal(0, 0.5, 3)),
    }


@pytest.mark.parametrize("name", random_factors(np.random.default_rng(0)))
@settings(max_examples=10)
@given(seeds)
def test_jacobians_match_finite_differences(name, seed):
    rng = np.random.default_rng(seed)
    factor, states = random_factors(rng)[name], random_states(rng)
    jacobian = factor.linearize(*states).jacobian
    for which, axis in np.ndindex(2, SIZE):
        less, more = (
            factor.linearize(*(each.plus(step * (i == which)) for i, each in enumerate(states))).residuals
            for step in np.outer((-NUDGE, NUDGE), np.eye(SIZE)[axis])
        )
        column = jacobian[:, which, axis]
        assert np.allclose(
            column, (more - less) / (2 * NUDGE), rtol=0, atol=1e-4 * (1 + np.abs(column).max())
        )


@settings(max_examples=15)
@given(seeds, st.sampled_from([(1.0, 0.0), (0.0, 0.0), (-0.5, 0.05)]))
def test_the_lidars_jacobian_matches_finite_differences(seed, timing):
    """It is exact in the pose. In the rest it is of first order in the turn within a sweep, here up to 5%."""
    rng = np.random.default_rng(seed)
    normals = rng.normal(0, 1, (20, 3))
    pairs = table(
        lidar.CORRESPONDENCE,
        20,
        point=rng.normal(0, 10, (20, 3)),
        time=rng.uniform(-0.05, 0.05, 20),
        normal=normals / np.linalg.norm(normals, axis=1, keepdims=True),
        variance=rng.uniform(1e-4, 1e-2, 20),
    )
    motion = Motion(random_pose(rng), rng.uniform(-0.3, 0.3, 6), rng.normal(0, 1, 3), timing)

    def terms(step):
        return lidar.linearize(pairs, motion.plus(step), (0.0, 0.0), np.empty((0, 3)))[0]

    for axis, step in enumerate(NUDGE * np.eye(MOTION.stop)):
        row, expected = terms(0 * step)[axis], (terms(step) - terms(-step))[-1] / (2 * NUDGE)
        assert np.allclose(
            row, expected, rtol=0, atol=(1e-5 if axis < 6 else 0.05) * np.abs(row).max() + 1e-6
        )


def test_the_calibrations_jacobian_matches_finite_differences():
    stamps, rng = np.arange(0, 6, 0.1), np.random.default_rng(0)
    twists = np.outer(2 + 0.8 * stamps, np.eye(6)[0]) + (0, 0, 0, 0, 0, 0.4)
    path, azimuths = (
        Path.through(stamps, twists, stamps > -1, np.empty(0, IMU_SAMPLE)),
        rng.uniform(-0.7, 0.7, 9),
    )
    sight = np.c_[np.cos(azimuths), np.sin(azimuths), 0 * azimuths]
    echoes, mount = (
        Echoes(rng.uniform(2, 4, 9), sight, -3 * sight[:, 0], azimuths < 1),
        shifted(np.eye(4), [0.5, 0.1, 0.1]),
    )

    def terms(change):
        return terms_of(echoes, path, shifted(mount, change), change[3], in_step=False)

    expected = np.array([terms(step).error - terms(-step).error for step in NUDGE * np.eye(4)]).T / (
        2 * NUDGE
    )
    assert np.allclose(terms(np.zeros(4)).jacobian, expected, atol=1e-3)


def test_the_delays_jacobian_follows_the_jolts():
    stamps, felt = np.arange(0, 6, 0.1), np.arange(0, 6, 0.005)
    force = np.outer(np.sin(25 * felt), (4, 0, 0))
    imu = table(IMU_SAMPLE, len(felt), stamp=felt, force=force, turn_rate=0 * force, origin=0 * force)
    path = Path.through(stamps, np.outer(stamps > -1, 2 * np.eye(6)[0]), stamps > -1, imu)
    echoes = Echoes(
        np.linspace(2, 4, 30), np.tile((1.0, 0, 0), (30, 1)), np.full(30, -2.0), np.ones(30, bool)
    )
    less, terms, more = (terms_of(echoes, path, np.eye(4), delay, True) for delay in (-0.005, 0, 0.005))
    assert np.abs(terms.jacobian[:, 3]).max() > 3
    assert np.allclose(terms.jacobian[:, 3], (more.error - less.error) / 0.01, atol=0.05)


@given(speed=st.floats(1.5, 35), reversing=st.booleans(), seed=seeds)
def test_doppler_gives_the_speed_through_clutter(speed, reversing, seed):
    rng, speed = np.random.default_rng(seed), -speed if reversing else speed
    azimuths = np.r_[np.linspace(-0.6, 0.6, 6), rng.uniform(-0.7, 0.7, 3)]
    range_rates = np.r_[-speed * np.cos(azimuths[:6]), 0, 0, speed] + rng.normal(0, 0.05, 9)
    facing_left = se3.from_parts((0, 1, 0), (0, 0, np.pi / 2))
    (factor,) = doppler_factors(
        returns_of(azimuths, range_rates, facing_left), Calibration(facing_left), np.zeros(3)
    )
    assert factor.returns["index"].tolist() == list(range(6))
    assert np.allclose(factor.velocity(), (0, speed, 0), atol=0.25)


def test_a_true_motion_leaves_the_imu_little_to_explain():
    simulator = Simulator("meadow", 1, "none", start=6, duration=0.5, imu=True)
    records = [tuple(each.record()) for each in simulator.messages() if isinstance(each, ImuMessage)]
    samples, truth = np.array(records, IMU_SAMPLE), simulator.trajectory()

    def state(stamp):
        earlier, pose, later = truth.at(stamp + np.array([-0.005, 0, 0.005]))
        motion = Motion.steady(pose, se3.log(se3.between(earlier, later)) / 0.01)
        return State(stamp, motion, np.r_[np.zeros(6), GRAVITY, np.zeros(5)])

    before, now = state(samples["stamp"][20]), state(samples["stamp"][40])
    felt = preintegrated(samples, before.stamp, now.stamp)
    residuals = Accelerometer(felt, samples["origin"][0]).linearize(before, now).residuals
    misplaced = Accelerometer(felt, np.zeros(3)).linearize(before, now).residuals
    assert np.abs(residuals).max() < 12 < np.abs(misplaced).max() / 3
    assert np.abs(Gyro(felt, now.motion.twist[3:], False).linearize(before, now).residuals).max() < 4
