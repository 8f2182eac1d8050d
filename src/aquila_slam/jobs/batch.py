"""Map many recordings, each into a folder of its own."""

from collections.abc import Iterator
from concurrent.futures import as_completed
from pathlib import Path

from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.recording import open_recording
from aquila_slam.jobs.run import map_recording
from aquila_slam.jobs.warm_up import is_ready, warm_up
from aquila_slam.jobs.workers import workers
from aquila_slam.outputs.keeper import Saved


def folder_names(recordings: list[Path]) -> list[str]:
    """The shortest endings of their paths that tell them apart."""
    paths = [path.resolve().parts[1:] for path in recordings]
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["-".join(parts[-length:]) for parts in paths])) == len(paths):
            return names
    raise UserError("One recording is given twice. Give each once.")


def map_many(
    recordings: list[Path], output: Path, settings: Settings, cluster: str | None, labels: bool, kitti: bool
) -> Iterator[tuple[Path, Saved | Exception]]:
    """As each ends: the recording, and what was saved or what stopped it."""
    folders = [output / name for name in folder_names(recordings)] if len(recordings) > 1 else [output]
    settings = _with_whole_paths(settings)
    with workers(cluster) as pool:
        jobs = {}
        for recording, folder in zip(recordings, folders, strict=True):
            job = pool.submit(_map_one, recording.absolute(), folder.absolute(), settings, labels, kitti)
            jobs[job] = recording
        for job in as_completed(jobs):
            try:
                yield jobs[job], job.result()
            except Exception as error:  # whatever it is, the other recordings go on
                yield jobs[job], error


def _with_whole_paths(settings: Settings) -> Settings:
    """A cluster's workers start in folders of their own."""
    paths = settings.model_dump(
        include={"map", "calibration", "model"}, exclude={"model"} if settings.model == "rule" else None
    )
    return settings.model_copy(
        update={name: str(Path(path).expanduser().absolute()) for name, path in paths.items() if path}
    )


def _map_one(path: Path, folder: Path, settings: Settings, labels: bool, kitti: bool) -> Saved:
    recording = open_recording(path, settings)
    if not is_ready():
        warm_up()
    return map_recording(recording, folder, settings, labels, kitti)
