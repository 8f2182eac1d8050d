"""Every kind of radar message gives the same targets."""

from types import SimpleNamespace

import cantools
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import Writer
from scipy.ndimage import median_filter, uniform_filter1d

from aquila_slam import Settings, UserError, open_recording
from aquila_slam.core.calibration import Calibration
from aquila_slam.core.records import RadarScan
from aquila_slam.estimation.factors.doppler import doppler_factors
from aquila_slam.inputs import esr
from aquila_slam.inputs.messages import CLOUD
from aquila_slam.inputs.radars import CAN_FRAME, DECODERS, ESR_TRACK, RADAR
from aquila_slam.simulation.bag_writer import TRANSFORMS, Messages
from aquila_slam.simulation.lidar import POINT
from aquila_slam.simulation.radar import TARGET
from aquila_slam.sync.returns import as_reported, placed

MESSAGES = Messages()
make = MESSAGES.make
RANGES, DEGREES, RATES = np.array(
    [[25.0, 10.0, -1.5], [7.3, -31.2, 0.0], [120.5, 0.4, 12.25]]
).T  # counter-clockwise
XY = (RANGES * [np.cos(np.radians(DEGREES)), np.sin(np.radians(DEGREES))]).T
VELOCITIES = XY * (RATES / RANGES)[:, None] + XY[:, ::-1] * (-0.1, 0.1)  # crossing changes no range rate
SLOTS = {3: (3, 0), 9: (4, 0), 10: (1, 1), 30: (6, 1), 31: (7, 1), 63: (5, 2)}  # status, and which target


def frame(stamp, number, data):
    return make(
        "can_msgs/Frame",
        MESSAGES.header(stamp, "can"),
        number,
        False,
        False,
        False,
        8,
        np.frombuffer(data, np.uint8),
    )


def slots():
    for slot in range(64):
        status, i = SLOTS.get(slot, (0, None))
        yield slot, status, *((0.0, 0.0, 81.91) if i is None else (RANGES[i], -DEGREES[i], RATES[i]))


def as_frames(stamp):
    yield frame(stamp - 0.001, esr.STATUS_ID, bytes(8))
    for slot, *values in slots():
        signals = (esr.STATUS, esr.RANGE, esr.ANGLE, esr.RANGE_RATE)
        yield frame(
            stamp + slot * 2.5e-4, esr.TRACK_IDS[slot], esr.packed(dict(zip(signals, values, strict=True)))
        )


def esr_track(stamp, number, statuses, distance, angle, rate):
    fields = ("", number, 0.0, False, *statuses, angle, distance, False, False, 0.0, 0.0, 1, rate)
    return make("delphi_esr_msgs/EsrTrack", MESSAGES.header(stamp, "esr"), *fields)


def as_tracks(stamp, older=False):
    for slot, status, *target in slots():
        yield esr_track(
            stamp + slot * 2.5e-4, slot + 1, (status, 0) if older else (slot % 2, status), *target
        )


def as_returns(stamp):
    targets = np.zeros(3, TARGET)
    targets["range"], targets["azimuth"], targets["range_rate"] = RANGES, np.radians(DEGREES), RATES
    yield MESSAGES.radar(stamp, targets)


def vector(xy):
    return make("geometry_msgs/Vector3", *xy, 0.0)


def as_radar_tracks(stamp):
    uuid = make("unique_identifier_msgs/UUID", np.zeros(16, np.uint8))
    rest = [vector((0, 0))] * 2 + [0] + [np.zeros(6, "f4")] * 4
    tracks = [
        make("radar_msgs/RadarTrack", uuid, make("geometry_msgs/Point", *xy, 0.0), vector(v), *rest)
        for xy, v in zip(XY, VELOCITIES, strict=True)
    ]
    yield make("radar_msgs/RadarTracks", MESSAGES.header(stamp, "esr"), tracks)


def as_outlines(stamp):
    def outline(xy):
        return make(
            "geometry_msgs/Polygon",
            [make("geometry_msgs/Point32", xy[0], xy[1] + side, z) for side in (-1, 1) for z in (0, 2)],
        )

    tracks = [
        make("radar_msgs/OlderRadarTrack", 1, outline(xy), vector(v), vector((0, 0)))
        for xy, v in zip(XY, VELOCITIES, strict=True)
    ]
    yield make("radar_msgs/RadarTrackArray", MESSAGES.header(stamp, "esr"), tracks)


def as_cloud(stamp, **doppler):
    points = np.zeros(3, [(name, "f4") for name in ("x", "y", "z", *doppler)])
    for name, values in {"x": XY[:, 0], "y": XY[:, 1], **doppler}.items():
        points[name] = values
    cloud = MESSAGES.cloud(stamp, points)
    cloud.header.frame_id = "esr"
    yield cloud


FORMS = {
    "can": (CAN_FRAME, as_frames),
    "esr": (ESR_TRACK, as_tracks),
    "older esr": (ESR_TRACK, lambda stamp: as_tracks(stamp, older=True)),
    "returns": (RADAR, as_returns),
    "tracks": ("radar_msgs/msg/RadarTracks", as_radar_tracks),
    "outlines": ("radar_msgs/msg/RadarTrackArray", as_outlines),
    "ti cloud": (CLOUD, lambda stamp: as_cloud(stamp, velocity=RATES)),
    "nuscenes cloud": (CLOUD, lambda stamp: as_cloud(stamp, vx=VELOCITIES[:, 0], vy=VELOCITIES[:, 1])),
}


def bag_with(path, **topics):
    topics |= {
        "points": (CLOUD, lambda stamp: [MESSAGES.cloud(stamp, np.zeros(3, POINT))]),
        "tf_static": (TRANSFORMS, lambda stamp: [MESSAGES.mounts(stamp, velodyne=np.eye(4), esr=np.eye(4))]),
    }
    with Writer(path, version=8) as writer:
        for topic, (kind, messages) in topics.items():
            connection = writer.add_connection(f"/{topic}", kind, typestore=MESSAGES.store)
            for number, message in enumerate([*messages(10.0), *messages(10.05)]):
                writer.write(connection, number, MESSAGES.store.serialize_cdr(message, kind))
    return path


def assert_are_the_targets(scans):
    assert [scan.stamp for scan in scans] == pytest.approx([10.0, 10.05])
    for scan in scans:
        assert np.allclose(
            [scan.range, np.degrees(scan.azimuth), scan.range_rate], [RANGES, DEGREES, RATES], atol=1e-4
        )


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_found_in_a_bag_and_gives_the_same_targets(tmp_path, form):
    recording = open_recording(bag_with(tmp_path / "bag", sensor=FORMS[form]))
    assert recording.choices["radar"] == "/sensor"
    assert_are_the_targets([each for each in recording if isinstance(each, RadarScan)])


def test_the_older_field_names_and_ids_from_zero():
    decode, scans = DECODERS[ESR_TRACK](), []
    for track in [*as_tracks(10.0), *as_tracks(10.05), next(as_tracks(10.1))]:
        fields = {f"track_{name}": value for name, value in vars(track).items() if name != "oncoming"}
        scans += decode(SimpleNamespace(header=track.header, **fields | {"track_id": track.id - 1}))
    assert_are_the_targets(scans)


def test_a_lost_last_frame_loses_no_other_target():
    decode, frames = DECODERS[CAN_FRAME](), [*list(as_frames(10.0))[:-1], *as_frames(10.05)]
    assert [len(scan.range) for each in frames for scan in decode(each)] == [2, 3]


def test_the_most_telling_form_is_chosen_and_other_can_buses_are_not(tmp_path):
    commands = (CAN_FRAME, lambda stamp: [frame(stamp, esr.COMMAND_ID, bytes(8))])
    bag = bag_with(tmp_path / "bag", to_bus=commands, from_bus=FORMS["can"], boxes=FORMS["tracks"])
    assert open_recording(bag).choices["radar"] == "/from_bus"
    assert open_recording(bag, Settings(radar_topic="boxes")).choices["radar"] == "/boxes"
    with pytest.raises(UserError, match="several radar topics: /left, /right"):
        open_recording(bag_with(tmp_path / "two", left=FORMS["esr"], right=FORMS["esr"]))


def test_the_example_frame():
    data = bytes.fromhex("007CE0FA00007F6A")
    assert [signal.read(data) for signal in (esr.STATUS, esr.ANGLE, esr.RANGE, esr.RANGE_RATE)] == [
        3,
        -10,
        25,
        -1.5,
    ]


@given(st.lists(st.floats(), min_size=4, max_size=4))
def test_any_numbers_in_a_return_give_a_finite_row(values):
    returns = placed(as_reported(RadarScan(1.0, *np.array(values)[:, None])), Calibration(np.eye(4)), 1.0)
    assert all(np.isfinite(returns[name]).all() for name in returns.dtype.names)


@pytest.fixture(scope="module")
def database(real):
    return cantools.database.load_file(real("delphi-esr") / "ESR.dbc", strict=False)


def test_commands_read_back_through_the_published_database(database):
    vehicle, command = (
        database.decode_message(*each, decode_choices=False)
        for each in esr.instructions(True, 513, (-1.5, 0.5)).items()
    )
    assert [
        vehicle[f"CAN_RX_{name}"]
        for name in ("VEHICLE_SPEED", "VEHICLE_SPEED_DIRECTION", "YAW_RATE", "YAW_RATE_VALIDITY")
    ] == [1.5, 1, -28.625, 1]
    assert [
        command[f"CAN_RX_{name}"]
        for name in ("RADAR_CMD_RADIATE", "SCAN_INDEX_ACK", "MAXIMUM_TRACKS", "VEHICLE_SPEED_VALIDITY")
    ] == [1, 513, 63, 1]


def test_a_real_esr(real, database):
    rows = np.loadtxt(
        real("delphi-esr") / "tracks.csv", delimiter=",", skiprows=1, usecols=(0, 1, 6, 7, 8, 14)
    )
    from_frames, from_tracks, scans, twins = DECODERS[CAN_FRAME](), DECODERS[ESR_TRACK](), [], []
    layout = database.get_message_by_frame_id(esr.TRACK_IDS[0])
    blank, empty = dict.fromkeys((signal.name for signal in layout.signals), 0), bytes(6) + b"\x1f\xff"
    for time, slot, status, angle, distance, rate in rows.tolist():
        values = {"STATUS": status, "ANGLE": -np.degrees(angle), "RANGE": distance, "RANGE_RATE": rate}
        data = (
            layout.encode(
                blank | {f"CAN_TX_TRACK_{name}": value for name, value in values.items()}, strict=False
            )
            if status
            else empty
        )
        scans += from_frames(frame(time * 1e-9, esr.TRACK_IDS[int(slot)], data))
        twins += from_tracks(
            esr_track(time * 1e-9, int(slot) + 1, (0, int(status)), distance, values["ANGLE"], rate)
        )
    ours, theirs = (np.concatenate([as_reported(scan) for scan in each]) for each in (scans, twins))
    assert len(ours) > 0.999 * np.isin(rows[:, 2], (1, 2, 3, 5)).sum()
    assert all(np.allclose(ours[name], theirs[name], rtol=0, atol=1e-4) for name in ours.dtype.names)

    # With no LiDAR to say which returns are on anchors, traffic wins a scan now and then.
    cycles = [
        placed(np.concatenate([as_reported(scan) for scan in pair]), Calibration(np.eye(4)), pair[1].stamp)
        for pair in zip(scans[::2], scans[1::2], strict=False)
    ]
    cycles = [returns for returns in cycles if len(returns)]
    speeds = median_filter([doppler_factors(returns, np.eye(4), 0.0)[0].speed for returns in cycles], 51)
    speeds = uniform_filter1d(speeds, 3)
    oncoming = []
    for returns, speed in zip(cycles, speeds, strict=True):
        # The standing world also shows on both sides, aliased by some 37 m/s.
        own_speed = -returns["range_rate"] - speed
        oncoming += list(returns["azimuth"][(own_speed > 5) & (own_speed < 25) & (speed > 7)])
    assert np.abs(speeds[:400]).max() < 0.05
    assert np.abs(np.diff(speeds)).max() < 0.35
    assert 11 < max(speeds) < 12
    assert np.mean(np.array(oncoming) > 0) > 0.9
