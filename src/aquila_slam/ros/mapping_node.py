"""mapping_node: the pose and the maps, from static points alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

from nav_msgs.msg import Odometry
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from aquila_slam.core.errors import UserError
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import JudgedScan
from aquila_slam.mapping.stage import Mapper
from aquila_slam.outputs.folder import Results
from aquila_slam.outputs.keeper import MapKeeper
from aquila_slam.ros import conversions
from aquila_slam.ros.frames import Frames
from aquila_slam.ros.health import UpstreamTallies, stack_name
from aquila_slam.ros.map_topics import map_topics
from aquila_slam.ros.stage_node import WATCH_PERIOD, StageNode
from aquila_slam.ros.wire import JUDGED


class MappingNode(StageNode):
    def __init__(self) -> None:
        super().__init__("mapping", JUDGED, None)
        self._mapper, self._between_scans = Mapper(self.settings), threading.Lock()
        self._keeper, self._saver = MapKeeper(self.settings), ThreadPoolExecutor(1)
        self._frames, self._tallies, self._map_topics = Frames(self), UpstreamTallies(self), map_topics(self)
        self._odometry = self.create_publisher(Odometry, "aquila_slam/odometry", 50)
        own_group = MutuallyExclusiveCallbackGroup()  # scans keep coming while a save is awaited
        self.create_service(Trigger, "aquila_slam/save_map", self._save_map, callback_group=own_group)
        self.create_service(Trigger, "aquila_slam/reset", self._reset)
        self._painter = self.in_background(self._paint)

    def process(self, header: Header, record: JudgedScan) -> None:
        with self._between_scans:
            estimate = self.logbook.timed(self.stage, self._mapper.locate, record)
            body = self._frames.body(header.frame_id)
            self._odometry.publish(conversions.odometry(estimate, self.settings.map_frame, *body))
            self._frames.publish(estimate, header.frame_id)
            self.logbook.add(estimate, record)
            self.logbook.timed(self.stage, self._mapper.extend, record)
        if len(estimate.blind_directions):
            self.health.warn(
                "geometry", "Degenerate geometry: nothing in view fixes the pose in one direction."
            )

    def restart(self) -> None:
        self._saver.submit(self._save_if_new, self._snapshot(complete=True))
        self._begin_anew()

    def finish(self) -> None:
        super().finish()
        self._painter.join()
        self._saver.shutdown()
        self._save_if_new(self._snapshot(complete=True))

    def _begin_anew(self) -> None:
        with self._between_scans:
            self._mapper, self.logbook = Mapper(self.settings, from_here=True), Logbook()

    def _snapshot(self, complete: bool) -> Results:
        with self._between_scans:
            return Results(self.settings, self.logbook.snapshot(), self._mapper.submaps(complete))

    def _paint(self) -> None:
        while not self.stopping.wait(WATCH_PERIOD / 2):
            for topic in self._map_topics:
                due = (stamps := self.logbook.stamps) and topic.is_due(stamps[-1])
                if due and (results := self._snapshot(complete=False)).submaps:
                    topic.publish(results)

    def _save_if_new(self, results: Results) -> None:
        if not self._keeper.has(results):
            self._save(results)

    def _save(self, results: Results) -> Trigger.Response:
        self._tallies.add_to(results.logbook)
        try:
            self._keeper.save(results, {"input": f"ROS 2, {stack_name(self)}"})
        except UserError as error:
            self.health.fail("saving", str(error))
            return Trigger.Response(success=False, message=str(error))
        self.get_logger().info(message := f"Saved the map to {self._keeper.folder}")
        return Trigger.Response(success=True, message=message)

    async def _save_map(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        saved, saving = Future(), self._saver.submit(lambda: self._save(self._snapshot(complete=True)))
        saving.add_done_callback(saved.set_result)
        return (await saved).result()

    def _reset(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        self._begin_anew()
        return Trigger.Response(
            success=True, message="Discarded the map. The next starts where the robot is."
        )
