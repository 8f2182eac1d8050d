"""A run's verdict."""

from enum import StrEnum


class Quality(StrEnum):
    GOOD = "good"
    DEGRADED = "degraded"
    FAILED = "failed"


MEANINGS = {
    Quality.GOOD: "Every pose was held by anchors, or by a sensor that agreed with them.",
    Quality.DEGRADED: "Some stretches of the path are guessed or missing.",
    Quality.FAILED: "Over half of the scans were lost or guessed. Do not use this map.",
}
