"""Place each scan in the map, and add its static points to that once its pose is settled."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import Estimate, Placement, Support
from aquila_slam.core.settings import Settings
from aquila_slam.estimation.hypothesis import LONGEST_COAST
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.builder import Builder
from aquila_slam.mapping.graph import GUESS, REGISTRATION, UNKNOWN
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.keyframing import NEARBY, Keyframer, begin_submap
from aquila_slam.mapping.lift import Lift, Ride
from aquila_slam.mapping.localiser import Localiser
from aquila_slam.mapping.loops import LoopCloser
from aquila_slam.mapping.optimiser import optimised

PATIENCE = 25  # scans after a loss, which get no pose unless their place is recognised
STOREY, RIDE_ERROR = 3.0, 0.3  # m: a guess at how far a lift goes, and the error where an IMU felt it


class Mapper:
    def __init__(
        self, settings: Settings, saved: Atlas | None = None, patient: bool = True, from_here: bool = False
    ) -> None:
        """A new map's frame is the odometry's or, with `from_here`, starts at the next scan.

        A `patient` mapper waits for its searches, and so gives the same result every time.
        """
        self._patient, self._from_here = patient, from_here
        self._atlas = saved or Atlas(settings)
        self._builder, self._lift = Builder(self._atlas), Lift()
        self._loops = LoopCloser(self._atlas, patient)
        self._keyframer: Keyframer | None = None
        self.localiser = Localiser(self._atlas, patient) if saved else None
        if settings.initial_pose:
            x, y, yaw = settings.initial_pose
            self.hint(se3.from_parts((x, y, 0), (0, 0, yaw)))
        self._last: Frame | None = None
        self._unsettled: dict[float, Estimate] = {}  # by stamp, as they were placed
        self._unmapped: deque[Frame] = deque()
        self._T_odom_smooth = np.eye(4)  # takes up the odometry's revisions, so that tf's odom never jumps
        self._on_trial: int | None = None  # the first submap after a loss, while its scans get no pose
        self._tracked = 0  # scans since that loss

    @property
    def settings(self) -> Settings:
        """With those that a saved map keeps."""
        return self._atlas.settings

    def storey_mark(self) -> int:
        """It changes whenever the robot may have come to another storey."""
        return round(self._atlas.graph.poses[self._atlas.keyframe, 2, 3]) if self._atlas.anchor else 0

    def hint(self, T_map_robot: np.ndarray) -> None:
        """Roughly where a robot is that is lost, or in a segment whose place is unknown."""
        if self.localiser:
            self.localiser.hint(T_map_robot)
        elif self._keyframer and self._last:
            self._loops.hint = T_map_robot @ self._last.mount @ np.linalg.inv(self._last.estimate.motion.pose)

    def process(self, frame: Frame) -> Placement | None:
        placement = self.locate(frame)
        self.extend()
        return placement

    def locate(self, frame: Frame) -> Placement | None:
        """None while the robot is lost."""
        if frame.estimate.support == Support.LOST:
            return None
        if self._last and _has_lost_touch(self._last, frame) and not self._lift.is_shut:
            self._lose_track(self._last, frame)
        atlas, estimate, revised = self._atlas, frame.estimate, self._revise(frame)
        self._last, self._tracked = frame, self._tracked + 1
        if self._on_trial is None and (ride := self._lift.process(frame)):
            revised += self._leave_lift(ride, frame)
        if self.localiser and not self._relocalise(self.localiser, frame):
            return None
        if not atlas.submaps:
            self._begin_segment(frame.mount if self._from_here else estimate.motion.pose, frame, GUESS)
        if not (self.localiser or self._lift.is_shut):
            self._unmapped.append(frame)
        if self._on_trial is not None and (
            self._tracked > PATIENCE or self._on_trial not in atlas.unmerged()
        ):
            self._on_trial = None
        if (
            frame.settled or self.localiser
        ):  # then the map has placed it, whatever the odometry comes to think
            self._unsettled = {}
        elif self._on_trial is None:
            self._unsettled[frame.stamp] = estimate
        if self._on_trial is not None:
            return None
        assert atlas.anchor
        pose = estimate.motion.pose
        return Placement(
            replace(estimate, motion=estimate.motion._replace(pose=atlas.T_map_odom @ pose)),
            atlas.anchor.submap,
            atlas.anchor.T_submap_odom @ pose,
            atlas.T_map_odom @ self._T_odom_smooth,
            revised,
        )

    def extend(self, regardless: bool = False) -> None:
        """Add the settled scans to the maps. It comes after `locate`, so that a pose need not wait."""
        while self._unmapped and (regardless or self._unmapped[-1].settled):
            keyframe = Keyframe.of(frame := self._unmapped.popleft())
            self._keyframer = self._keyframer or Keyframer(self._atlas, frame.estimate)
            if frame.estimate.knows_twist:
                self._loops.process(keyframe, is_urgent=self._tracked < 4 * PATIENCE)
            self._keyframer.process(frame, keyframe)
            self._builder.add(frame, keyframe)

    def atlas(self, complete: bool = True) -> Atlas:
        """Safe to read while mapping goes on. Only if `complete` are the latest scans and fixes in it."""
        if complete:
            self.extend(regardless=True)
            self._atlas.sweep()
        atlas = self._atlas.snapshot()
        if self._on_trial in atlas.unmerged():
            atlas.forget_since(self._on_trial)
        if complete and atlas.graph.keyframes["fix_information"].any():
            atlas.anchor = None
            atlas.adopt(optimised(atlas.graph))
        return atlas

    def _revise(self, frame: Frame) -> list[tuple[Estimate, np.ndarray]]:
        """Take the odometry's corrections to the past."""
        new = {each.stamp: each for each in frame.revised}
        if new:
            self._unmapped = deque(
                replace(each, estimate=new.get(each.stamp, each.estimate)) for each in self._unmapped
            )
        if not (new := {stamp: each for stamp, each in new.items() if stamp in self._unsettled}):
            return []
        revised = [
            (each, se3.between(self._unsettled[stamp].motion.pose, each.motion.pose))
            for stamp, each in new.items()
        ]
        old = self._unsettled[max(new)].motion.pose
        self._T_odom_smooth = new[max(new)].motion.pose @ se3.between(old, self._T_odom_smooth)
        self._unsettled |= new
        return revised

    def _lose_track(self, last: Frame, frame: Frame) -> None:
        """A new segment begins where the robot last was. One that never gave a pose is forgotten."""
        atlas, self._unsettled, self._tracked = self._atlas, {}, 0
        self.extend(regardless=True)
        T_map_lidar = atlas.T_map_odom @ (frame if frame.began == last.began else last).estimate.motion.pose
        if self.localiser:
            self.localiser = Localiser(atlas, self._patient)
            if atlas.anchor:
                self.localiser.hint(T_map_lidar @ np.linalg.inv(last.mount))
            atlas.untie()
            return
        if self._on_trial in atlas.unmerged():
            T_map_lidar = atlas.graph.poses[atlas.submaps[self._on_trial].keyframes[0]] @ last.mount
            atlas.forget_since(self._on_trial)
        self._on_trial = len(atlas.submaps)
        self._begin_segment(T_map_lidar, frame, GUESS)

    def _leave_lift(self, ride: Ride, frame: Frame) -> list[tuple[Estimate, np.ndarray]]:
        """Go on on another storey. Returns the poses of the ride, at their heights."""
        atlas, boarded = self._atlas, ride.estimates[0].motion.pose
        self.extend(regardless=True)
        T_map_lidar = atlas.T_map_odom @ frame.estimate.motion.pose
        floor = (atlas.T_map_odom @ boarded)[2, 3]
        if self.localiser:
            T_map_lidar[2, 3] = floor + (0.0 if ride.heights is None else ride.heights[-1])
            if atlas.anchor:
                self.localiser.hint(
                    T_map_lidar @ np.linalg.inv(frame.mount), knows_height=ride.heights is not None
                )
            return []
        covariance, support, heights = REGISTRATION.copy(), Support.HELD, ride.heights
        covariance[2, 2] = RIDE_ERROR**2
        if heights is None:
            top = atlas.graph.poses[:, 2, 3].max() - atlas.graph.poses[atlas.keyframe, 2, 3] + STOREY
            covariance[2, 2], support = UNKNOWN**2, Support.GUESSED
            heights = np.linspace(0, top, len(ride.estimates))
        T_map_lidar[2, 3], revised = floor + heights[-1], []
        for estimate, height in zip(ride.estimates, heights, strict=True):
            pose = estimate.motion.pose
            rise = (boarded[2, 3] + height - pose[2, 3]) * pose[2, :3]
            revised.append((replace(estimate, support=support), se3.from_parts(rise, (0, 0, 0))))
        self._builder.open_doors()
        self._begin_segment(T_map_lidar, frame, covariance)
        return revised

    def _begin_segment(self, T_map_lidar: np.ndarray, frame: Frame, covariance: np.ndarray) -> None:
        keyframe = Keyframe(frame.features[:0], frame.estimate.motion, frame.mount)
        begin_submap(self._atlas, T_map_lidar @ np.linalg.inv(keyframe.motion.pose), keyframe, covariance)
        self._loops, self._keyframer = LoopCloser(self._atlas, self._patient), None

    def _relocalise(self, localiser: Localiser, frame: Frame) -> bool:
        found = frame.estimate.knows_twist and localiser.process(Keyframe.of(frame))
        if found and not self.settings.only_localising:
            self.localiser, self._lift = None, Lift()
        return found


def _has_lost_touch(last: Frame, frame: Frame) -> bool:
    """The odometry has started again, or went on after so far unseen that any like place would do."""
    gap = frame.stamp - last.stamp
    unseen = gap * math.hypot(*last.estimate.motion.twist[:3])
    return frame.began != last.began or (gap > LONGEST_COAST and unseen > NEARBY)
