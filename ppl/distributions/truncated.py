"""A distribution of numbers, cut down to an interval."""

from collections.abc import Iterable
from math import inf, log
from sys import float_info
from typing import Any

from ppl.distributions.base import cached
from ppl.distributions.domains import Integers, Interval, is_infinite
from ppl.distributions.family import Condition
from ppl.distributions.parameters import Bound, Univariate
from ppl.distributions.scalar import Scalar
from ppl.numeric import ops
from ppl.numeric.random import ScalarRandom

# With at least this much of the probability inside, drawing until one lands there is quickest.
_LOG_MUCH = log(0.03)

# A quantile is sought by Newton's method, and then by enough halvings to reach rounding error.
_NEWTON_STEPS, _HALVINGS = 12, 64


class Truncated(Scalar):
    """`dist` given that its value is from `low` to `high`, both included.

    The density is renormalised, unless `dist` is `Flat()`.
    """

    dist: Univariate
    low: Bound
    high: Bound

    @property
    def is_continuous(self) -> Any:  # type: ignore[override]
        return self.dist.is_continuous

    @property
    def is_proper(self) -> Any:  # type: ignore[override]
        return self.dist.is_proper

    @cached
    def support(self) -> Interval | Integers:
        whole = self.dist.support
        low = _tighter(ops.maximum, self.low, whole.low)
        high = _tighter(ops.minimum, self.high, whole.high)
        if self.is_continuous:
            return Interval(low, high)
        return Integers(ops.ceil(low) + 0.0, ops.floor(high))

    @cached
    def start(self) -> Any:
        """The greatest point whose `cdf` is left out."""
        return self.support.low if self.is_continuous else self.support.low - 1.0

    @cached
    def log_mass(self) -> Any:
        return self.log_between(self.start, self.support.high) if self.is_proper else 0.0

    def conditions(self) -> Iterable[Condition]:
        low, high = self.support.low, self.support.high
        yield low < high if self.is_continuous else low <= high, "values from `low` to `high`"
        yield self.log_mass > -inf, "some probability from `low` to `high`"

    def log_between(self, start: Any, end: Any) -> Any:
        """Of the probability under `dist`, by whichever tail loses nothing to rounding."""
        below, above = self.dist.log_cdf, self.dist.log_survival
        if is_infinite(start) or is_infinite(end):
            return below(end) if is_infinite(start) else above(start)
        before, beyond = below(start), above(end)
        left = before < beyond
        if type(left) is bool:
            return _without(below(end), before) if left else _without(above(start), beyond)
        return ops.where(left, _without(below(end), before), _without(above(start), beyond))

    def log_density(self, x: Any) -> Any:
        return self.dist.log_density(x) - self.log_mass

    def log_below(self, x: Any) -> Any:
        return self.log_between(self.start, x) - self.log_mass

    def log_above(self, x: Any) -> Any:
        return self.log_between(x, self.support.high) - self.log_mass

    def draw(self, random: Any) -> Any:
        if not self.is_proper:
            return self.dist.draw(random)
        if type(random) is ScalarRandom and self.log_mass > _LOG_MUCH:
            while not self.support.contains(x := self.dist.draw(random)):
                pass
            return x
        return self.quantile(random.uniform())

    def quantile(self, share: Any) -> Any:
        """The least value that has this share of the probability at or below it."""
        below, above = self.dist.log_cdf, self.dist.log_survival
        # The goal is a log-probability in the nearer tail of `dist`, signed so that it rises.
        goal_below = ops.logaddexp(below(self.start), ops.log(share) + self.log_mass)
        goal_above = ops.logaddexp(above(self.support.high), ops.log1p(-share) + self.log_mass)
        left = goal_below < goal_above
        goal = ops.where(left, goal_below, -goal_above)

        def newton(x: Any) -> tuple[Any, Any]:
            """By how much `x` passes the goal, and the step back that should mend that."""
            if type(left) is bool:
                tail = below(x) if left else above(x)
            else:
                tail = ops.where(left, below(x), above(x))
            excess = ops.where(left, tail, -tail) - goal
            return excess, excess * ops.stop_gradient(ops.exp(tail - self.dist.score(x)))

        low = ops.maximum(self.start, -float_info.max)
        high = ops.minimum(self.support.high, float_info.max)
        if not self.is_continuous:
            for _ in range(_HALVINGS):
                if _all(high - low <= 1.0):
                    break
                x = ops.maximum(ops.floor(_middle(low, high)), low + 1.0)
                passed = newton(x)[0] >= 0.0
                low, high = ops.where(passed, low, x), ops.where(passed, x, high)
            return high
        x = ops.minimum(ops.maximum(low, 0.0), high)
        for turn in range(_NEWTON_STEPS + _HALVINGS):
            excess, step = newton(x)
            found = abs(excess) <= 1e-14 * (1.0 + abs(goal))
            if _all(found):
                break
            low, high = ops.where(excess < 0.0, x, low), ops.where(excess < 0.0, high, x)
            trusted = turn < _NEWTON_STEPS and (low < x - step) & (x - step < high)
            x = ops.where(found, x, ops.where(trusted, x - step, _middle(low, high)))
        # The search has no gradient. One more step has the right one, so add only its gradient.
        x = ops.stop_gradient(x)
        step = newton(x)[1]
        return ops.where(abs(step) < inf, x - (step - ops.stop_gradient(step)), x)


def _tighter(choose: Any, bound: Any, other: Any) -> Any:
    """The tighter bound. An infinite one that is no bound at all stays plainly infinite."""
    if type(bound) is not type(other) and (is_infinite(bound) or is_infinite(other)):
        infinite, finite = (bound, other) if is_infinite(bound) else (other, bound)
        return finite if choose(infinite, 0.0) == 0.0 else infinite
    return choose(bound, other)


def _without(whole: Any, part: Any) -> Any:
    """`log(exp(whole) - exp(part))`."""
    return whole + ops.where(part > -inf, ops.log_complement(ops.minimum(part - whole, 0.0)), 0.0)


def _middle(low: Any, high: Any) -> Any:
    """Halfway by orders of magnitude if they are far apart, and never outside them."""
    middle = ops.sinh(0.5 * (ops.asinh(low) + ops.asinh(high)))
    return ops.minimum(ops.maximum(middle, low), high)


def _all(truth: Any) -> bool:
    """Whether this is known to hold throughout. A node is not."""
    return truth is True or (hasattr(truth, "all") and bool(truth.all()))
