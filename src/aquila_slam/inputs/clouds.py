"""Named point fields, from a message or a file, as a `Scan`."""

import numpy as np

from aquila_slam.core.records import LONGEST_SWEEP, MOST_POINTS, Scan

TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")
RING_FIELDS = ("ring", "channel")
INTENSITY_FIELDS = ("intensity", "reflectivity", "i")
UNITS = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}


def scan_from_fields(points: np.ndarray, stamp: float) -> Scan:
    """`points` is a flat structured array."""
    names = {name.lower(): name for name in points.dtype.names or () if points.dtype[name].kind in "iuf"}
    if not {"x", "y", "z"} <= set(names):
        return Scan.unusable(stamp, "no x, y and z among its fields")
    if len(points) > MOST_POINTS:
        return Scan.unusable(stamp, f"more than {MOST_POINTS:,} points")

    def field(choices: tuple[str, ...], dtype: type) -> np.ndarray | None:
        return next((points[names[name]].astype(dtype) for name in choices if name in names), None)

    xyz = np.empty((len(points), 3), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # wild values are dropped later
        xyz[:, 0], xyz[:, 1], xyz[:, 2] = (points[names[axis]] for axis in "xyz")
        time, ring = field(TIME_FIELDS, np.float64), field(RING_FIELDS, np.int64)
        intensity = field(INTENSITY_FIELDS, np.float32)
        time, timing = _seconds_after(stamp, time)
    listed = " ".join(name for name in names.values() if name.isidentifier())  # the rest are padding
    return Scan(stamp, xyz, intensity, time, ring, f"{listed}; {timing}")


def _seconds_after(stamp: float, time: np.ndarray | None) -> tuple[np.ndarray | None, str]:
    """Point times come in any unit, relative or absolute. A sweep's length tells which."""
    sample = np.empty(0) if time is None else time[:: len(time) // 256 + 1]
    sample = np.sort(sample[np.isfinite(sample) & (sample != 0)])  # a zero may stand for a lost packet
    if time is None or len(sample) == 0 or sample[0] == sample[-1]:
        return None, "no point times, so they are inferred if that fits better"
    early, middle, late = sample[[len(sample) // 10, len(sample) // 2, len(sample) * 9 // 10]]
    unit = next((unit for unit in UNITS if (late - early) * unit < LONGEST_SWEEP), 1e-9)
    for origin, kind in ((0.0, "from the stamp"), (stamp, "absolute")):
        if abs(middle * unit - origin) < LONGEST_SWEEP:
            return time * unit - origin, f"point times in {UNITS[unit]}, {kind}"
    return (time - middle) * unit, f"point times in {UNITS[unit]}, on a clock of their own"
