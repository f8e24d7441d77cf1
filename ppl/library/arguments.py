"""Checks and conversions of the arguments of built-ins."""

from __future__ import annotations

from sys import maxsize
from typing import Any

from ppl import limits
from ppl.errors import Error
from ppl.interpreter.convert import show, to_number
from ppl.interpreter.values import NULL, Array, Foreign, Value, is_array, writable
from ppl.numeric.node import Symbolic, Unstageable


def known(value: Value) -> Value:
    """Guards a look inside an argument of a built-in that is declared "structural"."""
    if isinstance(value, Symbolic):
        raise Unstageable("a built-in needs the value of a random choice")
    return value


def expected(what: str, value: Value) -> Error:
    return Error(f"expected {what}, but got {show(known(value))}")


def is_nil(value: Value) -> bool:
    return value is None or value is NULL


def is_tensor(value: Value) -> bool:
    return isinstance(value, Foreign) and value.kind == "tensor"


def array(value: Value) -> Array:
    if is_array(value):
        return value
    raise expected("an array", value)


def items(value: Value) -> Array:
    """An array, the characters of a string, or the entries of a tensor."""
    if is_array(value):
        return value
    if type(value) is str:
        return list(value)
    return array(value.data if is_tensor(value) else value)


def fields(value: Value) -> dict[Any, Value]:
    if isinstance(value, dict):
        return value
    raise expected("an object", value)


def integer(value: Value, default: int = 0) -> int:
    """The number cut to a whole one, as JavaScript reads positions and counts."""
    if value is None:
        return default
    number = value if type(value) is float else to_number(value)
    if -maxsize < number < maxsize:
        return int(number)
    return maxsize if number > 0 else -maxsize if number < 0 else 0


def natural(value: Value) -> int:
    if type(value) is not float or not value.is_integer() or value < 0:
        raise expected("a whole number, zero or more", value)
    return int(value)


def array_length(count: int) -> int:
    """The length of an array that is about to be made."""
    limits.ARRAY.check(count, "this array")
    return count


def bounds(length: int, start: Value, stop: Value) -> tuple[int, int]:
    """The part that `slice(start, stop)` takes: a negative position counts from the end."""
    if stop is None and type(start) is float and 0.0 <= start <= length:
        return int(start), length
    low, high, _ = slice(integer(start), integer(stop, length)).indices(length)
    return low, max(low, high)


def changing(execution: Any, value: Value) -> list[Value]:
    """The items of an array that is about to be mutated."""
    array(value)
    execution.effect("mutation")
    return writable(value)
