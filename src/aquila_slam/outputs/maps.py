"""The 3-D map as PCD, and the grid as Nav2's map_server reads it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml

from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import read_yaml
from aquila_slam.mapping.grid import FREE, MAX_CELLS, OCCUPIED, UNKNOWN, Grid

# The count has a fixed width, so that it can be filled in after the points have been streamed.
PCD_HEADER = """\
VERSION 0.7
FIELDS x y z intensity
SIZE 4 4 4 4
TYPE F F F F
COUNT 1 1 1 1
WIDTH {count:010d}
HEIGHT 1
VIEWPOINT 0 0 0 1 0 0 0
POINTS {count:010d}
DATA binary
"""
UNKNOWN_GREY = 205
OCCUPIED_THRESHOLD = 0.65
FREE_THRESHOLD = 0.196  # any higher, and UNKNOWN_GREY reloads as free


def write_pcd(file: Path, chunks: Iterable[np.ndarray]) -> int:
    """From rows of x, y, z and intensity. Returns how many there were."""
    with file.open("wb") as stream:
        stream.write(PCD_HEADER.format(count=0).encode())
        count = sum(stream.write(chunk.astype("<f4").tobytes()) for chunk in chunks) // 16
        stream.seek(0)
        stream.write(PCD_HEADER.format(count=count).encode())
    return count


def images_of(file: Path) -> list[tuple[Path, bool]]:
    """Given a grid's YAML: our image and then the one that it names, each with whether it is negated."""
    ours, description = file.with_suffix(".pgm"), read_yaml(file) if file.exists() else {}
    named = file.parent / str(description.get("image", ours.name))
    images = {ours: False} if ours.exists() else {}
    if named != ours or images:
        images[named] = str(description.get("negate", 0)).lower() in ("1", "true")
    return list(images.items())


def own_image(file: Path) -> Path | None:
    """The image beside a grid's YAML that it names in place of ours, if any."""
    try:
        images = [image for image, _ in images_of(file) if image.parent == file.parent]
    except UserError:
        return None
    return next((image for image in images if image != file.with_suffix(".pgm")), None)


def read_cells(image: Path, negated: bool) -> np.ndarray:
    """Of an image that `write_grid` wrote, however an editor has since saved it."""
    from PIL import Image  # slow to import

    Image.MAX_IMAGE_PIXELS = 2 * MAX_CELLS
    try:
        with Image.open(image) as picture:
            is_deep = picture.mode.startswith("I")
            greys = np.asarray(picture) // 257 if is_deep else np.asarray(picture.convert("L"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot take edits from {image}: {error}. Restore it, or remove it.") from None
    occupancy = np.arange(256) / 255 if negated else 1 - np.arange(256) / 255
    return np.select(
        [occupancy > OCCUPIED_THRESHOLD, occupancy < FREE_THRESHOLD], [OCCUPIED, FREE], UNKNOWN
    ).astype(np.int8)[greys[::-1]]


def write_grid(file: Path, grid: Grid, like: Path | None = None) -> None:
    """`file` is the YAML. The image goes beside it, and also under the name of a PNG that the user paints."""
    image, greys = file.with_suffix(".pgm"), np.full(256, UNKNOWN_GREY, np.uint8)
    greys[FREE], greys[OCCUPIED] = 254, 0
    file.parent.mkdir(exist_ok=True)
    with image.open("wb") as stream:
        stream.write(b"P5\n%d %d\n255\n" % grid.cells.shape[::-1])
        stream.writelines(greys[row].tobytes() for row in grid.cells[::-1])
    if like and like.suffix.lower() == ".png":
        from PIL import Image  # slow to import

        Image.fromarray(greys[grid.cells[::-1]]).save(image := file.with_name(like.name))
    description = {
        "image": image.name,
        "mode": "trinary",
        "resolution": round(grid.resolution, 6),
        "origin": [round(grid.origin[0], 6), round(grid.origin[1], 6), 0.0],
        "negate": 0,
        "occupied_thresh": OCCUPIED_THRESHOLD,
        "free_thresh": FREE_THRESHOLD,
    }
    file.write_text(yaml.safe_dump(description, sort_keys=False, default_flow_style=None))
