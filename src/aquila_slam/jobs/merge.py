"""Two saved maps in, one out."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.quality import Quality
from aquila_slam.core.settings import Settings
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.mapping.merging import merged
from aquila_slam.mapping.points import compose_points
from aquila_slam.outputs.edits import Sheet
from aquila_slam.outputs.folder import FORMAT, SUMMARY, VERSION, files_in, summary_in, write_summary
from aquila_slam.outputs.keeper import MapKeeper, Saved
from aquila_slam.outputs.maps import write_pcd
from aquila_slam.outputs.results import PATH_FILE, POINTS_FILE, described_map
from aquila_slam.outputs.saved_map import KEPT, map_folder, read_atlas
from aquila_slam.outputs.trajectories import write_tum

QUARTERS = np.array([(-1, -1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)]) / 4


def merge_maps(first: Path, second: Path, folder: Path, settings: Settings) -> Saved:
    """In the first's frame, and with its settings."""
    sources = [map_folder(first), map_folder(second)]
    if sources[0].resolve() == sources[1].resolve():
        raise UserError(f"{first} is given twice. Give two maps.")
    with MapKeeper(folder, settings) as keeper:
        one = read_atlas(sources[0], settings)
        other = read_atlas(sources[1], settings.model_copy(update=one.settings.model_dump(include=set(KEPT))))
        paths = [_path_in(source) for source in sources]
        if not (atlas := merged(one, other)):
            raise UserError(
                f"No place is surely in both {first} and {second}: they do not overlap, overlap only where "
                "places look alike, or differ by more than max_change. Nothing was written."
            )
        moves = atlas.graph.poses[len(one.graph.poses) :] @ np.linalg.inv(other.graph.poses)
        keyframes = KDTree(other.graph.poses[:, :3, 3])
        edits = np.repeat(np.concatenate(other.edits), len(QUARTERS))  # or a turn would leave gaps among them
        edits["xyz"] += np.resize(QUARTERS, (len(edits), 3)) * edits["size"][:, None]
        edits["xyz"] = se3.apply_each(moves[keyframes.query(edits["xyz"])[1]], edits["xyz"])
        edits["size"] *= 0.75
        atlas.edits.append(edits)
        paths[1] = paths[1]._replace(
            poses=moves[keyframes.query(paths[1].poses[:, :3, 3])[1]] @ paths[1].poses
        )

        def write(draft: Path, sheets: list[Sheet]) -> dict[str, Any]:
            write_tum(draft / PATH_FILE, *map(np.concatenate, zip(*paths, strict=True)))
            qualities = [summary_in(source).get("quality") for source in sources]
            summary = {
                "format": FORMAT,
                "version": VERSION,
                "inputs": {"input": f"{first} and {second}, merged"},
                "quality": next(
                    (each.value for each in reversed(Quality) if each in qualities), Quality.GOOD.value
                ),
                "problems": [
                    f"{each}: {line}" for each in sources for line in summary_in(each).get("problems", ())
                ],
                "second_frame": {
                    "position": moves[0, :3, 3].round(4).tolist(),
                    "quaternion": se3.quaternion(moves[0]).round(9).tolist(),
                },
                **described_map(atlas, sheets, write_pcd(draft / POINTS_FILE, compose_points(atlas))),
                "files": [*files_in(draft), SUMMARY],
            }
            write_summary(draft, summary)
            return summary

        return keeper.save_map(atlas, write)


def _path_in(folder: Path) -> Trajectory:
    file = folder / PATH_FILE
    return Trajectory.read(file) if file.exists() else Trajectory(np.empty(0), np.empty((0, 4, 4)))
