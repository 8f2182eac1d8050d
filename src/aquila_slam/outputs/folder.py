"""The output folder. Its summary lists our files, so that a later run replaces those and no others."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.calibration_file import described, write_calibration
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.atomic import staged
from aquila_slam.outputs.maps import write_grid, write_pcd
from aquila_slam.outputs.saved_map import ATLAS_FILE, write_atlas
from aquila_slam.outputs.tracks import write_tracks
from aquila_slam.outputs.tum import write_tum
from aquila_slam.pipeline import Pipeline

FORMAT, VERSION = "aquila-slam", 1
SUMMARY = "summary.json"
RESULT_FILES = (
    "trajectory.tum",
    "map.pcd",
    "map.yaml",
    "map.pgm",
    "tracks.csv",
    "calibration.yaml",
    ATLAS_FILE,
    SUMMARY,
)


class Results(NamedTuple):
    settings: Settings
    logbook: Logbook
    atlas: Atlas

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logbook.trajectory([submap.T_map_submap for submap in self.atlas.submaps])

    @staticmethod
    def of(pipeline: Pipeline) -> "Results":
        return Results(pipeline.settings, pipeline.logbook, pipeline.mapper.atlas())


def save(pipeline: Pipeline, folder: str | PathLike[str]) -> dict[str, Any]:
    """Write the trajectory, both maps and the summary, which is also returned."""
    with replacing(Path(folder), RESULT_FILES) as staging:
        return write_results(Results.of(pipeline), staging, {})


@contextmanager
def replacing(
    folder: Path, names: Iterable[str], keep_earlier: Callable[[], bool] = lambda: False
) -> Iterator[Path]:
    """Yield a scratch folder for the files `names`, which then take the place of an earlier run's.

    Those are deleted or, if `keep_earlier` then says so, moved to a folder under `earlier/`.
    """
    with staged(folder) as staging:
        earlier = _earlier_files(folder)
        for name in names:
            if (folder / name).exists() and name not in earlier:
                raise UserError(
                    f"{folder / name} is in the way, and no {SUMMARY} there lists it as ours. "
                    "Move it, or choose another output folder."
                )
        yield staging
        if earlier and keep_earlier():
            (folder / "earlier").mkdir(exist_ok=True)
            archive = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=folder / "earlier"))
            archive.chmod(folder.stat().st_mode)
            for name in earlier:
                (archive / name).parent.mkdir(exist_ok=True)
                (folder / name).rename(archive / name)
            earlier = set()
        outdated = earlier - set(_files_in(staging))
    for name in outdated:
        (folder / name).unlink()


def write_results(
    results: Results, folder: Path, inputs: Mapping[str, str], problems: Sequence[str] = ()
) -> dict[str, Any]:
    settings, logbook, atlas = results
    if not logbook.stamps:
        reasons = (
            "; ".join(f"{count} with {reason}" for reason, count in logbook.skipped.items()) or "none came"
        )
        remedy = "Check the LiDAR's data, min_range and max_range."
        if settings.map:
            remedy = f"Check that {settings.map} is of this place. If places look alike, set initial_pose."
        raise UserError(f"No scan could be used: {reasons}. {remedy}")
    stamps, poses = results.trajectory()
    write_tum(folder / "trajectory.tum", stamps, poses)
    write_tracks(folder / "tracks.csv", logbook.tracks, stamps, poses)
    if logbook.calibration:
        write_calibration(folder / "calibration.yaml", logbook.calibration)
    map_points = write_pcd(folder / "map.pcd", compose_points(atlas))
    grid = compose_grid(atlas, settings)
    write_grid(folder / "map.yaml", grid)
    write_atlas(folder / ATLAS_FILE, atlas, grid)
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": dict(inputs),
        "problems": list(problems),
        "settings": settings.model_dump(),
        "scans": {
            "read": len(stamps) + logbook.skipped.total(),
            "used": len(stamps),
            "skipped": dict(logbook.skipped),
            "unconstrained": logbook.unconstrained,
            "radar_set_aside": logbook.radar_set_aside,
        },
        "calibration": described(logbook.calibration).model_dump() if logbook.calibration else None,
        "duration": round(stamps[-1] - stamps[0], 3),
        "distance": round(se3.steps(poses).sum(), 3),
        "map_points": map_points,
        "grid_resolution": round(grid.resolution, 6),
        "submaps": len(atlas.submaps),
        "loop_closures": atlas.edges["ends"][atlas.edges["is_closure"]].tolist(),
        "seconds_per_stage": {stage: round(seconds, 3) for stage, seconds in logbook.seconds.items()},
        "files": [*_files_in(folder), SUMMARY],
    }
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _files_in(folder: Path) -> list[str]:
    files = [*folder.glob("*"), *folder.glob("labels/*")]
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def _earlier_files(folder: Path) -> set[str]:
    """Only names that are really in the folder: an edited summary must not lead us elsewhere."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return set(summary["files"]) & set(_files_in(folder)) if summary["format"] == FORMAT else set()
    except (OSError, ValueError, LookupError, TypeError):
        return set()
