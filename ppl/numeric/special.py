"""Scalar forms that the `math` module lacks, with JavaScript's results at the edges."""

import math
from math import copysign, inf, nan

# The coefficients of 1/x², 1/x⁴, ... in log(x) - 1/(2x) - digamma(x), for large x.
DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)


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


def gammainc(a: float, x: float) -> float:
    from scipy import special

    return float(special.gammainc(a, x))


def betainc(a: float, b: float, x: float) -> float:
    from scipy import special

    return float(special.betainc(a, b, x))
