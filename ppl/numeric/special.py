"""Scalar forms that the `math` module lacks, with JavaScript's results at the edges."""

import math
from math import copysign, inf, nan
from typing import Any

# The coefficients of 1/x², 1/x⁴, ... in log(x) - 1/(2x) - digamma(x), for large x.
DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)

FRACTION_START = (0.0, 1.0, 1.0, 1.0)
_MOST_STEPS = 1e5  # Enough for parameters up to 1e12.


def divide_by_zero(x: float, zero: float) -> float:
    return x * copysign(inf, zero)


def power(x: float, y: float) -> float:
    return nan if (x == 1 or x == -1) and not math.isfinite(y) else math.pow(x, y)


def power_edge(x: float, y: float) -> float:
    if x < 0 and y % 1:
        return nan
    return copysign(inf, x) if y % 2 == 1 else inf


def round_half_up(x: float) -> float:
    below = math.floor(x)
    return copysign(below + (x - below >= 0.5), x)


def log_edge(x: float) -> float:
    return -inf if x == 0 else nan


def sigmoid(x: float) -> float:
    small = math.exp(-abs(x))
    return (small if x < 0 else 1.0) / (1.0 + small)


def softplus(x: float) -> float:
    return (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))


def digamma(x: float) -> float:
    if x <= 0:
        if x == 0:
            return copysign(inf, -x)
        return digamma(1 - x) - math.pi / math.tan(math.pi * (x % 1))
    shifted = 0.0
    while x < 10:
        shifted -= 1 / x
        x += 1
    series = 0.0
    for coefficient in reversed(DIGAMMA_SERIES):
        series = (series + coefficient) / (x * x)
    return shifted + math.log(x) - 0.5 / x - series


def logsumexp(*terms: float) -> float:
    top = max(terms, default=-inf)
    if not math.isfinite(top):
        return nan if any(map(math.isnan, terms)) else top
    return top + math.log(sum([math.exp(term - top) for term in terms]))


def beta_fraction(a: float, b: float, odds: float) -> float:
    if not has_fraction(a, b, odds):
        return nan
    state, going = FRACTION_START, True
    while going:
        state, going = fraction_step(a, b, odds, *state)
    return state[-1]


def has_fraction(a: Any, b: Any, odds: Any) -> Any:
    """Past the bulk of Beta(a, b) it would converge slowly, if at all."""
    return (odds >= 0.0) & (odds * (b + 0.5) <= a + 1.0) & (a > 0.0) & (b > 0.0)


def fraction_step(
    a: Any, b: Any, odds: Any, m: Any, ratio: Any, change: Any, value: Any
) -> tuple[Any, Any]:
    """Two more terms of Gauss's continued fraction for 2F1(1 - b, 1; a + 1; -odds), by Steed's
    method. Gives the next state, whose last number is the value, and whether to go on."""
    base = a + 2.0 * m
    share = odds / (base + 1.0)
    odd, even = (1.0 - b + m) * (a + m) / base, (m + 1.0) * (a + b + m) / (base + 2.0)
    for numerator in (odd, even):
        term = numerator * share * ratio
        ratio = 1.0 / (1.0 + term)
        change = -term * ratio * change
        value = value + change
    return (m + 1.0, ratio, change, value), (abs(change) > 1e-16 * abs(value)) & (m < _MOST_STEPS)
