"""Compile or load the kernels before the first real scan, by driving through an imagined room."""

import fcntl
from collections.abc import Callable, Iterator

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.jit import cache_root, compiled_mark
from aquila_slam.core.records import ImuSample, Message, RadarScan, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.graph import REGISTRATION
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.keyframe import Keyframe
from aquila_slam.mapping.places import Bounds, recognise
from aquila_slam.mapping.points import compose_points
from aquila_slam.pipeline import STAGES, Pipeline, Result
from aquila_slam.sync.frames import frames

HALF_ROOM = np.array([6.0, 4.0, 1.0])  # m
SPEED = 1.0  # m/s
SCANS = 10


def is_ready() -> bool:
    """Whether this machine has compiled the kernels."""
    return compiled_mark().exists()


def warm_up(last_stage: str = STAGES[-1]) -> None:
    """Of several processes that start together, one compiles while the others wait."""
    with (cache_root() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH if is_ready() else fcntl.LOCK_EX)
        model = "rule" if is_ready() and last_stage != "segmentation" else ""
        pipeline = Pipeline(Rig(np.eye(4), np.eye(4)), Settings(model=model))
        last_stage = last_stage if is_ready() else STAGES[-1]
        step: dict[str, Callable[[Message], object]] = {
            "sync": lambda each: list(frames([each], pipeline.synchronizer, pipeline.logbook))
        }
        step |= {"segmentation": pipeline.segment, "doppler": pipeline.track, "mapping": pipeline.feed}
        result = [step[last_stage](message) for message in _drive()][-1]
        if isinstance(result, Result):
            atlas = pipeline.mapper.atlas()
            atlas.add_keyframe(se3.from_parts((2, 0, 0), (0, 0, 0)), REGISTRATION)
            atlas.adopt(atlas.graph.with_poses(atlas.graph.poses @ atlas.graph.poses))  # so that it bends
            atlas.active.poses_in_map(atlas.graph.poses)
            list(compose_points(atlas))
            compose_grid(atlas)
            recognise(Keyframe.of(result.scan), atlas.submaps, {0: Bounds(np.eye(4))})
            compiled_mark().touch()


def _drive() -> Iterator[Message]:
    azimuth, elevation = (angles.ravel() for angles in np.mgrid[0 : 2 * np.pi : 900j, -0.26:0.26:16j])
    sight = np.c_[np.cos(azimuth), np.sin(azimuth), np.tan(elevation)] + 1e-6
    bearings = np.linspace(-0.3, 0.3, 5)
    for stamp in np.arange(SCANS) / 10:
        place = np.array([SPEED * stamp, 0.0, 0.0])
        reach = ((np.sign(sight) * HALF_ROOM - place) / sight).min(axis=1, keepdims=True)
        reach[(azimuth < 0.5) & (elevation < -0.2)] *= 1.5  # a hole in the floor
        ranges = (HALF_ROOM[0] - place[0]) / np.cos(bearings)
        for instant in stamp + np.arange(-2, 3) / 50:
            yield ImuSample(instant, np.zeros(3), np.zeros(3), np.zeros(3))
        yield RadarScan(stamp, ranges, bearings, 0 * bearings, -SPEED * np.cos(bearings))
        yield Scan(stamp, sight * reach, time=(azimuth / np.pi - 1) / 1000 if stamp else None)
