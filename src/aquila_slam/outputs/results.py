"""All that a run has found, and the files that hold it."""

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
from aquila_slam.mapping.changes import Change, change_since_saved
from aquila_slam.mapping.earth import place_on_earth
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.edits import Sheet
from aquila_slam.outputs.folder import FORMAT, SUMMARY, VERSION, files_in, write_summary
from aquila_slam.outputs.maps import write_pcd
from aquila_slam.outputs.report import MOST_POINTS, REPORT, write_report
from aquila_slam.outputs.saved_map import ATLAS_FILE, GRID_FILE
from aquila_slam.outputs.tracks import write_tracks
from aquila_slam.outputs.trajectories import write_tum

POINTS_FILE, TRACKS_FILE, PATH_FILE = "map.pcd", "tracks.csv", "trajectory.tum"
SLOW_FILES = (POINTS_FILE, TRACKS_FILE, REPORT)  # which a checkpoint does without
RESULT_FILES = (*SLOW_FILES, PATH_FILE, GRID_FILE, "map.pgm", "calibration.yaml", ATLAS_FILE, SUMMARY)


class Results(NamedTuple):
    logbook: Logbook
    atlas: Atlas

    @property
    def settings(self) -> Settings:
        return self.atlas.settings

    def trajectory(self) -> tuple[np.ndarray, np.ndarray]:
        return self.logbook.trajectory([submap.poses_in_map for submap in self.atlas.submaps])

    def quality(self) -> Quality:
        return self.logbook.supports.quality(unmerged=bool(self._unmerged()))

    def problems(self) -> list[str]:
        """Each stretch that keeps the quality from being good. Times count from the first scan."""
        supports = self.logbook.supports
        lines = supports.problems() + [
            f"From {supports.seconds_in(stamp):.1f} s, a new segment was mapped, whose {unknown} is unknown."
            for stamp, unknown in self._unmerged()
        ]
        no_ground = "No scan showed the ground, so the LiDAR's height and tilt are guesses. Set lidar_mount."
        return lines + [no_ground] * (not self.logbook.knows_ground)

    def objection(self) -> str:
        """Why the drive does not belong in the saved map that it has extended, if it does not."""
        gone = Change.summed(map(change_since_saved, self.atlas.submaps)).share
        if gone <= self.settings.max_change:
            return ""
        remedy = "Map this place anew or, if it has only changed, raise max_change."
        cause = f"{gone:.0%} of what it has here is gone"
        return f"This is not the place that {self.settings.map} shows: {cause}. {remedy}"

    def _unmerged(self) -> list[tuple[float, str]]:
        segments = (
            (self.logbook.entered(index), self.atlas.unknown_of(index)) for index in self.atlas.unmerged()
        )
        return [(stamp, unknown) for stamp, unknown in segments if stamp is not None]


def write_results(
    results: Results,
    folder: Path,
    sheets: list[Sheet],
    inputs: Mapping[str, str],
    problems: Sequence[str],
    is_checkpoint: bool,
) -> dict[str, Any]:
    """Beside the map that is there. Returns the summary."""
    logbook, atlas = results
    stamps, poses = results.trajectory()
    write_tum(folder / PATH_FILE, stamps, poses)
    if logbook.calibration:
        write_calibration(folder / "calibration.yaml", logbook.calibration)
    sample: list[np.ndarray] = []
    if is_checkpoint:
        map_points = sum(len(submap.voxels) for submap in atlas.submaps)
    else:
        map_points = write_pcd(folder / POINTS_FILE, _sampled(atlas, into=sample))
        write_tracks(folder / TRACKS_FILE, logbook.tracks, stamps, poses)
    summary = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": dict(inputs),
        "quality": results.quality().value,
        "problems": [*problems, *results.problems()],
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
        **described_map(atlas, sheets, map_points),
        "seconds_per_stage": {stage: round(seconds, 3) for stage, seconds in logbook.seconds.items()},
        "files": [*sorted([*files_in(folder), *[REPORT] * (not is_checkpoint)]), SUMMARY],
    }
    if not is_checkpoint:
        write_report(folder / REPORT, summary, logbook, poses, sheets[0].grid, np.concatenate(sample))
    write_summary(folder, summary)
    return summary


def described_map(atlas: Atlas, sheets: list[Sheet], map_points: int) -> dict[str, Any]:
    """The part of a summary that is about the map, and not about the drive."""
    graph = atlas.graph
    closures = graph.edges["ends"][graph.edges["is_closure"]]
    return {
        "settings": atlas.settings.model_dump(),
        "map_points": map_points,
        "grid_resolution": round(sheets[0].resolution, 6),
        "levels": [each.name for each in sheets[1:]],
        "earth": place_on_earth(graph),
        "submaps": len(atlas.submaps),
        "keyframes": len(graph.keyframes),
        "loop_closures": graph.keyframes["submap"][closures].tolist(),
        "loop_closure_places": graph.poses[closures[:, 1], :3, 3].round(3).tolist(),
    }


def require_scans(results: Results) -> None:
    settings, logbook = results.settings, results.logbook
    if not logbook.stamps:
        reasons = "; ".join(f"{count} with {reason}" for reason, count in logbook.skipped.items())
        remedy = "Check the LiDAR's data, min_range and max_range."
        if settings.map:
            remedy = f"Check that {settings.map} is of this place. If places look alike, set initial_pose."
        raise UserError(f"No scan could be used: {reasons or 'none came'}. {remedy}")


def _sampled(atlas: Atlas, into: list[np.ndarray]) -> Iterator[np.ndarray]:
    """The map's tiles. A few of their points are kept on the way, for the report."""
    stride = sum(len(submap.voxels) for submap in atlas.submaps) // MOST_POINTS + 1
    into.append(np.empty((0, 3), np.float32))
    for tile in compose_points(atlas):
        into.append(tile[::stride, :3].copy())
        yield tile
