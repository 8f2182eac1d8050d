"""Named point fields, from a message or a file, as a `Scan`."""

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import LONGEST_SWEEP, Scan

TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")
RING_FIELDS = ("ring", "channel")
INTENSITY_FIELDS = ("intensity", "reflectivity", "i")


def scan_from_fields(points: np.ndarray, stamp: float) -> Scan:
    """`points` is a flat structured array."""
    names = points.dtype.names or ()
    if not {"x", "y", "z"} <= set(names):
        raise UserError(f"A cloud has the fields {', '.join(names)}, but needs x, y and z. Check its source.")

    def field(choices: tuple[str, ...], dtype: type) -> np.ndarray | None:
        return next((points[name].astype(dtype) for name in choices if name in names), None)

    xyz = np.empty((len(points), 3), np.float32)
    with np.errstate(
        over="ignore", invalid="ignore"
    ):  # wild values are dropped with the other unusable points
        xyz[:, 0], xyz[:, 1], xyz[:, 2] = points["x"], points["y"], points["z"]
        time, ring = field(TIME_FIELDS, np.float64), field(RING_FIELDS, np.int64)
        intensity = field(INTENSITY_FIELDS, np.float32)
    return Scan(stamp, xyz, intensity, None if time is None else _seconds_after(stamp, time), ring)


def _seconds_after(stamp: float, time: np.ndarray) -> np.ndarray | None:
    """Point times come in any unit, relative or absolute. A sweep's length tells which."""
    sample = time[:: len(time) // 256 + 1]
    sample = np.sort(sample[np.isfinite(sample)])
    if len(sample) == 0:
        return None
    early, middle, late = sample[[len(sample) // 10, len(sample) // 2, len(sample) * 9 // 10]]
    unit = next((unit for unit in (1.0, 1e-3, 1e-6) if (late - early) * unit < LONGEST_SWEEP), 1e-9)
    for origin in (0.0, stamp):
        if abs(middle * unit - origin) < LONGEST_SWEEP:
            return time * unit - origin
    return (time - middle) * unit  # on a clock of their own
