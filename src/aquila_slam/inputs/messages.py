"""ROS messages as records. Any object with the message's attributes will do."""

from typing import Any

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Scan
from aquila_slam.inputs.clouds import scan_from_fields

CLOUD = "sensor_msgs/msg/PointCloud2"
POINT_FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


def seconds_of(time: Any) -> float:
    return float(time.sec + time.nanosec * 1e-9)


def stamp_of(message: Any) -> float:
    return seconds_of(message.header.stamp)


def decode_cloud(message: Any) -> Scan:
    """From a sensor_msgs/PointCloud2."""
    if message.height * message.width == 0:
        return Scan(stamp_of(message), np.empty((0, 3), np.float32))
    try:
        return scan_from_fields(cloud_fields(message), stamp_of(message))
    except UserError:
        return Scan.unusable(stamp_of(message), "data that does not match its stated layout")


def cloud_fields(message: Any) -> np.ndarray:
    """A PointCloud2's points as a flat structured array."""
    order = ">" if message.is_bigendian else "<"
    fields = {field.name: field for field in message.fields if field.datatype in POINT_FIELD_TYPES}
    try:
        if message.height * message.width > len(message.data):
            raise ValueError
        layout = np.dtype(
            {
                "names": list(fields),
                "formats": [order + POINT_FIELD_TYPES[field.datatype] for field in fields.values()],
                "offsets": [field.offset for field in fields.values()],
                "itemsize": message.point_step,
            }
        )
        # Some drivers leave the row step at zero, or at what it was before they reshaped the cloud.
        packed = message.width * message.point_step
        padded = packed <= message.row_step <= (len(message.data) - packed) / max(message.height - 1, 1)
        strides = (message.row_step if padded else packed, message.point_step)
        points = np.ndarray((message.height, message.width), layout, message.data, strides=strides)
    except (TypeError, ValueError, OverflowError):
        raise UserError("A cloud's data does not match its stated layout. Check the driver.") from None
    return points.reshape(-1)


def decode_transform(message: Any) -> np.ndarray:
    """T_parent_child, from a geometry_msgs/TransformStamped."""
    shift, turn = message.transform.translation, message.transform.rotation
    return se3.from_quaternion((shift.x, shift.y, shift.z), np.array([turn.x, turn.y, turn.z, turn.w]))
