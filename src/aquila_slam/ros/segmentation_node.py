"""segmentation_node: marks what moves in each scan, and gives Nav2 every obstacle as a LaserScan."""

from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from aquila_slam.core.records import SyncedScan
from aquila_slam.ros.laser_scan import laser_scan
from aquila_slam.ros.stage_node import StageNode
from aquila_slam.ros.wire import SEGMENTED, SYNCED
from aquila_slam.segmentation.stage import Segmenter


class SegmentationNode(StageNode):
    def __init__(self) -> None:
        super().__init__("segmentation", SYNCED, SEGMENTED)
        self._obstacles = self.create_publisher(LaserScan, "aquila_slam/scan", 5)
        self._segmenter = Segmenter(self.settings)

    def process(self, header: Header, record: SyncedScan) -> None:
        segmented = self.logbook.timed(self.stage, self._segmenter.process, record)
        assert self.outlet
        self.outlet.send(header, segmented)
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(laser_scan(segmented, header.frame_id, self.settings))
