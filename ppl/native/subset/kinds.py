"""The types of the subset, and the layout of a record, which Python shares with compiled code."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any, get_type_hints

from ppl.native.subset.primitives import Reals, Words

# `int`, `float`, `bool`, `Words`, `Reals`, a record's class, or a tuple of those.
Kind = Any

ITEMS: dict[Kind, Kind] = {Words: int, Reals: float}

_PADDING = 64  # Two threads that write within one cache line slow each other down.


def kind_of(annotation: Any) -> Kind:
    """`Annotated[NDArray[np.float64], Reals]` is an array to Python, and a pointer here."""
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if getattr(annotation, "__origin__", None) is tuple:
        return tuple(map(kind_of, annotation.__args__))
    return annotation


@cache
def fields_of(record: Any) -> dict[str, Kind]:
    """In order, those of its bases first. Each takes one word."""
    hints = get_type_hints(record, include_extras=True)
    return {name: kind_of(hint) for name, hint in hints.items() if not name.startswith("_")}


def c_type(kind: Kind) -> Any:
    return ctypes.c_double if kind is float else ctypes.c_int64


@cache
def structure_of(record: Any) -> Any:
    """A ctypes structure with the record's fields. A pointer in it is an address."""
    fields = [(name, c_type(kind)) for name, kind in fields_of(record).items()]
    fields.append(("padding", ctypes.c_char * _PADDING))
    return type(record.__name__, (ctypes.Structure,), {"_fields_": fields})
