"""Turns the kernels into LLVM code. This alone imports Numba, and only when the cache is empty."""

from __future__ import annotations

from inspect import get_annotations, isfunction
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.datamodel.models import RecordModel
from numba.extending import intrinsic, overload, register_jitable, register_model

from ppl.native.kernels import advance, chain, nuts, record, sweep

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract"},  # Sums may be vectorised; NaN and infinity keep working.
}
_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "np.uint64": types.uint64,
    "Floats": types.CPointer(types.float64),
    "Integers": types.CPointer(types.int64),
}


def llvm_code(name: str) -> str:
    """A module in which `name` is `advance`, under Numba's calling convention."""
    for module in (chain, nuts, sweep, advance):
        for function in vars(module).values():
            if isfunction(function) and function.__module__ == module.__name__:
                register_jitable(**_OPTIONS)(function)
    *records, _ = get_annotations(advance.advance, eval_str=True).values()
    signature = tuple(map(_Structure, records))
    kernel = numba.njit(signature, **_OPTIONS)(advance.advance)
    mangled = kernel.overloads[signature].fndesc.llvm_func_name
    return str(kernel.inspect_llvm(signature)).replace(mangled, name)


class _Structure(types.Record):  # type: ignore[misc]
    """A Numba record that may hold pointers, for which NumPy has no type."""

    def __init__(self, kind: type[record.Record]) -> None:
        fields = [
            (name, {"type": _TYPES[annotation], "offset": 8 * place})
            for place, (name, annotation) in enumerate(get_annotations(kind).items())
        ]
        super().__init__(fields, size=8 * len(fields), aligned=True)
        self.name = kind.__name__

    @property
    def dtype(self) -> Any:
        return np.dtype((np.void, self.size))


register_model(_Structure)(RecordModel)


def _lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, *operands = arguments
    kind = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), operands)


def _lower_rest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


_call = intrinsic(lambda _, f, x, g, w: (types.float64(f, x, g, w), _lower_call))
_rest = intrinsic(lambda _, vector, start: (vector(vector, start), _lower_rest))
overload(record.call, jit_options=_OPTIONS, strict=False)(
    lambda *_: lambda f, x, g, w: _call(f, x, g, w)
)
overload(record.rest, jit_options=_OPTIONS, strict=False)(
    lambda *_: lambda vector, start: _rest(vector, start)
)
