"""A run's summary in plain words, for the terminal and the report alike."""

import math
from typing import Any

from aquila_slam.core.quality import MEANINGS

UNITS = {"x": ("m", 1.0), "y": ("m", 1.0), "yaw": ("degrees", math.degrees(1.0)), "delay": ("ms", 1e3)}
SCORE_NAMES = {
    "distance": "Distance, m",
    "ate": "ATE, m",
    "rpe": "Relative error over 10 m, m",
    "rpe_degrees": "Relative error over 10 m, degrees",
    "moving_iou": "Moving IoU, %",
    "moving_precision": "Moving precision, %",
    "moving_recall": "Moving recall, %",
    "static_called_moving": "Static points called moving, %",
    "map_sa": "Map SA, %",
    "map_da": "Map DA, %",
    "map_aa": "Map AA, %",
}


def verdict(summary: dict[str, Any]) -> str:
    return f"Quality: {summary['quality']}. {MEANINGS[summary['quality']]}"


def troubles(summary: dict[str, Any]) -> list[str]:
    scans, radar = summary["scans"], summary["inputs"].get("radar", "")
    lines = [
        *summary["problems"],
        *(f"Skipped {count} with {why}." for why, count in scans["skipped"].items()),
    ]
    if radar.startswith("none: "):
        lines.append(f"The radar was not used: {radar.removeprefix('none: ')}.")
    if count := scans["unconstrained"]:
        lines.append(f"In {count} scans, the geometry left a direction unconstrained.")
    if count := scans["radar_set_aside"]:
        lines.append(f"In {count} scans, the radar disagreed with the LiDAR and was set aside.")
    return lines


def radar_signs(found: dict[str, Any]) -> str:
    return f"The radar's azimuth is {found['azimuth_sign']}, and its Doppler is {found['doppler_sign']}."


def calibration_rows(found: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each quantity, its value, and how well that is known."""
    return [
        (
            f"{name}, {unit}",
            f"{factor * found['radar'][name]:.3f}",
            f"+/- {factor * found['uncertainty'][name]:.3f}"
            if name in found["estimated"]
            else f"as given. {found['not_revealed'][name]}",
        )
        for name, (unit, factor) in UNITS.items()
    ]
