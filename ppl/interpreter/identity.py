"""When two values are the same: for `===`, for `==`, and as outcomes of a distribution."""

from __future__ import annotations

from collections.abc import Hashable
from types import FunctionType

from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import to_number, to_string
from ppl.interpreter.values import NULL, Blurred, Foreign, Missing, Value, is_array
from ppl.numeric.node import Unstageable

_PRIMITIVES = (float, str, bool)


def strict_equals(a: Value, b: Value) -> bool:
    kind = type(a)
    if kind is type(b) and (kind is str or kind is float):
        return a == b  # type: ignore[no-any-return]
    if kind is Missing or type(b) is Missing:
        raise (a if kind is Missing else b).error()
    if (isinstance(a, Blurred) or isinstance(b, Blurred)) and _is_container(a) and _is_container(b):
        return reference(a) == reference(b)
    return a is b


def _is_container(value: Value) -> bool:
    return is_array(value) or isinstance(value, dict)


def reference(value: Value) -> int:
    """What `===` compares of a value that is no number or string."""
    if isinstance(value, Blurred) and not value.staging.is_over:
        raise Unstageable("arrays or objects that depend on a choice are compared by identity")
    return id(value)


def loose_equals(a: Value, b: Value) -> bool:
    a_is_primitive, b_is_primitive = type(a) in _PRIMITIVES, type(b) in _PRIMITIVES
    if type(a) is type(b) or not (a_is_primitive or b_is_primitive):
        return strict_equals(NULL if a is None else a, NULL if b is None else b)
    if a is None or a is NULL or b is None or b is NULL:
        return False
    a, b = a if a_is_primitive else to_string(a), b if b_is_primitive else to_string(b)
    return a == b if type(a) is type(b) else to_number(a) == to_number(b)


# Python has True == 1.0 and NaN != NaN, so these three have keys of their own.
_TRUE, _FALSE, _NAN = b"true", b"false", b"NaN"


def outcome_key(value: Value) -> Hashable:
    """Equal for two values just when they have the same structure.

    Key order counts for nothing. A closure is its code and the values that it captured.
    """
    kind = type(value)
    if kind is float:
        return value if value == value else _NAN
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return _TRUE if value else _FALSE
    if kind is list or (kind is not dict and is_array(value)):
        keys = []
        for item in value:
            is_own_key = type(item) is str or (type(item) is float and item == item)
            keys.append(item if is_own_key else outcome_key(item))
        return tuple(keys)
    if isinstance(value, dict):
        keys = []
        for name, item in value.items():
            if item is not None and type(name) is str:
                is_own_key = type(item) is str or (type(item) is float and item == item)
                keys.append((name, item if is_own_key else outcome_key(item)))
        return frozenset(keys)
    if kind is FunctionType:
        return _closure_key(value)
    if isinstance(value, Foreign):
        return (kind.__name__.encode(), outcome_key(list(value.parts())))
    return value  # type: ignore[no-any-return]


def _closure_key(function: FunctionType) -> Hashable:
    # A frozenset remembers its hash, and a closure can reach all of a program's data.
    key: Hashable = function.__dict__.get("key")
    if key is None:
        parts = closure_parts(function)
        if parts is None:
            return function
        key = function.__dict__["key"] = frozenset([(parts[0], outcome_key(parts[1]))])
    return key
