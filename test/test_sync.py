from dataclasses import replace

import numpy as np
import pytest
from helpers import scans_of

from aquila_slam import Settings
from aquila_slam.core import se3
from aquila_slam.core.records import RadarScan, Rig
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.sync.stage import Synchronizer, UnusableScan

RADAR_ON_THE_LEFT = Rig(T_lidar_radar=se3.from_parts((0, 1, -0.5), (0, 0, np.pi / 2)))


@pytest.fixture(scope="module")
def scan():
    return scans_of(Simulator("warehouse", 3, "none", start=5, duration=0.2))[0]


def synced(scan):
    return Synchronizer(Settings(), Rig()).process(scan)


def radar_scan(stamp, azimuths, range_rates):
    count = len(azimuths)
    return RadarScan(stamp, np.full(count, 10.0), np.array(azimuths), np.zeros(count), np.array(range_rates))


def test_either_stamp_convention_gives_the_same_sweep(scan):
    start = scan.time.min()
    last, first = synced(scan), synced(replace(scan, stamp=scan.stamp + start, time=scan.time - start))
    assert last.stamp == pytest.approx(first.stamp, abs=1e-6)
    assert np.allclose(last.sweep.time, first.sweep.time, atol=1e-6)


@pytest.mark.parametrize("order", ["firing", "rings", "shuffled"])
def test_beams_are_found_without_a_ring_field(scan, order):
    rows = {
        "firing": np.arange(len(scan.xyz)),
        "rings": np.argsort(-scan.ring, kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(scan.xyz)),
    }[order]
    result = synced(replace(scan, xyz=scan.xyz[rows], ring=None))
    assert np.array_equal(result.sweep.beam, scan.ring[rows][result.usable])


def test_times_are_inferred_from_firing_order(scan):
    assert np.allclose(synced(replace(scan, time=None)).sweep.time, synced(scan).sweep.time, atol=0.001)


def test_unusable_points_are_left_out(scan):
    xyz = scan.xyz.copy()
    xyz[:4] = np.array([np.nan, np.inf, 0, 1e30])[:, None]
    assert np.array_equal(
        np.flatnonzero(synced(scan).usable != synced(replace(scan, xyz=xyz)).usable), range(4)
    )


def test_empty_and_repeated_scans_are_refused(scan):
    synchronizer = Synchronizer(Settings(), Rig())
    synchronizer.process(scan)
    with pytest.raises(UnusableScan, match="no later"):
        synchronizer.process(scan)
    with pytest.raises(UnusableScan, match="usable points"):
        synchronizer.process(replace(scan, stamp=scan.stamp + 1, xyz=np.zeros_like(scan.xyz)))


def test_returns_go_with_their_scan_in_its_frame(scan):
    synchronizer, middle = Synchronizer(Settings(), RADAR_ON_THE_LEFT), synced(scan).stamp
    for offset in (0.02, 0.12):
        synchronizer.add(radar_scan(middle + offset, [0.0], [0.0]))
    for later in (0.0, 0.1):
        (echo,) = synchronizer.process(replace(scan, stamp=scan.stamp + later)).radar
        assert echo["time"] == pytest.approx(0.02, abs=1e-5)
        assert np.allclose(echo["origin"] + echo["range"] * echo["direction"], (0, 11, -0.5))
