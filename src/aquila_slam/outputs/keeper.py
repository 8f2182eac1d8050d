"""The one way in which maps are saved. It keeps whatever it replaces, and lets in no second writer."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from aquila_slam.core import se3
from aquila_slam.core.errors import UserError
from aquila_slam.core.quality import Quality
from aquila_slam.core.settings import Settings
from aquila_slam.mapping.atlas import Atlas
from aquila_slam.outputs.atomic import drafted, duplicate, finish_moves, sole_use
from aquila_slam.outputs.edits import Sheet, painted_in
from aquila_slam.outputs.folder import files_in, listed_in, replace_results, require_room, summary_in
from aquila_slam.outputs.maps import own_image
from aquila_slam.outputs.results import RESULT_FILES, SLOW_FILES, Results, require_scans, write_results
from aquila_slam.outputs.saved_map import ATLAS_FILE, MOST_SHEETS, Stored, map_folder, signatures, write_map

SAME_SPAN = 1.0  # s
BRIEF = 10.0  # m


class Saved(NamedTuple):
    summary: dict[str, Any]
    folder: Path  # where it went
    earlier: Path | None  # where what it replaced is kept
    notes: list[str]  # of both, for the user


class MapKeeper:
    """It holds the folder until it is closed."""

    def __init__(self, folder: Path, settings: Settings, names: Iterable[str] = ()) -> None:
        """`names` are of further files that will be written."""
        if settings.only_localising and folder.resolve() == map_folder(settings.map).resolve():
            raise UserError(
                f"Localising would replace the files of the map in {folder}. Choose another output folder."
            )
        with sole_use(folder) as lock:
            finish_moves(folder)
            require_room(folder, [*RESULT_FILES, *names])
            self.folder, self._lock = folder, lock.pop_all()
        self._saved_span = (math.inf, -math.inf)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def has(self, results: Results) -> bool:
        """True for an empty map, and for another lap of a bag that loops."""
        stamps, (start, end) = results.logbook.stamps, self._saved_span
        return not stamps or (start - SAME_SPAN < stamps[0] and stamps[-1] <= end)

    def save(
        self,
        results: Results,
        inputs: Mapping[str, str],
        problems: Sequence[str] = (),
        extras: Path | None = None,
        unasked: bool = False,
        is_checkpoint: bool = False,
    ) -> Saved:
        """The files in the folder `extras` go with it.

        A save that is `unasked` is never refused, since a robot's drive cannot be run again. It goes aside.
        """
        require_scans(results)
        if (objection := results.objection()) and not unasked:
            raise UserError(f"{objection} Nothing was saved.")
        problems = [*problems, *filter(None, [objection])]

        def write(draft: Path, sheets: list[Sheet]) -> dict[str, Any]:
            if extras:
                for name in files_in(extras):
                    duplicate(extras / name, draft / name)
            stored = results.atlas.saves.get(draft.parent.resolve())
            if is_checkpoint and stored and stored.is_this_drives:  # those that were asked for stay
                for name in listed_in(draft.parent).intersection(SLOW_FILES):
                    duplicate(draft.parent / name, draft / name)
            return write_results(results, draft, sheets, inputs, problems, is_checkpoint)

        saved = self.save_map(
            results.atlas, write, "elsewhere" if objection else self._aside(results, unasked)
        )
        saved.notes.extend(filter(None, [objection]))
        if saved.folder == self.folder and not is_checkpoint:
            self._saved_span = (results.logbook.stamps[0], results.logbook.stamps[-1])
        return saved

    def save_map(
        self, atlas: Atlas, write: Callable[[Path, list[Sheet]], dict[str, Any]], aside: str = ""
    ) -> Saved:
        """`write` adds the other files to a draft, and gives the summary."""
        folder = self.folder / aside
        notes = [f"The better map in {self.folder} was left as it was."] * bool(aside)
        with drafted(folder) as draft:
            stored = atlas.saves.get(folder.resolve())
            has_moved_on = stored and (folder / ATLAS_FILE).exists() and not stored.has(folder, ATLAS_FILE)
            if has_moved_on and atlas.settings.map:
                raise UserError(f"Another run has changed the map in {folder}. Save to another folder.")
            notes += _take_edits(atlas)
            is_ours = (
                stored
                and stored.is_this_drives
                and all(stored.has(folder, name) for name in listed_in(folder))
            )
            images = [own_image(folder / name) for name in listed_in(folder) if name.endswith(".yaml")]
            summary = write(draft, sheets := write_map(draft, atlas))
            also = [image.relative_to(folder).as_posix() for image in images if image]
            if earlier := replace_results(draft, keep=not is_ours, also=also):
                notes.append(f"What was in {folder} before is kept in {earlier}")
            sheets = [*(stored.sheets if stored else ()), *sheets][-MOST_SHEETS:]
            editions = [submap.edition for submap in atlas.submaps]
            atlas.saves[folder.resolve()] = Stored(signatures(folder), editions, sheets, is_this_drives=True)
        return Saved(summary, folder, earlier, notes)

    def _aside(self, results: Results, unasked: bool) -> str:
        """A failed run displaces no better map. Nor does a launch that went nowhere, unless asked to."""
        present = summary_in(self.folder)
        if present and results.quality() == Quality.FAILED != present.get("quality"):
            return "failed"
        if unasked and self.folder.resolve() not in results.atlas.saves and not results.settings.map:
            voxels = sum(len(each.voxels) for each in results.atlas.submaps)
            is_smaller = 2 * voxels < present.get("map_points", 0)
            return "brief" if is_smaller and se3.steps(results.trajectory()[1]).sum() < BRIEF else ""
        return ""


def _take_edits(atlas: Atlas) -> list[str]:
    """Whatever has been painted since the map was read or saved. Gives what could not be taken."""
    notes = []
    for folder, stored in list(atlas.saves.items()):
        try:
            if stored.has(folder, ATLAS_FILE):
                atlas.edits.append(painted_in(folder, stored.sheets, atlas.graph))
        except UserError as error:
            notes.append(str(error))
    return notes
