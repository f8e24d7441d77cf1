"""A scalar family with array parameters: that many independent values, as one array."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product, repeat
from math import inf, prod
from typing import Any

from ppl.distributions.base import (
    MOST_OUTCOMES,
    Distribution,
    Outcome,
    cached,
    refuse_observation,
    total,
)
from ppl.distributions.domains import Product
from ppl.distributions.tensor import Tensor
from ppl.errors import Error
from ppl.interpreter.values import MISSING_TYPES, Value, is_array


class Independent(Distribution):
    """Each of `arguments` is an array of `length` items, or one value that all elements share."""

    def __init__(self, family: Any, arguments: Sequence[Value]) -> None:
        self.family = family
        self.arguments = arguments
        self.name = family.name
        self.length = next(len(argument) for argument in arguments if is_array(argument))

    @cached
    def elements(self) -> list[Distribution]:
        columns = [x if is_array(x) else repeat(x, self.length) for x in self.arguments]
        try:
            return list(map(self.family.constructor(), *columns))
        except Error as error:
            error.argument = None  # It would point into the call that needed the elements.
            raise

    @cached
    def support(self) -> Product:
        return Product([element.support for element in self.elements])

    @cached
    def is_continuous(self) -> bool:
        return any(element.is_continuous for element in self.elements)

    @cached
    def is_proper(self) -> bool:
        return all(element.is_proper for element in self.elements)

    def draw(self, random: Any) -> Value:
        return [element.draw(random) for element in self.elements]

    def score(self, value: Value) -> Any:
        items = value.data if type(value) is Tensor else value
        if not is_array(items) or len(items) != self.length:
            return -inf
        return total([d.score(x) for d, x in zip(self.elements, items, strict=True)])

    def log_density(self, x: Value) -> Any:
        return total([d.log_density(item) for d, item in zip(self.elements, x, strict=True)])

    def batch(self, value: Value) -> Sequence[Value]:
        """One observation for each element."""
        if type(value) is Tensor:
            value = [value.item(index) for index in range(value.dims[0])]
        if not is_array(value):
            raise refuse_observation(self, value, f"an array of {self.length} here")
        if len(value) != self.length:
            raise Error(
                f"the lengths differ: {self.name} has parameters for {self.length} values",
                label=f"this has {len(value)}",
                argument=1,
            )
        return value

    def log_likelihood(self, value: Value) -> Any:
        pairs = zip(self.elements, self.batch(value), strict=True)
        return total([d.log_likelihood(x) for d, x in pairs if type(x) not in MISSING_TYPES])

    score_observed = log_likelihood

    def outcome_count(self) -> float:
        return prod(float(element.outcome_count()) for element in self.elements)

    def outcomes(self) -> list[Outcome] | None:
        if self.outcome_count() > MOST_OUTCOMES:
            return None
        choices = product(*[element.outcomes() for element in self.elements])
        return [([x for x, _ in choice], total([s for _, s in choice])) for choice in choices]

    def requirements(self) -> list[Any]:
        return [truth for element in self.elements for truth in element.requirements()]

    def mean(self) -> Value:
        return [element.mean() for element in self.elements]

    def cdf(self, x: Any) -> Any:
        points = self.batch(x) if is_array(x) else [x] * self.length
        return [d.cdf(point) for d, point in zip(self.elements, points, strict=True)]

    def member(self, name: str) -> Value:
        if name == "params":
            return dict(zip(self.family.parameters, self.arguments, strict=True))
        if name == "support" and self.outcome_count() == inf:
            return None
        return super().member(name)

    def parts(self) -> Sequence[Value]:
        return (self.name, *self.arguments)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return self.family.checked(parts[1:])

    def to_text(self) -> str:
        return str(self.family(*self.arguments).to_text())
