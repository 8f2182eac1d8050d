"""Place each scan in the map, and add its static points to that once its pose is settled."""

from collections import deque
from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import Estimate, Placement, Support
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.atlas import Atlas, SubmapAnchor
from aquila_slam.mapping.builder import Builder
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.localiser import Localiser
from aquila_slam.mapping.loops import LoopCloser
from aquila_slam.mapping.places import CONVINCING

REANCHORING = 4  # scans between registrations to a submap that is being revisited
BLIND_SLIP = 0.02  # of the distance driven with no geometry to hold on to
PATIENCE = 25  # scans tracked after a loss, for which the old map is searched before a new segment starts


class Mapper:
    def __init__(
        self, settings: Settings, saved: Atlas | None = None, patient: bool = True, from_here: bool = False
    ) -> None:
        """A new map's frame is the odometry's or, with `from_here`, starts at the next scan.

        A `patient` mapper waits for its searches, and so gives the same result every time.
        """
        self._settings, self._patient, self._from_here = settings, patient, from_here
        self._atlas = saved or Atlas(settings.voxel_size, settings.grid_resolution)
        self._builder, self._loops = Builder(self._atlas, settings), LoopCloser(self._atlas, patient)
        self.localiser = Localiser(self._atlas, patient) if saved else None
        if self.localiser and settings.initial_pose:
            x, y, yaw = settings.initial_pose
            self.localiser.hint(se3.from_parts((x, y, 0), (0, 0, yaw)))
        self._last: Frame | None = None
        self._unsettled: dict[float, Estimate] = {}  # by stamp, as they were placed
        self._unmapped: deque[Frame] = deque()
        self._T_odom_smooth = np.eye(4)  # takes up the odometry's revisions, so that tf's odom never jumps
        self._lost_at: np.ndarray | None = None  # T_map_lidar
        self._scans = self._tracked = 0
        self._mapped_from = np.zeros(3)

    def process(self, frame: Frame) -> Placement | None:
        placement = self.locate(frame)
        self.extend()
        return placement

    def locate(self, frame: Frame) -> Placement | None:
        """None while the robot is lost."""
        if frame.estimate.support == Support.LOST:
            return None
        if self._last and frame.began != self._last.began:
            self._lose_track()
        atlas, estimate, revised = self._atlas, frame.estimate, self._revise(frame)
        self._last, self._tracked = frame, self._tracked + 1
        if self.localiser and not self._relocalise(self.localiser, frame):
            return None
        if not atlas.submaps:
            atlas.start(frame.mount if self._from_here else estimate.motion.pose, estimate.motion)
        if not self.localiser:  # else the map has placed it, whatever the odometry comes to think
            self._unmapped.append(frame)
            self._unsettled = {} if frame.settled else self._unsettled | {frame.stamp: estimate}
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
            self._keep_anchored(frame.estimate, keyframe)
            self._builder.add(frame, keyframe)

    def atlas(self, complete: bool = True) -> Atlas:
        """Safe to read while mapping goes on. Only if `complete` are the latest scans in it."""
        if complete:
            self.extend(regardless=True)
            self._atlas.sweep()
        return self._atlas.snapshot()

    def frames(self) -> list[np.ndarray]:
        """Each submap's present pose."""
        return [submap.T_map_submap for submap in self._atlas.submaps]

    def _revise(self, frame: Frame) -> list[tuple[Estimate, np.ndarray]]:
        """Take the odometry's corrections to the past."""
        new = {each.stamp: each for each in frame.revised if each.stamp in self._unsettled}
        if not new:
            return []
        revised = [
            (each, se3.between(self._unsettled[stamp].motion.pose, each.motion.pose))
            for stamp, each in new.items()
        ]
        old = self._unsettled[max(new)].motion.pose
        self._T_odom_smooth = new[max(new)].motion.pose @ se3.between(old, self._T_odom_smooth)
        self._unsettled |= new
        self._unmapped = deque(
            replace(each, estimate=new.get(each.stamp, each.estimate)) for each in self._unmapped
        )
        return revised

    def _lose_track(self) -> None:
        """The odometry has started again, so nothing is mapped until the place is found or given up."""
        assert self._last
        self.atlas(complete=True)
        if self._atlas.anchor:
            self._lost_at = self._atlas.T_map_odom @ self._last.estimate.motion.pose
        self.localiser, self._tracked = Localiser(self._atlas, self._patient), 0
        if self._lost_at is not None:
            self.localiser.hint(self._lost_at @ np.linalg.inv(self._last.mount))
        self._atlas.untie()
        self._loops = LoopCloser(self._atlas, self._patient)

    def _relocalise(self, localiser: Localiser, frame: Frame) -> bool:
        found, mapping = (
            frame.estimate.knows_twist and localiser.process(Keyframe.of(frame)),
            not self._settings.only_localising,
        )
        if not found and mapping and self._lost_at is not None and self._tracked > PATIENCE:
            self._atlas.start(self._lost_at, frame.estimate.motion)
            found = True
        if found and mapping:
            self.localiser = None
        return found

    def _keep_anchored(self, estimate: Estimate, keyframe: Keyframe) -> None:
        atlas, before, position = self._atlas, self._atlas.anchor, keyframe.motion.pose[:3, 3]
        self._loops.process(keyframe)
        atlas.keep_up(keyframe.motion)
        assert atlas.anchor
        if len(estimate.blind_directions) and self._scans:
            atlas.slip += BLIND_SLIP * float(np.linalg.norm(position - self._mapped_from))
        self._scans, self._mapped_from = self._scans + 1, position
        if atlas.revisiting and (self._scans % REANCHORING == 0 or atlas.anchor is not before):
            expected = atlas.anchor.T_submap_odom @ keyframe.motion.pose
            result = keyframe.registered_to(atlas.active, expected)
            if result.fit > CONVINCING:
                # One scan's registration is noisier than the odometry, which drifts only slowly.
                share = 1 / REANCHORING if atlas.anchor is before else 1.0
                pose = expected @ se3.exp(share * se3.log(se3.between(expected, result.T_submap_lidar)))
                atlas.anchor = SubmapAnchor(atlas.anchor.submap, pose @ np.linalg.inv(keyframe.motion.pose))
