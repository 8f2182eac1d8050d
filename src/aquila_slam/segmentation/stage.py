"""Mark the points of a scan that move."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.motion import deskew
from aquila_slam.core.range_image import RangeImage, range_image
from aquila_slam.core.records import SegmentedScan, SyncedScan
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.features import extract_features, without_times
from aquila_slam.segmentation.alignment import QuickAlignment
from aquila_slam.segmentation.body import Body
from aquila_slam.segmentation.companions import Companions
from aquila_slam.segmentation.evidence import Evidence, Frame, History
from aquila_slam.segmentation.first_ground import first_ground
from aquila_slam.segmentation.ground import find_ground
from aquila_slam.segmentation.network import Network
from aquila_slam.segmentation.objects import find_objects, parted
from aquila_slam.segmentation.rule import plain_rule
from aquila_slam.segmentation.walls import wall_ages

Judge = Callable[[Evidence, RangeImage], np.ndarray]  # whether each pixel moves


def judge_of(model: str) -> Judge:
    if model == "rule":
        return plain_rule
    return Network(Path(model).expanduser()) if model else Network()


class Segmenter:
    def __init__(self, settings: Settings, judge: Judge | None = None) -> None:
        self._settings, self._judge = settings, judge or judge_of(settings.model)
        self._forget()

    def _forget(self) -> None:
        self._history = History()
        self._first_image: RangeImage | None = None
        self._companions, self._body = Companions(), Body()

    def process(self, scan: SyncedScan) -> SegmentedScan:
        sweep, image = scan.sweep, range_image(scan.sweep)
        if self._history.frames and scan.stamp <= self._history.frames[-1].estimate.stamp:
            self._forget()
        if not self._history.frames:
            self._begin(scan, image)
        is_ground, height = find_ground(image, self._T_ground_lidar)
        objects = find_objects(image, (image.range > 0) & ~is_ground)

        features = extract_features(image, self._up)
        companion = self._companions.among(image.range.ravel())[features["pixel"]]
        estimate = self._alignment.align(features.compress(~companion), scan)
        if not self._alignment.skewed:
            sweep, features = sweep._replace(time=np.zeros_like(sweep.time)), without_times(features)
            image = image._replace(time=np.zeros_like(image.time))
        if self._first_image and self._alignment.previous:  # its twist is known at last
            first = self._history.frames.pop()
            self._history.add(Frame.of(self._first_image, self._alignment.previous, first.objects))
        self._first_image = None if self._history.frames else image

        own = self._body.pixels(image.range.ravel(), objects, estimate.motion.pose)
        objects[own], height.ravel()[own] = -1, 0.0  # it moves, but is no obstacle and no target
        frame = Frame.of(image, estimate, objects)
        evidence = self._history.evidence(frame, height, scan.trusted_radar, self._up)
        others = (self._judge if self._up[2] > 0 else self._judge_upside_down)(evidence, image) & ~own
        walled = wall_ages(image, evidence, others, self._up)
        others &= walled == 0
        moving = others | own
        # The history takes no verdicts, so that a mistake cannot become evidence for itself.
        self._history.add(frame._replace(objects=parted(image, objects, evidence.arrived)))
        self._companions.update(frame, moving)
        self._alignment.insert(features.compress(~companion & ~moving[features["pixel"]]))
        point_in_pixel = np.zeros(image.range.size + 1, np.int64)
        point_in_pixel[image.pixel] = np.arange(len(image.pixel))
        return SegmentedScan(
            synced=scan,
            sweep=sweep,
            estimate=estimate,
            mount=self._mount,
            began=self._began,
            xyz=deskew(estimate.motion, sweep.xyz, sweep.time),
            height=image.to_points(height),
            object=image.to_points(parted(image, objects, others), -1),
            moving=image.to_points(moving),
            standing_for=image.to_points(np.maximum(evidence.standing_for, walled)),
            features=features,
            feature_points=point_in_pixel[features["pixel"]],
        )

    def _judge_upside_down(self, evidence: Evidence, image: RangeImage) -> np.ndarray:
        """A judge expects feet in the first rows."""
        order = np.arange(image.range.size).reshape(image.range.shape)[::-1].ravel()
        flipped = Evidence(
            *(field.take(order, axis=-1) if field.shape[-1] == len(order) else field for field in evidence)
        )
        upright = image._replace(xyz=image.xyz[::-1].copy(), range=image.range[::-1].copy())
        return self._judge(flipped, upright).take(order)

    def _begin(self, scan: SyncedScan, image: RangeImage) -> None:
        T_map_lidar, height = first_ground(image, scan.T_base_lidar)
        self._mount, self._began, self._up = T_map_lidar, scan.stamp, T_map_lidar[2, :3].copy()
        self._T_ground_lidar = se3.levelling(self._up, height)
        self._alignment = QuickAlignment(self._settings, T_map_lidar, scan.times_inferred)
