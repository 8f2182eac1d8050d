"""The output folder. Its summary lists our files, so that a later run replaces those and no others."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.mapping.compose import compose_grid, compose_points
from aquila_slam.outputs.atomic import staged
from aquila_slam.outputs.maps import write_grid, write_pcd
from aquila_slam.outputs.tum import write_tum
from aquila_slam.pipeline import Pipeline

FORMAT, VERSION = "aquila-slam", 1
SUMMARY = "summary.json"
RESULT_FILES = ("trajectory.tum", "map.pcd", "map.yaml", "map.pgm", SUMMARY)


def save(pipeline: Pipeline, folder: str | PathLike[str]) -> dict[str, Any]:
    """Write the trajectory, both maps and the summary, which is also returned."""
    with replacing(Path(folder), RESULT_FILES) as staging:
        return write_results(pipeline, staging, {})


@contextmanager
def replacing(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a scratch folder for the files `names`, which then take the place of an earlier run's."""
    with staged(folder) as staging:
        earlier = _earlier_files(folder)
        for name in names:
            if (folder / name).exists() and name not in earlier:
                raise UserError(
                    f"{folder / name} is in the way, and no {SUMMARY} there lists it as ours. "
                    "Move it, or choose another output folder."
                )
        yield staging
        outdated = earlier - set(_files_in(staging))
    for name in outdated:
        (folder / name).unlink()


def write_results(pipeline: Pipeline, folder: Path, inputs: Mapping[str, str]) -> dict[str, Any]:
    if not pipeline.estimates:
        reasons = (
            "; ".join(f"{count} with {reason}" for reason, count in pipeline.skipped.items()) or "none came"
        )
        raise UserError(f"No scan could be used: {reasons}. Check the LiDAR's data, min_range and max_range.")
    (stamps, poses), submaps = pipeline.trajectory(), pipeline.mapper.submaps()
    write_tum(folder / "trajectory.tum", stamps, poses)
    map_points = write_pcd(folder / "map.pcd", compose_points(submaps, pipeline.settings))
    grid = compose_grid(submaps, pipeline.settings)
    write_grid(folder / "map.yaml", grid)
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": dict(inputs),
        "settings": pipeline.settings.model_dump(),
        "scans": {
            "read": len(stamps) + pipeline.skipped.total(),
            "used": len(stamps),
            "skipped": dict(pipeline.skipped),
            "unconstrained": sum(len(estimate.blind_directions) > 0 for estimate in pipeline.estimates),
        },
        "duration": round(stamps[-1] - stamps[0], 3),
        "distance": round(se3.steps(poses).sum(), 3),
        "map_points": map_points,
        "grid_resolution": round(grid.resolution, 6),
        "submaps": len(submaps),
        "seconds_per_stage": {stage: round(seconds, 3) for stage, seconds in pipeline.seconds.items()},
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
