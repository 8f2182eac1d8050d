"""The output folder. Its summary lists our files, so that a later run replaces those and no others."""

import itertools
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.outputs.atomic import commit, duplicate

FORMAT, VERSION = "aquila-slam", 1
SUMMARY = "summary.json"
EARLIER, LEVELS, SUBMAPS = "earlier", "levels", "submaps"


def require_room(folder: Path, names: Iterable[str]) -> None:
    ours = listed_in(folder)
    for name in names:
        if (folder / name).exists() and name not in ours:
            raise UserError(
                f"{folder / name} is in the way, and no {SUMMARY} there lists it as ours. "
                "Move it, or choose another output folder."
            )


def replace_results(draft: Path, keep: bool, also: Iterable[str] = ()) -> Path | None:
    """Put a draft in the place of the results in the folder that it is in.

    With `keep`, those and the files `also` are kept, and this gives where.
    """
    folder, new = draft.parent, files_in(draft)
    old = listed_in(folder)
    displaced = {name for name in (*old, *new, *also) if (folder / name).is_file()}
    archive = archived(draft, displaced) if keep and displaced else None
    commit(draft, old.difference(new))
    return archive


def archived(draft: Path, names: Iterable[str]) -> Path:
    """Have a draft keep files of the folder that it is in. They stay in place until it is committed."""
    folder, now = draft.parent, time.strftime("%Y%m%d-%H%M%S")
    choices = (Path(EARLIER, f"{now}-{number}") for number in itertools.count(1))
    archive = next(each for each in choices if not (folder / each).exists())
    for name in names:
        duplicate(folder / name, draft / archive / name)
    return folder / archive


def files_in(folder: Path) -> list[str]:
    files = (
        file for pattern in ("*", "labels/*", f"{LEVELS}/*", f"{SUBMAPS}/*") for file in folder.glob(pattern)
    )
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def listed_in(folder: Path) -> set[str]:
    """Only names that are really in the folder: an edited summary must not lead us elsewhere."""
    try:
        return set(summary_in(folder)["files"]) & set(files_in(folder))
    except (LookupError, TypeError):
        return set()


def summary_in(folder: Path) -> dict[str, Any]:
    """Empty, unless the folder has one of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return summary if summary["format"] == FORMAT else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
