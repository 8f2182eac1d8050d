"""What can still be read of a bag file that was never closed. Each reader goes on until the file fails it."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from mcap import records
from mcap.stream_reader import StreamReader

ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
ROS1_DECOMPRESSORS = {b"bz2": bz2.decompress, b"lz4": lz4.frame.decompress}
LARGEST_RECORD = 1 << 28  # bytes


class Channel(NamedTuple):
    topic: str
    kind: str
    definition: str  # empty if the file has none


Salvaged = Iterator[tuple[Channel, int, bytes]]  # with the time of recording, in nanoseconds


def from_mcap(file: Path) -> Salvaged:
    schemas, channels = {}, {}
    with file.open("rb") as stream:
        for record in StreamReader(stream, record_size_limit=LARGEST_RECORD).records:
            if isinstance(record, records.Schema):
                schemas[record.id] = (
                    record.name,
                    record.data.decode() if record.encoding == "ros2msg" else "",
                )
            elif isinstance(record, records.Channel):
                channels[record.id] = Channel(record.topic, *schemas[record.schema_id])
            elif isinstance(record, records.Message):
                yield channels[record.channel_id], record.log_time, record.data


def from_sqlite(file: Path) -> Salvaged:
    address = f"{file.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # else a file that is cut short is refused whole
        topics = database.execute("SELECT id, name, type FROM topics")
        channels = {number: Channel(name, kind, "") for number, name, kind in topics}
        messages = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for number, time, data in messages:
            yield channels[number], time, data


def from_ros1(file: Path) -> Salvaged:
    channels = {}
    with file.open("rb") as stream:
        stream.readline(20)
        for header, data in _ros1_records(stream):
            if header[b"op"] == ROS1_CONNECTION:
                fields = _ros1_fields(data)
                kind = fields[b"type"].decode().replace("/", "/msg/")
                channels[header[b"conn"]] = Channel(
                    header[b"topic"].decode(), kind, fields[b"message_definition"].decode()
                )
            elif header[b"op"] == ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield channels[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _sized(stream: BinaryIO) -> bytes:
    (size,) = struct.unpack("<I", stream.read(4))
    if size > LARGEST_RECORD or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, fields[name] = _sized(stream).partition(b"=")
    return fields


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while stream.read(1):
        stream.seek(-1, io.SEEK_CUR)
        header = _ros1_fields(_sized(stream))
        if header[b"op"] != ROS1_CHUNK:
            yield header, _sized(stream)
        elif header[b"compression"] in ROS1_DECOMPRESSORS:
            yield from _ros1_records(io.BytesIO(ROS1_DECOMPRESSORS[header[b"compression"]](_sized(stream))))
        else:
            stream.read(4)  # its length may never have been written, but its records simply follow


READERS = {".mcap": from_mcap, ".db3": from_sqlite, ".bag": from_ros1, ".active": from_ros1}
