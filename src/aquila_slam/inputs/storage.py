"""A bag's files as one stream of messages, however they were split, compressed or cut off."""

import re
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from aquila_slam.core.errors import UserError
from aquila_slam.inputs.definitions import DEFINITIONS
from aquila_slam.inputs.natural import in_natural_order

SUFFIXES = (".mcap", ".db3", ".bag", ".active")


def known_types() -> Typestore:
    """The standard messages, and our sensors'."""
    types = get_typestore(Stores.ROS2_JAZZY)
    for name, definition in DEFINITIONS.items():
        types.register(get_types_from_msg(definition, name))
    return types


def bag_files(folder: Path) -> list[Path]:
    """The numbered parts of one recording. Files with different names are different recordings."""
    files = in_natural_order(file for file in folder.glob("[!.]*") if file.suffix in SUFFIXES)
    return files if len({re.sub(r"_\d+$", "", file.name.partition(".")[0]) for file in files}) == 1 else []


class Stored(NamedTuple):
    topic: str
    kind: str
    time: float  # of recording
    data: bytes
    part: "Part"

    def message(self) -> Any | None:
        """None if it is corrupt."""
        types = self.part.types
        with suppress(Exception):  # whatever the generated decoder trips over
            return (types.deserialize_ros1 if self.part.is_ros1 else types.deserialize_cdr)(
                self.data, self.kind
            )
        return None

    def cdr(self) -> bytes:
        """As ROS 2 sends it."""
        return bytes(self.part.types.ros1_to_cdr(self.data, self.kind) if self.part.is_ros1 else self.data)


class Part:
    """A bag or one of its files, read by its index."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_ros1, self._defaults = path, path.suffix in (".bag", ".active"), known_types()
        self.counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        self.damaged, self._idle = False, list[AnyReader]()
        self._survey()

    def _survey(self) -> None:
        with self._reader() as reader:
            self.types = reader.typestore
            for connection in reader.connections:
                self.counts[connection.topic, connection.msgtype] += connection.msgcount
        self._complete_types()

    @contextmanager
    def _reader(self) -> Iterator[AnyReader]:
        """Opening one parses every type, and may decompress the whole file, so an idle one is used again."""
        if not self._idle:
            (reader := AnyReader([self.path], default_typestore=self._defaults)).open()
            weakref.finalize(self, reader.close)
            self._idle.append(reader)
        reader = self._idle.pop()
        try:
            yield reader
        finally:
            self._idle.append(reader)

    def _complete_types(self) -> None:
        """A recorder leaves out the definitions that it could not find."""
        if not self.is_ros1 and any(
            kind not in self.types.fielddefs and kind in self._defaults.fielddefs for _, kind in self.counts
        ):
            self.types.register(
                {
                    name: each
                    for name, each in self._defaults.fielddefs.items()
                    if name not in self.types.fielddefs
                }
            )

    def _read(self, topics: Collection[str]) -> Iterator[Stored]:
        with self._reader() as reader:
            # Asked for no connections, it would give them all.
            if connections := [each for each in reader.connections if each.topic in topics]:
                for connection, time, data in reader.messages(connections):
                    yield Stored(connection.topic, connection.msgtype, time * 1e-9, data, self)

    def read(self, topics: Collection[str]) -> Iterator[Stored]:
        try:
            yield from self._read(topics)
        except Exception:  # damage shows in the storage or the decompression library, each in its own way
            self.damaged = True


class CutPart(Part):
    """A file with no index, read from its start."""

    def _survey(self) -> None:
        self.types, self.damaged = get_typestore(Stores.EMPTY), True
        self._definitions: dict[str, str] = {}
        self.counts.update((each.topic, each.kind) for each in self.read(()))
        for kind, definition in self._definitions.items():
            with suppress(Exception):  # a type that we cannot parse is one that we do not use
                self.types.register(get_types_from_msg(definition, kind) if definition else {})
        self._complete_types()

    def _read(self, topics: Collection[str]) -> Iterator[Stored]:
        from aquila_slam.inputs.salvage import READERS

        for channel, time, data in READERS[self.path.suffix](self.path):
            self._definitions[channel.kind] = channel.definition
            if not topics or channel.topic in topics:
                yield Stored(channel.topic, channel.kind, time * 1e-9, data, self)


class Storage:
    def __init__(self, path: Path) -> None:
        try:
            self._parts = [Part(path)]
        except Exception as error:
            self._parts = [_part_of(file) for file in (bag_files(path) if path.is_dir() else [path])]
            if not any(part.counts for part in self._parts):
                cause = str(error).rstrip(".") or type(error).__name__
                raise UserError(f"Cannot read the bag {path}: {cause}. Check that it is whole.") from error
        counts = sum((part.counts for part in self._parts), Counter())
        self.types = dict(counts.keys())
        self.counts = {topic: count for (topic, _), count in counts.items()}

    def read(self, *topics: str) -> Iterator[Stored]:
        for part in self._parts if topics else ():
            yield from part.read(topics)

    def messages(self, *topics: str) -> Iterator[Any]:
        """Without those that are corrupt."""
        return (message for stored in self.read(*topics) if (message := stored.message()) is not None)

    def damaged_files(self) -> list[str]:
        return [part.path.name for part in self._parts if part.damaged]


def _part_of(file: Path) -> Part:
    try:
        return Part(file)
    except Exception:
        return CutPart(file)
