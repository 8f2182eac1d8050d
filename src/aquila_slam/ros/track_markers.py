"""Tracks for RViz: a box, a velocity arrow and a number for each."""

import colorsys

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from aquila_slam.ros import conversions

GOLDEN = 0.618  # of the colour wheel between successive ids, so that no two neighbours look alike


def track_markers(header: Header, tracks: np.ndarray, up: np.ndarray) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for track in tracks:
        red, green, blue = colorsys.hsv_to_rgb(track["id"].item() * GOLDEN % 1, 0.7, 1.0)
        box, arrow, number = (
            Marker(
                header=header,
                ns=name,
                id=int(track["id"]),
                type=kind,
                color=ColorRGBA(r=red, g=green, b=blue, a=alpha),
                lifetime=Duration(sec=1),
            )
            for name, kind, alpha in (
                ("boxes", Marker.CUBE, 0.35),
                ("velocities", Marker.ARROW, 1.0),
                ("ids", Marker.TEXT_VIEW_FACING, 1.0),
            )
        )
        pose, (length, width, height) = np.eye(4), track["size"].tolist()
        pose[:3] = np.c_[track["heading"], np.cross(up, track["heading"]), up, track["xyz"]]
        box.pose, box.scale = conversions.pose(pose), Vector3(x=length, y=width, z=max(height, 0.1))
        arrow.points = [conversions.point(track["xyz"]), conversions.point(track["xyz"] + track["velocity"])]
        arrow.scale = Vector3(x=0.08, y=0.2)
        number.pose.position = conversions.point(track["xyz"] + up * (height / 2 + 0.3))
        number.text, number.scale.z = str(track["id"]), 0.4
        markers += [box, arrow, number]
    return MarkerArray(markers=markers)
