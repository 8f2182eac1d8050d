"""atlas.npz: all that a later run needs to localise in a map or to extend it. Arrays, and no code."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import require_fields

from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import Settings
from aquila_slam.core.tables import table
from aquila_slam.estimation.local_map import PATCH
from aquila_slam.mapping.atlas import EDIT, Atlas
from aquila_slam.mapping.graph import EDGE
from aquila_slam.mapping.grid import Grid
from aquila_slam.mapping.submap import Submap
from aquila_slam.mapping.voxel_map import VOXEL
from aquila_slam.outputs.atomic import finish_moves
from aquila_slam.outputs.maps import read_grid

ATLAS_FILE, VERSION = "atlas.npz", 1
# What is stored of a patch. The rest serves only the odometry.
LANDMARK = np.dtype([(name, PATCH[name]) for name in PATCH.names or () if name != "anchor_votes"], align=True)


def write_atlas(file: Path, atlas: Atlas, grid: Grid) -> None:
    """The grid goes in too, so that what a user then paints into its image can be told from it."""
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:

        def add(compression: int = zipfile.ZIP_STORED, **arrays: object) -> None:
            archive.compression = compression
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                    np.save(stream, np.asarray(array))

        add(version=VERSION, sizes=(atlas.voxel_size, atlas.resolution), edges=atlas.edges, edits=atlas.edits)
        add(
            poses=[submap.T_map_submap for submap in atlas.submaps],
            grid_frame=(grid.resolution, *grid.origin),
        )
        add(zipfile.ZIP_DEFLATED, grid=grid.cells)
        for index, submap in enumerate(atlas.submaps):
            parts = {
                "voxels": submap.voxels.standing(),
                "free": np.packbits(submap.free),
                "landmarks": require_fields(submap.landmarks.items(), LANDMARK),
                "footings": submap.keyframe_poses,
            }
            add(zipfile.ZIP_DEFLATED, **{f"{index}/wake": submap.wake})
            add(zipfile.ZIP_STORED, **{f"{index}/{name}": part for name, part in parts.items()})


def saved_map(settings: Settings) -> Atlas | None:
    return read_atlas(map_folder(settings)) if settings.map else None


def map_folder(settings: Settings) -> Path:
    """The setting may also name any file in it, such as its map.yaml."""
    path = Path(settings.map).expanduser()
    return path.parent if path.is_file() else path


def read_atlas(folder: Path) -> Atlas:
    finish_moves(folder)
    if not (folder / ATLAS_FILE).exists():
        raise UserError(f"{folder} holds no {ATLAS_FILE}. Give the output folder of an earlier run.")
    try:
        with np.load(folder / ATLAS_FILE) as stored:
            if stored["version"] != VERSION:
                raise UserError(
                    f"{folder} has map format {stored['version']}. Upgrade aquila-slam to read it."
                )
            atlas, (resolution, x, y) = _atlas(stored), stored["grid_frame"].tolist()
            grid = Grid(stored["grid"], resolution, (x, y))
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {folder / ATLAS_FILE}: {error}. Restore it, or map again.") from None
    if (folder / "map.pgm").exists():
        painted = read_grid(folder / "map.pgm", grid)
        rows, columns = np.nonzero(painted != grid.cells)
        edits = table(
            EDIT,
            len(rows),
            xy=(np.c_[columns, rows] + 0.5) * resolution + grid.origin,
            value=painted[rows, columns],
        )
        atlas.edits = np.concatenate([atlas.edits, edits])
    return atlas


def _atlas(stored: "np.lib.npyio.NpzFile") -> Atlas:
    atlas = Atlas(*stored["sizes"].tolist())
    atlas.edges = stored["edges"].astype(EDGE, casting="equiv")
    atlas.edits = stored["edits"].astype(EDIT, casting="equiv")
    for index, pose in enumerate(stored["poses"]):
        submap = Submap(pose, atlas.voxel_size, atlas.resolution)
        submap.voxels.restore(stored[f"{index}/voxels"].astype(VOXEL, casting="equiv"))
        submap.free = (
            np.unpackbits(stored[f"{index}/free"], count=submap.free.size).reshape(submap.free.shape) > 0
        )
        landmarks = require_fields(stored[f"{index}/landmarks"].astype(LANDMARK, casting="equiv"), PATCH)
        landmarks["anchor_votes"] = 1
        submap.landmarks.restore(landmarks)
        submap.wake[:] = stored[f"{index}/wake"]
        submap.keyframe_poses = stored[f"{index}/footings"]
        atlas.submaps.append(submap)
    atlas.inherited = len(atlas.submaps)
    return atlas
