"""Default settings on real recordings, also rotated about z and started from a later scan."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from helpers import cells_at, drive, exhaustive, maps, remounted, scans_of
from scipy.integrate import cumulative_trapezoid
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from aquila_slam import Settings, open_recording
from aquila_slam.core import se3
from aquila_slam.core.records import Label
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.mapping.grid import OCCUPIED
from aquila_slam.simulation import drifting

# Degrees, and scans left out at the start.
VARIANTS = [
    (0, 0),
    (137, 0),
    (61, 15),
    *(exhaustive(each, 0) for each in (23, 90, 200, 315)),
    exhaustive(0, 7),
]
BOX = ("x", "y", "z", "length", "width", "height", "yaw")
PARKED_VAN = 3  # KITTI's tracks before it move
LIDAR_FROM_OXTS, SECOND = (0.81, -0.31, 0.8), np.timedelta64(1, "s")
variants = pytest.mark.parametrize(("degrees", "skip"), VARIANTS)


def run(path, degrees=0, skip=0, settings=None):
    recording = open_recording(path)
    messages = list(recording)
    start = scans_of(messages)[skip].stamp
    messages, rig = remounted(
        [each for each in messages if each.stamp >= start], recording.rig, (0, 0, np.radians(degrees))
    )
    pipeline, labels = drive(messages, rig, settings, keep=lambda result: result.scan.labels())
    return pipeline, scans_of(messages), labels


def from_first(pipeline):
    poses = pipeline.trajectory()[1]
    return np.linalg.inv(poses[0]) @ poses


def assert_stays_put(pipeline):
    poses = from_first(pipeline)
    assert np.linalg.norm(poses[:, :3, 3], axis=1).max() < 0.01
    assert np.degrees(Rotation.from_matrix(poses[:, :3, :3]).magnitude()).max() < 0.12


def trail(pipeline, scans, region):
    """Of the map points and occupied cells where the movers went, how many have no lasting returns near."""
    (points, grid), first = maps(pipeline), pipeline.trajectory()[1][0]
    placed = [se3.apply(first, scan.xyz) for scan in scans[::3]]

    def passing(places, axes, radius):
        places = places[region(se3.apply(np.linalg.inv(first), places))]
        trees = (KDTree(xyz[xyz[:, 2] > 0.1, :axes]) for xyz in placed)
        seen = np.mean([tree.query(places[:, :axes])[0] < radius for tree in trees], axis=0)
        return int((seen < 0.6).sum())

    centres = (np.argwhere(grid.cells == OCCUPIED)[:, ::-1] + 0.5) * grid.resolution + grid.origin
    assert (cells_at(grid, centres) == OCCUPIED).sum() > 100
    return passing(points[points[:, 2] > 0.25], 3, 0.25), passing(
        np.c_[centres, np.ones(len(centres))], 2, 0.25
    )


def in_box(xyz, box, margin=0.25):
    _, x, y, z, length, width, height, yaw = box
    local = (xyz - (x, y, z)) @ Rotation.from_euler("z", yaw).as_matrix()
    return (np.abs(local) < (length / 2 + margin, width / 2 + margin, height / 2)).all(axis=1)


def unturned(xyz, degrees):
    return xyz @ Rotation.from_euler("z", degrees, degrees=True).as_matrix()


@variants
def test_lab_walk(real, degrees, skip):
    pipeline, scans, labels = run(real("vlp16-lab-walk") / "bag", degrees, skip)
    assert_stays_put(pipeline)
    boxes = np.loadtxt(real("vlp16-lab-walk") / "boxes.csv", delimiter=",", skiprows=1)
    assert trail(
        pipeline, scans, lambda xyz: np.any([in_box(unturned(xyz, degrees), box) for box in boxes], axis=0)
    ) == (0, 0)
    boxed = {int(box[0]) - skip: box for box in boxes if box[0] >= skip}
    person = np.concatenate(
        [in_box(unturned(scans[number].xyz, degrees), box) for number, box in boxed.items()]
    )
    called = np.concatenate([labels[number] == Label.MOVING for number in boxed])
    assert (person & called).sum() / (person | called).sum() > 0.91


@variants
def test_street_crossing(real, degrees, skip):
    pipeline, scans, _ = run(real("vlp16-street-crossing"), degrees, skip)
    assert_stays_put(pipeline)

    def road_and_crossing(xyz):
        x, y, _ = unturned(xyz, degrees).T
        return ((np.abs(x) < 13) & (np.abs(y + 10) < 1.5)) | ((np.abs(x - 0.6) < 1) & (np.abs(y + 13) < 2.3))

    points, cells = trail(pipeline, scans, road_and_crossing)
    assert points <= 3  # of about 5,700 voxels that the movers pass through
    assert cells == 0


@variants
def test_kitti(real, degrees, skip):
    pipeline, scans, labels = run(real("kitti-0005-16beam"), degrees, skip)
    poses, called = from_first(pipeline), {True: [], False: []}
    for row in csv.DictReader((real("kitti-0005-16beam") / "boxes.csv").read_text().splitlines()):
        number, box = int(row["scan"]) - skip, [0, *(float(row[name]) for name in BOX)]
        if 5 <= number < len(scans) and int(row["track"]) <= PARKED_VAN:
            xyz = unturned(scans[number].xyz, degrees)
            within = in_box(xyz, box, margin=0) & (xyz[:, 2] > box[3] - box[6] / 2 + 0.15)
            called[int(row["track"]) < PARKED_VAN] += list(labels[number][within] == Label.MOVING)
    assert np.mean(called[True]) > 0.8
    assert np.mean(called[False]) < 0.02
    # The stereo reference is 4% too long, but gives the shape.
    reference = np.loadtxt(real("kitti-0005-16beam") / "reference.tum")
    scale = 42.3 / np.linalg.norm(reference[-1, 1:4] - reference[0, 1:4])
    assert np.linalg.norm(poses[-1, :3, 3]) == pytest.approx(
        scale * np.linalg.norm(reference[-1, 1:4] - reference[skip, 1:4]), rel=0.01
    )
    assert abs(poses[-1, 2, 3]) < 0.6
    turn = Rotation.from_quat(reference[skip, 4:]).inv() * Rotation.from_quat(reference[-1, 4:])
    assert Rotation.from_matrix(poses[-1, :3, :3]).magnitude() == pytest.approx(
        turn.magnitude(), abs=np.radians(1.5)
    )


@variants
@pytest.mark.parametrize("use_radar", [True, False])
def test_highway(real, degrees, skip, use_radar):
    poses = run(real("highway-radar") / "bag", degrees, skip, Settings(use_radar=use_radar))[0].trajectory()[
        1
    ]
    forward, left, up = poses[-1, :3, 3] - poses[0, :3, 3]
    assert forward == pytest.approx(3.0 * (32 - skip), rel=0.0075)
    assert abs(left) < 2
    assert abs(up) < 1


def test_the_vehicles_on_the_highway_are_tracked_and_left_out_of_the_map(real):
    recording = open_recording(real("highway-radar") / "bag")
    pipeline, results = drive(recording, recording.rig)
    mount, points = recording.rig.T_base_lidar, maps(pipeline)[0]
    rows = np.loadtxt(
        real("highway-radar") / "boxes.csv", delimiter=",", skiprows=1, usecols=(0, *range(3, 10))
    )
    tracked, left, seen = [], 0, 0
    for result in results[8:]:
        xyz = se3.apply(mount, result.scan.deskewed)
        tracks = se3.apply(mount, result.scan.tracks["xyz"].copy())
        mapped = se3.apply(mount @ np.linalg.inv(result.estimate.motion.pose), points)
        for box in rows[
            (np.abs(rows[:, 0] - result.estimate.stamp) < 0.05) & (np.hypot(*rows[:, 1:3].T) < 50)
        ]:
            raised = box + np.r_[0, 0, 0, 0.15, 0, 0, -0.3, 0]
            if (count := in_box(xyz, raised).sum()) >= 10:
                tracked.append(in_box(tracks * (1, 1, 0) + (0, 0, box[3]), box, margin=1.5).any())
                left, seen = left + in_box(mapped, raised).sum(), seen + count
    assert len(tracked) > 30 and np.mean(tracked) > 0.9
    assert left < 0.003 * seen


def error_against(pipeline, reference):
    return absolute_error(*paired(Trajectory(*pipeline.trajectory()), reference))


@pytest.mark.parametrize("degrees", [0, exhaustive(137)])
def test_kitti_keyframes(real, degrees):
    """KISS-ICP's ATE is 0.27 m."""
    folder = real("kitti-00-keyframes")
    pipeline, scans, _ = run(folder / "scans", degrees)
    assert len(pipeline.trajectory()[0]) == len(scans) and pipeline.results().quality() == "good"
    assert error_against(pipeline, Trajectory.read(folder / "truth.tum")) < 0.2


def test_kitti_against_the_velocities_of_its_oxts(real):
    """KISS-ICP's ATE is 0.153 m. The OXTS's own positions are 0.63 m from these, as its GNSS pulls them."""
    folder, poses = real("kitti-0005-camera"), run(real("kitti-0005-16beam"))[0].trajectory()[1]
    rows = np.array([np.loadtxt(file) for file in sorted(folder.rglob("oxts/data/*.txt"))])[: len(poses)]
    (times,) = folder.rglob("oxts/timestamps.txt")
    seconds = np.diff(np.array(times.read_text().splitlines()[: len(poses)], "datetime64[ns]")) / SECOND
    places = cumulative_trapezoid(rows[:, [7, 6, 10]], np.r_[0, seconds.cumsum()], axis=0, initial=0)
    turns = Rotation.from_euler("xyz", rows[:, 3:6]).as_rotvec()
    truth = np.array([se3.from_parts(*each) for each in zip(places, turns, strict=True)])
    assert absolute_error(poses, truth @ se3.from_parts(LIDAR_FROM_OXTS, (0, 0, 0))) < 0.153


@pytest.mark.parametrize("skip", [0, exhaustive(20)])
def test_livox(real, skip):
    pipeline, scans, _ = run(real("livox-walk") / "scans", skip=skip)
    assert len(pipeline.trajectory()[0]) == len(scans) and pipeline.results().quality() == "good"
    assert error_against(pipeline, Trajectory.read(real("livox-walk") / "reference.tum")) < 0.06


@pytest.fixture(scope="module")
def loop_frames(real):
    return drifting.tracked(open_recording(real("vlp16-car-loop") / "scans"))


@pytest.fixture(scope="module")
def car_loop(real, loop_frames):
    return list(open_recording(real("vlp16-car-loop") / "scans")), *drifting.mapped(loop_frames).trajectory()


def assert_follows_the_whole_run(car_loop, chosen, times):
    scans, _, poses = car_loop
    pipeline = drive(replace(scans[index], stamp=time) for index, time in zip(chosen, times, strict=True))[0]
    ours = pipeline.trajectory()[1]
    assert len(ours) == len(chosen)
    assert np.linalg.norm((ours - poses[chosen])[:, :3, 3], axis=1).max() < 0.3


def test_a_car_loop_whole_and_at_2_hz(car_loop):
    scans, stamps, poses = car_loop
    assert se3.steps(poses).sum() == pytest.approx(151, abs=1.5) and np.ptp(poses[:, 2, 3]) < 1.5
    assert_follows_the_whole_run(car_loop, np.arange(0, len(scans), 5), stamps[::5])


def test_a_car_loop_with_scans_lost_and_no_times(car_loop):
    scans, stamps, _ = car_loop
    kept = np.flatnonzero(np.arange(len(scans)) % 25 < 21)
    assert_follows_the_whole_run(car_loop, kept, stamps[: len(kept)])


def test_a_car_loop_closes_after_two_metres_of_drift(loop_frames, car_loop):
    end = drifting.mapped(drifting.drifted(loop_frames, (1.6, 1.2, 0))).trajectory()[1][-1]
    assert np.linalg.norm((end - car_loop[2][-1])[:3, 3]) < 0.2


def assert_next_to_nothing_moves(frames, most_moving):
    assert np.mean([frame.moving.mean() for frame in frames]) < most_moving
    assert len({each for frame in frames for each in frame.tracks["id"]}) <= 3


def test_next_to_nothing_moves_in_the_car_loop(loop_frames):
    assert_next_to_nothing_moves(loop_frames, 0.001)


def test_nor_among_kittis_parked_cars(real):
    assert_next_to_nothing_moves(
        drifting.tracked(open_recording(real("kitti-00-keyframes") / "scans")), 0.005
    )
