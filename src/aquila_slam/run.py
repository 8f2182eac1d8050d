"""The main job: a recording in, a folder of results out."""

from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Label
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.recording import Recording
from aquila_slam.outputs.folder import RESULT_FILES, Results, replacing, write_results
from aquila_slam.outputs.labels import RADAR_FILE, LabelWriter, label_name
from aquila_slam.outputs.saved_map import map_folder
from aquila_slam.pipeline import Pipeline


def map_recording(
    recording: Recording,
    folder: Path,
    settings: Settings,
    labels: bool = False,
    on_scan: Callable[[], None] = lambda: None,
    stop: Event | None = None,
) -> dict[str, Any]:
    """Returns the summary. If anything fails, the folder keeps what it had.

    Setting `stop` saves what has been mapped. The results that this displaces are kept, in `earlier/`.
    """
    if settings.map and not settings.extend and folder.resolve() == map_folder(settings).resolve():
        raise UserError(
            f"Localising would replace the files of the map in {folder}. Choose another output folder."
        )
    pipeline, stop, notes = Pipeline(recording.rig, settings), stop or Event(), {}
    label_files = [RADAR_FILE, *map(label_name, range(recording.scan_count))] if labels else []
    with replacing(folder, [*RESULT_FILES, *label_files], keep_earlier=stop.is_set) as staging:
        writer = LabelWriter(staging) if labels else None
        for scan, result in pipeline.stream(recording):
            on_scan()
            if writer:
                writer.add_scan(result.scan.labels() if result else np.full(len(scan.xyz), Label.UNUSABLE))
            if writer and result:
                writer.add_targets(result.scan.targets)
            if result:
                notes["clouds"] = scan.layout
            if stop.is_set():
                break
        if writer and not stop.is_set() and (leftovers := pipeline.leftover_targets()):
            writer.add_targets(leftovers)
        problems = [
            *recording.damage,
            *["It was interrupted before the end of the recording."] * stop.is_set(),
        ]
        return write_results(Results.of(pipeline), staging, recording.choices | notes, problems)
