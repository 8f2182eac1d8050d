"""Structured arrays as PointCloud2 messages, and back."""

import functools
import math

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import create_cloud, dtype_from_fields
from std_msgs.msg import Header

from aquila_slam.core.errors import UserError
from aquila_slam.inputs.messages import POINT_FIELD_TYPES

POINT = np.dtype([("xyz", "f4", 3), ("intensity", "f4")])
_DATATYPES = {np.dtype(name): code for code, name in POINT_FIELD_TYPES.items()} | {
    np.dtype(bool): PointField.UINT8
}


@functools.cache
def _layout(dtype: np.dtype) -> tuple[list[PointField], np.dtype]:
    """The fields, and the flat dtype that sensor_msgs_py derives from them."""
    fields = []
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        datatype = _DATATYPES[kind.base]
        if name == "xyz":  # as RViz expects it
            size = kind.base.itemsize
            fields += [
                PointField(name=axis, offset=offset + i * size, datatype=datatype, count=1)
                for i, axis in enumerate(name)
            ]
        else:
            fields.append(
                PointField(name=name, offset=offset, datatype=datatype, count=math.prod(kind.shape))
            )
    return fields, dtype_from_fields(fields, dtype.itemsize)


def to_cloud(header: Header, table: np.ndarray) -> PointCloud2:
    fields, flat = _layout(table.dtype)
    return create_cloud(header, fields, table.view(flat), table.itemsize)


def from_cloud(cloud: PointCloud2, dtype: np.dtype) -> np.ndarray:
    if cloud.fields != _layout(dtype)[0]:
        raise UserError("The nodes disagree on a cloud's layout. Install the same aquila_slam on every host.")
    return np.frombuffer(cloud.data, dtype)
