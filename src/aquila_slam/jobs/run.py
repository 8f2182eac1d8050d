"""The main job: a recording in, a folder of results out."""

import logging
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from aquila_slam.core.records import Label
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.recording import Recording
from aquila_slam.outputs.atomic import drafted
from aquila_slam.outputs.keeper import MapKeeper, Saved
from aquila_slam.outputs.labels import RADAR_FILE, LabelWriter, label_name
from aquila_slam.outputs.trajectories import KITTI_FILE, write_kitti
from aquila_slam.pipeline import Pipeline


def save(pipeline: Pipeline, folder: str | PathLike[str]) -> dict[str, Any]:
    """Write the trajectory, both maps, the report and the summary, which is also returned.

    Results that were there are kept, and a warning is logged that says where.
    """
    with MapKeeper(Path(folder), pipeline.settings) as keeper:
        saved = keeper.save(pipeline.results(), {})
    for note in saved.notes:
        logging.getLogger("aquila_slam").warning(note)
    return saved.summary


def map_recording(
    recording: Recording,
    folder: Path,
    settings: Settings,
    labels: bool = False,
    kitti: bool = False,
    on_scan: Callable[[], None] = lambda: None,
    stop: Event | None = None,
) -> Saved:
    """If anything fails, the folder keeps what it had. Setting `stop` saves what has been mapped."""
    stop, notes, placed = stop or Event(), {}, []
    label_files = [RADAR_FILE, *map(label_name, range(recording.scan_count))] if labels else []
    with (
        MapKeeper(folder, settings, [*label_files, *[KITTI_FILE] * kitti]) as keeper,
        drafted(folder) as extras,
    ):
        pipeline, writer = Pipeline(recording.rig, settings), LabelWriter(extras) if labels else None
        for scan, result in pipeline.stream(recording):
            on_scan()
            placed.append(bool(result and result.estimate))
            if result:
                notes["clouds"] = scan.layout
            if writer:
                writer.add_scan(result.scan.labels() if result else np.full(len(scan.xyz), Label.UNUSABLE))
            if writer and result and result.scan.targets:
                writer.add_targets(result.scan.targets)
            if stop.is_set():
                break
        if writer and not stop.is_set() and (leftovers := pipeline.leftover_targets()):
            writer.add_targets(leftovers)
        results = pipeline.results()
        if kitti and any(placed):
            write_kitti(extras / KITTI_FILE, results.trajectory()[1], placed)
        interrupted = ["It was interrupted before the end of the recording."] * stop.is_set()
        return keeper.save(results, recording.choices | notes, recording.damage + interrupted, extras)
