"""ROS 1 and ROS 2 bags, read without ROS."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Message, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.aids import choose_aids, decode_aid, frame_of
from aquila_slam.inputs.frames import StaticFrames
from aquila_slam.inputs.messages import CLOUD, decode_cloud, decode_transform
from aquila_slam.inputs.packets import PACKETS, decode_packets
from aquila_slam.inputs.radars import CAN_FRAME, DECODERS, is_esr_frame, is_radar_cloud
from aquila_slam.inputs.storage import Storage
from aquila_slam.inputs.topics import choose_topic, radar_frame

GLANCE = 20_000  # messages, within which a CAN bus must show an ESR


class Bag:
    def __init__(self, path: Path, settings: Settings) -> None:
        storage = self.storage = Storage(path)
        types = {name: kind for name, kind in storage.types.items() if "/aquila_slam/" not in name}
        lidars, radars = _sensors(storage, types)
        self.lidar_topic = choose_topic("LiDAR", lidars, settings.lidar_topic)
        if not self.lidar_topic:
            raise UserError(
                f"{path} has no LiDAR's PointCloud2 or VelodyneScan messages. Record one of those."
            )
        radar = choose_topic("radar", radars, settings.radar_topic) if settings.use_radar else ""
        self.scan_count = storage.counts[self.lidar_topic]
        self.choices = {"input": str(path), "lidar": self.lidar_topic, "radar": radar or "none"}

        frames, lidar_frame = static_frames(storage), self._frame(self.lidar_topic)
        T_lidar_radar = (
            frames.lookup(lidar_frame, radar_frame(self._frame(radar), settings.radar_frame, frames.names()))
            if radar
            else None
        )
        self.rig = Rig(frames.lookup(settings.base_frame, lidar_frame), T_lidar_radar)
        if radar and T_lidar_radar is None and not (settings.radar_mount or settings.calibration):
            self.choices["radar"] = f"none: /tf_static does not place {radar}; set radar_mount to use it"
            radar = ""
        self._aids = {}
        for sensor, topic in choose_aids(types, settings).items():
            for first in itertools.islice(storage.messages(topic), 1):
                mount = frames.lookup(lidar_frame, frame_of(sensor, first, settings.base_frame))
                if mount is not None or sensor == "gnss":
                    self._aids[topic], self.choices[sensor] = (sensor, mount), topic
        self._radar = radar
        self.sensor_types = {name: types[name] for name in (self.lidar_topic, radar, *self._aids) if name}

    @property
    def damage(self) -> list[str]:
        return [
            f"{name} is cut off or damaged, and was read as far as it goes."
            for name in self.storage.damaged_files()
        ]

    def __iter__(self) -> Iterator[Message]:
        decode_lidar: Callable[[Any], Scan] = (
            decode_cloud if self.sensor_types[self.lidar_topic] == CLOUD else decode_packets
        )
        decode_radar = DECODERS[self.sensor_types[self._radar]]() if self._radar else None
        for stored in self.storage.read(*self.sensor_types):
            message = stored.message()
            if stored.topic == self.lidar_topic:
                yield decode_lidar(message) if message else Scan.unusable(stored.time, "a corrupt message")
            elif message and stored.topic in self._aids:
                sensor, mount = self._aids[stored.topic]
                yield from decode_aid(sensor, message, mount)
            elif message and decode_radar:
                yield from decode_radar(message)

    def _frame(self, topic: str) -> str:
        return next((message.header.frame_id for message in self.storage.messages(topic)), "")


def transform_topics(storage: Storage, names: tuple[str, ...] = ("tf", "tf_static")) -> list[str]:
    return [
        topic
        for topic, kind in storage.types.items()
        if topic.split("/")[-1] in names and kind.lower().endswith("tfmessage")
    ]


def static_frames(storage: Storage) -> StaticFrames:
    frames = StaticFrames()
    for message in storage.messages(*transform_topics(storage, ("tf_static",))):
        for each in message.transforms:
            frames.add(each.header.frame_id, each.child_frame_id, decode_transform(each))
    return frames


def _sensors(storage: Storage, types: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The LiDARs' topics and the radars', with their types. A cloud or a CAN bus could be anything."""
    lidars, radars = {}, {}
    for name, kind in types.items():
        first = itertools.islice(storage.messages(name), 3 if kind == CLOUD else GLANCE)
        if kind == PACKETS or (kind == CLOUD and not any(map(is_radar_cloud, first))):
            lidars[name] = kind
        elif kind in DECODERS and (kind != CAN_FRAME or any(map(is_esr_frame, first))):
            radars[name] = kind
    return lidars, radars
