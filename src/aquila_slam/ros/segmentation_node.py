"""segmentation_node: finds each pose, marks what moves, and gives Nav2 every obstacle as a LaserScan."""

from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from aquila_slam.core.frame import Frame
from aquila_slam.estimation.movers import TrackFeedback
from aquila_slam.ros.laser_scan import laser_scan
from aquila_slam.ros.links import hear_feedback
from aquila_slam.ros.stage_node import StageNode
from aquila_slam.segmentation.stage import Segmenter


class SegmentationNode(StageNode):
    def __init__(self) -> None:
        super().__init__("segmentation")
        self._obstacles = self.create_publisher(LaserScan, "aquila_slam/scan", 5)
        self._segmenter, self._feedback = Segmenter(self.settings), TrackFeedback()
        hear_feedback(self, "doppler", self._feedback.add)

    def process(self, header: Header, record: Frame) -> None:
        movers = self._feedback.due(record)
        segmented = self.logbook.timed(
            self.stage, lambda frame: self._segmenter.process(frame, movers), record
        )
        assert self.outlet
        self.outlet.send(header, segmented)
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(laser_scan(segmented, header.frame_id, self.settings))
