"""Every kind of radar message, as scans. Any object with the message's attributes will do."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import RadarScan
from aquila_slam.inputs import esr
from aquila_slam.inputs.messages import CLOUD, cloud_fields, stamp_of

RADAR = "radar_msgs/msg/RadarScan"
ESR_TRACK, CAN_FRAME = "delphi_esr_msgs/msg/EsrTrack", "can_msgs/msg/Frame"
DOPPLER_FIELDS = (
    "doppler",
    "doppler_velocity",
    "range_rate",
    "radial_speed",
    "radial_velocity",
    "v_doppler_mps",
    "velocity",
    "v",
    "vx",
)
MOST_RETURNS = 4096  # in a scan: a cloud with more is a LiDAR's, even if it has Doppler
CYCLE = 0.045  # s, just under the ESR's period

Decoder = Callable[[Any], list[RadarScan]]  # the scans that a message completes


def _from_rows(stamp: float, rows: list[tuple[float, float, float, float]]) -> RadarScan:
    return RadarScan(stamp, *np.array(rows, np.float64).reshape(-1, 4).T)


def _from_cartesian(stamp: float, xyz: np.ndarray, motion: np.ndarray) -> RadarScan:
    """`motion` holds range rates, or velocities relative to the radar."""
    with np.errstate(all="ignore"):  # what is not finite is dropped later
        ranges = np.linalg.norm(xyz, axis=1)
        rates = motion if motion.ndim == 1 else (xyz * motion).sum(axis=1) / ranges
        return RadarScan(
            stamp, ranges, np.arctan2(xyz[:, 1], xyz[:, 0]), np.arcsin(xyz[:, 2] / ranges), rates
        )


def _vectors(messages: list[Any]) -> np.ndarray:
    return np.array([(each.x, each.y, each.z) for each in messages], np.float64).reshape(-1, 3)


def _returns(message: Any) -> list[RadarScan]:
    rows = [(each.range, each.azimuth, each.elevation, each.doppler_velocity) for each in message.returns]
    return [_from_rows(stamp_of(message), rows)]


def _tracks(message: Any) -> list[RadarScan]:
    xyz, velocities = (
        _vectors([getattr(each, name) for each in message.tracks]) for name in ("position", "velocity")
    )
    return [_from_cartesian(stamp_of(message), xyz, velocities)]


def _outlined_tracks(message: Any) -> list[RadarScan]:
    outlines = (_vectors(each.track_shape.points) for each in message.tracks)
    xyz = np.array([outline.sum(axis=0) / max(len(outline), 1) for outline in outlines]).reshape(-1, 3)
    xyz[:, 2] = 0.0  # the outline's height is made up
    return [
        _from_cartesian(stamp_of(message), xyz, _vectors([each.linear_velocity for each in message.tracks]))
    ]


def is_radar_cloud(message: Any) -> bool:
    has_doppler = any(field.name.lower() in DOPPLER_FIELDS for field in message.fields)
    return has_doppler and message.height * message.width <= MOST_RETURNS


def _cloud(message: Any) -> list[RadarScan]:
    if message.height * message.width == 0:
        return [_from_rows(stamp_of(message), [])]
    points = cloud_fields(message)
    names = {name.lower(): name for name in points.dtype.names or ()}
    doppler = next((name for name in DOPPLER_FIELDS if name in names), None)
    if doppler is None or not {"x", "y"} <= set(names):
        has, needs = ", ".join(names), ", ".join(DOPPLER_FIELDS)
        raise UserError(f"The radar's cloud has {has}, but needs x, y and one of: {needs}.")

    def columns(*wanted: str) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.stack(
                [points[names[name]] if name in names else np.zeros(len(points)) for name in wanted],
                axis=1,
                dtype=float,
            )

    motion = columns("vx", "vy", "vz") if doppler == "vx" else columns(doppler)[:, 0]
    return [_from_cartesian(stamp_of(message), columns("x", "y", "z"), motion)]


class EsrCycles:
    """An ESR sends its 64 slots one by one. A scan is the measured ones, under the first slot's stamp."""

    def __init__(self) -> None:
        self._rows: list[tuple[float, float, float, float]] = []
        self._stamp: float | None = None
        self._last_slot = -1

    def from_frame(self, frame: Any) -> list[RadarScan]:
        if not is_esr_frame(frame):
            return []
        data = bytes(frame.data)
        measured = esr.STATUS.read(data) in esr.MEASURED
        target = (esr.RANGE.read(data), esr.ANGLE.read(data), esr.RANGE_RATE.read(data)) if measured else None
        return self._add(stamp_of(frame), frame.id - esr.TRACK_IDS[0] + 1, target)

    def from_track(self, track: Any) -> list[RadarScan]:
        prefix = "" if hasattr(track, "status") else "track_"
        slot, status, *target = (
            getattr(track, prefix + name) for name in ("id", "status", "range", "angle", "range_rate")
        )
        if status == 0 and target[0] > 0 and not isinstance(getattr(track, "oncoming", False), bool):
            status = track.oncoming  # the older layout, in a bag that does not say so
        return self._add(stamp_of(track), slot, tuple(target) if status in esr.MEASURED else None)

    def _add(self, stamp: float, slot: int, target: tuple[float, ...] | None) -> list[RadarScan]:
        """The last slot closes a scan. If it is lost, or they count from 0, the next cycle's first does."""
        begins = self._stamp is not None and (slot <= self._last_slot or abs(stamp - self._stamp) > CYCLE)
        scans = self._close() if begins else []
        self._stamp, self._last_slot = stamp if self._stamp is None else self._stamp, slot
        if target and target[0] > 0:
            self._rows.append((target[0], -math.radians(target[1]), 0.0, target[2]))
        return scans + self._close() if slot == len(esr.TRACK_IDS) else scans

    def _close(self) -> list[RadarScan]:
        scan, self._rows, self._stamp = _from_rows(self._stamp or 0.0, self._rows), [], None
        return [scan]


def is_esr_frame(frame: Any) -> bool:
    return (
        frame.id in esr.TRACK_IDS
        and frame.dlc == 8
        and not (frame.is_rtr or frame.is_extended or frame.is_error)
    )


# The earlier here, the more it tells.
DECODERS: dict[str, Callable[[], Decoder]] = {
    RADAR: lambda: _returns,
    ESR_TRACK: lambda: EsrCycles().from_track,
    CAN_FRAME: lambda: EsrCycles().from_frame,
    CLOUD: lambda: _cloud,
    "radar_msgs/msg/RadarTracks": lambda: _tracks,
    "radar_msgs/msg/RadarTrackArray": lambda: _outlined_tracks,
}
