"""Stands in for the little of sensor_msgs_py that the nodes use."""

from array import array

import numpy as np
from sensor_msgs.msg import PointCloud2

from aquila_slam.inputs.messages import POINT_FIELD_TYPES


def dtype_from_fields(fields, point_step):
    layout = {each.name: ((POINT_FIELD_TYPES[each.datatype], (each.count,)), each.offset) for each in fields}
    formats, offsets = zip(*layout.values(), strict=True)
    return np.dtype({"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": point_step})


def create_cloud(header, fields, points, point_step):
    cloud = PointCloud2(header=header, fields=fields, height=1, width=len(points), point_step=point_step)
    cloud.row_step, cloud.data = points.nbytes, array("B", points.view("u1").tobytes())
    return cloud
