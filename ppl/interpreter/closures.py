"""Closures, which are Python functions, seen as the code and values that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ppl.interpreter.values import Procedure, Value
from ppl.syntax.core import Function, Step, Variable


class Box:
    """The place of a name that was captured before its declaration ran; empty until then."""

    __slots__ = ("value",)
    value: Value


class Translation(NamedTuple):
    """A function as Python code. That code's globals hold this record under RECORD."""

    function: Function
    make: Callable[..., Procedure]  # Takes the captured values, and gives the closure.
    cells: tuple[int | None, ...]  # Where each captured value is in `__closure__`, if it is used.
    steps: list[Step | None]  # What each line of the code carries out.
    names: dict[Variable, str]  # What the code calls each variable.


RECORD = "__translation__"


def closure_parts(closure: Procedure) -> tuple[Function, list[Value]] | None:
    """The code and captured values of a closure; None for a built-in written in Python."""
    record: Translation | None = closure.__globals__.get(RECORD)
    if record is None:
        return None
    cells = closure.__closure__ or ()
    return record.function, [None if i is None else cells[i].cell_contents for i in record.cells]


def with_captured(closure: Procedure, values: list[Value]) -> Procedure:
    """The same code, closed over other values."""
    record: Translation = closure.__globals__[RECORD]
    return record.make(*values)
