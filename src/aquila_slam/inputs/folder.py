"""A folder with one file for each scan."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import MOST_POINTS, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.clouds import scan_from_fields
from aquila_slam.inputs.natural import in_natural_order
from aquila_slam.inputs.point_files import READERS, read_points

LARGEST_FILE = 100 * MOST_POINTS  # bytes
UNIX_NAME = re.compile(r"(?<![\d.])(1\d{9})(?:[._-](\d{1,9})|(\d{3}|\d{6}|\d{9}))?$")


class ScanFolder:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._files = _scan_files(path) or _scan_files(path / "velodyne")
        if not self._files:
            bags = [file.parent for file in path.glob("*/metadata.yaml")]
            bags += [file for kind in ("bag", "mcap", "db3", "pcap") for file in path.glob(f"*.{kind}")]
            remedy = (
                f"Did you mean {min(bags)}?"
                if bags
                else f"Give a ROS bag, a pcap, or a folder of {', '.join(READERS)} files."
            )
            raise UserError(f"{path} is neither a bag nor a folder of scans. {remedy}")
        self.rig, self.scan_count, self.damage = Rig(), len(self._files), list[str]()
        self._stamps, timing = _stamps(self._files, settings.rate)
        self.choices = {
            "input": str(path),
            "lidar": f"{self.scan_count} {self._files[0].suffix} files, {timing}",
            "radar": "none",
        }

    def __iter__(self) -> Iterator[Scan]:
        for file, stamp in zip(self._files, self._stamps, strict=True):
            if file.stat().st_size > LARGEST_FILE:
                raise UserError(
                    f"{file} is too large for one scan, which may have {MOST_POINTS:,} points. Remove it."
                )
            yield scan_from_fields(read_points(file), stamp)


def _scan_files(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in READERS]
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
        raise UserError(f"{folder} holds both {' and '.join(kinds)} files. Keep one kind of scan in it.")
    return in_natural_order(files)


def _stamps(files: list[Path], rate: float) -> tuple[list[float], str]:
    """And where they came from."""
    folder = files[0].parent
    for file in (folder / "times.txt", *[folder.parent / "times.txt"] * (folder.name == "velodyne")):
        if file.exists():
            return _read_times(file, len(files)), "timed by times.txt"
    if all(names := [UNIX_NAME.search(file.stem) for file in files]):
        stamps = [float(f"{name[1]}.{name[2] or name[3] or 0}") for name in names if name]
        return stamps, "timed by their names"
    return [number / rate for number in range(len(files))], f"at {rate:g} Hz"


def _read_times(file: Path, count: int) -> list[float]:
    stamps = []
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, start=1):
        if text := line.partition("#")[0].strip():
            try:
                stamps.append(float(Decimal(text)))
            except (ArithmeticError, ValueError):
                stamps.append(math.nan)
            if not abs(stamps[-1]) < 1e10:
                raise UserError(
                    f"Line {number} of {file} is {text[:40]!r}. Write one time a line, in seconds, in UTF-8."
                )
    if len(stamps) != count:
        raise UserError(f"{file} has {len(stamps)} times for {count} scans. Give one for each.")
    return stamps
