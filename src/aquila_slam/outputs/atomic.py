"""Files appear whole, or not at all, and a set of them appears together."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from aquila_slam.core.errors import UserError

DRAFT, COMPLETE, OUTDATED = ".aquila-slam-draft-", ".aquila-slam-complete", ".outdated"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder. If all goes well, its files are moved to the same places under `folder`."""
    with drafted(folder) as draft:
        yield draft
        commit(draft)


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder inside `folder`. Unless it is committed, it goes with all that is in it."""
    with _writing_to(folder):
        finish_moves(folder)
        for abandoned in folder.glob(DRAFT + "*"):
            with suppress(OSError), _locked(abandoned):
                shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as name, _locked(Path(name)):
            yield Path(name)


def commit(draft: Path, outdated: Iterable[str] = ()) -> None:
    """Move its files to the same places under the folder that it is in, and delete the `outdated` there."""
    (draft / OUTDATED).write_text(json.dumps(sorted(outdated)))
    for _, destination in _moves(draft):  # whatever can fail does so before the first move
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.is_dir():
            raise UserError(f"{destination} is a folder. Move it, or choose another output folder.")
    for file in filter(Path.is_file, draft.rglob("*")):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
    _bring_in(draft.rename(draft.parent / COMPLETE))


def finish_moves(folder: Path) -> None:
    """A kill during the moves leaves the rest of the new set waiting. The next use brings it in."""
    with suppress(FileNotFoundError), _locked(folder / COMPLETE, wait=True):
        _bring_in(folder / COMPLETE)


def duplicate(file: Path, twin: Path) -> None:
    """At no cost, on a file system that has hard links."""
    twin.parent.mkdir(parents=True, exist_ok=True)
    try:
        twin.hardlink_to(file)
    except OSError:
        shutil.copy2(file, twin)


def sole_use(folder: Path) -> ExitStack:
    """Keeps other writers out of a folder until it is closed."""
    stack = ExitStack()
    with _writing_to(folder):
        try:
            stack.enter_context(_locked(folder))
        except BlockingIOError:
            raise UserError(
                f"Another run is writing to {folder}. Wait for it, or choose another folder."
            ) from None
    return stack


def _bring_in(complete: Path) -> None:
    folder = complete.parent
    for file, destination in _moves(complete):
        file.replace(destination)
    for listing in complete.glob(OUTDATED):
        present = {file.relative_to(folder).as_posix() for file in (*folder.glob("*"), *folder.glob("*/*"))}
        for name in present.intersection(json.loads(listing.read_text())):
            (folder / name).unlink()
    shutil.rmtree(complete)


def _moves(draft: Path) -> list[tuple[Path, Path]]:
    """Those at the top go last, and so all within the same instant."""
    files = (file for file in draft.rglob("*") if file.is_file() and file.name != OUTDATED)
    return [
        (file, draft.parent / file.relative_to(draft))
        for file in sorted(files, key=lambda file: -len(file.parts))
    ]


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"Cannot write to {folder}: {cause}. Choose a writable folder with space.") from error


@contextmanager
def _locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """A lock ends with its process, which tells a draft in use from one that a kill left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
