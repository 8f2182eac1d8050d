"""Where the sensors are, according to tf."""

import numpy as np
import yaml
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from aquila_slam.inputs.messages import decode_transform


def look_up(buffer: Buffer, target: str, source: str, time: Time | None = None) -> np.ndarray | None:
    """T_target_source at a time, or the latest, if tf has it."""
    try:
        return (
            np.eye(4)
            if target == source
            else decode_transform(buffer.lookup_transform(target, source, time or Time()))
        )
    except TransformException:
        return None


class Mounts:
    """Mounts are fixed, so it stops following tf, which is busy, while it has all that were asked for."""

    def __init__(self, node: Node) -> None:
        self._node, self._buffer = node, Buffer()
        self._listener: TransformListener | None = TransformListener(self._buffer, node)
        self._asked: dict[str, tuple[str, str]] = {}  # by sensor

    def find(self, sensor: str, target: str, source: str, needed: bool = True) -> np.ndarray | None:
        if needed:
            self._asked[sensor] = (target, source)
        return look_up(self._buffer, target, source)

    def frames(self) -> list[str]:
        return list(yaml.safe_load(self._buffer.all_frames_as_yaml()) or ())

    def missing(self) -> list[tuple[str, str]]:
        """Call this from the executor's thread, now and then."""
        missing = [frames for frames in list(self._asked.values()) if look_up(self._buffer, *frames) is None]
        if missing and not self._listener:
            self._listener = TransformListener(self._buffer, self._node)
        elif self._asked and not missing and self._listener:
            self._listener.unregister()
            self._listener = None
        return missing
