"""Files appear whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aquila_slam.core.errors import UserError


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder. If all goes well, its files are moved to the same places under `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".aquila-slam-", dir=folder) as name:
            staging = Path(name)
            yield staging
            moves = {
                file: folder / file.relative_to(staging) for file in staging.rglob("*") if file.is_file()
            }
            for file, destination in moves.items():  # whatever can fail does so before the first move
                destination.parent.mkdir(parents=True, exist_ok=True)
                if destination.is_dir():
                    raise UserError(f"{destination} is a folder. Move it, or choose another output folder.")
                with file.open("rb+") as stream:
                    os.fsync(stream.fileno())
            for file, destination in moves.items():
                file.replace(destination)
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"Cannot write to {folder}: {cause}. Choose a writable folder with space.") from error
