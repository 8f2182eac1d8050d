"""The main job: a recording in, a folder of results out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from aquila_slam.core.records import Label
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.recording import Recording
from aquila_slam.outputs.folder import RESULT_FILES, Results, replacing, write_results
from aquila_slam.outputs.labels import RADAR_FILE, LabelWriter, label_name
from aquila_slam.pipeline import Pipeline


def map_recording(
    recording: Recording,
    folder: Path,
    settings: Settings,
    labels: bool = False,
    on_scan: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Returns the summary. If anything fails, the folder keeps what it had."""
    pipeline = Pipeline(recording.rig, settings)
    label_files = [RADAR_FILE, *map(label_name, range(recording.scan_count))] if labels else []
    with replacing(folder, [*RESULT_FILES, *label_files]) as staging:
        writer = LabelWriter(staging) if labels else None
        for scan, result in pipeline.stream(recording):
            on_scan()
            if writer:
                writer.add_scan(result.scan.labels() if result else np.full(len(scan.xyz), Label.UNUSABLE))
            if writer and result:
                writer.add_targets(result.scan.targets)
        if writer and (leftovers := pipeline.leftover_targets()):
            writer.add_targets(leftovers)
        return write_results(Results.of(pipeline), staging, recording.choices)
