"""LiDAR and radar SLAM for places where things move."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aquila_slam.core.errors import UserError
    from aquila_slam.core.records import Label, RadarScan, Rig, Scan
    from aquila_slam.core.settings import Settings
    from aquila_slam.inputs.recording import open_recording
    from aquila_slam.jobs.run import save
    from aquila_slam.lidar_odometry import LidarOdometry
    from aquila_slam.pipeline import Pipeline

__all__ = [
    "Label", "LidarOdometry", "Pipeline", "RadarScan", "Rig", "Scan", "Settings", "UserError",
    "open_recording", "save",
]  # fmt: skip

_HOMES = dict.fromkeys(("Label", "RadarScan", "Rig", "Scan"), "core.records") | {
    "LidarOdometry": "lidar_odometry",
    "Pipeline": "pipeline",
    "Settings": "core.settings",
    "UserError": "core.errors",
    "open_recording": "inputs.recording",
    "save": "jobs.run",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `aquila-slam --help` does not wait for Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
