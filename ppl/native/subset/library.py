"""Functions of the subset as machine code: compiled on first use, and loaded from then on."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

from ppl.cache import cached
from ppl.native import jit
from ppl.native.subset.kinds import c_type

Library = dict[Any, Callable[..., Any]]

_loaded: dict[tuple[Any, ...], Library] = {}


def load(
    entries: tuple[Any, ...], sources: Sequence[str], notice: Callable[[str], None], flags: str = ""
) -> Library:
    """Each entry as a function that takes records by their addresses, and releases the GIL.

    `sources` are the files and folders that hold whatever the entries use. `notice` is told of a
    wait for compilation.
    """
    if entries in _loaded:
        return _loaded[entries]
    files = [file for source in (*sources, os.path.dirname(__file__)) for file in _files(source)]

    def compile_entries() -> bytes:
        notice("compiling for this processor; it happens once, and takes a moment")
        from ppl.native.subset.module import Module

        return jit.object_code(Module(files, flags).text(entries), optimise=True)

    names = " ".join(entry.__name__ for entry in entries)
    key = b"\n".join([f"{jit.target()} {flags} {names}".encode(), *map(_read, files)])
    code = cached("library", key, compile_entries)
    library = {entry: _prototype(entry)(jit.load(code, entry.__name__)) for entry in entries}
    return _loaded.setdefault(entries, library)


def _files(source: str) -> list[str]:
    if not os.path.isdir(source):
        return [source]
    return [os.path.join(source, name) for name in sorted(os.listdir(source)) if name[-3:] == ".py"]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _prototype(entry: Any) -> Any:
    *parameters, result = get_type_hints(entry).values()
    kind = None if result is type(None) else ctypes.c_bool if result is bool else c_type(result)
    return ctypes.CFUNCTYPE(kind, *map(c_type, parameters))
