"""Nothing that a user has stored or painted is ever lost."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import assert_refused, cells_at, command, contents, drive, maps, workshop
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from aquila_slam import Pipeline, Settings, UserError, save
from aquila_slam.core import se3
from aquila_slam.inputs.point_files import read_points
from aquila_slam.jobs.export import export
from aquila_slam.jobs.merge import merge_maps
from aquila_slam.mapping.grid import FREE, OCCUPIED, compose_grid
from aquila_slam.outputs.keeper import MapKeeper
from aquila_slam.outputs.maps import read_cells
from aquila_slam.outputs.saved_map import read_atlas
from aquila_slam.simulation.drifting import mapped, tracked
from aquila_slam.simulation.simulator import Simulator

BAR, SPOT, OTHER_SPOT = [(7.0, 0.0), (6.9, 0.0)], (2.0, 0.5), (4.5, -0.5)


def frames_of(simulator):
    return tracked(simulator, simulator.rig)


@pytest.fixture(scope="module")
def monday():
    return frames_of(workshop(1))


@pytest.fixture(scope="module")
def tuesday():
    return frames_of(workshop(2))


@pytest.fixture(scope="module")
def saved(monday, tmp_path_factory):
    save(mapped(monday, Settings(robot_height=2.0)), folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture
def site(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "site")


def extending(folder, **others):
    return Settings(map=str(folder), extend=True, **others)


def paint(folder, xy, name="map.pgm", opened=None):
    description = yaml.safe_load((folder / "map.yaml").read_text())
    image, description = opened or (Image.open(folder / description["image"]).convert("L"), description)
    column, row = np.subtract(xy, description["origin"][:2]) / description["resolution"]
    ImageDraw.Draw(image).circle((column, image.height - row), 3, fill=0)
    image.save(folder / name)
    if name != "map.pgm":
        (folder / "map.yaml").write_text(yaml.safe_dump(description | {"image": name}))


def shown(folder, *places):
    """As map_server would read them."""
    description = yaml.safe_load((folder / "map.yaml").read_text())
    columns, rows = (np.subtract(places, description["origin"][:2]) / description["resolution"]).astype(int).T
    return read_cells(folder / description["image"], False)[rows, columns].tolist()


def test_a_run_into_a_maps_folder_keeps_it_whole_and_says_where(site, simulation):
    paint(site, SPOT, "map.png")
    before, said = contents(site), command("run", simulation / "bag", "-o", site).stdout
    (earlier,) = site.glob("earlier/*")
    assert str(earlier) in said and contents(earlier) == before
    assert cells_at(compose_grid(read_atlas(earlier)), [SPOT]) == OCCUPIED


def test_a_calibration_that_is_replaced_is_kept(simulation, tmp_path):
    command("calibrate", simulation / "bag", "-o", file := tmp_path / "radar.yaml")
    file.write_text(first := file.read_text() + "# measured on Monday\n")
    said = command("calibrate", simulation / "bag", "-o", file).stdout
    (kept,) = tmp_path.glob("earlier/*/radar.yaml")
    assert kept.read_text() == first and str(kept.parent) in said


def test_another_floor_with_the_same_walls_is_refused(site):
    before = contents(site)
    pipeline = mapped(frames_of(workshop(2, furniture=1)), extending(site, initial_pose=(0, 0, 0)))
    with pytest.raises(UserError, match="This is not the place"):
        save(pipeline, site)
    assert contents(site) == before
    with MapKeeper(site, pipeline.settings) as keeper:
        assert keeper.save(pipeline.results(), {}, unasked=True).folder == site / "elsewhere"
    assert before.items() < contents(site).items()


def test_an_extension_keeps_the_maps_settings_unless_others_are_given(site, tuesday, tmp_path):
    save(mapped(tuesday, extending(site, robot_height=1.5)), site)  # as a copy of our settings file has it
    assert OCCUPIED in shown(site, *BAR)
    assert (
        save(mapped(tuesday, extending(site, grid_resolution=0.05, robot_height=1.4)), site)[
            "grid_resolution"
        ]
        == 0.05
    )
    assert shown(site, *BAR) == [FREE, FREE]
    with pytest.raises(UserError, match=r"has a voxel_size of 0\.1"):
        Pipeline(settings=extending(site, voxel_size=0.2))


@pytest.mark.parametrize("name", ["map.pgm", "map.png"])
def test_what_is_painted_before_or_during_an_extension_stays(site, tuesday, name):
    assert shown(site, SPOT, OTHER_SPOT) == [FREE, FREE]
    paint(site, SPOT, name)
    pipeline = mapped(tuesday, extending(site))
    paint(site, OTHER_SPOT, name)
    for _ in range(2):
        save(pipeline, site)
        assert shown(site, SPOT, OTHER_SPOT) == [OCCUPIED, OCCUPIED]
    assert yaml.safe_load((site / "map.yaml").read_text())["image"] == name
    assert (cells_at(compose_grid(read_atlas(site)), [SPOT, OTHER_SPOT]) == OCCUPIED).all()


def test_an_image_that_was_opened_some_checkpoints_ago_gives_only_its_paint(monday, tmp_path):
    pipeline = mapped(monday[:15])
    with MapKeeper(tmp_path, pipeline.settings) as keeper:
        keeper.save(pipeline.results(), {}, is_checkpoint=True)
        opened = Image.open(tmp_path / "map.pgm").copy(), yaml.safe_load((tmp_path / "map.yaml").read_text())
        for frame in monday[15:]:
            pipeline.map(frame)
        keeper.save(pipeline.results(), {}, is_checkpoint=True)
        paint(tmp_path, SPOT, opened=opened)
        keeper.save(pipeline.results(), {})
    assert shown(tmp_path, SPOT) == [OCCUPIED] and len(np.concatenate(pipeline.results().atlas.edits)) < 50


def test_a_second_writer_is_locked_out_and_a_stale_extension_is_refused(site, tuesday, simulation):
    with MapKeeper(site, Settings()):
        assert_refused(command("run", simulation / "bag", "-o", site), "Another run is writing")
    first, second = (mapped(tuesday[:20], extending(site)) for _ in range(2))
    save(first, site)
    before = contents(site)
    with pytest.raises(UserError, match="Another run has changed"):
        save(second, site)
    assert contents(site) == before


def test_saving_while_localising_leaves_the_map_alone(site, tuesday):
    with pytest.raises(UserError, match="would replace"):
        save(mapped(tuesday[:20], Settings(map=str(site))), site)


def test_a_launch_that_went_nowhere_displaces_no_map(site, tuesday):
    before, results = contents(site), mapped(tuesday[:3]).results()
    with MapKeeper(site, Settings()) as keeper:
        assert keeper.save(results, {}, unasked=True).folder == site / "brief"
        assert before.items() <= contents(site).items()
        assert keeper.save(results, {}).earlier


def test_a_kill_at_any_moment_of_a_save_leaves_a_map_that_opens(site, tuesday, tmp_path, monkeypatch):
    paint(site, SPOT)
    before, pipeline, left = contents(site), mapped(tuesday, extending(site)), []
    for name in ("rename", "replace", "unlink", "hardlink_to"):

        def step(*arguments, original=getattr(Path, name), **options):  # noqa: B008
            left.append(shutil.copytree(site, tmp_path / str(len(left))))
            return original(*arguments, **options)

        monkeypatch.setattr(Path, name, step)
    save(pipeline, site)
    monkeypatch.undo()
    assert len(left) > 25
    for folder in left:
        assert shown(folder, BAR[0])  # Nav2 needs nothing finished for it
        assert np.concatenate(read_atlas(folder).edits)["value"].tolist().count(OCCUPIED) > 20
        MapKeeper(folder, Settings()).__exit__()
        kept = (
            {name: (each / name).read_bytes() for name in before}
            for each in (folder, *folder.glob("earlier/*"))
        )
        assert before in kept


def test_a_checkpoint_writes_only_the_submaps_that_changed(tmp_path):
    frames, pipeline = frames_of(Simulator("highway", 1, "none", start=3, duration=12)), Pipeline()
    with MapKeeper(tmp_path, pipeline.settings) as keeper:
        files = []
        for part in (frames[:-3], frames[-3:]):
            for frame in part:
                pipeline.map(frame)
            assert not keeper.save(pipeline.results(complete=False), {}, is_checkpoint=True).earlier
            files.append([file.stat().st_mtime_ns for file in sorted(tmp_path.glob("submaps/*"))])
    assert files[0][0] == files[1][0] and files[0][-1] != files[1][-1]
    export(tmp_path, tmp_path / "map.ply", mesh=False)
    assert len(read_points(tmp_path / "map.ply")) == pytest.approx(len(maps(pipeline)[0]), rel=0.02)


@settings(max_examples=25)
@given(
    st.sampled_from(["atlas.npz", "submaps/0000.npz"]), st.floats(0, 1), st.binary(max_size=8), st.booleans()
)
def test_a_damaged_file_is_read_or_named(saved, tmp_path_factory, name, place, noise, is_cut):
    folder = shutil.copytree(saved, tmp_path_factory.getbasetemp() / "damaged", dirs_exist_ok=True)
    data = (folder / name).read_bytes()
    start = int(place**4 * len(data))
    (folder / name).write_bytes(data[:start] + noise + (b"" if is_cut else data[start + len(noise) :]))
    try:
        assert len(read_atlas(folder).submaps) == 1
    except UserError as error:
        assert name in str(error)


def test_arrays_that_do_not_belong_together_are_named(site):
    with np.load(site / "atlas.npz") as stored:
        arrays = dict(stored)
    arrays["edges"]["ends"][0] = 999
    np.savez(site / "atlas.npz", **arrays)
    with pytest.raises(UserError, match="not those of its graph"):
        read_atlas(site)


def test_a_map_of_format_1_opens_whole_and_is_localised_in_and_extended(tuesday, tmp_path):
    """It is of `workshop(1)`, with a robot_height of 2 and a keep-out at SPOT, as version 0.2.0 saved it."""
    with tarfile.open(Path(__file__).with_name("data") / "map-version-1.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    with np.load(tmp_path / "atlas.npz") as stored:
        assert stored["version"] == 1
        old, (resolution, *origin), voxels = stored["grid"], stored["grid_frame"], len(stored["0/voxels"])
    paint(tmp_path, OTHER_SPOT)
    atlas = read_atlas(tmp_path)
    assert len(atlas.submaps[0].voxels) == voxels
    for value, share in ((OCCUPIED, 0.98), (FREE, 0.95)):
        places = (np.argwhere(old == value)[:, ::-1] + 0.5) * resolution + origin
        assert np.mean(cells_at(compose_grid(atlas), places) == value) > share

    truth = workshop(2).trajectory()
    for settings_, folder in (
        (Settings(map=str(tmp_path)), tmp_path / "out"),
        (extending(tmp_path), tmp_path),
    ):
        save(pipeline := mapped(tuesday, settings_), folder)
        stamps, poses = pipeline.trajectory()
        assert len(stamps) > 30 and np.abs(poses - truth.at(stamps))[:, :3, 3].max() < 0.05
    assert shown(tmp_path, SPOT, OTHER_SPOT) == [OCCUPIED, OCCUPIED] and OCCUPIED in shown(tmp_path, *BAR)
    assert read_atlas(next(tmp_path.glob("earlier/*"))).settings.robot_height == 2


def test_two_drives_are_merged_with_their_keep_outs_and_another_floor_is_not(site, tmp_path):
    other = workshop(3, start=2.0)
    save(pipeline := drive(other)[0], tmp_path / "b")  # with no mount, so in a frame of its own
    stamps, poses = pipeline.trajectory()
    T_b_world = poses[0] @ np.linalg.inv(other.trajectory().at(stamps[:1])[0])
    paint(tmp_path / "b", se3.apply(T_b_world, np.array([(*SPOT, 0.0)]))[0, :2])
    assert command("merge", site, tmp_path / "b", "-o", tmp_path / "c").returncode == 0
    rows = np.loadtxt(tmp_path / "c" / "trajectory.tum")[-len(stamps) :]
    assert np.abs(rows[:, 1:4] - other.trajectory().at(stamps)[:, :3, 3]).max() < 0.05
    assert shown(tmp_path / "c", *np.add(SPOT, np.mgrid[-1:2, -1:2].reshape(2, -1).T / 10)) == 9 * [OCCUPIED]
    assert len(read_atlas(tmp_path / "c").submaps) == 2

    save(drive(workshop(3, furniture=1))[0], tmp_path / "d")
    with pytest.raises(UserError, match="No place is surely in both"):
        merge_maps(site, tmp_path / "d", tmp_path / "e", Settings())
    assert not contents(tmp_path / "e")
