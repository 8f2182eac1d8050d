"""Give the mapper a drive whose odometry has drifted as we choose."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import Message, Rig
from aquila_slam.core.settings import Settings
from aquila_slam.pipeline import Pipeline


def tracked(messages: Iterable[Message], rig: Rig | None = None) -> list[Frame]:
    """The frames, ready for the mapper."""
    pipeline = Pipeline(rig)
    return [frame for message in messages if (frame := pipeline.track(message))]


def mapped(frames: Iterable[Frame], settings: Settings | None = None) -> Pipeline:
    pipeline = Pipeline(settings=settings)
    for frame in frames:
        pipeline.map(frame)
    return pipeline


def drifted(
    frames: list[Frame], shift: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0), scans: slice = slice(None)
) -> list[Frame]:
    """Over those `scans`: a shift, and a rotation vector that turns the path, along the map's axes."""
    latest = {each.stamp: each for frame in frames for each in (frame.estimate, *frame.revised)}
    poses = np.array([latest[frame.stamp].motion.pose for frame in frames])
    steps = np.zeros(len(frames))
    steps[scans] = np.r_[0, se3.steps(poses)][scans]
    error, result = np.eye(4), []
    for frame, pose, share in zip(frames, poses, steps / steps.sum(), strict=True):
        here = se3.from_parts((error @ pose)[:3, 3], (0, 0, 0))
        error = (
            here
            @ se3.from_parts(share * np.array(shift), share * np.array(turn))
            @ np.linalg.inv(here)
            @ error
        )
        estimate = latest[frame.stamp]
        estimate = replace(estimate, motion=estimate.motion._replace(pose=error @ pose))
        result.append(replace(frame, estimate=estimate, revised=[], settled=True))
    return result
