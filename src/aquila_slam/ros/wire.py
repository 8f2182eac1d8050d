"""What each stage hands to the next, as flat tables that travel as clouds. Nothing is rounded on the way."""

import dataclasses
import functools
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.motion import Motion, deskew
from aquila_slam.core.records import (
    RADAR_RETURN,
    TRACK,
    Aids,
    EgoVelocity,
    Estimate,
    JudgedScan,
    RadarTargets,
    SegmentedScan,
    Sweep,
    SyncedScan,
)
from aquila_slam.core.tables import table
from aquila_slam.odometry.features import FEATURE

Tables = dict[str, np.ndarray]
Columns = dict[str, dict[str, Any]]  # by table, then by field
POSE = ("f8", (4, 4))


@dataclasses.dataclass
class Wire:
    """A stage's output. Every stage adds fields to the tables of the one before."""

    stage: str
    layouts: dict[str, np.dtype]
    columns: Callable[[Any], Columns]
    unpack: Callable[[Tables], Any]

    def pack(self, record: Any) -> Tables:
        return {
            name: table(self.layouts[name], len(next(iter(columns.values()))), **columns)
            for name, columns in self.columns(record).items()
        }

    @functools.cached_property
    def bundle(self) -> np.dtype:
        """Bytes, under a name that changes whenever a layout does."""
        return np.dtype([(f"bytes_{zlib.crc32(str(self.layouts).encode()):08x}", "u1")])

    def bundled(self, tables: Tables) -> np.ndarray:
        """All but the points, one after another, behind their lengths."""
        details = [tables[name] for name in self.layouts if name != "points"]
        parts = [np.array([len(each) for each in details], "<i8"), *details]
        return np.concatenate([part.view("u1") for part in parts]).view(self.bundle)

    def unbundled(self, data: np.ndarray) -> Tables:
        names, tables = [name for name in self.layouts if name != "points"], {}
        lengths = np.frombuffer(data, "<i8", len(names))
        start = lengths.nbytes
        for name, length in zip(names, lengths, strict=True):
            end = start + length * self.layouts[name].itemsize
            tables[name], start = data[start:end].view("u1").copy().view(self.layouts[name]), end
        return tables


def _extended(layouts: dict[str, np.dtype], **more: list[Any]) -> dict[str, np.dtype]:
    def fields(name: str) -> list[Any]:
        return (
            [(field, layouts[name][field]) for field in layouts[name].names or ()] if name in layouts else []
        )

    return layouts | {name: np.dtype(fields(name) + added, align=True) for name, added in more.items()}


def _columns_of(rows: np.ndarray) -> dict[str, Any]:
    return {name: rows[name] for name in rows.dtype.names or ()}


def _narrowed(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return table(dtype, len(rows), **{name: rows[name] for name in dtype.names or ()})


def _velocity_columns(velocities: list[EgoVelocity]) -> dict[str, Any]:
    return _columns_of(np.array([tuple(each) for each in velocities], VELOCITY))


def _velocities(rows: np.ndarray) -> list[EgoVelocity]:
    return [EgoVelocity(*row) for row in rows.tolist()]


VELOCITY = np.dtype(
    [
        ("speed", "f8"),
        ("variance", "f8"),
        ("direction", "f8", 3),
        ("origin", "f8", 3),
        ("support", "i4"),
        ("flanking", "?"),
    ]
)
_SYNCED = _extended(
    {"radar": RADAR_RETURN, "velocities": VELOCITY},
    points=[("xyz", "f4", 3), ("intensity", "f4"), ("time", "f4"), ("beam", "i2")],
    state=[
        ("stamp", "f8"),
        ("times_inferred", "?"),
        ("T_base_lidar", *POSE),
        ("T_lidar_radar", *POSE),
        ("delay", "f8"),
        ("deviations", "f8", 4),
        ("estimated", "?", 4),
        ("signs", "f8", 2),
        ("trusted", "?"),
        ("wheels", "f8", 3),
        ("gyro", "f8", 3),
    ],
)


def _synced_columns(scan: SyncedScan) -> Columns:
    mounts = {"T_base_lidar": 0.0 if scan.T_base_lidar is None else scan.T_base_lidar}
    mounts |= vars(scan.calibration) if scan.calibration else {}
    return {
        "points": scan.sweep._asdict(),
        "radar": _columns_of(scan.radar),
        "velocities": _velocity_columns(scan.ego_velocities),
        "state": {
            "stamp": [scan.stamp],
            "times_inferred": scan.times_inferred,
            **mounts,
            **scan.aids._asdict(),
        },
    }


def _synced(tables: Tables) -> SyncedScan:
    points, (state,) = tables["points"], tables["state"]
    calibration = Calibration(*(state[field.name].copy() for field in dataclasses.fields(Calibration)))
    return SyncedScan(
        stamp=float(state["stamp"]),
        sweep=Sweep(*(points[name].copy() for name in Sweep._fields)),
        usable=np.ones(len(points), bool),
        times_inferred=bool(state["times_inferred"]),
        radar=_narrowed(tables["radar"], RADAR_RETURN),
        ego_velocities=_velocities(tables["velocities"]),
        T_base_lidar=state["T_base_lidar"].copy() if state["T_base_lidar"].any() else None,
        calibration=calibration if calibration.T_lidar_radar.any() else None,
        aids=Aids(state["wheels"], state["gyro"]),
    )


_SEGMENTED = _extended(
    _SYNCED | {"features": FEATURE},
    points=[("moving", "?"), ("object", "i4"), ("height", "f4"), ("standing_for", "f4")],
    features=[("sweep_point", "i4")],
    state=[
        ("pose", *POSE),
        ("twist", "f8", 6),
        ("angular_acceleration", "f8", 3),
        ("covariance", "f8", (12, 12)),
        ("blind_directions", "f8", (3, 3)),
        ("fit", "f8"),
        ("mount", *POSE),
        ("began", "f8"),
    ],
)


def _segmented_columns(scan: SegmentedScan) -> Columns:
    columns, estimate = _synced_columns(scan.synced), scan.estimate
    columns["points"] = scan.sweep._asdict() | {
        name: getattr(scan, name) for name in ("moving", "object", "height", "standing_for")
    }
    columns["features"] = _columns_of(scan.features) | {"sweep_point": scan.feature_points}
    blind = np.r_[estimate.blind_directions, np.zeros((3, 3))][:3]
    columns["state"] |= estimate.motion._asdict() | {"mount": scan.mount, "began": scan.began}
    columns["state"] |= {"covariance": estimate.covariance, "blind_directions": blind, "fit": estimate.fit}
    return columns


def estimate_in(states: np.ndarray) -> Estimate:
    (state,) = states
    motion, blind = Motion(*(state[name].copy() for name in Motion._fields)), state["blind_directions"]
    return Estimate(
        float(state["stamp"]), motion, state["covariance"].copy(), blind[blind.any(axis=1)], state["fit"]
    )


def _segmented(tables: Tables) -> SegmentedScan:
    synced, points, (state,) = _synced(tables), tables["points"], tables["state"]
    estimate = estimate_in(tables["state"])
    return SegmentedScan(
        synced=synced,
        sweep=synced.sweep,
        estimate=estimate,
        mount=state["mount"].copy(),
        began=float(state["began"]),
        xyz=deskew(estimate.motion, synced.sweep.xyz, synced.sweep.time),
        height=points["height"].copy(),
        object=points["object"].astype(np.int64),
        moving=points["moving"].copy(),
        standing_for=points["standing_for"].copy(),
        features=_narrowed(tables["features"], FEATURE),
        feature_points=tables["features"]["sweep_point"].astype(np.int64),
    )


_JUDGED = _extended(
    _SEGMENTED | {"tracks": TRACK},
    points=[("verdict", "u1"), ("setting_off", "?")],
    radar=[("radial_speed", "f8"), ("target_class", "i4"), ("point", "i4")],
)


def _judged_columns(scan: JudgedScan) -> Columns:
    columns = _segmented_columns(scan.segmented)
    columns["points"] |= {"verdict": scan.verdict, "setting_off": scan.setting_off}
    columns["radar"] |= {name: value for name, value in vars(scan.targets).items() if name != "returns"}
    columns["velocities"] = _velocity_columns([scan.ego_velocity] if scan.ego_velocity else [])
    return columns | {"tracks": _columns_of(scan.tracks)}


def _judged(tables: Tables) -> JudgedScan:
    segmented, points, radar = _segmented(tables), tables["points"], tables["radar"]
    return JudgedScan(
        segmented=segmented,
        verdict=points["verdict"].copy(),
        setting_off=points["setting_off"].copy(),
        targets=RadarTargets(
            segmented.synced.radar, radar["radial_speed"], radar["target_class"], radar["point"]
        ),
        ego_velocity=next(iter(segmented.synced.ego_velocities), None),
        tracks=tables["tracks"],
    )


SYNCED = Wire("sync", _SYNCED, _synced_columns, _synced)
SEGMENTED = Wire("segmentation", _SEGMENTED, _segmented_columns, _segmented)
JUDGED = Wire("doppler", _JUDGED, _judged_columns, _judged)
