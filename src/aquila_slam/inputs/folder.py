"""A folder with one file for each scan: KITTI `.bin` or PCD."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.clouds import scan_from_fields

KITTI_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])


def read_points(file: Path) -> np.ndarray:
    """The points of one file, as a structured array."""
    try:
        if file.suffix.lower() == ".bin":
            return np.frombuffer(file.read_bytes(), KITTI_POINT)
        from pypcd4 import PointCloud  # slow to import

        return np.atleast_1d(PointCloud.from_path(file).pc_data)
    except Exception as error:  # pypcd4 has no exception type of its own
        cause = str(error).partition("\n")[0]
        raise UserError(f"Cannot read the cloud {file}: {cause}. Replace or remove that file.") from error


class ScanFolder:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._files = _scan_files(path) or _scan_files(path / "velodyne")
        if not self._files:
            bags = sorted(path.glob("*/metadata.yaml")) + sorted(path.glob("*.bag"))
            bags += sorted(path.glob("*.mcap")) + sorted(path.glob("*.db3"))
            remedy = "Give a ROS bag (.mcap, .db3, .bag) or a folder of .bin or .pcd scans."
            if bags:
                remedy = f"Did you mean {bags[0].parent if bags[0].suffix == '.yaml' else bags[0]}?"
            raise UserError(f"{path} is neither a bag nor a folder of scans. {remedy}")
        self._rate = settings.rate
        self.rig = Rig()
        self.scan_count = len(self._files)
        lidar = f"{self.scan_count} {self._files[0].suffix} files at {self._rate:g} Hz"
        self.choices = {"input": str(path), "lidar": lidar, "radar": "none"}

    def __iter__(self) -> Iterator[Scan]:
        for number, file in enumerate(self._files):
            yield scan_from_fields(read_points(file), number / self._rate)


def _scan_files(folder: Path) -> list[Path]:
    """In natural order, so that scan10 follows scan9."""
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in (".bin", ".pcd")]
    if len({file.suffix.lower() for file in files}) > 1:
        raise UserError(f"{folder} holds both .bin and .pcd files. Keep one kind of scan in it.")

    def natural(file: Path) -> list[str | float]:
        parts = re.split(r"(\d+(?:\.\d+)?)", file.stem)
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(files, key=natural)
