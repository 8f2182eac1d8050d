"""Numba decorators with a cache that notices every edit."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from aquila_slam.core.errors import UserError

Record = Any  # one element of a structured array, whose fields kernels reach as attributes

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (aquila_slam(?:\.\w+){2,}) import", re.MULTILINE)
_VERSIONS = f"{sys.version} {numba.__version__} {np.__version__}"  # Numba misses a change of NumPy too
# NaN and infinity keep their meaning, and division by zero does not raise.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}


@functools.cache
def cache_root() -> Path:
    """Where compiled kernels are kept. It is outside the package, which may be read-only."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache) / "aquila_slam"
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / "lock").touch()
    except OSError as error:
        remedy = "Set NUMBA_CACHE_DIR to a writable folder."
        raise UserError(f"Cannot keep compiled kernels in {root}: {error.strerror}. {remedy}") from None
    return root


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of a module and all that it imports: Numba itself misses edits to callees in other files."""
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = "".join(_fingerprint(name.decode()) for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256(source + (imported + _VERSIONS).encode()).hexdigest()[:16]


def compiled_mark() -> Path:
    """The file that says that all of this installation's kernels are in the cache."""
    sources = sorted((_SOURCE_ROOT / "aquila_slam").rglob("*.py"))
    identity = [_VERSIONS, *((str(file), file.read_bytes()) for file in sources)]
    return cache_root() / f"compiled-{hashlib.sha256(str(identity).encode()).hexdigest()[:16]}"


def kernel[Function: Callable[..., Any]](function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, once per machine."""
    shared_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_root() / _fingerprint(function.__module__))
    try:
        return numba.njit(cache=True, nogil=nogil, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = shared_folder


def brief[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is done in microseconds. Handing the GIL to another thread would take longer."""
    return kernel(function, nogil=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call. It cannot allocate, and so pays for no reference counts."""
    return numba.njit(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )(function)


@intrinsic
def _prefetch(_: Any, _address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), word(1), word(3), word(1)])

    return numba.types.void(numba.types.intp), emit


@inlined
def fetch_ahead(array: Any, index: int) -> None:
    """Ask for an element now, so that memory has answered by the time that a loop reaches it."""
    _prefetch(numba.intp(array.ctypes.data) + index * array.itemsize)
