"""Files appear whole, or not at all, and a set of them appears together."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aquila_slam.core.errors import UserError

DRAFT, COMPLETE = ".aquila-slam-draft-", ".aquila-slam-complete"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder. If all goes well, its files are moved to the same places under `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        finish_moves(folder)
        for abandoned in folder.glob(DRAFT + "*"):
            with suppress(OSError), _locked(abandoned):
                shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as name, _locked(staging := Path(name)):
            yield staging
            for file, destination in _moves(staging):  # whatever can fail does so before the first move
                destination.parent.mkdir(parents=True, exist_ok=True)
                if destination.is_dir():
                    raise UserError(f"{destination} is a folder. Move it, or choose another output folder.")
                with file.open("rb+") as stream:
                    os.fsync(stream.fileno())
            staging.rename(folder / COMPLETE)
        finish_moves(folder)
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"Cannot write to {folder}: {cause}. Choose a writable folder with space.") from error


def finish_moves(folder: Path) -> None:
    """A kill during the moves leaves the rest of the new set waiting. The next use brings it in."""
    if (folder / COMPLETE).is_dir():
        for file, destination in _moves(folder / COMPLETE):
            file.replace(destination)
        shutil.rmtree(folder / COMPLETE)


def _moves(staging: Path) -> list[tuple[Path, Path]]:
    """Those at the top go last, and so all within the same instant."""
    files = sorted((file for file in staging.rglob("*") if file.is_file()), key=lambda file: -len(file.parts))
    return [(file, staging.parent / file.relative_to(staging)) for file in files]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """A lock ends with its process, which tells a draft in use from one that a kill left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
