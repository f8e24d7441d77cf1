"""The three forms of an answer: listed outcomes, exact marginals, and draws.

`Infer` may make a hundred thousand of these, so none works or loads NumPy until it is asked.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain, repeat
from math import exp, fsum, inf
from operator import mul
from typing import TYPE_CHECKING, Any

from ppl import limits
from ppl.distributions.base import index_first
from ppl.errors import Error
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable

if TYPE_CHECKING:
    from ppl.posterior.columns import Table

_NUMERIC, _PLAIN = {float, bool, Node}, {float, bool, str}


class Answer:
    """A distribution over results."""

    def listed(self) -> Outcomes:
        """Every distinct result, with its probability."""
        raise NotImplementedError

    def joint(self, limit: int) -> Outcomes | None:
        """The same, unless there are more than `limit`."""
        listed = self.listed()
        return listed if len(listed.pairs) <= limit else None

    def draw(self, random: Any) -> Value:
        return self.listed().draw(random)

    def score(self, value: Value) -> Any:
        return self.listed().score(value)

    def mean(self) -> Any:
        """The expected result, or None unless every result is a number or a boolean."""
        return self.listed().mean()

    def mode(self) -> tuple[Value, float]:
        """The most probable result, and its log-probability."""
        return max(self.listed().pairs, key=lambda pair: pair[1])


class Outcomes(Answer):
    """Distinct values in order of discovery. The log-probabilities are normalised, or nodes."""

    # Filled in by hand, since `cached_property` takes a lock.
    _pairs: list[tuple[Value, Any]] | None = None
    _scores: dict[Hashable, Any] | None = None

    def __init__(
        self, values: Sequence[Value], log_probs: Sequence[Any], keys: Iterable[Hashable] = ()
    ) -> None:
        self.values = values
        self.log_probs = log_probs
        self._keys = keys  # Of the values, if the caller has them.

    @staticmethod
    def tally(values: Iterable[Value], weights: Iterable[float]) -> Outcomes:
        """Merge equal values, and normalise their weights (which are not logarithms)."""
        merged: dict[Hashable, list[Any]] = {}
        for value, weight in zip(values, weights, strict=False):
            if weight:
                merged.setdefault(outcome_key(value), [value, 0.0])[1] += weight
        whole = fsum(weight for _, weight in merged.values())
        return Outcomes(
            [value for value, _ in merged.values()],
            [ops.log(weight / whole) for _, weight in merged.values()],
        )

    @property
    def pairs(self) -> list[tuple[Value, Any]]:
        """The possible values and their log-probabilities. As in WebPPL, indices come first."""
        if self._pairs is None:
            pairs = zip(self.values, self.log_probs, strict=False)
            self._pairs = [p for p in pairs if not (isinstance(p[1], float) and p[1] == -inf)]
            if float in map(type, self.values):
                self._pairs.sort(key=index_first)
        return self._pairs

    @cached_property
    def _cumulative(self) -> list[float]:
        return list(accumulate(map(exp, self.log_probs)))

    def listed(self) -> Outcomes:
        return self

    def draw(self, random: Any) -> Value:
        return self.values[_pick(self._cumulative, random)]

    def score(self, value: Value) -> Any:
        if self._scores is None:
            keys, self._keys = self._keys or map(outcome_key, self.values), ()
            self._scores = dict(zip(keys, self.log_probs, strict=False))
        score = self._scores.get(value if type(value) is str else outcome_key(value))
        if score is not None:
            return score
        if type(value) is not str and type(value) is not float and _is_symbolic(value):
            raise Unstageable("the result of `Infer` scores a continuous random value")
        return -inf

    def mean(self) -> Any:
        if not _NUMERIC.issuperset(map(type, self.values)):
            return None
        return ops.add_all([ops.exp(log_prob) * value for value, log_prob in self.pairs])


class Factored(Answer):
    """An exact answer whose joint distribution may be too large to list.

    `joint(limit)` lists it, or gives None if it has more than `limit` values.
    `draws(random, count)` is far quicker than drawing that many one at a time.
    """

    def __init__(
        self,
        marginals: dict[str, Outcomes],
        *,
        joint: Callable[[int], Outcomes | None],
        draws: Callable[[Any, int], list[Value]],
        score: Callable[[Value], float],
        mode: Callable[[], tuple[Value, float]],
    ) -> None:
        self.marginals = marginals
        self._joint = joint
        self.draws = draws
        self._score = score
        self._mode = mode
        self._listed: Outcomes | None = None

    def listed(self) -> Outcomes:
        self._listed = self._listed or self._joint(limits.EXECUTIONS.value)
        if self._listed is None:
            raise limits.EXECUTIONS.error("this distribution has too many values to list")
        return self._listed

    def joint(self, limit: int) -> Outcomes | None:
        return self._joint(limit)

    def draw(self, random: Any) -> Value:
        return self.draws(random, 1)[0]

    def score(self, value: Value) -> Any:
        return self._score(value)

    def mode(self) -> tuple[Value, float]:
        return self._mode()


class Draws(Answer):
    """Sampled results. Every sequence here runs through one chain after another.

    With `repeats`, each value (and its weight and score) stands for that many draws in a row.
    `chains` gives the number of draws in each Markov chain; without it they are independent.
    `scores` are the log-probabilities of the executions, or a function that gives them.
    `effective` caps the effective sample size, for particles that share ancestors.
    """

    def __init__(
        self,
        values: Sequence[Value],
        *,
        repeats: Sequence[int] | None = None,
        chains: Sequence[int] | None = None,
        log_weights: Any = None,
        scores: Any = None,
        effective: float | None = None,
    ) -> None:
        self._values = values
        self.repeats = repeats
        self.chains = chains
        self.log_weights = log_weights
        self.scores = scores
        self.effective = effective

    @property
    def values(self) -> Sequence[Value]:
        return self._values

    @cached_property
    def count(self) -> int:
        return len(self.values) if self.repeats is None else sum(self.repeats)

    @cached_property
    def table(self) -> Table:
        """The draws as one NumPy column for each leaf."""
        from ppl.posterior.columns import tabulate

        return tabulate(self)

    def each(self, items: Iterable[Any]) -> Iterable[Any]:
        """One item for every draw, from one for every value."""
        if self.repeats is None:
            return items
        return chain.from_iterable(map(repeat, items, self.repeats))

    @cached_property
    def _weights(self) -> Sequence[float] | None:
        """What each value counts for; None if all count alike."""
        if self.log_weights is None:
            return self.repeats
        log_weights = list(map(float, self.log_weights))
        top = max(log_weights)
        if top == -inf:
            raise Error("every draw has probability zero")
        weights = [exp(log_weight - top) for log_weight in log_weights]
        return weights if self.repeats is None else list(map(mul, weights, self.repeats))

    @cached_property
    def _listed(self) -> Outcomes:
        return Outcomes.tally(self.values, self._weights or repeat(1.0))

    @cached_property
    def _cumulative(self) -> list[float]:
        return list(accumulate(self._weights or ()))

    def listed(self) -> Outcomes:
        return self._listed

    def draw(self, random: Any) -> Value:
        if self._weights is None:
            return self.values[int(random.uniform() * self.count)]
        return self.values[_pick(self._cumulative, random)]

    def mean(self) -> Any:
        values, weights = self.values, self._weights
        if not _NUMERIC.issuperset(map(type, values)):
            return None
        if weights is None:
            return sum(values, 0.0) / len(values)
        return sum((x * w for x, w in zip(values, weights, strict=True) if w), 0.0) / sum(weights)


def _is_symbolic(value: Value) -> bool:
    items = value.values() if isinstance(value, dict) else value if is_array(value) else None
    if items is None:
        return isinstance(value, Symbolic)
    return not _PLAIN.issuperset(map(type, items)) and any(map(_is_symbolic, items))


def _pick(cumulative: list[float], random: Any) -> int:
    return bisect_right(cumulative, random.uniform() * cumulative[-1], hi=len(cumulative) - 1)
