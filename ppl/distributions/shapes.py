"""Domains of vectors and matrices, whose numbers may constrain one another."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import log, prod
from typing import Any

from ppl.distributions.base import total
from ppl.distributions.domains import Domain, Interval, every
from ppl.distributions.tensor import Tensor, as_tensor, nested, squeezed
from ppl.interpreter.values import Value
from ppl.numeric import ops

# How far rounding, in a data file too, may take a sum from 1.
TOLERANCE = 1e-6


class Block(Domain):
    """Tensors whose numbers are each in `each`. A value is made as a plain array if `plain`."""

    def __init__(self, dims: Sequence[int], each: Any, plain: bool) -> None:
        self.dims = tuple(dims)
        self.each = each
        self.plain = plain
        self.shape = squeezed(dims)
        self.count = prod(dims)
        self.free = self.count * each.free

    def contains(self, value: Value) -> Any:
        numbers = self.unpack(value)
        return numbers is not None and self.holds(numbers)

    def holds(self, numbers: Sequence[Any]) -> Any:
        return every(map(self.each.contains, numbers))

    def pack(self, numbers: Sequence[Any]) -> Value:
        return nested(self.shape, numbers) if self.plain else Tensor(self.dims, list(numbers))

    def unpack(self, value: Value) -> Any:
        tensor = as_tensor(value)
        return tensor.data if tensor and squeezed(tensor.dims) == self.shape else None

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        mapped = [self.each.constrain([y]) for y in free]
        return [xs[0] for xs, _ in mapped], total([term for _, term in mapped])

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        return [self.each.unconstrain([x])[0] for x in numbers]


class Tallies(Block):
    """Vectors of counts that add up to `amount`."""

    def __init__(self, length: int, each: Any, amount: Any) -> None:
        super().__init__((length, 1), each, plain=True)
        self.amount = amount

    def holds(self, numbers: Sequence[Any]) -> Any:
        return ops.both(super().holds(numbers), ops.equal(total(numbers), self.amount))


class Simplex(Block):
    """Vectors of probabilities. Each free number breaks a share off what remains of a stick."""

    def __init__(self, length: int, plain: bool) -> None:
        super().__init__((length, 1), Interval(0.0, 1.0), plain)
        self.free = length - 1

    def holds(self, numbers: Sequence[Any]) -> Any:
        return ops.both(super().holds(numbers), is_near_one(total(numbers)))

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        logs, terms, log_rest = [], [], 0.0
        for place, y in enumerate(free):
            logit = y - log(self.free - place)  # So that zeros give equal shares.
            log_rest = log_rest - ops.softplus(logit)
            logs.append(log_rest + logit)
            terms.append(logs[-1] - ops.softplus(logit))
        return [ops.exp(x) for x in [*logs, log_rest]], total(terms)

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        rests = list(accumulate(reversed(numbers)))[::-1]
        return [
            ops.log(numbers[place]) - ops.log(rests[place + 1]) + log(self.free - place)
            for place in range(self.free)
        ]


class Ascending(Block):
    """Sorted arrays of numbers from an interval."""

    def __init__(self, length: int, each: Interval) -> None:
        super().__init__((length, 1), each, plain=True)

    def holds(self, numbers: Sequence[Any]) -> Any:
        return ops.both(super().holds(numbers), every(a <= b for a, b in pairwise(numbers)))

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        numbers, terms = [self.each.low], []
        for y in free:
            (x,), term = Interval(numbers[-1], self.each.high).constrain([y])
            numbers.append(x)
            terms.append(term)
        return numbers[1:], total(terms)

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        steps = pairwise([self.each.low, *numbers])
        return [Interval(low, self.each.high).unconstrain([x])[0] for low, x in steps]


class CorrelationFactors(Block):
    """Lower triangular matrices with rows of length 1 and no negative diagonal.

    A free number is the inverse tanh of a partial correlation. Densities and the Jacobian are
    over the numbers below the diagonal.
    """

    def __init__(self, size: int) -> None:
        super().__init__((size, size), Interval(-1.0, 1.0), plain=True)
        self.size = size
        self.free = size * (size - 1) // 2

    def pack(self, numbers: Sequence[Any]) -> Value:
        return nested(self.dims, numbers)

    def holds(self, numbers: Sequence[Any]) -> Any:
        truths = []
        for i, row in enumerate(self.pack(numbers)):
            truths += [row[i] >= 0.0, is_near_one(total([x * x for x in row]))]
            truths += [ops.equal(x, 0.0) for x in row[i + 1 :]]
        return every(truths)

    def constrain(self, free: Sequence[Any]) -> tuple[list[Any], Any]:
        rest, numbers, terms = iter(free), [], []
        for i in range(self.size):
            log_length = 0.0  # Of the part of the row that is still to come.
            for _ in range(i):
                y = next(rest)
                log_sech = log(2.0) + y - ops.softplus(2.0 * y)
                numbers.append(ops.tanh(y) * ops.exp(log_length))
                terms.append(2.0 * log_sech + log_length)
                log_length = log_length + log_sech
            numbers += [ops.exp(log_length), *[0.0] * (self.size - 1 - i)]
        return numbers, total(terms)

    def unconstrain(self, numbers: Sequence[Any]) -> list[Any]:
        return [
            ops.asinh(ops.divide(row[j], ops.sqrt(total([x * x for x in row[j + 1 : i + 1]]))))
            for i, row in enumerate(self.pack(numbers))
            for j in range(i)
        ]


def is_near_one(number: Any) -> Any:
    return abs(number - 1.0) <= TOLERANCE
