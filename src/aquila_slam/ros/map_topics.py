"""The heavy outputs: built for subscribers only, and on a thread that the pose never waits for."""

import time
from array import array
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from aquila_slam.core import se3
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.results import Results
from aquila_slam.ros import conversions
from aquila_slam.ros.clouds import POINT, to_cloud

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SHORTEST_PERIOD = 1.0  # s
REST = 40.0  # times as long as a message took to build, before the next
MOST_POINTS, MOST_POSES = 500_000, 1000
PATH_STEP = 0.2  # m


def _grid(header: Header, results: Results) -> OccupancyGrid:
    grid, message = compose_grid(results.atlas), OccupancyGrid(header=header)
    message.info.map_load_time, message.info.resolution = header.stamp, grid.resolution
    message.info.height, message.info.width = grid.cells.shape
    message.info.origin.position.x, message.info.origin.position.y = grid.origin
    message.data = array("b", grid.cells.tobytes())
    return message


def _points(header: Header, results: Results) -> PointCloud2:
    stride = sum(len(submap.voxels) for submap in results.atlas.submaps) // MOST_POINTS + 1
    tiles = [tile[::stride].copy() for tile in compose_points(results.atlas)]
    return to_cloud(header, np.concatenate([np.empty((0, 4), np.float32), *tiles]).ravel().view(POINT))


def _path(header: Header, results: Results) -> Path:
    stamps, poses = results.trajectory()
    if not len(stamps):
        return Path(header=header)
    travelled = np.cumsum(np.r_[0.0, se3.steps(poses)])
    marks = np.unique(travelled // max(PATH_STEP, travelled[-1] / MOST_POSES), return_index=True)[1]
    stamped = [
        PoseStamped(header=conversions.header(stamps[i], header.frame_id), pose=conversions.pose(poses[i]))
        for i in np.union1d(marks, [len(stamps) - 1])
    ]
    return Path(header=header, poses=stamped)


class MapTopic:
    def __init__(self, node: Node, kind: type, name: str, build: Callable[[Header, Results], object]) -> None:
        self._publisher, self._build = node.create_publisher(kind, name, LATCHED), build
        self.shows_map = kind is not Path
        self._shown: object = None
        self._due = 0.0

    def is_due(self, edition: object) -> bool:
        """`edition` changes whenever the content has."""
        wanted = self._publisher.get_subscription_count() > 0
        return wanted and edition != self._shown and time.monotonic() > self._due

    def publish(self, results: Results, edition: object) -> None:
        start, self._shown, stamps = time.thread_time(), edition, results.logbook.stamps
        self._publisher.publish(
            self._build(
                conversions.header(stamps[-1] if stamps else 0.0, results.settings.map_frame), results
            )
        )
        self._due = time.monotonic() + max(SHORTEST_PERIOD, REST * (time.thread_time() - start))


def map_topics(node: Node) -> list[MapTopic]:
    return [
        MapTopic(node, OccupancyGrid, "map", _grid),
        MapTopic(node, Path, "aquila_slam/path", _path),
        MapTopic(node, PointCloud2, "aquila_slam/map_points", _points),
    ]
