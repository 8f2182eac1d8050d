"""doppler_node: compensates the radar, drops its ghosts, and tracks, and splits static from moving."""

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from aquila_slam.core.frame import Frame
from aquila_slam.core.tables import table
from aquila_slam.doppler.stage import DopplerFilter
from aquila_slam.outputs.tracks import COLUMNS, in_map
from aquila_slam.ros.clouds import POINT, to_cloud
from aquila_slam.ros.stage_node import StageNode
from aquila_slam.ros.track_markers import track_markers

TARGET = np.dtype([("xyz", "f4", 3), ("radial_speed", "f4"), ("class", "u4")])
TRACK_POINT = np.dtype([(name, "f4") for name in COLUMNS[2:]] + [("id", "u4")])


def _points(frame: Frame, chosen: np.ndarray) -> np.ndarray:
    xyz, intensity = frame.deskewed.compress(chosen, axis=0), frame["intensity"][chosen]
    return table(POINT, len(xyz), xyz=xyz, intensity=intensity)


def _targets(frame: Frame) -> np.ndarray:
    assert frame.targets
    returns = frame.targets.returns
    targets = table(TARGET, len(returns), radial_speed=frame.targets.radial_speed)
    targets["xyz"] = returns["origin"] + returns["direction"] * returns["range"][:, None]
    targets["class"] = frame.targets.target_class
    return targets


def _tracks(frame: Frame) -> np.ndarray:
    """The columns of tracks.csv, in the LiDAR frame."""
    return table(TRACK_POINT, len(frame.tracks), **in_map(frame.tracks, np.eye(4)))


VIEWS = {
    "static_points": lambda frame: _points(frame, frame.static),
    "moving_points": lambda frame: _points(frame, frame.moving),
    "radar_targets": _targets,
    "tracks": _tracks,
}


class DopplerNode(StageNode):
    def __init__(self) -> None:
        super().__init__("doppler")
        self._views = {name: self.create_publisher(PointCloud2, f"aquila_slam/{name}", 5) for name in VIEWS}
        self._markers = self.create_publisher(MarkerArray, "aquila_slam/track_markers", 5)
        self._filter = DopplerFilter(self.settings)

    def process(self, header: Header, record: Frame) -> None:
        judged = self.logbook.timed(self.stage, self._filter.process, record)
        assert self.outlet
        self.outlet.send(header, judged)
        for name, publisher in self._views.items():
            if publisher.get_subscription_count():
                publisher.publish(to_cloud(header, VIEWS[name](judged)))
        if self._markers.get_subscription_count():
            self._markers.publish(track_markers(header, judged.tracks, record.up))
