"""The kernels as machine code, compiled on first use and from then on loaded without Numba."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

from ppl.cache import cached
from ppl.native import jit
from ppl.native.kernels.record import Record

Kernel = Callable[..., None]

_NAME = "ppl_advance"
_SOURCES = ("record", "chain", "nuts", "sweep", "advance", "compiler")
_loaded: list[Kernel] = []


def load_advance(notice: Callable[[str], None]) -> Kernel:
    """`advance.advance`, which releases the GIL. `notice` is told of a wait for compilation."""

    def compile_kernels() -> bytes:
        notice("compiling the samplers; this happens once, and takes a few seconds")
        from ppl.native.kernels.compiler import llvm_code

        return jit.object_code(llvm_code(_NAME))

    if not _loaded:
        key = b"\n".join([jit.target().encode(), *map(_source, _SOURCES)])
        _loaded.append(_wrap(jit.load(cached("kernels", key, compile_kernels), _NAME)))
    return _loaded[0]


def _source(module: str) -> bytes:
    with open(os.path.join(os.path.dirname(__file__), f"{module}.py"), "rb") as file:
        return file.read()


def _wrap(address: int) -> Kernel:
    function = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 7)(address)

    def advance(*records: Record) -> None:
        # Numba's functions first take places for their result and for an exception.
        unused = ctypes.byref(ctypes.c_void_p())
        function(unused, unused, *[ctypes.byref(record.structure) for record in records])

    return advance
