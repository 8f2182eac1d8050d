"""mapping_node: the pose and the maps, from static points alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import gtsam  # noqa: F401  # now, since loading it at the first loop closure would stall the pose
import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.frame import Frame
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.quality import MEANINGS, Quality
from aquila_slam.core.records import Support
from aquila_slam.mapping.stage import Mapper
from aquila_slam.outputs.keeper import MapKeeper
from aquila_slam.outputs.results import Results
from aquila_slam.outputs.saved_map import map_folder, saved_map
from aquila_slam.ros import conversions
from aquila_slam.ros.frames import Frames
from aquila_slam.ros.health import UpstreamTallies, stack_name
from aquila_slam.ros.map_topics import LATCHED, map_topics
from aquila_slam.ros.stage_node import WATCH_PERIOD, StageNode

LOOPED = 2.0  # s back in time. After less, the mapper finds its place again.
CHECKPOINT_PERIOD = 45.0  # s


class MappingNode(StageNode):
    def __init__(self) -> None:
        super().__init__("mapping")
        self._mapper, self._between_scans = self._new_mapper(from_here=False), threading.Lock()
        self._keeper = (
            None if self.settings.only_localising else MapKeeper(self._output_folder(), self.settings)
        )
        self._saver, self._unsaved = ThreadPoolExecutor(1), ""
        self._frames, self._tallies, self._map_topics = Frames(self), UpstreamTallies(self), map_topics(self)
        self._odometry = self.create_publisher(Odometry, "aquila_slam/odometry", 50)
        self._status, self._status_output = "", self.create_publisher(String, "aquila_slam/status", LATCHED)
        self._say("lost" if self.settings.map else "mapping")
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._hint, 1)
        own_group = MutuallyExclusiveCallbackGroup()  # scans keep coming while a save is awaited
        self.create_service(Trigger, "aquila_slam/save_map", self._save_map, callback_group=own_group)
        self.create_service(Trigger, "aquila_slam/reset", self._reset)
        self._checkpoint = self._saver.submit(lambda: None)
        self.every(CHECKPOINT_PERIOD, self._make_checkpoint)
        self._painter = self.in_background(self._paint)

    def process(self, header: Header, record: Frame) -> None:
        if self.logbook.stamps and record.stamp < self.logbook.stamps[-1] - LOOPED:
            self.get_logger().warning("Time jumped back, as when a bag loops. Starting afresh.")
            self._saver.submit(self._save_if_new, self._snapshot(complete=True))
            self._begin_anew()
        with self._between_scans:
            placement = self.logbook.timed(self.stage, self._mapper.locate, record)
            if placement:
                body = self._frames.body(header.frame_id)
                self._odometry.publish(
                    conversions.odometry(placement.estimate, self.settings.map_frame, *body)
                )
                self._frames.publish(placement, header.frame_id)
            self.logbook.add(placement, record)
            self.logbook.timed(self.stage, lambda mapper: mapper.extend(), self._mapper)
            self._say("lost" if not placement else "localised" if self._mapper.localiser else "mapping")
        if not placement:
            self.health.fail(
                "localisation", "Lost: no one place in the map fits. Drive on, or give /initialpose."
            )
        elif placement.estimate.support == Support.GUESSED:
            self.health.warn(
                "pose", "The pose is a guess: nothing that cannot move holds it in one direction."
            )
        elif len(placement.estimate.blind_directions):
            self.health.warn(
                "geometry", "Degenerate geometry: nothing in view fixes the pose in one direction."
            )

    def watch(self, silent: bool) -> None:
        super().watch(silent)
        with self._between_scans:
            quality = Results(self.logbook, self._mapper.atlas(complete=False)).quality()
        if self._unsaved:
            self.health.fail("saving", self._unsaved)
        self.health.values["quality"] = quality
        if quality != Quality.GOOD:
            say = self.health.fail if quality == Quality.FAILED else self.health.warn
            say("quality", f"Quality: {quality}. {MEANINGS[quality]}")

    def finish(self) -> None:
        super().finish()
        self._painter.join()
        self._saver.shutdown()
        self._save_if_new(self._snapshot(complete=True))

    def _begin_anew(self) -> None:
        with self._between_scans:
            self._mapper, self.logbook = self._new_mapper(from_here=True), Logbook()

    def _snapshot(self, complete: bool) -> Results:
        with self._between_scans:
            return Results(self.logbook.snapshot(), self._mapper.atlas(complete))

    def _new_mapper(self, from_here: bool) -> Mapper:
        return Mapper(self.settings, saved_map(self.settings), patient=False, from_here=from_here)

    def _output_folder(self) -> Path:
        """Unless one is given: that of a map that is extended, or else the default, within the namespace."""
        settings = self.settings
        if "output_dir" in settings.model_fields_set:
            return Path(settings.output_dir).expanduser().absolute()
        default = Path(settings.output_dir, self.get_namespace().strip("/")).expanduser()
        return (map_folder(settings.map) if settings.extend else default).absolute()

    def _say(self, status: str) -> None:
        if status != self._status:
            self._status_output.publish(String(data=status))
            self._status = status

    def _hint(self, message: PoseWithCovarianceStamped) -> None:
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        with self._between_scans:
            self._mapper.hint(
                se3.from_quaternion((place.x, place.y, place.z), np.array([turn.x, turn.y, turn.z, turn.w]))
            )

    def _paint(self) -> None:
        while not self.stopping.wait(WATCH_PERIOD / 2):
            for topic in self._map_topics:
                unchanging = topic.shows_map and self.settings.only_localising
                edition = (
                    id(self.logbook),
                    self._mapper.storey_mark() if unchanging else len(self.logbook.stamps),
                )
                if topic.is_due(edition) and (results := self._snapshot(complete=False)).atlas.submaps:
                    topic.publish(results, edition)

    def _make_checkpoint(self) -> None:
        if self._checkpoint.done():
            self._checkpoint = self._saver.submit(
                lambda: self._save_if_new(self._snapshot(complete=False), True)
            )

    def _save_if_new(self, results: Results, is_checkpoint: bool = False) -> None:
        if self._keeper and not self._keeper.has(results):
            self._save(results, unasked=True, is_checkpoint=is_checkpoint)

    def _save(self, results: Results, unasked: bool = False, is_checkpoint: bool = False) -> Trigger.Response:
        self._tallies.add_to(results.logbook)
        inputs = {"input": f"ROS 2, {stack_name(self)}"}
        try:
            with ExitStack() as stack:  # a node that only localises holds no folder
                keeper = self._keeper or stack.enter_context(MapKeeper(self._output_folder(), self.settings))
                saved = keeper.save(results, inputs, unasked=unasked, is_checkpoint=is_checkpoint)
        except Exception as error:  # on this thread it would vanish, and the user would think the map safe
            self._unsaved = (
                str(error) if isinstance(error, UserError) else f"The map was not saved: {error!r}"
            )
            self.health.fail("saving", self._unsaved)
            return Trigger.Response(success=False, message=self._unsaved)
        self._unsaved = ""
        for note in saved.notes:
            self.get_logger().warning(note)
        self.get_logger().info(message := f"Saved the map to {saved.folder}")
        return Trigger.Response(success=True, message=". ".join([message, *saved.notes]))

    async def _save_map(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        saved, saving = Future(), self._saver.submit(lambda: self._save(self._snapshot(complete=True)))
        saving.add_done_callback(saved.set_result)
        return (await saved).result()

    def _reset(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        self._begin_anew()
        return Trigger.Response(
            success=True, message="Discarded the map. The next starts where the robot is."
        )
