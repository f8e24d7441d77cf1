"""The state that Python shares with a kernel, and the few primitives that kernels are built on.

Once compiled, an array is a bare pointer: a kernel may index it and pass it on, and nothing more.
A kernel never allocates or raises, so its machine code needs nothing of Numba's.
"""

from __future__ import annotations

import ctypes
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_CACHE_LINE = 8  # Numbers. Two threads that write within one line slow each other down.
_NUMBERS = {"int": ctypes.c_int64, "float": ctypes.c_double, "np.uint64": ctypes.c_uint64}
_ARRAYS = {"Floats": np.float64, "Integers": np.int64}
_DENSITY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class Record:
    """A C structure with the fields that its class annotates. They start at zero."""

    _layout: ClassVar[type[ctypes.Structure]]

    def __init__(self, **fields: Any) -> None:
        self.__dict__["structure"] = self._layout()
        for name, value in fields.items():
            setattr(self, name, value)

    def __init_subclass__(cls) -> None:
        kinds = cls.__annotations__
        fields = [(name, _NUMBERS.get(kind, ctypes.c_void_p)) for name, kind in kinds.items()]
        fields.append(("padding", ctypes.c_double * _CACHE_LINE))
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": fields})

    def __getattr__(self, name: str) -> Any:
        return getattr(self.structure, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if dtype := _ARRAYS.get(type(self).__annotations__[name]):
            self.__dict__[name] = array = np.ascontiguousarray(value, dtype)
            value = array.ctypes.data
        setattr(self.structure, name, value)

    def __getstate__(self) -> dict[str, Any]:
        kinds = type(self).__annotations__.items()
        return {n: getattr(self, n) for n, kind in kinds if kind in _NUMBERS or n in self.__dict__}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        Record.__init__(self, **fields)

    def copy_from(self, other: Record, but: tuple[str, ...]) -> None:
        """Take the other's fields. Arrays stay where they are, as they may be views."""
        for name, value in other.__getstate__().items():
            if name in but:
                continue
            if name not in self.__dict__:
                setattr(self, name, value)
            elif self.__dict__[name].flags.writeable:
                self.__dict__[name][...] = value


def scratch(size: int) -> Floats:
    """Zeros for one thread to write to."""
    return np.zeros(size + 2 * _CACHE_LINE)[_CACHE_LINE:-_CACHE_LINE]


def call(function: int, point: Floats, gradient: Floats, workspace: int) -> float:
    """The compiled density at that address."""
    return float(_DENSITY(function)(point.ctypes.data, gradient.ctypes.data, workspace))


def rest(vector: Floats, start: int) -> Floats:
    return vector.reshape(-1)[start:]
