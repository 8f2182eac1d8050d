"""The output folder. Its summary lists our files, so that a later run replaces those and no others."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.core.quality import Quality
from aquila_slam.outputs.atomic import staged

FORMAT, VERSION = "aquila-slam", 1
SUMMARY = "summary.json"
ASIDE = "failed"


@contextmanager
def replacing(
    folder: Path, names: Iterable[str], keep_earlier: Callable[[], bool] = lambda: False
) -> Iterator[Path]:
    """Yield a scratch folder for the files `names`, which then take the place of an earlier run's.

    Those are deleted or, if `keep_earlier` then says so, moved to a folder under `earlier/`. A failed run
    displaces no better one: its files go to `failed/`.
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
        if earlier and (aside := destination(folder, _summary(staging))) != folder:
            with replacing(aside, files := files_in(staging)) as scratch:
                _move(files, staging, scratch)
            earlier = set()
        if earlier and keep_earlier():
            (folder / "earlier").mkdir(exist_ok=True)
            archive = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=folder / "earlier"))
            archive.chmod(folder.stat().st_mode)
            _move(earlier, folder, archive)
            earlier = set()
        outdated = earlier - set(files_in(staging))
    for name in outdated:
        (folder / name).unlink()


def destination(folder: Path, summary: Mapping[str, Any]) -> Path:
    """Where the run with this summary goes, or went."""
    present = _summary(folder)
    outranked = present and summary.get("quality") == Quality.FAILED != present.get("quality")
    return folder / ASIDE if outranked else folder


def files_in(folder: Path) -> list[str]:
    files = [*folder.glob("*"), *folder.glob("labels/*")]
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def _earlier_files(folder: Path) -> set[str]:
    """Only names that are really in the folder: an edited summary must not lead us elsewhere."""
    try:
        return set(_summary(folder)["files"]) & set(files_in(folder))
    except (LookupError, TypeError):
        return set()


def _summary(folder: Path) -> dict[str, Any]:
    """Empty, unless the folder has one of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return summary if summary["format"] == FORMAT else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(exist_ok=True)
        (source / name).rename(target / name)
