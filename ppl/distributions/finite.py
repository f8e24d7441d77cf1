"""Choices among a few values: booleans, positions, and the items of an array."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from math import inf, log
from typing import Any

from ppl.distributions.base import (
    Distribution,
    Outcome,
    cached,
    index_first,
    refuse_observation,
    total,
)
from ppl.distributions.domains import ANYTHING, BOOLEANS, Domain, Integers, every
from ppl.distributions.family import Condition, Family
from ppl.distributions.parameters import Anything, Count, Probability, Real, Values, Weights
from ppl.distributions.scalar import Counting, Scalar
from ppl.distributions.tensor import is_number
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Foreign, Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable


class Boolean(Scalar):
    """A family of true and false. In a node or an array they are 1 and 0."""

    support = BOOLEANS
    cdf, log_cdf, log_survival = Distribution.cdf, Distribution.log_cdf, Distribution.log_survival

    def score(self, value: Value) -> Any:
        return self.log_density(value) if type(value) is bool else super().score(value)

    def log_likelihood(self, value: Value) -> Any:
        return self.log_density(value) if type(value) is bool else super().log_likelihood(value)

    def score_observed(self, value: Value) -> Any:
        if type(value) is float and value in (0.0, 1.0):
            return self.log_density(value == 1.0)
        if type(value) is float or not (type(value) is bool or is_number(value)):
            raise refuse_observation(self, value, "true or false (or 1 or 0)")
        return self.score(value)

    def outcome_count(self) -> float:
        return 2

    def outcomes(self) -> list[Outcome]:
        return [(True, self.log_density(True)), (False, self.log_density(False))]


class Bernoulli(Boolean):
    """True with probability `p`, else false."""

    p: Probability

    def draw(self, random: Any) -> Value:
        return random.uniform() < self.p

    def log_density(self, x: Any) -> Any:
        if x is False and type(self.p) is float and self.p > 1e-3:
            return ops.log(1.0 - self.p)  # WebPPL's last digit breaks ties under `maxExecutions`.
        if type(x) is bool:
            return ops.log(self.p) if x else ops.log1p(-self.p)
        return ops.where(x, ops.log(self.p), ops.log1p(-self.p))


class BernoulliLogit(Boolean):
    """True with probability `1 / (1 + exp(-logit))`, else false."""

    logit: Real

    def draw(self, random: Any) -> Value:
        return random.uniform() < ops.sigmoid(self.logit)

    def log_density(self, x: Any) -> Any:
        return -ops.softplus((1.0 - 2.0 * x) * self.logit)


class RandomInteger(Counting):
    """One of 0 to `n - 1`, all equally likely."""

    n: Count

    @cached
    def support(self) -> Integers:
        return Integers(0.0, self.n - 1.0)

    def draw(self, random: Any) -> Value:
        return random.integer(self.n)

    def log_density(self, x: Any) -> Any:
        return 0.0 - ops.log(self.n)

    def log_below(self, x: Any) -> Any:
        return ops.log((x + 1.0) / self.n)

    def log_above(self, x: Any) -> Any:
        return ops.log((self.n - 1.0 - x) / self.n)


class Discrete(Counting):
    """A position in `ps`, with a probability in proportion to the weight there."""

    ps: Weights

    @cached
    def support(self) -> Integers:
        return Integers(0.0, len(self.ps) - 1.0)

    @cached
    def weight(self) -> Any:
        return total(self.ps)

    def draw(self, random: Any) -> Value:
        return random.categorical(self.ps)

    def log_density(self, x: Any) -> Any:
        if type(x) is float:
            return ops.log(self.ps[int(x)] / self.weight)
        scores = _log_shares(self.ps)
        if type(x) is Node and not x.size:
            return total([ops.where(ops.equal(x, 0.0 + k), s, 0.0) for k, s in enumerate(scores)])
        return ops.select(x, scores)

    def outcomes(self) -> list[Outcome]:
        return [(k + 0.0, score) for k, score in enumerate(_log_shares(self.ps))]


class Listed(Family):
    """A choice among `vs`, which may be any values, symbolic ones too.

    `positions()` is the same choice as a distribution over places in `vs`. A method that reuses
    choices should keep the place: it is quicker to score, and gives this execution's own object.
    """

    vs: Any
    ps: Any = None

    @cached
    def support(self) -> Domain:
        """Whole numbers are told apart so that, say, `Delta(0)` can be mixed with a count."""
        if all(type(value) is float and value.is_integer() for value in self.vs):
            return Integers(min(self.vs), max(self.vs))
        return ANYTHING

    def positions(self) -> Distribution:
        return _even_places(len(self.vs)) if self.ps is None else Discrete(self.ps)

    def draw(self, random: Any) -> Value:
        vs, ps = self.vs, self.ps
        place = random.integer(len(vs)) if ps is None else random.categorical(ps)
        return vs[int(place)] if type(place) is float else ops.select(place, vs)

    @cached
    def table(self) -> dict[Hashable, Outcome]:
        """Each distinct value, under its key."""
        ps = self.ps or [1.0] * len(self.vs)
        merged: dict[Hashable, tuple[Value, Any]] = {}
        for value, p in zip(self.vs, ps, strict=True):
            key = outcome_key(value)
            earlier = merged.get(key)
            merged[key] = (value, p) if earlier is None else (earlier[0], earlier[1] + p)
        weight = total(ps)
        return {key: (value, ops.log(p / weight)) for key, (value, p) in merged.items()}

    @cached
    def is_known(self) -> bool:
        return _is_known(self.vs)

    def score(self, value: Value) -> Any:
        vs, ps = self.vs, self.ps
        is_short_list = type(value) is str and len(vs) < _SHORT and _TEXT.issuperset(map(type, vs))
        if is_short_list and ps and vs.count(value) == 1:  # Quicker than making the table.
            return ops.log(ps[vs.index(value)] / total(ps))
        if self.is_known and _is_known(value):
            outcome = self.table.get(outcome_key(value))
            return -inf if outcome is None else outcome[1]
        return ops.logsumexp([ops.where(_same(value, x), s, -inf) for x, s in self.table.values()])

    def batch(self, value: Value) -> Sequence[Value] | None:
        return value if is_array(value) and not any(map(is_array, self.vs)) else None

    def outcome_count(self) -> float:
        return len(self.vs)

    def outcomes(self) -> list[Outcome]:
        vs = self.vs
        if _TEXT.issuperset(map(type, vs)) and len(set(vs)) == len(vs):
            return list(zip(vs, _log_shares(self.ps or [1.0] * len(vs)), strict=False))
        return sorted(self.table.values(), key=index_first)


class Categorical(Listed):
    """One of `vs`, in proportion to the weights `ps`; without them all are equally likely."""

    ps: Weights = None
    vs: Values

    def conditions(self) -> Iterable[Condition]:
        count = len(self.vs)
        return (
            (count > 0, "at least one value in `vs`"),
            (self.ps is None or len(self.ps) == count, "`ps` and `vs` of the same length"),
        )

    def member(self, name: str) -> Value:
        if name == "params":
            return {"ps": self.ps or [1.0] * len(self.vs), "vs": self.vs}
        return super().member(name)


class Delta(Listed):
    """Always `v`."""

    v: Anything = None

    @cached
    def vs(self) -> list[Value]:
        return [self.v]


class UniformDraw(Listed):
    """The choice that `uniformDraw` makes. Equal items stay separate outcomes."""

    vs: Values

    def __init__(self, vs: Sequence[Value]) -> None:
        self.vs = vs

    def outcomes(self) -> list[Outcome]:
        score = 0.0 - log(len(self.vs))
        return [(value, score) for value in self.vs]


@lru_cache(maxsize=256)
def _even_places(count: int) -> RandomInteger:
    return RandomInteger(float(count))


def _log_shares(weights: Sequence[Any]) -> list[Any]:
    whole = total(weights)
    return [ops.log(weight / whole) for weight in weights]


_SHORT = 10
_PLAIN, _TEXT = frozenset([float, str, bool]), frozenset([str])


def _is_known(value: Value) -> bool:
    if type(value) in _PLAIN:
        return True
    inner = _contents(value)
    if inner is None:
        return not (isinstance(value, Symbolic) or is_number(value))
    return _PLAIN.issuperset(map(type, inner)) or all(map(_is_known, inner))


def _contents(value: Value) -> Sequence[Value] | None:
    if isinstance(value, dict):
        return [value[key] for key in _keys(value)]
    if isinstance(value, Foreign):
        return value.parts()
    return value if is_array(value) else None


def _keys(fields: dict[Any, Value]) -> list[str]:
    return sorted(key for key, item in fields.items() if type(key) is str and item is not None)


def _same(a: Value, b: Value) -> Any:
    """The truth of two values having the same structure, where their numbers may be nodes."""
    if a is b or (_is_known(a) and _is_known(b)):
        return a is b or outcome_key(a) == outcome_key(b)
    if any(isinstance(x, Symbolic) and type(x) is not Node for x in (a, b)):
        raise Unstageable("this scores a value against other random values")
    if is_number(a) and is_number(b):
        return ops.equal(a, b)
    left, right = _contents(a), _contents(b)
    if left is None or right is None or len(left) != len(right):
        return False
    if isinstance(a, dict) and isinstance(b, dict):
        alike = _keys(a) == _keys(b)
    else:
        alike = type(a) is type(b) or (is_array(a) and is_array(b))
    return alike and every(map(_same, left, right))
