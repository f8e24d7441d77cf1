"""Elementary functions as formulas with no branch, which the C library has no vector form of."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any

from ppl.native.subset.primitives import bits_of
from ppl.numeric import ops
from ppl.numeric.node import Node
from ppl.numeric.special import DIGAMMA_SERIES

# log(2) in two parts. The first is short enough that its product with any exponent is exact.
_LOG_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LOG_2_LOW = 1.9082149292705877e-10

# Adding this rounds a small number to an integer, and leaves it as an exponent in the low bits.
_BIAS = 2.0**52 + 1023
_ROUNDER = 1.5 * 2.0**52

# The coefficients of 1/x, 1/x³, ... in Stirling's series.
_STIRLING = [coefficient / (2 * k + 1) for k, coefficient in enumerate(DIGAMMA_SERIES)]
_SHIFT = 10  # From here on that series, and digamma's, are exact to rounding.


def _bits(instruction: str, x: Node, integer: int) -> Node:
    """An integer instruction on the bits of `x`."""
    return x.graph.intern("bits", (x,), (instruction, integer))


def _rarely(function: str, needed: Node, *operands: Any) -> Node:
    """A function of the C library, called only if some lane needs it."""
    return needed.graph.intern("rarely", (needed, *operands), function)


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Lowest power first. Estrin's scheme, whose chain of dependent steps is short."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _expm1_near_zero(x: Any) -> Any:
    """Up to half of log(2) either way."""
    return x + x * x * _polynomial(x, [1 / math.factorial(n) for n in range(2, 14)])


def _expm1(x: Node) -> Any:
    return ops.where(abs(x) < 0.5 * math.log(2), _expm1_near_zero(x), ops.exp(x) - 1.0)


def _exp(x: Node) -> Any:
    x = ops.where(x < -746.0, -746.0, ops.where(x > 710.0, 710.0, x))
    k = x * (1 / math.log(2)) + _ROUNDER - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    # 2^k comes in two halves, since it may be out of range where the result is not.
    half = k * 0.5 + _BIAS
    other_half = k - (half - _BIAS) + _BIAS
    return (1.0 + _expm1_near_zero(r)) * _bits("shl", half, 52) * _bits("shl", other_half, 52)


def _log_near_one(f: Any) -> Any:
    """log(1 + f) for 1 + f between √½ and √2, by the series of 2 atanh(s)."""
    s = f / (2.0 + f)
    series = _polynomial(s * s, [2 / (2 * n + 1) for n in range(1, 11)])
    return f - s * (f - s * s * series)


def _log(x: Node) -> Any:
    subnormal = x < 2.0**-1022
    root_half = bits_of(math.sqrt(0.5))
    moved = _bits("add", ops.where(subnormal, x * 2.0**54, x), bits_of(1.0) - root_half)
    biased = _bits("or", _bits("lshr", moved, 52), bits_of(2.0**52))
    k = biased - ops.where(subnormal, _BIAS + 54, _BIAS)
    mantissa = _bits("add", _bits("and", moved, 2**52 - 1), root_half)
    result = k * _LOG_2_HIGH + (_log_near_one(mantissa - 1.0) + k * _LOG_2_LOW)
    edge = ops.where(ops.equal(x, 0.0), -inf, ops.where(x < 0.0, nan, x))
    return ops.where((x > 0.0) & (x < inf), result, edge)


def _log1p(x: Node) -> Any:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) * (1.0 / rounded)
    return ops.log(rounded) + ops.where((rounded > 0.0) & (rounded < inf), lost, 0.0)


def _softplus(x: Node) -> Any:
    """The logarithm's argument is between 1 and 2, which saves most of its work."""
    small = ops.exp(-abs(x))
    halve = small > math.sqrt(2) - 1
    tail = _log_near_one(ops.where(halve, small * 0.5 - 0.5, small))
    return ops.where(x > 0.0, x, 0.0) + (tail + ops.where(halve, math.log(2), 0.0))


def _power(x: Any, y: Any) -> Any:
    """As JavaScript's, in which one to an infinite or NaN power is NaN."""
    exponent = y * ops.log(x)
    # The error grows with the exponent, and whole powers are expected to be exact.
    odd = ops.negation(abs(exponent) < 32.0) | ops.equal(y, ops.floor(y)) & ops.equal(
        x, ops.floor(x)
    )
    return ops.where(odd, _rarely("pow", odd, x, y) + ops.power_gap(x, y), ops.exp(exponent))


def _raised(x: Node) -> tuple[Any, Any, Any]:
    """For the gamma function: `x` reflected if negative and raised if small, the product of the
    numbers passed on the way up, and that product's derivative."""
    x = ops.where(x < 0.0, 1.0 - x, x)
    small = x < float(_SHIFT)
    # Pairs from either end, (x + k)(x + last - k), differ by a constant.
    last = _SHIFT - 1
    base = x * (x + float(last))
    product, slope = base, 1.0
    for k in range(1, _SHIFT // 2):
        pair = base + float(k * (last - k))
        product, slope = product * pair, slope * pair + product
    slope = slope * (2.0 * x + float(last))
    raised = ops.where(small, x + float(_SHIFT), x)
    return raised, ops.where(small, product, 1.0), ops.where(small, slope, 0.0)


def _half_turns(x: Node) -> Any:
    """An angle with the same tangent as πx, and exactly zero if `x` is whole."""
    return math.pi * (x - ops.round(x))


def _lgamma(x: Node) -> Any:
    z, product, _ = _raised(x)
    inverse = 1.0 / z
    series = inverse * _polynomial(inverse * inverse, _STIRLING)
    negative = x < 0.0
    sine = abs(_rarely("sin", negative, _half_turns(x))) * (1 / math.pi)
    stirling = (z - 0.5) * (ops.log(z) - 1.0) + (0.5 * math.log(math.tau) - 0.5) + series
    direct = stirling - ops.log(ops.where(negative, product / sine, product))
    return ops.where(ops.equal(abs(x), inf), inf, ops.where(negative, -direct, direct))


def _digamma(x: Node) -> Any:
    z, product, slope = _raised(x)
    inverse = 1.0 / z
    series = inverse * inverse * _polynomial(inverse * inverse, DIGAMMA_SERIES)
    direct = ops.log(z) - 0.5 * inverse - series - slope / product
    negative = x < 0.0
    tangent = _rarely("tan", negative, _half_turns(x))
    reflection = ops.where(ops.equal(tangent, 0.0), nan, math.pi / tangent)
    return direct - ops.where(negative, reflection, 0.0)


Formulas = dict[str, Callable[..., Any]]

# C has no digamma, and its lgamma writes to a global, which threads would fight over.
SCALAR_FORMULAS: Formulas = {"lgamma": _lgamma, "digamma": _digamma, "power": _power}
VECTOR_FORMULAS: Formulas = {
    **SCALAR_FORMULAS,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "softplus": _softplus,
}
