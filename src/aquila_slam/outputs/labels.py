"""The online verdicts: a label file for each LiDAR message, and a row for each radar return."""

from pathlib import Path

import numpy as np

from aquila_slam.core.records import RadarTargets, TargetClass

RADAR_FILE = "radar.csv"


def label_name(scan: int) -> str:
    return f"labels/{scan:06d}.label"


class LabelWriter:
    def __init__(self, folder: Path) -> None:
        self._folder, self._scans = folder, 0
        (folder / "labels").mkdir()
        (folder / RADAR_FILE).write_text("stamp,index,range,azimuth,radial_speed,class\n")

    def add_scan(self, labels: np.ndarray) -> None:
        (self._folder / label_name(self._scans)).write_bytes(labels.astype("<u4").tobytes())
        self._scans += 1

    def add_targets(self, targets: RadarTargets) -> None:
        returns = targets.returns[["stamp", "index", "range", "azimuth"]].tolist()
        with (self._folder / RADAR_FILE).open("a") as stream:
            stream.writelines(
                f"{stamp:.6f},{index},{distance:.3f},{azimuth:.5f},{speed:.3f},{TargetClass(kind).name.lower()}\n"
                for (stamp, index, distance, azimuth), speed, kind in zip(
                    returns, targets.radial_speed, targets.target_class, strict=True
                )
            )
