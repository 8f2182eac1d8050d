"""One cloud in one file: KITTI `.bin`, PCD, PLY or NumPy."""

import re
import warnings
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from aquila_slam.core.errors import UserError

COLUMNS = ("x", "y", "z", "intensity")
KITTI_POINT = np.dtype([(name, "<f4") for name in COLUMNS])
PLY_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
LONGEST_HEADER = 1 << 16  # bytes
MOST_EXPANSION = 100  # points for each byte of a compressed file


def read_points(file: Path) -> np.ndarray:
    """As a flat structured array."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return READERS[file.suffix.lower()](file).reshape(-1)
    except Exception as error:  # pypcd4 has no exception type of its own
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(f"Cannot read the cloud {file}: {cause}. Replace or remove that file.") from error


def _header(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(LONGEST_HEADER)


def _pcd(file: Path) -> np.ndarray:
    from pypcd4 import PointCloud  # slow to import

    header = _header(file).partition(b"\nDATA")[0]
    if re.search(rb"^\s*COUNT.*(?:[\d_]{4}|\d[eE.])", header, re.MULTILINE | re.IGNORECASE):
        raise ValueError("its header gives a field thousands of values for each point")
    promised = re.search(rb"^POINTS\s+(\d+)", header, re.MULTILINE)
    if promised and int(promised[1]) > MOST_EXPANSION * file.stat().st_size:
        raise ValueError("its header promises more points than it could hold")
    points = np.atleast_1d(PointCloud.from_path(file).pc_data)
    if promised and len(points) != int(promised[1]):
        raise ValueError(f"it has {len(points)} of its {int(promised[1])} points")
    return points


def _ply(file: Path) -> np.ndarray:
    header = re.match(
        rb"ply\s.*?\nformat (\w+).*?\nelement vertex (\d+)(.*?)(?:\nelement.*?)?\nend_header\r?\n",
        b"ply \n" + _header(file)[3:],
        re.DOTALL,
    )
    if not header:
        raise ValueError("it has no PLY header that lists vertices")
    encoding, count, start = header[1].decode(), int(header[2]), header.end() - 2
    properties = re.findall(r"^property (\w+) (?:scalar_)?(\S+)", header[3].decode("latin-1"), re.MULTILINE)
    dtype = np.dtype(
        [
            (name, np.dtype(PLY_TYPES.get(kind, kind)).newbyteorder(">" if "big" in encoding else "<"))
            for kind, name in properties
        ]
    )
    body = file.read_bytes()[start:]
    if encoding != "ascii":
        return np.frombuffer(body, dtype, count)
    points = np.loadtxt(body.splitlines()[:count], dtype, ndmin=1)
    if len(points) != count:
        raise ValueError(f"it has {len(points)} of its {count} points")
    return points


def _numpy(file: Path) -> np.ndarray:
    array = np.load(file, mmap_mode="r")
    if array.dtype.names:
        return np.array(array)
    if array.ndim < 2 or not 3 <= array.shape[-1] <= 16:
        raise ValueError(f"its shape is {array.shape}, and it needs a row of x, y and z for each point")
    return unstructured_to_structured(np.array(array[..., : len(COLUMNS)]), names=COLUMNS[: array.shape[-1]])


READERS = {
    ".bin": lambda file: np.frombuffer(file.read_bytes(), KITTI_POINT),
    ".pcd": _pcd,
    ".ply": _ply,
    ".npy": _numpy,
}
