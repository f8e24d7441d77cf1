"""lodash's functions of arrays and collections, and the second halves of those that take an
iteratee: the prelude computes its results, which arrive here as `keys`."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from functools import cmp_to_key, reduce
from itertools import chain, groupby, zip_longest
from math import nan
from sys import maxsize

from ppl.interpreter import operators
from ppl.interpreter.builtins import Staging, builtin, builtin_of
from ppl.interpreter.convert import to_string, truthy
from ppl.interpreter.values import NULL, Value, as_list, is_array
from ppl.library import arrays, objects
from ppl.library.arguments import integer, is_nil, is_tensor, items, known
from ppl.library.arrays import flattened, identity_key
from ppl.library.lists import number_range
from ppl.numeric import ops
from ppl.numeric.node import Node

# As iteratees, these are not given the index, which they would mistake for an option.
_GUARDED = """ary chunk drop dropRight fill invert parseInt range rangeRight repeat slice split take
    takeRight trim trimEnd trimStart words"""


@builtin("$isGuarded", staging="structural")
def _is_guarded(function: Value) -> bool:
    found = builtin_of(function)
    return found is not None and found.name.removeprefix("_.") in _GUARDED.split()


@builtin("$list", staging="structural")
def listed(value: Value) -> list[Value]:
    """The items of an array or string. lodash reads anything else as an empty array."""
    return (
        as_list(items(value)) if is_array(value) or type(value) is str or is_tensor(value) else []
    )


@builtin("_.toArray", staging="structural")
def _values(collection: Value) -> list[Value]:
    return objects.values(collection) if isinstance(collection, dict) else list(listed(collection))


@builtin("$places", staging="structural")
def _places(collection: Value) -> list[Value]:
    if isinstance(collection, dict):
        return objects.keys(collection)
    return list(map(float, range(len(listed(collection)))))


def _count(value: Value) -> int:
    return max(0, integer(value, 1))


def _of_list(name: str, function: Callable[..., Value], staging: Staging = "structural") -> None:
    """Defines `_.name(xs, a, b)`, where `function` takes as many of those as it needs."""
    count = function.__code__.co_argcount - 1
    declare = builtin(f"_.{name}", staging=staging)
    declare(lambda xs, a=None, b=None: function(listed(xs), *(a, b)[:count]))


def _chunk(xs: list[Value], size: Value) -> list[Value]:
    step = _count(size)
    return [xs[start : start + step] for start in range(0, len(xs), step)] if step else []


def _index_of(xs: list[Value], x: Value, start: Value, step: int) -> float:
    keys, first = identity_key(x), integer(start, min(0, step))
    places = range(len(xs))[max(first, -len(xs)) :: step]
    return float(next((place for place in places if identity_key(xs[place]) == keys), -1))


def _unzip(groups: list[Value]) -> list[Value]:
    return list(map(list, zip_longest(*[group for group in groups if is_array(known(group))])))


_of_list("head", lambda xs: arrays.at(xs, 0.0))
_of_list("first", lambda xs: arrays.at(xs, 0.0))
_of_list("last", lambda xs: arrays.at(xs, -1.0))
_of_list("nth", arrays.at)
_of_list("tail", lambda xs: xs[1:])
_of_list("initial", lambda xs: xs[:-1])
_of_list("take", lambda xs, n: xs[: _count(n)])
_of_list("drop", lambda xs, n: xs[_count(n) :])
_of_list("takeRight", lambda xs, n: xs[max(0, len(xs) - _count(n)) :])
_of_list("dropRight", lambda xs, n: xs[: max(0, len(xs) - _count(n))])
_of_list("slice", arrays.part)
_of_list("chunk", _chunk)
_of_list("unzip", _unzip)
_of_list("join", arrays.join, "known")
_of_list("compact", lambda xs: list(filter(truthy, xs)), "known")
_of_list("flatten", lambda xs: flattened(xs, 1), "numeric")
_of_list("flattenDeep", lambda xs: flattened(xs, maxsize), "numeric")
_of_list("flattenDepth", lambda xs, depth: flattened(xs, integer(depth, 1)), "numeric")
_of_list("indexOf", lambda xs, x, start: _index_of(xs, x, start, 1), "known")
_of_list("lastIndexOf", lambda xs, x, start: _index_of(xs, x, start, -1), "known")
builtin("_.zip", staging="structural")(lambda *groups: _unzip(list(groups)))
builtin("_.concat", staging="structural")(lambda *parts: flattened(parts, 1))
builtin("_.castArray", staging="structural")(
    lambda *xs: xs[0] if xs and is_array(xs[0]) else [*xs[:1]]
)
builtin("_.size", staging="structural")(lambda collection: float(len(_values(collection))))
builtin("_.rangeRight")(lambda start, stop, step: number_range(start, stop, step)[::-1])


@builtin("_.includes")
def _includes(collection: Value, x: Value, start: Value = None) -> bool:
    if type(collection) is str:
        return to_string(x) in collection[integer(start) :]
    return arrays.includes(collection if is_array(collection) else _values(collection), x, start)


# Sets.


@builtin("$combine")
def _combine(operation: str, groups: Value, keys: Value) -> list[Value]:
    """The union, intersection, difference or xor of arrays, whose items are known by `keys`."""
    marks = [list(map(identity_key, each)) for each in keys]
    others = list(map(set, marks[1:]))
    if operation == "difference":
        excluded = set().union(*others)
        return [x for x, mark in zip(groups[0], marks[0], strict=True) if mark not in excluded]
    firsts: dict[Hashable, Value] = {}
    for mark, x in zip(chain(*marks), chain(*groups), strict=True):
        firsts.setdefault(mark, x)
    if operation == "union" or not marks:
        return list(firsts.values())
    sets = [set(marks[0]), *others]
    wanted = 1 if operation == "xor" else len(sets)
    return [x for mark, x in firsts.items() if sum(mark in each for each in sets) == wanted]


@builtin("$operands")
def _operands(operation: str, arguments: Value) -> list[Value]:
    """The arrays among the arguments. Anything else is empty where its place matters."""
    arguments = arguments or [[]]
    placed = {"difference": 1, "intersection": len(arguments)}.get(operation, 0)
    return [x if is_array(x) else [] for i, x in enumerate(arguments) if is_array(x) or i < placed]


def _set_operation(operation: str, arguments: Value) -> list[Value]:
    groups = _operands(operation, arguments)
    return _combine(operation, groups, groups)


builtin("_.union")(lambda *groups: _set_operation("union", groups))
builtin("_.intersection")(lambda *groups: _set_operation("intersection", groups))
builtin("_.difference")(lambda *groups: _set_operation("difference", groups))
builtin("_.xor")(lambda *groups: _set_operation("xor", groups))
builtin("_.uniq")(lambda xs: _set_operation("union", [listed(xs)]))
builtin("_.without")(lambda xs, *unwanted: _set_operation("difference", [xs, list(unwanted)]))


@builtin("$grouped")
def _grouped(xs: Value, keys: Value) -> dict[str, Value]:
    groups: dict[str, Value] = {}
    for x, key in zip(xs, keys, strict=True):
        groups.setdefault(to_string(key), []).append(x)
    return groups


@builtin("$firstsOfRuns")
def _firsts_of_runs(xs: Value, keys: Value) -> list[Value]:
    runs = groupby(zip(xs, keys, strict=True), lambda pair: identity_key(pair[1]))
    return [next(run)[0] for _, run in runs]


# Order.


def _compare(a: Value, b: Value) -> int:
    """Ascending, with null, undefined and NaN last."""
    ranks = [1 if x is NULL else 2 if x is None else 3 * (x != x) for x in (a, b)]
    if any(ranks):
        return ranks[0] - ranks[1]
    return int(operators.less(b, a)) - int(operators.less(a, b))


def _sort_keys(keys: Value) -> list[Value]:
    kinds = set(map(type, keys))
    if kinds == {str} or (kinds == {float} and all(key == key for key in keys)):
        return as_list(keys)
    return list(map(cmp_to_key(_compare), keys))


@builtin("$ordered")
def _ordered(xs: Value, criteria: Value, directions: Value) -> list[Value]:
    order = list(range(len(xs)))
    for turn, keys in reversed(list(enumerate(criteria))):
        descending = arrays.at(directions, float(turn)) == "desc"
        order.sort(key=_sort_keys(keys).__getitem__, reverse=descending)
    return [xs[place] for place in order]


@builtin("$insertionPoint")
def _insertion_point(keys: Value, key: Value, last: bool) -> float:
    comparable = cmp_to_key(_compare)
    return float((bisect_right if last else bisect_left)(keys, comparable(key), key=comparable))


@builtin("$extreme")
def _extreme(xs: Value, keys: Value, greatest: bool) -> Value:
    beats = operators.greater if greatest else operators.less
    pairs = [pair for pair in zip(xs, keys, strict=True) if not is_nil(pair[1])]
    pairs = [pair for pair in pairs if pair[1] == pair[1]] or [(None, None)]
    return reduce(lambda best, pair: pair if beats(pair[1], best[1]) else best, pairs)[0]


def _extreme_number(xs: list[Value], greatest: bool) -> Value:
    kinds = set(map(type, xs))
    if Node not in kinds or not kinds <= {Node, float}:
        return _extreme(xs, xs, greatest)
    best = ops.maximum if greatest else ops.minimum
    return reduce(
        lambda a, b: ops.where(ops.is_nan(a), b, ops.where(ops.is_nan(b), a, best(a, b))), xs
    )


_of_list("max", lambda xs: _extreme_number(xs, True), "numeric")
_of_list("min", lambda xs: _extreme_number(xs, False), "numeric")


@builtin("_.sum", staging="numeric")
def _sum(xs: Value) -> Value:
    present = [x for x in listed(xs) if x is not None]
    return reduce(operators.add, present) if present else None if listed(xs) else 0.0


@builtin("_.mean", staging="numeric")
def _mean(xs: Value) -> Value:
    return operators.divide(_sum(xs), float(len(listed(xs)))) if listed(xs) else nan
