"""WebPPL's functions of arrays that call no function; the others are in `prelude/lists.ppl`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from itertools import accumulate, chain, compress, repeat
from math import ceil, isfinite
from sys import float_info

from ppl.errors import Error
from ppl.interpreter import members, operators
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import show, to_number, truthy
from ppl.interpreter.identity import loose_equals
from ppl.interpreter.values import SHARED_FROM, Array, Value, as_list, extended, is_array, sliced
from ppl.library.arguments import array_length, items, natural

builtin("$items", staging="structural")(items)


_NATURALS = list(map(float, range(1024)))


@builtin("$upTo")
def _up_to(count: Value) -> list[float]:
    if type(count) is float and 0.0 <= count <= 1024.0 and count.is_integer():
        return _NATURALS[: int(count)]
    return list(map(float, range(array_length(natural(count)))))


@builtin("$indices", staging="structural")
def _indices(xs: Value) -> list[float]:
    return _up_to(float(len(xs)))


@builtin("$compress")
def _compress(xs: Value, tests: Value) -> list[Value]:
    return list(compress(xs, map(truthy, tests)))


@builtin("$reversed", "array#toReversed", staging="structural")
def _reversed(xs: Value) -> list[Value]:
    return as_list(items(xs))[::-1]


def _define_ordinal(name: str, place: int) -> None:
    def item(xs: Value) -> Value:
        if type(xs) is list or is_array(xs):
            return xs[place] if -len(xs) <= place < len(xs) else None
        offset = to_number(members.get(xs, "length")) if place < 0 else 0.0
        return members.get(xs, offset + place)

    item.__doc__ = f"The {name.replace('Last', ' last')} item, or `undefined`."
    builtin(name, staging="structural")(item)


for _place, _name in enumerate(["secondLast", "last", "first", "second", "third", "fourth"], -2):
    _define_ordinal(_name, _place)


@builtin("rest", staging="structural")
def _rest(xs: Value) -> Value:
    """All but the first item."""
    if type(xs) is str or (type(xs) is list and len(xs) < SHARED_FROM):
        return xs[1:]
    return sliced(items(xs), min(1, len(items(xs))), len(items(xs)))


@builtin("most", staging="structural")
def _most(xs: Value) -> Value:
    """All but the last item."""
    return xs[:-1] if type(xs) is str else sliced(items(xs), 0, max(0, len(items(xs)) - 1))


@builtin("cons", staging="structural")
def _cons(x: Value, xs: Value) -> Array:
    """A new array with `x` in front."""
    return extended([x], xs if is_array(xs) else [xs])


@builtin("snoc", staging="structural")
def _snoc(xs: Value, x: Value) -> Value:
    """A new array with `x` at the end."""
    return operators.add(xs, [x]) if type(xs) is str else extended(items(xs), [x])


@builtin("zip", staging="structural")
def _zip(xs: Value, ys: Value) -> list[Value]:
    """The pairs `[xs[i], ys[i]]`."""
    return [[x, y] for x, y in zip(items(xs), chain(items(ys), repeat(None)), strict=False)]


@builtin("everyOther", staging="structural")
def _every_other(xs: Value) -> list[Value]:
    """The items at even positions."""
    return as_list(items(xs))[::2]


@builtin("remove")
def _remove(x: Value, xs: Value) -> list[Value]:
    """The items that are `!= x`."""
    return [item for item in items(xs) if not loose_equals(x, item)]


_NUMBERS = frozenset([float, bool])


def _fold_right(
    combine: Callable[[Value, Value], Value],
    on_floats: Callable[[float, float], float],
    total: Value,
    xs: Value,
) -> Value:
    # Python's own `sum` compensates for rounding, so its last digits differ from WebPPL's.
    xs = xs if type(xs) is list else as_list(items(xs))
    if _NUMBERS.issuperset(map(type, xs)):
        return reduce(on_floats, reversed(xs), total)
    for x in reversed(xs):
        total = combine(x, total)
    return total


@builtin("sum", "util.sum", staging="numeric")
def total(xs: Value) -> Value:
    """The sum of the items. A boolean counts as 0 or 1."""
    return _fold_right(operators.add, operator.add, 0.0, xs)


@builtin("Math.sum", "ad.scalar.sum", staging="numeric")
def _sum_of_arguments(*xs: Value) -> Value:
    """The sum of the arguments, or of the items of one array."""
    return total(xs[0] if len(xs) == 1 and is_array(xs[0]) else list(xs))


@builtin("product", staging="numeric")
def product(xs: Value) -> Value:
    """The product of the items."""
    return _fold_right(operators.multiply, operator.mul, 1.0, xs)


@builtin("$best")
def _best(xs: Value, scores: Value, bound: float) -> list[Value]:
    """The first item with the score furthest from the infinite `bound`, and that score."""
    best = [bound, bound]
    for x, score in zip(xs, scores, strict=True):
        if operators.less(score, best[1]) if bound > 0 else operators.less(best[1], score):
            best = [x, score]
    return best


@builtin("$sortedByKeys")
def _sorted_by_keys(xs: Value, keys: Value, descending: bool) -> Value:
    """What the prelude's merge sort would give; undefined unless the keys are totally ordered."""
    xs, keys = as_list(xs), as_list(keys)
    kinds = set(map(type, keys))
    if kinds != {str} and not (kinds <= {float, bool} and all(key == key for key in keys)):
        return None
    # That sort splits into even and odd positions, and on a tie takes from the odd ones.
    order = [0]
    while len(order) < len(xs):
        order = [2 * place + parity for parity in (1, 0) for place in order]
    order = [place for place in order if place < len(xs)]
    return [xs[place] for place in sorted(order, key=keys.__getitem__, reverse=descending)]


def finite(value: Value) -> float:
    """As lodash reads a number: NaN is zero, and an infinity is the largest number."""
    number = to_number(value)
    if isfinite(number):
        return number
    return float_info.max if number > 0 else -float_info.max if number < 0 else 0.0


@builtin("_.range")
def number_range(start: Value, stop: Value = None, step: Value = None) -> list[float]:
    if stop is None and step is None and type(start) is float and start.is_integer() and start > 0:
        return _up_to(start)
    low, high = (0.0, finite(start)) if stop is None else (finite(start), finite(stop))
    stride = (1.0 if low < high else -1.0) if step is None else finite(step)
    count = array_length(ceil(max(0.0, finite((high - low) / (stride or 1.0)))))
    return list(accumulate(repeat(stride, count - 1), initial=low)) if count else []


@builtin("error", "util.error")
def _error(message: Value) -> None:
    """Stop the program with this message."""
    raise Error(message if type(message) is str else show(message, 200))
