"""The sets that values are drawn from, and the maps that free their numbers of constraints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice
from math import inf
from typing import Any

from ppl.distributions.tensor import is_number
from ppl.interpreter.values import Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Unstageable


class Domain:
    """A set of values. As it stands, a value is one number."""

    __slots__ = ()
    shape: tuple[int, ...] = ()
    count = 1  # The numbers in a value.
    free = 0  # The unconstrained numbers that determine them.

    def contains(self, value: Value) -> Any:
        """A truth: a bool, or a node or array of them."""
        return True

    def pack(self, numbers: Sequence[Any]) -> Value:
        return numbers[0]

    def unpack(self, value: Value) -> Any:
        """The list of the numbers in a value, or None if it has another type or shape."""
        return [value] if is_number(value) else None

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        """The numbers of a value, and the log of the Jacobian of the map."""
        raise Unstageable("a discrete value has no gradient")

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        raise Unstageable("a discrete value has no gradient")


class Unknown(Domain):
    """Stands for any set of values that need not be made of numbers."""

    __slots__ = ()

    def pack(self, numbers: Sequence[Any]) -> Value:
        raise Unstageable("the values of this distribution are neither listed nor numbers")


class Interval(Domain):
    """The finite numbers from `low` to `high`. A bound that is a node counts as finite."""

    __slots__ = ("high", "low")
    free = 1

    def __init__(self, low: Any, high: Any) -> None:
        self.low = low
        self.high = high

    def contains(self, value: Value) -> Any:
        if type(value) is Node:
            above = is_infinite(self.low) or self.low <= value
            return ops.both(above, is_infinite(self.high) or value <= self.high)
        return (self.low <= value) & (value <= self.high) & (abs(value) < inf)

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        low, high, y = self.low, self.high, free[0]
        if is_infinite(low):
            return ([y], 0.0) if is_infinite(high) else ([high - ops.exp(y)], y)
        if is_infinite(high):
            return [low + ops.exp(y)], y
        width = high - low
        return [low + width * ops.sigmoid(y)], ops.log(width) + y - 2.0 * ops.softplus(y)

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        low, high, x = self.low, self.high, numbers[0]
        if is_infinite(low):
            return [x if is_infinite(high) else ops.log(high - x)]
        return [ops.log(x - low) - (0.0 if is_infinite(high) else ops.log(high - x))]


class OpenInterval(Interval):
    """The numbers strictly between finite bounds."""

    __slots__ = ()

    def contains(self, value: Value) -> Any:
        # A continuous choice meets a bound only by rounding, which compiled densities see through.
        if type(value) is Node and value.kind == "variable" and not value.size:
            return super().contains(value)
        return ops.both(self.low < value, value < self.high)


class Integers(Domain):
    """The whole numbers from `low` to `high`."""

    __slots__ = ("high", "low")

    def __init__(self, low: Any, high: Any) -> None:
        self.low = low
        self.high = high

    def contains(self, value: Value) -> Any:
        if type(value) is float:
            return value.is_integer() and (self.low <= value) & (value <= self.high)
        within = Interval(self.low, self.high).contains(value)
        return ops.both(within, ops.equal(ops.floor(value), value))


class Booleans(Domain):
    """False and true, which in a node or an array are 0 and 1."""

    __slots__ = ()

    def contains(self, value: Value) -> Any:
        if type(value) is bool or type(value) is float:
            return type(value) is bool
        return ops.either(ops.equal(value, 0.0), ops.equal(value, 1.0))

    def unpack(self, value: Value) -> Any:
        return [float(value)] if type(value) is bool else super().unpack(value)

    def pack(self, numbers: Sequence[Any]) -> Value:
        return bool(numbers[0]) if type(numbers[0]) is float else numbers[0]


class Product(Domain):
    """Arrays whose items each have a domain of their own."""

    def __init__(self, items: Sequence[Domain]) -> None:
        self.items = items
        self.shape = (len(items), *(items[0].shape if items else ()))
        self.count = sum(item.count for item in items)
        self.free = sum(item.free for item in items)

    def contains(self, value: Value) -> Any:
        if self.unpack(value) is None:
            return False
        return every(item.contains(x) for item, x in zip(self.items, value, strict=True))

    def pack(self, numbers: Sequence[Any]) -> Value:
        rest = iter(numbers)
        return [item.pack(list(islice(rest, item.count))) for item in self.items]

    def unpack(self, value: Value) -> Any:
        if not is_array(value) or len(value) != len(self.items):
            return None
        groups = [item.unpack(x) for item, x in zip(self.items, value, strict=True)]
        return None if None in groups else [x for group in groups for x in group]

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        rest = iter(free)
        mapped = [item.constrain(list(islice(rest, item.free))) for item in self.items]
        return [x for xs, _ in mapped for x in xs], ops.add_all([term for _, term in mapped])

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        rest = iter(numbers)
        return [y for item in self.items for y in item.unconstrain(list(islice(rest, item.count)))]


ANYTHING = Unknown()
BOOLEANS = Booleans()
REAL = Interval(-inf, inf)
NON_NEGATIVE = Interval(0.0, inf)
COUNTS = Integers(0.0, inf)


def is_infinite(bound: Any) -> bool:
    return type(bound) is float and abs(bound) == inf


def every(truths: Iterable[Any]) -> Any:
    return reduce(ops.both, truths, True)
