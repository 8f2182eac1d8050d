"""The main job: a recording in, a folder of results out."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Label
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.recording import Recording
from aquila_slam.outputs.folder import replacing
from aquila_slam.outputs.labels import RADAR_FILE, LabelWriter, label_name
from aquila_slam.outputs.results import RESULT_FILES, require_scans, write_results
from aquila_slam.outputs.saved_map import map_folder
from aquila_slam.outputs.trajectories import KITTI_FILE, write_kitti
from aquila_slam.pipeline import Pipeline


def save(pipeline: Pipeline, folder: str | PathLike[str]) -> dict[str, Any]:
    """Write the trajectory, both maps, the report and the summary, which is also returned."""
    with replacing(Path(folder), RESULT_FILES) as staging:
        return write_results(pipeline.results(), staging, {})


def map_recording(
    recording: Recording,
    folder: Path,
    settings: Settings,
    labels: bool = False,
    kitti: bool = False,
    on_scan: Callable[[], None] = lambda: None,
    stop: Event | None = None,
) -> dict[str, Any]:
    """Returns the summary. If anything fails, the folder keeps what it had.

    Setting `stop` saves what has been mapped. The results that this displaces are kept, in `earlier/`.
    """
    if settings.only_localising and folder.resolve() == map_folder(settings).resolve():
        raise UserError(
            f"Localising would replace the files of the map in {folder}. Choose another output folder."
        )
    pipeline, stop, notes, placed = Pipeline(recording.rig, settings), stop or Event(), {}, []
    label_files = [RADAR_FILE, *map(label_name, range(recording.scan_count))] if labels else []
    names = [*RESULT_FILES, *label_files, *[KITTI_FILE] * kitti]
    with replacing(folder, names, keep_earlier=stop.is_set) as staging:
        writer = LabelWriter(staging) if labels else None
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
        require_scans(results := pipeline.results())
        if kitti:
            write_kitti(staging / KITTI_FILE, results.trajectory()[1], placed)
        interrupted = ["It was interrupted before the end of the recording."] * stop.is_set()
        return write_results(results, staging, recording.choices | notes, recording.damage + interrupted)
