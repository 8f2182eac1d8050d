"""ROS 1 and ROS 2 bags, read without ROS."""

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
from aquila_slam.inputs.messages import CLOUD, RADAR, decode_cloud, decode_radar, decode_transform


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
            self.lidar_topic = _choose_topic(reader, CLOUD, settings.lidar_topic, "--lidar-topic")
            if not self.lidar_topic:
                raise UserError(f"{path} has no PointCloud2 messages. Record the LiDAR's point cloud topic.")
            use_radar = settings.use_radar
            self._radar = (
                _choose_topic(reader, RADAR, settings.radar_topic, "--radar-topic") if use_radar else ""
            )
            self.scan_count = reader.topics[self.lidar_topic].msgcount
            self.sensor_types = {
                name: str(reader.topics[name].msgtype) for name in (self.lidar_topic, self._radar) if name
            }
            self.transform_topics = [
                name for name in reader.topics if name.split("/")[-1] in ("tf", "tf_static")
            ]
            self.rig = self._find_rig(reader, settings.base_frame)
        self.choices = {"input": str(path), "lidar": self.lidar_topic, "radar": self._radar or "none"}
        if self._radar and self.rig.T_lidar_radar is None and settings.radar_mount is None:
            self.choices["radar"] = (
                f"none: /tf_static does not place {self._radar}; set radar_mount to use it"
            )
            self._radar = ""

    def __iter__(self) -> Iterator[Scan | RadarScan]:
        with self._reader() as reader:
            for topic, message in _messages(reader, self.lidar_topic, self._radar):
                yield decode_cloud(message) if topic == self.lidar_topic else decode_radar(message)

    def serialized(self, *topics: str) -> Iterator[tuple[str, float, bytes]]:
        """Each message's topic, the time at which it was recorded, and its bytes as ROS 2 sends them."""
        with self._reader() as reader:
            for connection, time, data in reader.messages(
                [each for each in reader.connections if each.topic in topics]
            ):
                data = data if reader.is2 else reader.typestore.ros1_to_cdr(data, connection.msgtype)
                yield connection.topic, time * 1e-9, bytes(data)

    def _find_rig(self, reader: AnyReader, base_frame: str) -> Rig:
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
        return Rig(frames.lookup(base_frame, lidar), None if radar is None else frames.lookup(lidar, radar))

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


def _choose_topic(reader: AnyReader, message_type: str, wanted: str, option: str) -> str:
    topics = [name for name, info in reader.topics.items() if info.msgtype == message_type and info.msgcount]
    kind, listed = message_type.rpartition("/")[2], ", ".join(topics) or "none"
    if wanted:
        topics = [name for name in topics if name.lstrip("/") == wanted.lstrip("/")]
        if not topics:
            raise UserError(f"The bag has no {kind} on {wanted}. Its {kind} topics, for {option}: {listed}.")
    if len(topics) > 1:
        raise UserError(f"The bag has several {kind} topics: {listed}. Choose one with {option}.")
    return topics[0] if topics else ""
