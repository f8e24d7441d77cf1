"""The kinds of parameter that a family declares, each with its check and the words for it."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Any

from ppl.distributions.base import Distribution, total
from ppl.distributions.domains import Integers, Interval
from ppl.distributions.independent import Independent
from ppl.distributions.tensor import Tensor, as_tensor, is_number, squeezed
from ppl.interpreter.values import Value, is_array
from ppl.numeric import ops


class Kind:
    """This one takes any value."""

    words = "any value"
    advice: str | None = None

    def convert(self, value: Value) -> Value:
        """The value as the family keeps it, or NotImplemented if it has the wrong type."""
        return value

    def truths(self, value: Value) -> list[Any]:
        """What must hold of the converted value."""
        return []

    def spread(self, value: Value) -> Sequence[Value] | None:
        """The items, if this is an array where a scalar family expects one item."""
        return None

    def quick(self, name: str) -> tuple[str, str]:
        """Python code: a test that only valid values pass, and such a value converted."""
        return "True" if type(self) is Kind else "False", name


class Number(Kind):
    """A number between bounds, which are themselves allowed if they are finite."""

    def __init__(
        self,
        words: str,
        low: float = -inf,
        high: float = inf,
        *,
        has_low: bool = True,
        whole: bool = False,
        advice: str | None = None,
    ) -> None:
        self.words = words
        self.low = low
        self.high = high
        self.has_low = has_low and low > -inf
        self.has_high = high < inf
        self.whole = whole
        self.advice = advice

    def convert(self, value: Value) -> Value:
        return value if is_number(value) else NotImplemented

    def truths(self, value: Value) -> list[Any]:
        return [
            self.low <= value if self.has_low else self.low < value,
            value <= self.high if self.has_high else value < self.high,
            not self.whole or ops.equal(ops.floor(value), value),
        ]

    def truths_of_all(self, numbers: Sequence[Any]) -> list[Any]:
        if numbers and not self.whole and {float}.issuperset(map(type, numbers)):
            extremes = self.truths(min(numbers)) + self.truths(max(numbers))
            return [*extremes, not ops.is_nan(sum(numbers))]
        return [truth for number in numbers for truth in self.truths(number)]

    def spread(self, value: Value) -> Sequence[Value] | None:
        if type(value) is Tensor:
            return [value.item(index) for index in range(value.dims[0])]
        return value if is_array(value) else None

    def quick(self, name: str) -> tuple[str, str]:
        within = f"{self.low} <{'=' * self.has_low} {name} <{'=' * self.has_high} {self.high}"
        whole = f" and {name}.is_integer()" * self.whole
        return f"type({name}) is float and {within}{whole}", name


class Limit(Number):
    """A number that may be infinite."""

    def truths(self, value: Value) -> list[Any]:
        return [ops.equal(value, value)]


class Numbers(Kind):
    """A tensor, or the plain array that stands for one. A `rank` of 1 is a vector."""

    def __init__(self, words: str, each: Number, rank: int | None = 1) -> None:
        self.words = words
        self.each = each
        self.rank = rank

    def convert(self, value: Value) -> Value:
        tensor = as_tensor(value)
        if tensor is None or not tensor.data:
            return NotImplemented
        if self.rank and self.rank not in (len(tensor.dims), len(squeezed(tensor.dims))):
            return NotImplemented
        return value if value is tensor else list(value)

    def truths(self, value: Value) -> list[Any]:
        return self.each.truths_of_all(numbers_of(value))

    def quick(self, name: str) -> tuple[str, str]:
        if self.rank not in (1, None):
            return super().quick(name)
        each = self.each.quick("each")[0]
        return f"is_vector({name}) and all([{each} for each in {name}.data])", name


class Proportions(Numbers):
    """Weights that can be normalised, kept as a plain array."""

    def convert(self, value: Value) -> Value:
        return NotImplemented if super().convert(value) is NotImplemented else numbers_of(value)

    def truths(self, value: Value) -> list[Any]:
        return [*super().truths(value), *POSITIVE.truths(total(value))]

    def quick(self, name: str) -> tuple[str, str]:
        items = f"{name} if type({name}) is list else {name}.data if is_vector({name}) else ()"
        return f"are_weights(weights := {items})", "weights[:]"


class Items(Kind):
    words = "an array"

    def convert(self, value: Value) -> Value:
        return list(value) if is_array(value) else NotImplemented

    def quick(self, name: str) -> tuple[str, str]:
        return f"type({name}) is list", f"{name}[:]"


class OneDistribution(Kind):
    words = "a distribution of numbers"

    def convert(self, value: Value) -> Value:
        numeric = isinstance(value, Distribution) and isinstance(value.support, Interval | Integers)
        return value if numeric else NotImplemented

    def truths(self, value: Value) -> list[Any]:
        return list(value.requirements())

    def spread(self, value: Value) -> Sequence[Value] | None:
        return value.elements if isinstance(value, Independent) else None


class ManyDistributions(Kind):
    words = "an array of distributions"

    def convert(self, value: Value) -> Value:
        if is_array(value) and all(isinstance(item, Distribution) for item in value):
            return list(value)
        return NotImplemented

    def truths(self, value: Value) -> list[Any]:
        return [truth for item in value for truth in item.requirements()]


def tensor_of(parameter: Value) -> Tensor:
    """A parameter that `Numbers` has accepted."""
    tensor = as_tensor(parameter)
    assert tensor is not None
    return tensor


def numbers_of(parameter: Value) -> list[Any]:
    return tensor_of(parameter).data


def is_vector(value: Value) -> bool:
    return type(value) is Tensor and value.dims[1:] == (1,) and len(value.data) > 0


def are_weights(items: list[Value]) -> bool:
    weight = 0.0
    for item in items:
        if type(item) is not float or item < 0.0:
            return False
        weight += item
    return 0.0 < weight < inf


FINITE = Number("a finite number")
POSITIVE = Number(
    "positive",
    0.0,
    has_low=False,
    advice="if it is random, draw it from a positive prior such as `HalfNormal(1)`",
)
AT_LEAST_ZERO = Number("zero or more", 0.0)
PROBABILITY = Number(
    "between 0 and 1", 0.0, 1.0, advice="`Math.sigmoid(x)` turns any number into a probability"
)
COUNT = Number("a whole number, 1 or more", 1.0, whole=True)

Anything = Annotated[Any, Kind()]
Real = Annotated[Any, FINITE]
Positive = Annotated[Any, POSITIVE]
NonNegative = Annotated[Any, AT_LEAST_ZERO]
Probability = Annotated[Any, PROBABILITY]
Count = Annotated[Any, COUNT]
Trials = Annotated[Any, Number("a whole number, 0 or more", 0.0, whole=True)]
Bound = Annotated[Any, Limit("a number or ±Infinity")]
Values = Annotated[Any, Items()]
Weights = Annotated[
    Any, Proportions("an array of weights, none negative, not all 0", AT_LEAST_ZERO)
]
Univariate = Annotated[Any, OneDistribution()]
Distributions = Annotated[Any, ManyDistributions()]
