"""The built-ins that the resolver's own code calls, and the one primitive loop."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

from ppl import limits
from ppl.errors import Error
from ppl.interpreter.builtins import builtin, lookup
from ppl.interpreter.convert import show, to_string
from ppl.interpreter.execution import Execution
from ppl.interpreter.operators import as_term
from ppl.interpreter.values import Value, extended, is_array, is_function


def require_function(value: Value) -> None:
    if not is_function(value):
        raise Error(f"expected a function, but this is {show(value)}")


def columns_of(function: Value, arrays: Sequence[Value]) -> list[Sequence[Value]]:
    """The arguments of `$map`, checked, and each as long as the first."""
    for array in arrays:
        if not is_array(array) and type(array) is not str:
            raise Error(f"expected an array, but this is {show(array)}")
    count = len(arrays[0])
    if count:
        require_function(function)
    return [
        array if len(array) == count else [*array[:count], *[None] * (count - len(array))]
        for array in arrays
    ]


@builtin("$map", effectful=True)
def map_over(execution: Execution, address: int, function: Value, *arrays: Value) -> Value:
    """The results of the function on the arrays' items, taken in step."""
    for array in arrays:
        if type(array) is not list or len(array) != len(arrays[0]) or not is_function(function):
            arrays = tuple(columns_of(function, arrays))
            break
    # Calls written out in full use no C stack, so recursion through `map` can go deep.
    # `unwind.py` reads the variables of these loops, which a comprehension would hide.
    results: list[Value] = []
    if len(arrays) == 1:
        for i, item in enumerate(arrays[0]):
            results.append(function(execution, address and hash((address, i)), item))
    elif len(arrays) == 2:
        for i, (a, b) in enumerate(zip(*arrays, strict=False)):
            results.append(function(execution, address and hash((address, i)), a, b))
    else:
        for i, row in enumerate(zip(*arrays, strict=False)):
            results.append(function(execution, address and hash((address, i)), *row))
    return results


@builtin("%each", effectful=True)
def each(execution: Execution, address: int, function: Value, items: Value) -> None:
    for i, item in enumerate(columns_of(function, [items])[0]):
        function(execution, address and hash((address, i)), item)


def spread(arguments: Value) -> Sequence[Value]:
    return arguments if is_array(arguments) else [] if arguments is None else [arguments]


@builtin("apply", "%apply", effectful=True)
def apply(execution: Execution, address: int, function: Value, arguments: Value) -> Value:
    """Calls a function with the items of an array as its arguments."""
    require_function(function)
    match spread(arguments):
        case [a]:
            return function(execution, address, a)
        case [a, b]:
            return function(execution, address, a, b)
        case items:
            return function(execution, address, *items)


@builtin("%range")
def count_up(start: Value, stop: Value) -> Value:
    first, length = as_term(start), as_term(stop) - as_term(start)
    limits.ARRAY.check(length, "this loop")
    return [first + i for i in range(ceil(length))] if length > 0 else []


# The first is false here, so the others are never reached. Staging has `graph/gathering.py`.
for _name in ("%gathers", "%sum", "%list"):
    builtin(_name)(lambda *_: False)


@builtin("%store", effectful=True)
def store(execution: Execution, address: int, key: Value, value: Value) -> Value:
    execution.effect("state")
    execution.store[to_string(key)] = value
    return value


@builtin("%lookup", effectful=True)
def global_or_undefined(execution: Execution, address: int, name: str) -> Value:
    if name == "globalStore":
        return {}
    value = execution.session.names.get(name, lookup(name))
    return None if value is NotImplemented else value


@builtin("%push", staging="structural")
def push(array: Value, *items: Value) -> Value:
    return extended(array, items)


def fresh_copy(literal: Value) -> Value:
    if type(literal) is list:
        return [fresh_copy(v) if type(v) is list or type(v) is dict else v for v in literal]
    if type(literal) is dict:
        return {key: fresh_copy(value) for key, value in literal.items()}
    return literal
