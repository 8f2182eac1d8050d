import csv
import json
import shutil

import numpy as np
import pytest
from helpers import assert_refused, command, contents, scans_of

from aquila_slam import open_recording


@pytest.fixture(scope="module")
def output(simulation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "[bold]new folder"
    result = command("run", simulation / "bag", "-o", folder, "--labels")
    assert result.returncode == 0, result.stderr
    for said in ("/velodyne_points", "/radar/scan", "100%", "Mapped 39 of 39 scans", str(folder)):
        assert said in result.stdout
    return folder


@pytest.fixture
def scans(simulation, tmp_path):
    """A KITTI folder."""
    (tmp_path / "scans").mkdir()
    for number, scan in enumerate(scans_of(open_recording(simulation / "bag"))[:6]):
        np.c_[scan.xyz, scan.intensity].tofile(tmp_path / "scans" / f"{number}.bin")
    return tmp_path / "scans"


def test_a_simulated_bag_is_mapped_and_scored(simulation, output):
    scores = json.loads(command("evaluate", output, simulation, "--json").stdout)
    assert scores["ate"] < 0.01
    assert scores["moving_iou"] > 75
    assert scores["map_sa"] > 99
    assert scores["map_da"] > 80


def test_every_radar_return_has_its_row(simulation, output):
    ours, true = (
        list(csv.DictReader(file.read_text().splitlines()))
        for file in (output / "radar.csv", simulation / "truth" / "radar.csv")
    )
    assert [row["index"] for row in ours] == [row["index"] for row in true]
    assert [float(row["stamp"]) for row in ours] == pytest.approx(
        [float(row["stamp"]) for row in true], abs=2e-6
    )
    assert {row["class"] for row in ours} == {"static", "moving", "ghost"}


def test_a_skipped_scan_is_counted_and_keeps_its_label_file(scans, tmp_path):
    np.full((500, 4), np.nan, np.float32).tofile(scans / "2.bin")
    (scans / "3.bin").write_bytes(b"")
    assert "Skipped 2 with fewer than 100" in command("run", scans, "-o", tmp_path / "out", "--labels").stdout
    labels = [np.fromfile(file, "<u4") for file in sorted((tmp_path / "out" / "labels").iterdir())]
    assert [len(each) for each in labels] == [file.stat().st_size // 16 for file in sorted(scans.iterdir())]
    assert not labels[2].any()
    assert np.loadtxt(tmp_path / "out" / "trajectory.tum")[:, 0] == pytest.approx([0, 0.1, 0.4, 0.5])


def test_a_second_run_replaces_our_files_and_no_others(output, scans, tmp_path):
    folder = shutil.copytree(output, tmp_path / "out")
    theirs = {"notes.txt": b"mine", "labels/999999.label": b"also mine"}
    for name, content in theirs.items():
        (folder / name).write_bytes(content)
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(
        json.dumps(summary | {"files": [*summary["files"], "../scans/0.bin"]})
    )
    assert command("run", scans, "-o", folder).returncode == 0
    after = contents(folder)
    assert {name for name in after if not name.startswith("earlier/")} == {
        "trajectory.tum",
        "map.pcd",
        "map.yaml",
        "map.pgm",
        "tracks.csv",
        "atlas.npz",
        "submaps/0000.npz",
        "report.html",
        "summary.json",
        *theirs,
    }
    assert theirs.items() <= after.items()
    assert after["trajectory.tum"].count(b"\n") == len(list(scans.iterdir())) == 6


def test_someone_elses_map_is_never_overwritten(scans, tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "map.yaml").write_text("image: office.pgm")
    assert_refused(command("run", scans, "-o", tmp_path / "maps"), "map.yaml is in the way")
    assert contents(tmp_path / "maps") == {"map.yaml": b"image: office.pgm"}


def test_a_failure_halfway_leaves_the_earlier_results_whole(output, scans, tmp_path):
    folder = shutil.copytree(output, tmp_path / "out")
    (scans / "4.bin").write_bytes(b"cut short")
    assert_refused(command("run", scans, "-o", folder, "--labels"), "4.bin")
    assert contents(folder) == contents(output)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("nowhere", None, "does not exist"),
        ("folder/notes.txt", b"", "neither a bag nor a folder of scans"),
        ("empty.mcap", b"", "Cannot read the bag"),
        ("noise.db3", b"noise" * 100, "Cannot read the bag"),
        ("noise.bag", b"\xff" * 100, "Cannot read the bag"),
        ("bag/metadata.yaml", b"[", "Cannot read the bag"),
        ("clouds/0.pcd", b"noise", "Cannot read the cloud"),
        ("clouds/0.bin", b"", "No scan could be used"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert_refused(command("run", tmp_path / name.split("/")[0], "-o", tmp_path / "out"), cause)
    assert not contents(tmp_path / "out")


def test_other_mistakes_get_one_message(simulation, scans, tmp_path):
    assert_refused(
        command("run", scans, "-o", tmp_path / "out", "--set", "voxel=1"), "Did you mean voxel_size"
    )
    assert_refused(command("run", scans, "-o", tmp_path / "out", "--config", tmp_path / "no.yaml"), "no.yaml")
    assert_refused(command("run", scans, "-o", scans / "0.bin"), "Cannot write to")
    assert_refused(command("simulate", "beach", "-o", tmp_path / "out"), "Choose one of: crowd")
    assert_refused(command("simulate", "crowd", "-o", simulation), "exists already")
    assert_refused(command("evaluate", scans, simulation), "trajectory.tum")


def test_the_demo_maps_a_crowd(tmp_path):
    assert command("demo", "-o", tmp_path).returncode == 0
    assert json.loads((tmp_path / "summary.json").read_text())["distance"] > 40
