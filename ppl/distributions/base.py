"""What every distribution can do, whether it is a declared family or the result of `Infer`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any

from ppl.distributions.domains import ANYTHING
from ppl.distributions.tensor import is_number
from ppl.errors import Error
from ppl.interpreter import operators
from ppl.interpreter.convert import show
from ppl.interpreter.values import MISSING_TYPES, Foreign, Value, is_array
from ppl.numeric import ops

Outcome = tuple[Value, Any]  # A value and its log-probability.

# A larger support is treated as an infinite one is: it is sampled, never listed.
MOST_OUTCOMES = 2_000_000


class Distribution(Foreign):
    """Parameters, values and scores may be floats, nodes, or NumPy arrays over particles."""

    kind = "distribution"
    name = "this distribution"
    support: Any = ANYTHING  # A Domain.
    is_continuous = False
    is_scalar = False  # Whether a value is one number or boolean, which `score` takes as a node.
    is_proper = True  # If not, it cannot be drawn from.

    def draw(self, random: Any) -> Value:
        raise NotImplementedError

    def score(self, value: Value) -> Any:
        """The log of the density or mass at any value: -inf off the support."""
        raise NotImplementedError

    def log_density(self, x: Value) -> Any:
        """The score of a value that is known to be in the support."""
        return self.score(x)

    def log_likelihood(self, value: Value) -> Any:
        """What observing this adds to the log-weight. A batch's missing items add nothing."""
        items = self.batch(value)
        if items is not None:
            return total([self.log_likelihood(x) for x in items if type(x) not in MISSING_TYPES])
        score = self.score_observed(value)
        if type(score) is float and not score < inf:
            raise Error(f"the density of {self.name} at {show(value)} is not finite", argument=1)
        return score

    def score_observed(self, value: Value) -> Any:
        """The score of one observation. It is an error if no value has that type."""
        return self.score(value)

    def batch(self, value: Value) -> Sequence[Value] | None:
        """The separate observations that this value stands for, or None if it is just one."""
        if is_array(value) and not any(is_array(x) for x, _ in self.outcomes() or ()):
            return value
        return None

    def outcomes(self) -> list[Outcome] | None:
        """Each value with its log-probability, in WebPPL's order; None if there are too many.

        A probability may be zero. Only `uniformDraw` lists a value twice.
        """
        return None

    def outcome_count(self) -> float:
        """How many outcomes there are at most, without listing them if that can be helped."""
        outcomes = self.outcomes()
        return inf if outcomes is None else len(outcomes)

    def listed(self, purpose: str) -> list[Outcome]:
        """The outcomes, for a use that cannot do without them."""
        outcomes = self.outcomes()
        if outcomes is None:
            raise Error(
                f"{purpose} needs a list of all the values, and {self.name} has too many",
                help="use draws instead: `Infer({method: 'forward'}, () => sample(dist))`",
            )
        return outcomes

    def requirements(self) -> list[Any]:
        """The truths that valid parameters satisfy, less those already known to hold."""
        return []

    def mean(self) -> Value:
        return average(self.listed("an expectation"))

    def entropy(self) -> Any:
        return 0.0 - total([ops.weigh(ops.exp(s), s) for _, s in self.listed("the entropy")])

    def mode(self) -> Outcome:
        """The first of the most probable values."""
        return max(self.listed("`MAP`"), key=lambda outcome: outcome[1])

    def cdf(self, x: Any) -> Any:
        """The probability of a value that is at most `x`."""
        shares = []
        for value, score in self.listed("`cdf`"):
            if type(value) is not bool and not is_number(value):
                raise Error(f"`cdf` needs a distribution of numbers, but one is {show(value)}")
            shares.append(ops.where(ops.less_equal(value, x), ops.exp(score), 0.0))
        return ops.minimum(total(shares), 1.0)

    def log_cdf(self, x: Any) -> Any:
        return ops.log(self.cdf(x))

    def log_survival(self, x: Any) -> Any:
        """The log-probability of a value that is more than `x`."""
        return ops.log1p(-self.cdf(x))

    def member(self, name: str) -> Value:
        if name == "isContinuous":
            return self.is_continuous
        if name == "meta":
            return {"name": self.name}
        return NotImplemented

    def to_json(self) -> Value:
        outcomes = self.listed("JSON")
        return {"probs": [ops.exp(s) for _, s in outcomes], "support": [x for x, _ in outcomes]}


class cached:
    """A property that is computed once. The standard one takes a lock, which is slow."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type) -> Any:
        value = self.compute(instance)
        setattr(instance, self.compute.__name__, value)
        return value


def index_first(outcome: Outcome) -> float:
    """A key to sort by. WebPPL keeps outcomes in an object, which lists whole numbers first."""
    value = outcome[0]
    return value if type(value) is float and 0 <= value < 2**32 - 1 and value.is_integer() else inf


def total(terms: Sequence[Any]) -> Any:
    if {float}.issuperset(map(type, terms)):
        return sum(terms, 0.0)
    return ops.add_all(terms)


def average(outcomes: Iterable[Outcome]) -> Value:
    """The mean, in the language's own arithmetic: of booleans and arrays too."""
    mean: Value = 0.0
    for value, score in outcomes:
        if type(value) is float:
            mean = operators.add(mean, ops.weigh(ops.exp(score), value))
        elif type(score) is not float or score > -inf:
            mean = operators.add(mean, operators.multiply(ops.exp(score), value))
    return mean


def refuse_observation(distribution: Distribution, value: Value, expected: str) -> Error:
    return Error(
        f"{distribution.name} gives {expected}, so this cannot be an observation of it",
        label=f"this is {show(value)}",
        argument=1,
    )
