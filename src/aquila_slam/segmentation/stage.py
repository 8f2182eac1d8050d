"""Find a scan's pose, and then mark the points that move."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from aquila_slam.core.belief import PLAIN
from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import RangeImage
from aquila_slam.core.records import Support
from aquila_slam.core.settings import Settings
from aquila_slam.estimation.movers import Movers
from aquila_slam.estimation.odometry import Odometry
from aquila_slam.perception.objects import down_to_feet, parted
from aquila_slam.perception.scene import Scene
from aquila_slam.segmentation.evidence import Evidence, History, Snapshot
from aquila_slam.segmentation.network import Network
from aquila_slam.segmentation.rule import plain_rule
from aquila_slam.segmentation.self_filter import SelfFilter
from aquila_slam.segmentation.walls import wall_ages

type Judge = Callable[[Evidence, RangeImage], np.ndarray]  # the log-odds that each pixel moves


def judge_of(model: str) -> Judge:
    if model == "rule":
        return plain_rule
    return Network(Path(model).expanduser()) if model else Network()


class Segmenter:
    def __init__(self, settings: Settings, judge: Judge | None = None) -> None:
        self._odometry, self._judge = Odometry(settings), judge or judge_of(settings.model)
        self._history, self._self_filter = History(), SelfFilter()

    def process(self, frame: Frame, movers: Movers | None = None) -> Frame:
        """`movers` are the tracks of some scans before, for the odometry."""
        frame, scene = self._odometry.register(frame, movers)
        if not frame.estimate.knows_twist:  # the odometry has only just begun
            self._history = History()
        self._history.revise(frame.revised)
        lost = frame.estimate.support == Support.LOST  # so there is no telling what has moved
        frame = frame.adding(self._layers(frame, scene, History() if lost else self._history))
        self._odometry.insert((frame["odds"] > 0) | frame["own"])
        return frame

    def _layers(self, frame: Frame, scene: Scene, history: History) -> dict[str, np.ndarray]:
        image, height, objects, up = scene.image, scene.height, scene.objects, frame.up.copy()
        now = Snapshot.of(image, frame.estimate, objects)
        radar = frame.radar if frame.trusts_radar and history.snapshots else frame.radar[:0]
        evidence = history.evidence(now, height, radar, up)
        judge = self._judge if up[2] > 0 else self._judge_upside_down
        odds = np.clip(judge(evidence, image), -PLAIN, PLAIN, dtype=np.float32)
        walled = wall_ages(image, evidence, odds > 0, up)
        own = self._self_filter.parts(image, objects, odds > 0, frame.estimate.motion.pose, up)
        # What a wall's length and line, and the robot's own shape, say against it.
        against = walled > 0
        against[image.pixel[scene.walls]] |= ~evidence.arrived[image.pixel[scene.walls]]
        odds -= PLAIN * (against | own.likely)
        down_to_feet(image, objects, odds, up)
        # The history takes no verdicts, so that a mistake cannot become evidence for itself.
        history.add(
            now._replace(objects=parted(image, objects, evidence.arrived)), None if frame.settled else image
        )
        objects = np.where(own.proven, -1, parted(image, objects, odds > 0))
        return {
            "height": image.to_points(np.where(own.proven, 0, height.ravel())),
            "object": image.to_points(objects.astype(np.int32), -1),
            "own": image.to_points(own.proven),
            "odds": image.to_points(np.maximum(odds, -PLAIN), float(-PLAIN)),
            "standing_for": image.to_points(np.maximum(evidence.standing_for, walled)),
        }

    def _judge_upside_down(self, evidence: Evidence, image: RangeImage) -> np.ndarray:
        """A judge expects feet in the first rows."""
        order = np.arange(image.range.size).reshape(image.range.shape)[::-1].ravel()
        flipped = Evidence(
            *(field.take(order, axis=-1) if field.shape[-1] == len(order) else field for field in evidence)
        )
        upright = image._replace(xyz=image.xyz[::-1].copy(), range=image.range[::-1].copy())
        return self._judge(flipped, upright).take(order)
