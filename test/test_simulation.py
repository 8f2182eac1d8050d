import numpy as np
import pytest
from helpers import scans_of

from aquila_slam.core import se3
from aquila_slam.core.records import TargetClass
from aquila_slam.simulation.scenes import SCENES
from aquila_slam.simulation.shapes import (
    GROUND,
    NOTHING,
    SHAPE,
    Kind,
    Rays,
    Terrain,
    cast,
    ground_height,
    shape,
)
from aquila_slam.simulation.simulator import LidarMessage, RadarMessage, Simulator


def test_rays_meet_each_solid_where_geometry_says():
    solids = [
        shape(Kind.BOX, (10, 0, 0), (2, 2, 2), yaw=np.pi / 4),
        shape(Kind.CYLINDER, (0, 5, 0), (1, 1, 2)),
        shape(Kind.ELLIPSOID, (-7, 0, 0), (4, 1, 2)),
    ]
    directions = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -0.8, -0.6), (0, -1, 0)])
    rays = Rays(np.tile((0.0, 0.0, 1.0), (5, 1)), directions, np.zeros(5), np.ones(5))
    lengths, met = cast(
        np.array(solids, SHAPE), Terrain(np.zeros((2, 2)), (0.0, 0.0), 1.0, 0.0, 0.0), rays, 50.0
    )
    assert list(met) == [0, 1, 2, GROUND, NOTHING]
    assert np.allclose(lengths, [10 - np.sqrt(2), 4.5, 5, 1 / 0.6, 50])


@pytest.mark.parametrize("scene", SCENES)
def test_a_seed_fixes_a_scene_and_another_changes_it(scene):
    first, again, other = (scans_of(Simulator(scene, seed, duration=0.2))[0].xyz for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first[:1000], other[:1000])


def test_the_lidar_keeps_a_vlp16s_timing_and_agrees_with_the_truth():
    simulator = Simulator("ramps", 1, start=10, duration=0.3)
    first, second = (message for message in simulator.messages() if isinstance(message, LidarMessage))
    assert 1 / (second.stamp - first.stamp) == pytest.approx(9.915, abs=0.001)
    assert (first.points["time"].min(), first.points["time"].max()) == pytest.approx(
        (-0.0995, 0.0013), abs=2e-4
    )
    poses = simulator.trajectory().at(first.stamp + first.points["time"].astype(float))
    xyz = np.c_[first.points["x"], first.points["y"], first.points["z"]]
    places = se3.apply_each(poses, xyz)
    assert (
        np.abs(places[:, 2] - ground_height(simulator.world.terrain, places) - first.truth["height"]).max()
        < 0.04
    )


@pytest.mark.parametrize(("kind", "fewest", "most"), [("dense", 10, 20), ("sparse", 3, 6)])
def test_the_radar_runs_at_20_hz_with_ghosts(kind, fewest, most):
    scans = [each for each in Simulator("crowd", 1, kind, 10, 4).messages() if isinstance(each, RadarMessage)]
    targets = np.concatenate([scan.targets for scan in scans])
    assert np.allclose(np.diff([scan.arrival for scan in scans]), 0.05, atol=1e-5)
    assert fewest < len(targets) / len(scans) < most
    assert 0.15 < (targets["class"] == TargetClass.GHOST).mean() < 0.5
