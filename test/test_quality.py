"""A run knows when it is wrong, says so, and starts again."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import ate, command, drive, scans_of
from hypothesis import given
from hypothesis import strategies as st

from aquila_slam import Settings, save
from aquila_slam.core import se3
from aquila_slam.core.records import Support
from aquila_slam.core.support_log import SupportLog
from aquila_slam.estimation.gate import FEW
from aquila_slam.mapping.stage import PATIENCE
from aquila_slam.outputs.keeper import MapKeeper
from aquila_slam.simulation.simulator import EPOCH, Simulator


@pytest.fixture(scope="module")
def street():
    return scans_of(Simulator("still", 3, "none", start=5, duration=40))[::8]


def folder_of(scans, folder):
    folder.mkdir()
    for number, scan in enumerate(scans):
        np.save(folder / f"{number}.npy", scan.xyz)
    return folder


def shuffled(scans):
    order = np.random.default_rng(0).permutation(len(scans))
    return [replace(scans[index], stamp=number / 10) for number, index in enumerate(order)]


def test_shuffled_scans_fail_and_displace_no_better_map(street, simulation, tmp_path):
    good = command("run", simulation / "bag", "-o", out := tmp_path / "out")
    assert good.returncode == 0 and "Quality: good" in good.stdout
    before = {file: file.read_bytes() for file in out.iterdir() if file.is_file()}

    bad = command("run", folder_of(shuffled(street), tmp_path / "scans"), "-o", out)
    assert bad.returncode == 3 and "Quality: failed" in bad.stdout and "failed/report.html" in bad.stdout
    assert {file: file.read_bytes() for file in out.iterdir() if file.is_file()} == before
    summary = json.loads((out / "failed" / "summary.json").read_text())
    assert summary["quality"] == "failed" and "lost" in summary["problems"][0]
    assert summary["distance"] < 10
    assert "Quality: failed" in (out / "failed" / "report.html").read_text()
    assert command("run", simulation / "bag", tmp_path / "scans", "-o", tmp_path / "both").returncode == 3


def test_a_failed_checkpoint_does_not_cost_yesterdays_map(street, tmp_path):
    today = Simulator("still", 3, "none", duration=1)
    save(drive(today, today.rig)[0], tmp_path)
    yesterday, keeper = (tmp_path / "map.pcd").read_bytes(), MapKeeper(tmp_path, Settings())
    lost = drive(shuffled(street)[:12])[0]
    assert keeper.save(lost.results(), {}).folder == tmp_path / "failed"
    recovered = drive(replace(scan, stamp=number / 5) for number, scan in enumerate(scans_of(today)))[0]
    assert keeper.save(recovered.results(), {}).folder == tmp_path
    assert [file.read_bytes() for file in tmp_path.glob("earlier/*/map.pcd")] == [yesterday]


def test_an_endless_corridor_with_nothing_to_measure_speed_fails():
    simulator = Simulator("tunnel", 5, "none", duration=6)
    results = drive(simulator, simulator.rig)[0].results()
    assert results.quality() == "failed"
    assert "guessed" in results.problems()[0]


def test_a_radar_that_falls_silent_there_degrades_that_stretch():
    simulator = Simulator("tunnel", 5, duration=12)
    messages = [each for each in simulator if hasattr(each, "xyz") or not 5 < each.stamp - EPOCH < 8]
    results = drive(messages, simulator.rig)[0].results()
    assert results.quality() == "degraded"
    (problem,) = results.problems()
    start, end = (float(word) for word in problem.split() if word[0].isdigit())
    assert 5 < start < 6.5 and 7.5 < end < 8.5


def test_after_a_loss_it_maps_a_new_segment_and_joins_no_path_to_it(tmp_path):
    here = Simulator("crowd", 702, "none", start=5, duration=4)
    elsewhere = Simulator("warehouse", 702, "none", start=16, duration=7)
    pipeline = drive([*here, *elsewhere], here.rig)[0]
    summary, (stamps, poses) = save(pipeline, tmp_path), pipeline.trajectory()
    assert summary["quality"] == "degraded"
    assert "lost" in summary["problems"][0] and "new segment" in summary["problems"][1]
    later = stamps > EPOCH + 16
    assert later.sum() == elsewhere.scan_count - FEW - PATIENCE
    true_step = se3.between(*elsewhere.trajectory().at(stamps[later][[0, -1]]))
    assert np.allclose(se3.between(*poses[later][[0, -1]]), true_step, atol=0.02)
    assert pipeline.mapper.atlas().linked == pipeline.mapper.atlas().unmerged() == [1]


def test_a_few_foreign_scans_get_no_pose_and_cost_nothing_else():
    simulator = Simulator("crowd", 702, "none", start=5, duration=5)
    scans, foreign = scans_of(simulator), scans_of(Simulator("warehouse", 1, "none", duration=0.4))
    scans[20:23] = [replace(other, stamp=own.stamp) for own, other in zip(scans[20:], foreign, strict=False)]
    pipeline = drive(scans, simulator.rig)[0]
    assert len(pipeline.trajectory()[0]) == len(scans) - 3
    assert pipeline.results().quality() == "degraded" and ate(pipeline, simulator) < 0.01


@given(st.lists(st.sampled_from(list(Support)), min_size=1, max_size=30))
def test_the_verdict_and_the_problems_agree(supports):
    log = SupportLog()
    for number, support in enumerate(supports):
        log.add(number, support)
    assert (log.quality() == "failed") == (supports.count(Support.HELD) < len(supports) / 2)
    assert (log.quality() == "good") == (log.problems() == [])
    assert Support.GUESSED not in supports or log.quality() != "good"
