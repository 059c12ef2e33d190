"""Where the package keeps the libraries, the headers and the command."""

import os

from ._errors import Error

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def packaged(name: str) -> str:
    path = os.path.join(PACKAGE, name)
    if not os.path.exists(path):
        raise Error(
            f"{path} is missing; install cupool with pip, or build it and set "
            "PYTHONPATH=build/module"
        )
    return path


def preload_path() -> str:
    """The path of libcupool.so, for the LD_PRELOAD of a process that has yet to start."""
    path = packaged("lib/libcupool.so")
    if " " in path or ":" in path:
        raise Error(
            f"LD_PRELOAD would split {path!r} at its space or ':'; start the program with "
            "`cupool run`, or install cupool elsewhere"
        )
    return path


def library_path() -> str:
    """The path of libcupool-api.so.1, for C or C++ code to link to."""
    return packaged("lib/libcupool-api.so.1")


def include_path() -> str:
    """The folder in which a compiler finds <cupool/cupool.h>."""
    return packaged("include")
