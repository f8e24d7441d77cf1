"""The state that Python shares with a kernel.

Once compiled, an array is a bare pointer: a kernel may index it and pass it on, and nothing more.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ppl.native.subset.kinds import ITEMS, fields_of, structure_of
from ppl.native.subset.primitives import Reals, Words

Floats = Annotated[NDArray[np.float64], Reals]
Integers = Annotated[NDArray[np.int64], Words]

_CACHE_LINE = 8  # Numbers. Two threads that write within one line slow each other down.


class Record:
    """A C structure with the fields that its class annotates. They start at zero."""

    def __init__(self, **fields: Any) -> None:
        self.__dict__["structure"] = structure_of(self._kind)()
        for name, value in fields.items():
            setattr(self, name, value)

    @property
    def _kind(self) -> Any:
        return type(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.structure, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if dtype := ITEMS.get(fields_of(self._kind)[name]):
            self.__dict__[name] = array = np.ascontiguousarray(value, dtype)
            value = array.ctypes.data
        setattr(self.structure, name, value)

    def __getstate__(self) -> dict[str, Any]:
        kinds = fields_of(self._kind).items()
        return {n: getattr(self, n) for n, kind in kinds if kind not in ITEMS or n in self.__dict__}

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
