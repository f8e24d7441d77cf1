"""What the families of single numbers share: the test of the support, and the two tails."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from ppl.distributions.base import MOST_OUTCOMES, Outcome, refuse_observation, total
from ppl.distributions.domains import is_infinite
from ppl.distributions.family import Family
from ppl.distributions.tensor import Tensor, is_number
from ppl.interpreter.values import Missing, Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable

# A tail of fewer values is added up, which is quicker than a special function.
_SUMMED_TAIL = 32.0


class Scalar(Family):
    """A family declares `draw`, `log_density`, `log_below` and `log_above`.

    The last three are asked only about the support, and the tails not about its upper end.
    """

    is_scalar = True
    spreads = True

    def score(self, value: Value) -> Any:
        if type(value) is not float and not is_number(value):
            if isinstance(value, Symbolic):
                raise Unstageable("a score needs a number")
            return -inf
        inside = self.support.contains(value)
        if inside is True:
            return self.log_density(value)
        return -inf if inside is False else ops.where(inside, self.log_density(value), -inf)

    def log_likelihood(self, value: Value) -> Any:
        if type(value) is float and self.support.contains(value) is True:
            score = self.log_density(value)
            if type(score) is not float or score < inf:
                return score
        return super().log_likelihood(value)

    def score_observed(self, value: Value) -> Any:
        if type(value) is Missing:
            raise value.error()
        if value != value if type(value) is float else not is_number(value):
            raise refuse_observation(self, value, "a number")
        return self.score(value)

    def batch(self, value: Value) -> Sequence[Value] | None:
        return value.data if type(value) is Tensor else value if is_array(value) else None

    def log_below(self, x: Any) -> Any:
        """The log-probability of a value that is at most `x`."""
        raise NotImplementedError

    def log_above(self, x: Any) -> Any:
        """The log-probability of a value that is more than `x`."""
        raise NotImplementedError

    def cdf(self, x: Any) -> Any:
        return ops.exp(self.log_cdf(x))

    def log_cdf(self, x: Any) -> Any:
        return self._tail(x, self.log_below, -inf, 0.0)

    def log_survival(self, x: Any) -> Any:
        return self._tail(x, self.log_above, 0.0, -inf)

    def _tail(self, x: Any, inside: Any, before: float, after: float) -> Any:
        if is_infinite(x):
            return after if x > 0 else before
        low, high = self.support.low, self.support.high
        if self.is_continuous:
            early = not is_infinite(low) and x <= low
        else:
            x = ops.floor(x)
            early = x < low
        late = not is_infinite(high) and x >= high
        if early is True or late is True:
            return before if early is True else after
        return ops.where(early, before, ops.where(late, after, inside(x)))

    def outcome_count(self) -> float:
        support = self.support
        if self.is_continuous or is_infinite(support.high):
            return inf
        if type(support.high) is Node or type(support.low) is Node:
            raise Unstageable(f"the number of values of {self.name} is random")
        return float(support.high - support.low + 1.0)

    def outcomes(self) -> list[Outcome] | None:
        count = self.outcome_count()
        if count > MOST_OUTCOMES:
            return None
        low = self.support.low
        return [(low + k, self.log_density(low + k)) for k in range(int(count))]


class Continuous(Scalar):
    is_continuous = True


class Counting(Scalar):
    """A family of whole numbers, whose support is an `Integers`."""

    def log_cdf(self, x: Any) -> Any:
        if type(x) is float and 0.0 <= x < _SUMMED_TAIL:
            return ops.minimum(ops.logsumexp([self.score(0.0 + k) for k in range(int(x) + 1)]), 0.0)
        return super().log_cdf(x)

    def log_survival(self, x: Any) -> Any:
        if type(x) is float and 0.0 <= x < 1.0:
            return ops.log_complement(self.score(0.0))
        return super().log_survival(x)

    def log_below(self, x: Any) -> Any:
        masses = [ops.where(k <= x, ops.exp(score), 0.0) for k, score in self.listed("`cdf`")]
        return ops.log(total(masses))

    def log_above(self, x: Any) -> Any:
        masses = [ops.where(k > x, ops.exp(score), 0.0) for k, score in self.listed("`cdf`")]
        return ops.log(total(masses))
