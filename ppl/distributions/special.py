"""Functions that densities and tails share, kept accurate where the plain formula is not."""

from __future__ import annotations

from typing import Any, NamedTuple

from ppl.numeric import ops

_HUGE = 2.0**120  # As good as infinite, beside any shape.
_EDGE = 0.9  # How far past a shape the two tails meet. At 1 the fraction would divide by zero.


def log_rising(a: Any, k: Any) -> Any:
    """`lgamma(a + k) - lgamma(a)`. For a huge `a` those cancel, so it uses Stirling's series."""
    huge = a > 1e6
    if huge is False:
        return ops.lgamma(a + k) - ops.lgamma(a)
    series = (a - 0.5) * ops.log1p(k / a) + k * (ops.log(a + k) - 1.0 - 1.0 / (12.0 * a * (a + k)))
    return ops.where(huge, series, ops.lgamma(a + k) - ops.lgamma(a))


def log_beta(a: Any, b: Any) -> Any:
    return ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)


def log_choose(n: Any, k: Any) -> Any:
    return ops.lgamma(n + 1.0) - ops.lgamma(n - k + 1.0) - ops.lgamma(k + 1.0)


class Tails(NamedTuple):
    """The logs of the probabilities on either side of a point."""

    below: Any
    above: Any


def beta_tails(a: Any, b: Any, x: Any, y: Any) -> Tails:
    """Of `Beta(a, b)` at `x / (x + y)`. `a` may be huge."""
    log_volume = ops.lgamma(b) - log_rising(a, b)
    upper = x * (b + _EDGE) > y * (a + _EDGE)
    a, b, x, y = (ops.where(upper, *pair) for pair in ((b, a), (a, b), (y, x), (x, y)))
    odds = ops.divide(x, y)
    density = -a * ops.log1p(ops.divide(y, x)) - (b - 1.0) * ops.log1p(odds) - log_volume
    return _tails(upper, density + ops.log(ops.divide(ops.beta_fraction(a, b, odds), a)))


def gamma_tails(shape: Any, x: Any) -> Tails:
    """Of `Gamma(shape, 1)`, which is the limit of a Beta as its other parameter grows."""
    upper = x > shape + _EDGE
    a, b = ops.where(upper, _HUGE, shape), ops.where(upper, shape, _HUGE)
    fraction = ops.beta_fraction(a, b, ops.where(upper, ops.divide(_HUGE, x), x / _HUGE))
    kernel = ops.xlogy(shape, x) - x - ops.lgamma(shape)
    return _tails(upper, kernel + ops.log(ops.divide(fraction, ops.where(upper, x, shape))))


def _tails(upper: Any, tail: Any) -> Tails:
    """The fraction converges only on the side away from the bulk, so the other is what is left."""
    rest = ops.log_complement(tail)
    return Tails(ops.where(upper, rest, tail), ops.where(upper, tail, rest))


def draw_log_gamma(random: Any, shape: Any) -> Any:
    """The log of a draw from `Gamma(shape, 1)`, which for a tiny shape would itself be 0."""
    return ops.log(random.gamma(shape + 1.0)) + ops.log1p(-random.uniform()) / shape
