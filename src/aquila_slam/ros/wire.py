"""A frame as two flat arrays that travel as clouds, whatever layers and fields it has. Nothing is rounded.

The first holds the point layers. The second holds the rest: a line of JSON, and then the arrays' bytes.
"""

import ast
import dataclasses
import functools
import json
import math
from typing import Any

import numpy as np

from aquila_slam.core.calibration import Calibration
from aquila_slam.core.errors import UserError
from aquila_slam.core.frame import Frame
from aquila_slam.core.motion import Motion
from aquila_slam.core.records import Estimate, RadarTargets, Support
from aquila_slam.core.tables import table

DETAILS = np.dtype([("byte", "u1")])
# A message can name these, and nothing else, to be built.
RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Calibration, Estimate, Frame, Motion, RadarTargets, Support)
}


def pack(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the details."""
    layout = np.dtype(
        [(name, layer.dtype, layer.shape[1:]) for name, layer in frame.layers.items()], align=True
    )
    chunks: list[bytes] = []
    outline = [_text_of(layout), _described(dataclasses.replace(frame, layers={}), chunks)]
    details = b"".join([json.dumps(outline).encode(), b"\n", *chunks])
    return table(layout, len(frame["xyz"]), **frame.layers), np.frombuffer(details, DETAILS)


def unpack(details: np.ndarray) -> tuple[Frame, np.dtype]:
    """The frame with no layers yet, and the layout of its points."""
    line, _, data = details.tobytes().partition(b"\n")
    try:
        layout, outline = json.loads(line)
        return _built(outline, data), _dtype_of(layout)
    except (ValueError, TypeError, LookupError, SyntaxError):
        raise UserError(
            "The nodes disagree on a frame. Install the same aquila_slam on every host."
        ) from None


def with_points(frame: Frame, points: np.ndarray) -> Frame:
    return frame.adding({name: points[name].copy() for name in points.dtype.names or ()})


def _described(value: Any, chunks: list[bytes]) -> Any:
    """As JSON can hold it. Arrays are added to `chunks`."""
    match value:
        case np.ndarray():
            chunks.append(value.tobytes())
            return ["array", _text_of(value.dtype), value.shape, sum(map(len, chunks[:-1]))]
        case np.generic():
            return value.item()
        case Support():
            return ["Support", int(value)]
        case tuple() | list():
            return [type(value).__name__, *(_described(each, chunks) for each in value)]
        case dict():
            return {name: _described(each, chunks) for name, each in value.items()}
    if dataclasses.is_dataclass(value):
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
        return [type(value).__name__, *(_described(each, chunks) for each in parts)]
    return value


def _built(outline: Any, data: bytes) -> Any:
    match outline:
        case ["array", dtype, shape, start]:
            return np.frombuffer(data, _dtype_of(dtype), math.prod(shape), start).reshape(shape).copy()
        case ["tuple" | "list" as kind, *parts]:
            return (tuple if kind == "tuple" else list)(_built(each, data) for each in parts)
        case [name, *parts]:
            return RECORDS[name](*(_built(each, data) for each in parts))
        case dict():
            return {name: _built(each, data) for name, each in outline.items()}
    return outline


@functools.cache
def _text_of(dtype: np.dtype) -> str:
    return str(dtype) if dtype.names else repr(dtype.str)


@functools.lru_cache
def _dtype_of(text: str) -> np.dtype:
    return np.dtype(ast.literal_eval(text))
