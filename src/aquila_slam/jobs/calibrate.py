"""Calibrate the radar from a recording. That takes the first two stages, and no map."""

from collections.abc import Callable
from pathlib import Path

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Scan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.calibration_file import (
    CalibrationFile,
    described,
    read_calibration,
    write_calibration,
)
from aquila_slam.inputs.recording import Recording
from aquila_slam.outputs.atomic import staged
from aquila_slam.outputs.folder import archived
from aquila_slam.pipeline import Pipeline


def calibrate_recording(
    recording: Recording, file: Path, settings: Settings, on_scan: Callable[[], None] = lambda: None
) -> tuple[CalibrationFile, Path | None]:
    """Also gives where a calibration that it replaced is kept."""
    if recording.choices["radar"].startswith("none"):
        raise UserError(
            f"There is no radar to calibrate ({recording.choices['radar']}). Give a bag that has one."
        )
    if file.exists():
        try:
            read_calibration(file, None)
        except UserError:
            raise UserError(f"{file} is in the way, and is no calibration. Choose another output.") from None
    pipeline = Pipeline(recording.rig, settings)
    with staged(file.parent) as staging:
        for message in recording:
            pipeline.segment(message)
            if isinstance(message, Scan):
                on_scan()
        calibration = pipeline.synchronizer.calibration
        if calibration is None or not calibration.trusted:
            raise UserError(
                "The radar's Doppler disagrees with the LiDAR's motion. Check its mount in tf, and its clock."
            )
        write_calibration(staging / file.name, calibration)
        earlier = archived(staging, [file.name]) if file.exists() else None
    return described(calibration), earlier
