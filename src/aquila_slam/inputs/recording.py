"""One way in for every kind of recording."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Protocol

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Message, Rig
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.bag import Bag
from aquila_slam.inputs.folder import ScanFolder
from aquila_slam.inputs.packets import Capture
from aquila_slam.inputs.storage import SUFFIXES, bag_files


class Recording(Protocol):
    """Iterating streams its messages in recorded order, from the start each time."""

    rig: Rig
    scan_count: int
    choices: dict[str, str]  # what was found and picked, in words

    @property
    def damage(self) -> list[str]:
        """What could not be read, in words. Some of it shows only in the reading."""

    def __iter__(self) -> Iterator[Message]: ...


def is_bag(path: Path) -> bool:
    return path.suffix in SUFFIXES or (path / "metadata.yaml").exists() or bool(bag_files(path))


def open_recording(path: str | PathLike[str], settings: Settings | None = None) -> Recording:
    """Open a ROS 1 or ROS 2 bag, a pcap of Velodyne packets, or a folder of scans."""
    path, settings = Path(path), settings or Settings()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give the path of a bag or of a folder of scans.")
    path = path.parent if path.name == "metadata.yaml" else path
    if path.suffix in (".pcap", ".pcapng"):
        return Capture(path)
    return Bag(path, settings) if is_bag(path) else ScanFolder(path, settings)
