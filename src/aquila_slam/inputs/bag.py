"""ROS 1 and ROS 2 bags, read without ROS."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import RadarScan, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.definitions import DEFINITIONS
from aquila_slam.inputs.frames import StaticFrames
from aquila_slam.inputs.messages import CLOUD, decode_cloud, decode_transform
from aquila_slam.inputs.radars import CAN_FRAME, DECODERS, RADAR, is_esr_frame, is_radar_cloud
from aquila_slam.inputs.topics import choose_topic, radar_frame

GLANCE = 20_000  # messages, within which a topic must show what it carries


def known_types() -> Typestore:
    """The standard messages, and the radar's."""
    types = get_typestore(Stores.ROS2_JAZZY)
    for name, definition in DEFINITIONS.items():
        types.register(get_types_from_msg(definition, name))
    return types


class Bag:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path
        self._types = known_types()
        with self._reader() as reader:
            lidars, radars = _sensors(reader)
            self.lidar_topic = choose_topic("LiDAR", lidars, settings.lidar_topic)
            if not self.lidar_topic:
                raise UserError(f"{path} has no LiDAR's PointCloud2 messages. Record its point cloud topic.")
            self._radar = choose_topic("radar", radars, settings.radar_topic) if settings.use_radar else ""
            self.scan_count = reader.topics[self.lidar_topic].msgcount
            self.sensor_types = {
                name: (lidars | radars)[name] for name in (self.lidar_topic, self._radar) if name
            }
            self.transform_topics = [
                name for name in reader.topics if name.split("/")[-1] in ("tf", "tf_static")
            ]
            self.rig = self._find_rig(reader, settings)
        self.choices = {"input": str(path), "lidar": self.lidar_topic, "radar": self._radar or "none"}
        if (
            self._radar
            and self.rig.T_lidar_radar is None
            and not (settings.radar_mount or settings.calibration)
        ):
            self.choices["radar"] = (
                f"none: /tf_static does not place {self._radar}; set radar_mount to use it"
            )
            self._radar = ""

    def __iter__(self) -> Iterator[Scan | RadarScan]:
        decode_radar = DECODERS[self.sensor_types.get(self._radar, RADAR)]()
        with self._reader() as reader:
            for topic, message in _messages(reader, self.lidar_topic, self._radar):
                yield from [decode_cloud(message)] if topic == self.lidar_topic else decode_radar(message)

    def serialized(self, *topics: str) -> Iterator[tuple[str, float, bytes]]:
        """Each message's topic, the time at which it was recorded, and its bytes as ROS 2 sends them."""
        with self._reader() as reader:
            for connection, time, data in reader.messages(
                [each for each in reader.connections if each.topic in topics]
            ):
                cdr = data if reader.is2 else reader.typestore.ros1_to_cdr(data, connection.msgtype)
                yield connection.topic, time * 1e-9, bytes(cdr)

    def _find_rig(self, reader: AnyReader, settings: Settings) -> Rig:
        frames = StaticFrames()
        for _, message in _messages(
            reader, *(topic for topic in self.transform_topics if topic.endswith("tf_static"))
        ):
            for each in message.transforms:
                frames.add(each.header.frame_id, each.child_frame_id, decode_transform(each))
        lidar, radar = (
            next((message.header.frame_id for _, message in _messages(reader, topic)), None)
            for topic in (self.lidar_topic, self._radar)
        )
        if lidar is None:
            raise UserError(
                f"{self._path} lists {self.lidar_topic}, but holds none of its messages. Record again."
            )
        radar = None if radar is None else radar_frame(radar, settings.radar_frame, frames.names())
        return Rig(
            frames.lookup(settings.base_frame, lidar), None if radar is None else frames.lookup(lidar, radar)
        )

    @contextmanager
    def _reader(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self._path], default_typestore=self._types) as reader:
                yield reader
        except UserError:
            raise
        except Exception as error:  # a damaged bag fails in the storage, decompression or decoding library
            cause = str(error).rstrip(".") or type(error).__name__
            raise UserError(f"Cannot read the bag {self._path}: {cause}. Check that it is whole.") from error


def _messages(reader: AnyReader, *topics: str) -> Iterator[tuple[str, Any]]:
    connections = [connection for connection in reader.connections if connection.topic in topics]
    if connections:  # to the reader, none means all
        for connection, _, data in reader.messages(connections):
            yield connection.topic, reader.deserialize(data, connection.msgtype)


def _sensors(reader: AnyReader) -> tuple[dict[str, str], dict[str, str]]:
    """The LiDARs' topics and the radars', with their types. A cloud or a CAN bus could be anything."""
    lidars, radars = {}, {}
    for name, info in reader.topics.items():
        if info.msgtype not in DECODERS or not info.msgcount or "/aquila_slam/" in name:
            continue
        first = (message for _, message in itertools.islice(_messages(reader, name), GLANCE))
        if info.msgtype == CLOUD and not any(map(is_radar_cloud, itertools.islice(first, 3))):
            lidars[name] = CLOUD
        elif info.msgtype != CAN_FRAME or any(map(is_esr_frame, first)):
            radars[name] = info.msgtype
    return lidars, radars
