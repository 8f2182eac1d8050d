"""The Delphi ESR's CAN protocol. Its angles and yaw rates are in degrees, clockwise."""

import math
from typing import NamedTuple

STATUS_ID, VEHICLE_ID, COMMAND_ID = 0x4E0, 0x4F0, 0x4F1
TRACK_IDS = range(0x500, 0x540)
MEASURED = (1, 2, 3, 5)  # statuses. The others are empty, invalid, or coasted on a prediction.


class Signal(NamedTuple):
    """Big-endian, and placed by its most significant bit, as in a DBC file."""

    start: int
    bits: int
    scale: float = 1.0
    signed: bool = False

    @property
    def _shift(self) -> int:
        return 8 * (7 - self.start // 8) + self.start % 8 + 1 - self.bits

    def read(self, data: bytes) -> float:
        raw = int.from_bytes(data) >> self._shift & (1 << self.bits) - 1
        return (raw - (raw >> self.bits - 1 << self.bits) * self.signed) * self.scale

    def written(self, value: float) -> int:
        """Clipped to what fits."""
        lowest = -(1 << self.bits - 1) * self.signed
        raw = min(max(round(value / self.scale), lowest), lowest + (1 << self.bits) - 1)
        return (raw & (1 << self.bits) - 1) << self._shift


STATUS, ANGLE = Signal(15, 3), Signal(12, 10, 0.1, signed=True)
RANGE, RANGE_RATE = Signal(18, 11, 0.1), Signal(53, 14, 0.01, signed=True)
SCAN_INDEX = Signal(31, 16)
SPEED, REVERSING = Signal(7, 11, 0.0625), Signal(12, 1)
YAW_RATE, YAW_RATE_VALID = Signal(11, 12, 0.0625, signed=True), Signal(31, 1)
ACKNOWLEDGED_INDEX = Signal(7, 16)
RADIATE = Signal(55, 1)
MOST_TRACKS = Signal(53, 6)
SPEED_VALID = Signal(61, 1)


def packed(values: dict[Signal, float]) -> bytes:
    return sum(signal.written(value) for signal, value in values.items()).to_bytes(8)


def instructions(radiate: bool, scan_index: float, motion: tuple[float, float] | None) -> dict[int, bytes]:
    """The two frames that the radar wants, by id. `motion` is m/s forward and rad/s to the left, if known."""
    (speed, yaw_rate), known = motion or (0.0, 0.0), motion is not None
    vehicle = {
        SPEED: abs(speed),
        REVERSING: speed < 0,
        YAW_RATE: -math.degrees(yaw_rate),
        YAW_RATE_VALID: known,
    }
    command = {ACKNOWLEDGED_INDEX: scan_index, RADIATE: radiate, MOST_TRACKS: 63, SPEED_VALID: known}
    return {VEHICLE_ID: packed(vehicle), COMMAND_ID: packed(command)}
