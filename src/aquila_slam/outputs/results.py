"""All that a run has found, and the files that hold it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.quality import Quality
from aquila_slam.core.records import Support
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.calibration_file import described, write_calibration
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.folder import FORMAT, SUMMARY, VERSION, files_in
from aquila_slam.outputs.maps import write_grid, write_pcd
from aquila_slam.outputs.report import MOST_POINTS, REPORT, write_report
from aquila_slam.outputs.saved_map import ATLAS_FILE, write_atlas
from aquila_slam.outputs.tracks import write_tracks
from aquila_slam.outputs.trajectories import write_tum

RESULT_FILES = (
    *("trajectory.tum", "map.pcd", "map.yaml", "map.pgm", "tracks.csv", "calibration.yaml"),
    *(ATLAS_FILE, REPORT, SUMMARY),
)


class Results(NamedTuple):
    settings: Settings
    logbook: Logbook
    atlas: Atlas

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logbook.trajectory([submap.T_map_submap for submap in self.atlas.submaps])

    def quality(self) -> Quality:
        return self.logbook.supports.quality(unmerged=bool(self._unmerged()))

    def problems(self) -> list[str]:
        """Each stretch that keeps the quality from being good. Times count from the first scan."""
        supports = self.logbook.supports
        return supports.problems() + [
            f"From {supports.seconds_in(stamp):.1f} s, a new segment was mapped, whose place is unknown."
            for stamp in self._unmerged()
        ]

    def _unmerged(self) -> list[float]:
        return [stamp for stamp in map(self.logbook.entered, self.atlas.unmerged()) if stamp is not None]


def write_results(
    results: Results, folder: Path, inputs: Mapping[str, str], problems: Sequence[str] = ()
) -> dict[str, Any]:
    """Returns the summary."""
    settings, logbook, atlas = results
    require_scans(results)
    stamps, poses = results.trajectory()
    write_tum(folder / "trajectory.tum", stamps, poses)
    write_tracks(folder / "tracks.csv", logbook.tracks, stamps, poses)
    if logbook.calibration:
        write_calibration(folder / "calibration.yaml", logbook.calibration)
    sample: list[np.ndarray] = []
    map_points = write_pcd(folder / "map.pcd", _sampled(atlas, into=sample))
    grid = compose_grid(atlas, settings)
    write_grid(folder / "map.yaml", grid)
    write_atlas(folder / ATLAS_FILE, atlas, grid)
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": dict(inputs),
        "quality": results.quality().value,
        "problems": [*problems, *results.problems()],
        "settings": settings.model_dump(),
        "scans": {
            "read": len(stamps) + logbook.skipped.total(),
            "used": len(stamps),
            "skipped": dict(logbook.skipped),
            "guessed": logbook.supports.count(Support.GUESSED),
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
        "loop_closure_places": _closure_places(atlas),
        "seconds_per_stage": {stage: round(seconds, 3) for stage, seconds in logbook.seconds.items()},
        "files": [*sorted([*files_in(folder), REPORT]), SUMMARY],
    }
    write_report(folder / REPORT, summary, logbook, poses, grid, np.concatenate(sample))
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def require_scans(results: Results) -> None:
    settings, logbook, _ = results
    if not logbook.stamps:
        reasons = "; ".join(f"{count} with {reason}" for reason, count in logbook.skipped.items())
        remedy = "Check the LiDAR's data, min_range and max_range."
        if settings.map:
            remedy = f"Check that {settings.map} is of this place. If places look alike, set initial_pose."
        raise UserError(f"No scan could be used: {reasons or 'none came'}. {remedy}")


def _closure_places(atlas: Atlas) -> list[list[float]]:
    """For each closure, the keyframe of the later submap that lies nearest to one of the earlier."""
    places = []
    for first, second in atlas.edges["ends"][atlas.edges["is_closure"]]:
        earlier, later = atlas.submaps[first], atlas.submaps[second]
        poses = (
            later.T_map_submap @ later.keyframe_poses if len(later.keyframe_poses) else [later.T_map_submap]
        )
        nearest = min(poses, key=lambda pose: earlier.nearest_keyframe(earlier.locate(pose)[:3, 3])[1])
        places.append(nearest[:3, 3].round(3).tolist())
    return places


def _sampled(atlas: Atlas, into: list[np.ndarray]) -> Iterator[np.ndarray]:
    """The map's tiles. A few of their points are kept on the way, for the report."""
    stride = sum(len(submap.voxels) for submap in atlas.submaps) // MOST_POINTS + 1
    into.append(np.empty((0, 3), np.float32))
    for tile in compose_points(atlas):
        into.append(tile[::stride, :3].copy())
        yield tile
