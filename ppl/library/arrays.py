"""`Array`, and the methods of arrays that call no function."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from ppl.errors import Error
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import joined, show, to_string
from ppl.interpreter.identity import reference, strict_equals
from ppl.interpreter.values import Array, Missing, Value, as_list, extended, is_array, sliced
from ppl.library.arguments import (
    array_length,
    bounds,
    changing,
    integer,
    is_nil,
    items,
    natural,
)


def identity_key(value: Value) -> Hashable:
    """Equal for two values just when they are `===`, or both NaN."""
    kind = type(value)
    if kind is str or kind is float:
        return value if value == value else b"NaN"
    if kind is Missing:
        raise value.error()
    return (reference(value),)


def flattened(xs: Iterable[Value], depth: int) -> list[Value]:
    flat: list[Value] = []
    for x in xs:
        if depth > 0 and is_array(x):
            inner = x if depth == 1 else flattened(x, depth - 1)
            array_length(len(flat) + len(inner))
            flat.extend(inner)
        else:
            flat.append(x)
    return flat


@builtin("Array")
def _array(*xs: Value) -> list[Value]:
    if len(xs) == 1 and type(xs[0]) is float:
        return [None] * array_length(natural(xs[0]))
    return list(xs)


builtin("Array.of", staging="structural")(lambda *xs: list(xs))
builtin("Array.isArray", "_.isArray", staging="structural")(is_array)


@builtin("$arrayFrom", staging="structural")
def _array_from(source: Value) -> list[Value]:
    if isinstance(source, dict):
        length = array_length(integer(source.get("length")))
        return [source.get(str(index)) for index in range(length)]
    return [] if type(source) in (float, bool) else list(items(source))


@builtin("array#concat", staging="structural")
def concat(xs: Value, *others: Value) -> Array:
    if len(others) == 1 and is_array(others[0]):
        return extended(xs, others[0])
    return extended(xs, flattened(others, 1))


@builtin("array#slice", staging="structural")
def part(xs: Value, start: Value = None, stop: Value = None) -> Array:
    return sliced(xs, *bounds(len(xs), start, stop))


@builtin("array#at", "string#at", staging="structural")
def at(xs: Value, index: Value) -> Value:
    place = integer(index)
    return xs[place] if -len(xs) <= place < len(xs) else None


@builtin("array#with", staging="structural")
def _with(xs: Value, index: Value, x: Value) -> list[Value]:
    if not -len(xs) <= integer(index) < len(xs):
        raise Error(f"an array of length {len(xs)} has no position {show(index)}")
    copy = list(xs)
    copy[integer(index)] = x
    return copy


@builtin("array#join")
def join(xs: Value, separator: Value = None) -> str:
    texts = ["" if is_nil(x) else to_string(x) for x in xs]
    return joined(texts, "," if separator is None else to_string(separator))


@builtin("array#flat", staging="numeric")
def _flat(xs: Value, depth: Value = None) -> list[Value]:
    return flattened(xs, integer(depth, 1))


@builtin("array#indexOf")
def _index_of(xs: Value, x: Value, start: Value = None) -> float:
    xs = as_list(xs)
    if type(x) is str and start is None:
        return float(xs.index(x)) if x in xs else -1.0
    for place in range(*bounds(len(xs), start, None)):
        if strict_equals(xs[place], x):
            return float(place)
    return -1.0


@builtin("array#lastIndexOf")
def _last_index_of(xs: Value, x: Value, start: Value = None) -> float:
    places = range(len(xs))[integer(start, -1) :: -1]
    return float(next((place for place in places if strict_equals(xs[place], x)), -1))


@builtin("array#includes")
def includes(xs: Value, x: Value, start: Value = None) -> bool:
    xs = xs if start is None else part(xs, start)
    return x in xs if type(x) is str else identity_key(x) in map(identity_key, xs)


builtin("array#keys", staging="structural")(lambda xs: list(map(float, range(len(xs)))))
builtin("array#values", staging="structural")(lambda xs: list(xs))
builtin("array#entries", staging="structural")(lambda xs: [[float(i), x] for i, x in enumerate(xs)])


@builtin("$sortedAsText")
def _sorted_as_text(xs: Value) -> list[Value]:
    return sorted(xs, key=lambda x: (x is None, to_string(x)))


def _splice(xs: list[Value], arguments: tuple[Value, ...]) -> list[Value]:
    start, stop = bounds(len(xs), arguments[0], None) if arguments else (0, 0)
    if len(arguments) > 1:
        stop = start + max(0, integer(arguments[1]))
    removed, xs[start:stop] = xs[start:stop], arguments[2:]
    array_length(len(xs))
    return removed


@builtin("array#toSpliced", staging="structural")
def _to_spliced(xs: Value, *arguments: Value) -> list[Value]:
    copy = list(xs)
    _splice(copy, arguments)
    return copy


# The methods that mutate.


@builtin("array#splice", effectful=True)
def _splice_in_place(execution: Any, address: int, xs: Value, *arguments: Value) -> list[Value]:
    return _splice(changing(execution, xs), arguments)


@builtin("array#push", effectful=True)
def _push(execution: Any, address: int, xs: Value, *added: Value) -> float:
    array_length(len(xs) + len(added))
    changing(execution, xs).extend(added)
    return float(len(xs))


@builtin("array#unshift", effectful=True)
def _unshift(execution: Any, address: int, xs: Value, *added: Value) -> float:
    _splice(changing(execution, xs), (0.0, 0.0, *added))
    return float(len(xs))


@builtin("array#pop", effectful=True)
def _pop(execution: Any, address: int, xs: Value) -> Value:
    return changing(execution, xs).pop() if xs else None


@builtin("array#shift", effectful=True)
def _shift(execution: Any, address: int, xs: Value) -> Value:
    return changing(execution, xs).pop(0) if xs else None


@builtin("array#reverse", "_.reverse", effectful=True)
def _reverse(execution: Any, address: int, xs: Value) -> Value:
    changing(execution, xs).reverse()
    return xs


@builtin("array#fill", "_.fill", effectful=True)
def _fill(
    execution: Any, address: int, xs: Value, x: Value, start: Value = None, stop: Value = None
) -> Value:
    changing(execution, xs)[:] = _filled(xs, x, start, stop)
    return xs


@builtin("array#$filled")
def _filled(xs: Value, x: Value, start: Value = None, stop: Value = None) -> Value:
    cells = list(items(xs))
    low, high = bounds(len(cells), start, stop)
    cells[low:high] = [x] * (high - low)
    return cells


@builtin("$overwrite", effectful=True)
def _overwrite(execution: Any, address: int, xs: Value, replacement: Value) -> Value:
    changing(execution, xs)[:] = replacement
    return xs
