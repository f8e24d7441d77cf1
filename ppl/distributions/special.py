"""Functions that densities and tails share, kept accurate where the plain formula is not."""

from __future__ import annotations

from typing import Any

from ppl.numeric import ops

# The terms of a continued fraction or series that reach rounding error in a far tail.
_TERMS = 40


def log_complement(score: Any) -> Any:
    """`log(1 - exp(score))`, accurate at both ends."""
    return ops.where(score < -1.0, ops.log1p(-ops.exp(score)), ops.log(-ops.expm1(score)))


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


def log_gamma_below(shape: Any, x: Any) -> Any:
    """The log of the regularised lower incomplete gamma function."""
    plain, far = ops.log(ops.gammainc(shape, x)), x < 0.4 * shape
    if far is False:
        return plain
    series = 1.0
    for term in range(_TERMS, 0, -1):
        series = 1.0 + series * ops.divide(x, shape + float(term))
    return ops.where(
        far, ops.xlogy(shape, x) - x - ops.lgamma(shape + 1.0) + ops.log(series), plain
    )


def log_gamma_above(shape: Any, x: Any) -> Any:
    """The log of the upper one. In the far tail it uses Legendre's continued fraction."""
    plain, far = ops.log1p(-ops.gammainc(shape, x)), x > shape + 4.0 + 4.0 * ops.sqrt(shape)
    if far is False:
        return plain
    rest = 0.0
    for term in map(float, range(_TERMS, 0, -1)):
        rest = ops.divide(term * (shape - term), x - shape + (2.0 * term + 1.0) + rest)
    fraction = ops.log(x - shape + 1.0 + rest)
    return ops.where(far, ops.xlogy(shape, x) - x - ops.lgamma(shape) - fraction, plain)


def draw_log_gamma(random: Any, shape: Any) -> Any:
    """The log of a draw from `Gamma(shape, 1)`, which for a tiny shape would itself be 0."""
    return ops.log(random.gamma(shape + 1.0)) + ops.log1p(-random.uniform()) / shape
