"""Refine the pose on static points alone, place it in the map, and add the points to that."""

from collections import deque
from dataclasses import replace

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.records import Estimate, JudgedScan, Placement, SegmentedScan, Verdict
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.atlas import Atlas, Tether
from aquila_slam.mapping.builder import Builder
from aquila_slam.mapping.glance import Glance
from aquila_slam.mapping.localiser import Localiser
from aquila_slam.mapping.loops import LoopCloser
from aquila_slam.mapping.places import CONVINCING
from aquila_slam.odometry.odometry import LONGEST_PREDICTION, LOST, Odometry

MEMORY = 30.0  # s. Longer loops are the pose graph's to close.
AT_REST = 0.06  # m over the last 20 scans
RETYING = 4  # scans between ties to a submap that is being revisited
BLIND_SLIP = 0.02  # of the distance driven with no geometry to hold on to


class Mapper:
    def __init__(
        self, settings: Settings, saved: Atlas | None = None, patient: bool = True, from_here: bool = False
    ) -> None:
        """A new map's frame is segmentation's odometry frame or, with `from_here`, starts at the next scan.

        A `patient` mapper waits for its searches, and so gives the same result every time.
        """
        self._settings, self._patient, self._from_here = settings, patient, from_here
        self._atlas = saved or Atlas(settings.voxel_size, settings.grid_resolution)
        self._builder, self._loops = Builder(self._atlas, settings), LoopCloser(self._atlas, patient)
        self.localiser = Localiser(self._atlas, patient) if saved else None
        if self.localiser and settings.initial_pose:
            x, y, yaw = settings.initial_pose
            self.localiser.hint(se3.from_parts((x, y, 0), (0, 0, yaw)))
        self._odometry: Odometry | None = None
        self._last: SegmentedScan | None = None
        self._recent_positions: deque[np.ndarray] = deque(maxlen=20)
        self._unmapped: deque[tuple[JudgedScan, Glance]] = deque()
        self._scans = 0

    def process(self, scan: JudgedScan) -> Placement | None:
        placement = self.locate(scan)
        self.extend()
        return placement

    def locate(self, scan: JudgedScan) -> Placement | None:
        """None while the robot is lost."""
        estimate, glance = self._register(scan)
        atlas = self._atlas
        if self.localiser:
            if not (estimate.knows_twist and self.localiser.process(glance)):
                return None
            if not self._settings.only_localising:
                self.localiser = None
        if not self.localiser:
            self._keep_tied(estimate, glance)
            self._unmapped.append((scan, glance))
        assert atlas.tether
        in_map = replace(
            estimate, motion=estimate.motion._replace(pose=atlas.T_map_odom @ estimate.motion.pose)
        )
        return Placement(
            in_map, atlas.tether.submap, atlas.tether.T_submap_odom @ estimate.motion.pose, atlas.T_map_odom
        )

    def extend(self) -> None:
        """Add to the maps, after `locate` so that a pose need not wait. The next scan may correct a twist."""
        while len(self._unmapped) > 1 and self._odometry and self._odometry.previous:
            scan, glance = self._unmapped.popleft()
            self._builder.add(scan, glance._replace(motion=self._odometry.previous.motion))

    def atlas(self, complete: bool = True) -> Atlas:
        """Safe to read while mapping goes on. Only if `complete` is the latest scan in it."""
        while complete and self._unmapped:
            self._builder.add(*self._unmapped.popleft())
        if complete:
            self._atlas.sweep()
        return self._atlas.snapshot()

    def frames(self) -> list[np.ndarray]:
        """Each submap's present pose."""
        return [submap.T_map_submap for submap in self._atlas.submaps]

    def _register(self, scan: JudgedScan) -> tuple[Estimate, Glance]:
        segmented, quick = scan.segmented, scan.segmented.estimate
        if self._last and quick.stamp <= self._last.estimate.stamp:
            self._lose_track()
        start = None if self._from_here else quick.motion.pose
        odometry = self._odometry = self._odometry or Odometry(self._settings, segmented.mount, MEMORY, start)
        guess = None
        if odometry.latest and self._last and self._last.began == segmented.began:
            guess = quick.motion.carried(self._last.estimate.motion.pose, odometry.latest.motion.pose)
        features = segmented.features.compress(scan.verdict[segmented.feature_points] == Verdict.STATIC)
        if self._at_rest(quick):  # nothing can keep pace with a robot at rest
            features["doubt"] = 0.0
        radar = [scan.ego_velocity] if scan.ego_velocity else []
        estimate = odometry.align(features, quick.stamp, radar, guess, segmented.synced.aids)
        if self._last and odometry.previous and odometry.previous.knows_twist:
            interrupted = guess is None or quick.stamp - odometry.previous.stamp > LONGEST_PREDICTION
            if interrupted and (
                estimate.fit < LOST * odometry.previous.fit or quick.fit < LOST * self._last.estimate.fit
            ):
                self._lose_track()
                return self._register(scan)
        odometry.insert(features)
        self._last = segmented
        return estimate, Glance.of(features, estimate.motion, segmented.mount)

    def _lose_track(self) -> None:
        """After a jump in time, or a gap too long for odometry, map nothing until the place is found."""
        last = self._unmapped[-1][1] if self._unmapped else None
        self.atlas(complete=True)
        self.localiser = Localiser(self._atlas, self._patient)
        if last:
            self.localiser.hint(self._atlas.T_map_odom @ last.motion.pose @ np.linalg.inv(last.mount))
        self._atlas.untie()
        self._odometry, self._last, self._loops = None, None, LoopCloser(self._atlas, self._patient)

    def _keep_tied(self, estimate: Estimate, glance: Glance) -> None:
        atlas, before = self._atlas, self._atlas.tether
        self._loops.process(glance)
        atlas.keep_up(glance)
        assert atlas.tether and self._odometry
        self._scans += 1
        if len(estimate.blind_directions) and self._odometry.previous:
            atlas.slip += BLIND_SLIP * float(
                np.linalg.norm(estimate.motion.pose[:3, 3] - self._odometry.previous.motion.pose[:3, 3])
            )
        if atlas.revisiting and (self._scans % RETYING == 0 or atlas.tether is not before):
            fix = glance.fix_in(atlas.active, atlas.tether.T_submap_odom @ glance.motion.pose)
            if fix.fit > CONVINCING:
                atlas.tether = Tether(
                    atlas.tether.submap, fix.T_submap_lidar @ np.linalg.inv(glance.motion.pose)
                )

    def _at_rest(self, quick: Estimate) -> bool:
        self._recent_positions.append(quick.motion.pose[:3, 3])
        return bool(np.linalg.norm(self._recent_positions[-1] - self._recent_positions[0]) < AT_REST)
