"""atlas.npz and submaps/: all that a later run needs to localise in a map or to extend it."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import Settings, validated
from aquila_slam.mapping.atlas import EDIT, Atlas
from aquila_slam.mapping.graph import EDGE, KEYFRAME, Graph
from aquila_slam.mapping.grid import compose_grid
from aquila_slam.mapping.storeys import Storey, storey_at, storeys_of
from aquila_slam.outputs import version_1
from aquila_slam.outputs.atomic import duplicate, finish_moves
from aquila_slam.outputs.edits import Sheet, painted_in
from aquila_slam.outputs.folder import LEVELS, SUBMAPS, files_in
from aquila_slam.outputs.maps import own_image, write_grid
from aquila_slam.outputs.submap_file import arrays_of, exactly, submap_of

ATLAS_FILE, GRID_FILE, VERSION = "atlas.npz", "map.yaml", 2
KEPT = ("voxel_size", "grid_resolution", "map_range", "min_obstacle_height", "robot_height", "max_slope")
MOST_SHEETS = 100  # that are remembered: over an hour of checkpoints
DAMAGE = (OSError, ValueError, LookupError, TypeError, EOFError, MemoryError, RuntimeError, AttributeError)


class Stored(NamedTuple):
    """What a folder held, when a map was read from it or written to it."""

    files: dict[str, tuple[int, int]]  # each one's size and time
    editions: list[int]  # of the submaps in their files
    sheets: list[Sheet]
    is_this_drives: bool

    def has(self, folder: Path, name: str) -> bool:
        """Whether a file is still as it was."""
        return (folder / name).is_file() and self.files.get(name) == _signature(folder / name)


def signatures(folder: Path) -> dict[str, tuple[int, int]]:
    return {name: _signature(folder / name) for name in files_in(folder) if not name.startswith("labels/")}


def write_map(draft: Path, atlas: Atlas) -> list[Sheet]:
    """Into a draft inside its folder, with the grids. Only submaps that have changed are written again.

    The grids go in the atlas too, so that what a user then paints into their images can be told from them.
    """
    storeys, graph, source = storeys_of(atlas), atlas.graph, next(iter(atlas.saves), draft)
    grids = [compose_grid(atlas, storey) for storey in storeys]
    numbers = {GRID_FILE: storey_at(storeys, atlas, 0)}
    numbers |= {f"{LEVELS}/{number}.yaml": number for number in range(len(grids)) if len(grids) > 1}
    for name, number in numbers.items():
        write_grid(draft / name, grids[number], own_image(source / name))
    sheets = [Sheet.of(name, storeys[number], grids[number]) for name, number in numbers.items()]
    outline = {
        "settings": atlas.settings.model_dump(include=set(KEPT)),
        "submaps": len(atlas.submaps),
        "grids": [[each.name, *each.storey[:2], each.resolution, each.origin, each.shape] for each in sheets],
    }
    edits = np.concatenate(atlas.edits)[::-1]
    latest = np.sort(np.unique(edits[["xyz", "size"]], return_index=True)[1])
    images: dict[str, Any] = {
        f"grid_{number}": np.frombuffer(each.deflated, np.uint8) for number, each in enumerate(sheets)
    }
    np.savez(
        draft / ATLAS_FILE,
        version=VERSION,
        outline=json.dumps(outline),
        keyframes=graph.keyframes,
        edges=graph.edges,
        earth=np.empty((0, 4, 4)) if graph.T_earth_map is None else graph.T_earth_map[None],
        edits=edits[latest][::-1],
        **images,
    )
    (draft / SUBMAPS).mkdir()
    for index, submap in enumerate(atlas.submaps):
        name = _submap_file(index)
        for folder, stored in list(atlas.saves.items()):
            if stored.editions[index : index + 1] == [submap.edition] and stored.has(folder, name):
                duplicate(folder / name, draft / name)
                break
        else:
            np.savez(draft / name, **arrays_of(submap))
    return sheets


def saved_map(settings: Settings) -> Atlas | None:
    return read_atlas(map_folder(settings.map), settings) if settings.map else None


def map_folder(path: str | Path) -> Path:
    """The path may also name any file in it, such as its map.yaml."""
    path = Path(path).expanduser()
    return path.parent if path.is_file() else path


def read_atlas(folder: Path, settings: Settings | None = None) -> Atlas:
    """With the map's own settings, but for those that are given other than their defaults."""
    with _reading(folder / ATLAS_FILE):
        finish_moves(folder)
        if not (folder / ATLAS_FILE).exists():
            raise UserError(f"{folder} holds no {ATLAS_FILE}. Give the output folder of an earlier run.")
        files, stored = signatures(folder), _arrays_in(folder / ATLAS_FILE)
        if stored["version"] == 1:
            atlas = Atlas(_settings(version_1.settings_of(stored, folder), settings, folder))
            sheets, editions = version_1.migrate(stored, atlas), []
        elif stored["version"] == VERSION:
            outline = json.loads(str(stored["outline"]))
            atlas = Atlas(_settings(outline["settings"], settings, folder))
            sheets, editions = _restore(atlas, stored, outline, folder), [0] * outline["submaps"]
        else:
            raise UserError(f"{folder} has map format {stored['version']}. Upgrade aquila-slam to read it.")
        _check(atlas.graph, atlas)
        atlas.adopt(atlas.graph._replace(fixed=len(atlas.graph.keyframes)))
        atlas.edits.append(painted_in(folder, sheets, atlas.graph))
    atlas.saves[folder.resolve()] = Stored(files, editions, sheets, is_this_drives=False)
    return atlas


def _settings(own: Mapping[str, Any], given: Settings | None, folder: Path) -> Settings:
    chosen = given.model_dump(exclude_defaults=True) if given else {}
    if chosen.get("voxel_size", own["voxel_size"]) != own["voxel_size"]:
        raise UserError(
            f"The map in {folder} has a voxel_size of {own['voxel_size']}. Leave that unset, or map anew."
        )
    return validated(Settings, {name: own[name] for name in KEPT if name in own} | chosen)


def _restore(
    atlas: Atlas, stored: Mapping[str, np.ndarray], outline: Mapping[str, Any], folder: Path
) -> list[Sheet]:
    earth = next(iter(stored["earth"].reshape(-1, 4, 4)), None)
    atlas.graph = Graph(exactly(stored["keyframes"], KEYFRAME), exactly(stored["edges"], EDGE), 1, earth)
    atlas.edits.append(exactly(stored["edits"], EDIT))
    for index in range(outline["submaps"]):
        with _reading(file := folder / _submap_file(index)):
            atlas.submaps.append(submap_of(_arrays_in(file), atlas.settings))
    return [
        Sheet(
            name,
            Storey(lowest, highest),
            resolution,
            tuple(origin),
            tuple(shape),
            stored[f"grid_{number}"].tobytes(),
        )
        for number, (name, lowest, highest, resolution, origin, shape) in enumerate(outline["grids"])
    ]


def _check(graph: Graph, atlas: Atlas) -> None:
    """Kernels take numbers on trust."""
    numbers = np.concatenate([graph.edges["ends"].ravel(), *(each.keyframes for each in atlas.submaps)])
    owned = (
        number in atlas.submaps[owner].keyframes for number, owner in enumerate(graph.keyframes["submap"])
    )
    if not (numbers.min() >= 0 and numbers.max() < len(graph.keyframes) and all(owned)):
        raise ValueError("its submaps are not those of its graph")
    if not all(np.isfinite(each).all() for each in (graph.poses, np.concatenate(atlas.edits)["xyz"])):
        raise ValueError("a place in it is not a number")


def _arrays_in(file: Path) -> dict[str, np.ndarray]:
    with np.load(file) as stored:
        return dict(stored)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
        raise UserError(f"Cannot read {file}: {cause}. Restore it, as from earlier/, or map again.") from None


def _submap_file(index: int) -> str:
    return f"{SUBMAPS}/{index:04d}.npz"


def _signature(file: Path) -> tuple[int, int]:
    return (status := file.stat()).st_size, status.st_mtime_ns
