"""One way in for every kind of recording."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Protocol

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import RadarScan, Rig, Scan
from aquila_slam.core.settings import Settings

BAG_SUFFIXES = (".mcap", ".db3", ".bag")


class Recording(Protocol):
    """Iterating streams its messages in recorded order, from the start each time."""

    rig: Rig
    scan_count: int
    choices: dict[str, str]  # what was found and picked, in words

    def __iter__(self) -> Iterator[Scan | RadarScan]: ...


def open_recording(path: str | PathLike[str], settings: Settings | None = None) -> Recording:
    """Open a ROS 1 or ROS 2 bag, or a folder of KITTI or PCD scans."""
    path, settings = Path(path), settings or Settings()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give the path of a bag or of a folder of scans.")
    if path.suffix in BAG_SUFFIXES or (path / "metadata.yaml").exists():
        from aquila_slam.inputs.bag import Bag  # each reader's library takes a while to import

        return Bag(path, settings)
    from aquila_slam.inputs.folder import ScanFolder

    return ScanFolder(path, settings)
