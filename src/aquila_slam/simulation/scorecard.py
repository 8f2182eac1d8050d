"""Drive a pipeline through a simulation, and score all that it says against the truth."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.records import Message, Scan, TargetClass
from aquila_slam.core.tables import table
from aquila_slam.evaluation.points import SCORED_RANGE, LabelScore, MapScore, grid_scores
from aquila_slam.evaluation.tracks import MOVER, TrackScore
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.tracks import in_map
from aquila_slam.pipeline import Pipeline, Result
from aquila_slam.simulation.simulator import EPOCH, LidarMessage, RadarMessage, Simulator

BRISK = 0.5  # m/s of radial speed
GRID_RANGE = 20.0  # m
MAP_SAMPLING = 37  # shares no factor with the number of beams


class Scorecard:
    def __init__(self, simulator: Simulator, pipeline: Pipeline | None = None) -> None:
        self.simulator, self.pipeline = simulator, pipeline or Pipeline(simulator.rig)
        self._truth, self._labels, self._tracks = simulator.trajectory(), LabelScore(), TrackScore()
        self._scans: deque[LidarMessage] = deque()
        self._true_targets: list[np.ndarray] = []
        self._classes: list[np.ndarray] = []
        self._samples: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def drive(self) -> "Scorecard":
        for scan, result in self.pipeline.stream(self._records()):
            truth = self._scans.popleft().truth
            if result:
                self._add(scan, result, truth)
        return self

    def scores(self) -> dict[str, float | None]:
        scores = {"ate": absolute_error(*paired(Trajectory(*self.pipeline.trajectory()), self._truth))}
        return scores | self._labels.scores() | self._tracks.scores() | self._radar_scores()

    def map_scores(self) -> dict[str, float | None]:
        tiles = compose_points(atlas := self.pipeline.mapper.atlas())
        score = MapScore(np.concatenate(list(tiles))[:, :3])
        estimate = Trajectory(*self.pipeline.trajectory())
        stamps, xyz, truth = map(np.concatenate, zip(*self._samples, strict=True))
        places, near = se3.apply_each(estimate.at(stamps), xyz), np.linalg.norm(xyz, axis=1) < GRID_RANGE
        score.add(places, truth)
        grid = compose_grid(atlas)
        return score.scores() | grid_scores(grid, places[near], truth[near])

    def _records(self) -> Iterator[Message]:
        for message in self.simulator.messages():
            if isinstance(message, LidarMessage):
                self._scans.append(message)
            elif isinstance(message, RadarMessage):
                self._true_targets.append(message.targets)
            yield message.record()

    def _add(self, scan: Scan, result: Result, truth: np.ndarray) -> None:
        assert scan.time is not None and result.estimate and result.scan.targets
        near = np.flatnonzero(np.linalg.norm(scan.xyz, axis=1) < SCORED_RANGE)
        self._labels.add(result.scan.labels()[near], truth[near])
        sample = near[len(self._samples) % MAP_SAMPLING :: MAP_SAMPLING]
        self._samples.append((scan.stamp + scan.time[sample], scan.xyz[sample], truth[sample]))
        self._classes.append(result.scan.targets.target_class)

        (pose,) = self._truth.at(np.array([result.estimate.stamp]))
        movers = self.simulator.world.movers_at(result.estimate.stamp - EPOCH)
        movers["points"] = np.bincount(truth["object"], minlength=len(movers) + 1)[1:]
        ours = in_map(result.scan.tracks, pose)
        place, velocity = np.c_[ours["x"], ours["y"]], np.c_[ours["vx"], ours["vy"]]
        self._tracks.add(
            table(MOVER, len(place), id=ours["id"], place=place, velocity=velocity), movers, pose[:2, 3]
        )

    def _radar_scores(self) -> dict[str, float | None]:
        moving = np.concatenate(self._classes) == TargetClass.MOVING
        if not len(moving):
            return {}
        truth = np.concatenate(self._true_targets)[: len(moving)]
        ghosts = moving[truth["class"] == TargetClass.GHOST]
        brisk = moving[np.abs(truth["radial_speed"]) > BRISK]
        return {
            "ghosts_called_moving": 100 * ghosts.mean(),
            "movers_called_moving": 100 * brisk.mean() if len(brisk) else None,
        }
