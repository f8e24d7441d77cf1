"""The operators: JavaScript's coercions, element by element on arrays, and on graph nodes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import nan

from ppl import limits
from ppl.errors import Error
from ppl.interpreter import members
from ppl.interpreter.convert import joined, show, to_int32, to_number, to_string, truthy, type_name
from ppl.interpreter.identity import loose_equals, strict_equals
from ppl.interpreter.values import NULL, Column, Foreign, Missing, Procedure, Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Unstageable

Binary = Callable[[Value, Value], Value]

_NUMERIC = (float, Node, bool)
_SCALARS = frozenset([float, str, bool, type(None)])
_UNREMARKABLE = _SCALARS | {list, dict}


def as_term(value: Value) -> Value:
    """The value as a number, which may be a node."""
    return value if type(value) is float or type(value) is Node else to_number(value)


def elementwise(function: Procedure, *operands: Value) -> Value:
    """`function` of numbers, applied across whichever operands are arrays."""
    if not any(map(is_array, operands)):
        return function(*map(as_term, operands))
    return broadcast(lambda *items: elementwise(function, *items), operands, function)


def broadcast(
    function: Procedure, operands: tuple[Value, ...], on_floats: Procedure | None = None
) -> Value:
    """`function` of the arrays' items in step. What is computed from a column is a column."""
    lengths = [len(operand) for operand in operands if is_array(operand)]
    if min(lengths) != max(lengths):
        raise Error(f"these arrays have different lengths, {min(lengths)} and {max(lengths)}")
    columns = [operand if is_array(operand) else [operand] * lengths[0] for operand in operands]
    if on_floats and all(set(map(type, column)) == {float} for column in columns):
        function = on_floats
    kind = Column if Column in map(type, operands) else list
    return kind(map(function, *columns))


def add(a: Value, b: Value) -> Value:
    if type(a) is not str and type(b) is not str:
        if type(a) in _NUMERIC and type(b) in _NUMERIC:
            return as_term(a) + as_term(b)
        if _adds_as_number(a) and _adds_as_number(b):
            return elementwise(operator.add, a, b)
    text = a if type(a) is str else to_string(a)
    more = b if type(b) is str else to_string(b)
    if len(text) + len(more) > limits.STRING.value:
        raise limits.STRING.error("this string is too large")
    return text + more


def _adds_as_number(value: Value) -> bool:
    if is_array(value):
        return set(map(type, value)).issubset(_NUMERIC) or all(map(_adds_as_number, value))
    return type(value) in _NUMERIC or value is None or value is NULL or type(value) is Missing


def _arithmetic(function: Procedure) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        if type(a) is float and type(b) is float:
            return function(a, b)
        if type(a) in _SCALARS and type(b) in _SCALARS:
            return function(to_number(a), to_number(b))
        _refuse_tensors(a, b)
        return elementwise(function, a, b)

    return apply


def _refuse_tensors(*operands: Value) -> None:
    for operand in operands:
        if isinstance(operand, Foreign) and operand.kind in ("tensor", "distribution"):
            remedy = "`T.mul` and the like" if operand.kind == "tensor" else "`sample` to draw"
            raise Error(f"a {operand.kind} is not a number", help=f"use {remedy}")


subtract = _arithmetic(operator.sub)
multiply = _arithmetic(operator.mul)
divide = _arithmetic(ops.divide)
remainder = _arithmetic(ops.remainder)
power = _arithmetic(ops.power)


def negate(a: Value) -> Value:
    return -a if type(a) is float else elementwise(operator.neg, a)


def plus(a: Value) -> Value:
    return elementwise(lambda number: number, a)


def _over_columns(compare: Binary) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        if type(a) is Column or type(b) is Column:
            other = b if type(a) is Column else a
            if type(other) in (str, Column, *_NUMERIC):
                return broadcast(compare, (a, b))
        return compare(a, b)

    return apply


def _ordering(compare: Binary) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        if not _is_numeric(a) and not _is_numeric(b):
            return compare(to_string(a), to_string(b))
        return compare(as_term(a), as_term(b))

    return _over_columns(apply)


def _is_numeric(value: Value) -> bool:
    return type(value) in _NUMERIC or value is None or value is NULL


less = _ordering(operator.lt)
less_equal = _ordering(operator.le)
greater = _ordering(operator.gt)
greater_equal = _ordering(operator.ge)


def _equality(same: Binary, expected: bool) -> Binary:
    def compare(a: Value, b: Value) -> Value:
        if type(a) is Node or type(b) is Node:
            equal = ops.equal(_comparable(a, same), _comparable(b, same))
            return equal if expected else ops.negation(equal)
        return same(a, b) is expected

    general = _over_columns(compare)

    def apply(a: Value, b: Value) -> Value:
        if type(a) is str and type(b) is str:
            return (a == b) is expected
        if type(a) in _UNREMARKABLE and type(b) in _UNREMARKABLE:
            return same(a, b) is expected
        return general(a, b)

    return apply


def _comparable(value: Value, same: Binary) -> Value:
    """The number that a random number must be in order to equal this value."""
    if type(value) is float or type(value) is Node:
        return value
    if same is strict_equals or value is NULL:
        return nan
    if type(value) is not str and type(value) is not bool and value is not None:
        raise Unstageable("a random number is compared with an array or object")
    return to_number(value)


def _bitwise(function: Callable[[int, int], int]) -> Binary:
    def apply(a: Value, b: Value) -> float:
        return float((function(to_int32(a), to_int32(b)) + 2**31) % 2**32 - 2**31)

    return apply


def _items(value: Value) -> Value:
    if is_array(value):
        return value
    if type(value) is str:
        return list(value)
    if isinstance(value, Foreign) and value.kind == "tensor":
        return value.member("data")
    raise Error("expected an array", label=f"this is {show(value)}")


def _concat(*arrays: Value) -> Value:
    return members.concatenated(arrays[0], arrays[1:]) if arrays else []


def _merge(*objects: Value) -> Value:
    return {key: value for each in objects for key, value in members.own_entries(each)}


def _omit(fields: Value, *keys: Value) -> Value:
    omitted = set(map(to_string, keys))
    return {key: value for key, value in members.own_entries(fields) if key not in omitted}


equal = _equality(loose_equals, True)

OPERATORS: dict[str, Procedure] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
    "%": remainder,
    "**": power,
    "<": less,
    "<=": less_equal,
    ">": greater,
    ">=": greater_equal,
    "==": equal,
    "!=": _equality(loose_equals, False),
    "===": _equality(strict_equals, True),
    "!==": _equality(strict_equals, False),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda a, b: a << (b & 31)),
    ">>": _bitwise(lambda a, b: a >> (b & 31)),
    ">>>": lambda a, b: float(to_int32(a) % 2**32 >> (to_int32(b) & 31)),
    "in": lambda key, owner: members.has(owner, key),
    "get": members.get,
    "negate": negate,
    "plus": plus,
    "!": lambda a: not truthy(a),
    "~": lambda a: float(~to_int32(a)),
    "typeof": type_name,
    "items": _items,
    "text": lambda *parts: joined([to_string(part) for part in parts]),
    "concat": _concat,
    "merge": _merge,
    "drop": lambda array, count: list(array[int(count) :]),
    "omit": _omit,
}
