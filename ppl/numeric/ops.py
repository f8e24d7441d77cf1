"""The table of operations, each a function that works alike on floats, arrays and nodes.

None raises or warns: results are IEEE's, as in JavaScript. A comparison gives a bool, an array of
bools, or an index of size 2. A row holds the name, the scalar, array and native forms, and the
partial derivatives, in which `r` is the result; see `Operation`.
"""

# Formulas use rows further down, whose types mypy will not infer ahead of time.
# mypy: disable-error-code="has-type"

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from math import copysign, inf, nan
from typing import Any, NoReturn

from ppl.numeric import special
from ppl.numeric.node import Node, Unstageable
from ppl.numeric.operations import Function, Operation, binary, ternary, unary, variadic

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


def _one(*_: Any) -> float:
    return 1.0


def _minus_one(*_: Any) -> float:
    return -1.0


def _same(x: Any) -> Any:
    return x


def _infinite(x: float) -> float:
    return inf


def _unknown(*_: Any) -> NoReturn:
    raise Unstageable("a special function has no derivative here")


def _formula(name: str, formula: Function, *partials: Function | None) -> tuple[Any, ...]:
    """A row whose three forms are one formula."""
    return name, formula, formula, formula, *partials


# fmt: off

# Arithmetic.
add = binary("add", operator.add, "add", "fadd", _one, _one)
subtract = binary("subtract", operator.sub, "subtract", "fsub", _one, _minus_one)
multiply = binary("multiply", operator.mul, "multiply", "fmul",
                  lambda r, x, y: y, lambda r, x, y: x)
divide = binary("divide", operator.truediv, "divide", "fdiv",
                lambda r, x, y: divide(1.0, y), lambda r, x, y: -r * divide(1.0, y),
                edge=special.divide_by_zero)
negate = unary("negate", operator.neg, "negative", "fneg", _minus_one)
absolute = unary("absolute", abs, "absolute", "llvm.fabs", lambda r, x: sign(x))
remainder = binary("remainder", math.fmod, "fmod", "fmod", _one, lambda r, x, y: -trunc(x / y))
minimum = binary("minimum", lambda x, y: x if x < y or x != x else y, "minimum",
                 lambda x, y: where(either(less(x, y), is_nan(x)), x, y),
                 lambda r, x, y: less(x, y), lambda r, x, y: less_equal(y, x))
maximum = binary("maximum", lambda x, y: x if x > y or x != x else y, "maximum",
                 lambda x, y: where(either(less(y, x), is_nan(x)), x, y),
                 lambda r, x, y: less(y, x), lambda r, x, y: less_equal(x, y))
stop_gradient = unary(*_formula("stop_gradient", _same))

# `x * y`, but exactly zero where `x` is, whatever `y` may be.
weigh = binary("weigh", lambda x, y: x * y if x else 0.0,
               lambda x, y: where(x, x * y, 0.0), lambda x, y: where(x, x * y, 0.0),
               lambda r, x, y: y, lambda r, x, y: x)

# Truth.
less = binary("less", operator.lt, "less", "fcmp olt", truth=True)
less_equal = binary("less_equal", operator.le, "less_equal", "fcmp ole", truth=True)
equal = binary("equal", operator.eq, "equal", "fcmp oeq", truth=True)
both = binary("both", lambda x, y: bool(x and y), "logical_and", "and", truth=True)
either = binary("either", lambda x, y: bool(x or y), "logical_or", "or", truth=True)
negation = unary("negation", operator.not_, "logical_not", "not", truth=True)
is_nan = unary("is_nan", math.isnan, "isnan", lambda x: negation(equal(x, x)), truth=True)
_where = Operation("where", lambda test, x, y: x if test else y, "where", "select")

# Rounding. Python's integers lose the sign of zero.
floor = unary("floor", lambda x: copysign(math.floor(x), x), "floor", "llvm.floor", edge=_same)
ceil = unary("ceil", lambda x: copysign(math.ceil(x), x), "ceil", "llvm.ceil", edge=_same)
trunc = unary("trunc", lambda x: copysign(math.trunc(x), x), "trunc", "llvm.trunc", edge=_same)
round = unary("round", special.round_half_up, lambda x: _round(x), lambda x: _round(x), edge=_same)
sign = unary(*_formula("sign", lambda x: where(less(0.0, x), 1.0, where(less(x, 0.0), -1.0, x))))

# Powers and logarithms.
power = binary("power", special.power,
               lambda x, y: x**y + power_gap(x, y), "pow",
               lambda r, x, y: weigh(y, power(x, y - 1.0)), lambda r, x, y: xlogy(r, x),
               edge=special.power_edge)
sqrt = unary("sqrt", math.sqrt, "sqrt", "llvm.sqrt", lambda r, x: 0.5 / r)
cbrt = unary("cbrt", math.cbrt, "cbrt", "cbrt", lambda r, x: (1 / 3) / (r * r))
exp = unary("exp", math.exp, "exp", "exp", lambda r, x: r, edge=_infinite)
expm1 = unary("expm1", math.expm1, "expm1", "expm1", lambda r, x: exp(x), edge=_infinite)
log = unary("log", math.log, "log", "log", lambda r, x: 1.0 / x, edge=special.log_edge)
log1p = unary("log1p", math.log1p, "log1p", "log1p", lambda r, x: 1.0 / (1.0 + x),
              edge=lambda x: special.log_edge(1.0 + x))
log2 = unary("log2", math.log2, "log2", "log2", lambda r, x: (1 / math.log(2)) / x,
             edge=special.log_edge)
log10 = unary("log10", math.log10, "log10", "log10", lambda r, x: (1 / math.log(10)) / x,
              edge=special.log_edge)
xlogy = binary(*_formula("xlogy", lambda x, y: weigh(x, log(y)),
                         lambda r, x, y: log(y), lambda r, x, y: weigh(x, 1.0 / y)))
xlog1py = binary(*_formula("xlog1py", lambda x, y: weigh(x, log1p(y)),
                           lambda r, x, y: log1p(y), lambda r, x, y: weigh(x, 1.0 / (1.0 + y))))
# `log(1 - exp(x))`, accurate at both ends.
log_complement = unary(*_formula("log_complement",
                                 lambda x: where(less(x, -1.0), log1p(-exp(x)), log(-expm1(x))),
                                 lambda r, x: -exp(x - r)))
sigmoid = unary("sigmoid", special.sigmoid, lambda x: _sigmoid(x), lambda x: _sigmoid(x),
                lambda r, x: _sigmoid_slope(x))
softplus = unary("softplus", special.softplus, lambda x: _softplus(x), lambda x: _softplus(x),
                 lambda r, x: sigmoid(x))

# Trigonometry.
sin = unary("sin", math.sin, "sin", "sin", lambda r, x: cos(x))
cos = unary("cos", math.cos, "cos", "cos", lambda r, x: -sin(x))
tan = unary("tan", math.tan, "tan", "tan", lambda r, x: 1.0 + r * r)
asin = unary("asin", math.asin, "arcsin", "asin", lambda r, x: 1.0 / sqrt(1.0 - x * x))
acos = unary("acos", math.acos, "arccos", "acos", lambda r, x: -1.0 / sqrt(1.0 - x * x))
atan = unary("atan", math.atan, "arctan", "atan", lambda r, x: 1.0 / (1.0 + x * x))
atan2 = binary("atan2", math.atan2, "arctan2", "atan2",
               lambda r, y, x: x / (x * x + y * y), lambda r, y, x: -y / (x * x + y * y))
sinh = unary("sinh", math.sinh, "sinh", "sinh", lambda r, x: cosh(x), edge=lambda x: x * inf)
cosh = unary("cosh", math.cosh, "cosh", "cosh", lambda r, x: sinh(x), edge=_infinite)
tanh = unary("tanh", math.tanh, "tanh", "tanh", lambda r, x: 1.0 - r * r)
asinh = unary("asinh", math.asinh, "arcsinh", "asinh", lambda r, x: 1.0 / sqrt(x * x + 1.0))
acosh = unary("acosh", math.acosh, "arccosh", "acosh", lambda r, x: 1.0 / sqrt(x * x - 1.0))
atanh = unary("atanh", math.atanh, "arctanh", "atanh", lambda r, x: 1.0 / (1.0 - x * x),
              edge=lambda x: x * inf if abs(x) == 1 else nan)

# Special functions. The incomplete beta and gamma functions are made from `beta_fraction`.
lgamma = unary("lgamma", math.lgamma, "special.gammaln", "lgamma", lambda r, x: digamma(x),
               edge=_infinite)
digamma = unary("digamma", special.digamma, "special.digamma", "digamma", _unknown)
erf = unary("erf", math.erf, "special.erf", "erf",
            lambda r, x: exp(-(x * x)) * (2 / math.sqrt(math.pi)))
erfc = unary("erfc", math.erfc, "special.erfc", "erfc",
             lambda r, x: exp(-(x * x)) * (-2 / math.sqrt(math.pi)))
log_ndtr = unary(*_formula("log_ndtr", lambda x: _log_ndtr(x),
                           lambda r, x: exp(-0.5 * (x * x) - _LOG_ROOT_TAU - r)))
beta_fraction = ternary("beta_fraction", special.beta_fraction,
                        lambda a, b, z: _beta_fractions(a, b, z), "beta_fraction",
                        lambda r, a, b, z: _slope(r, lambda a: beta_fraction(a, b, z), a, 1),
                        lambda r, a, b, z: _slope(r, lambda b: beta_fraction(a, b, z), b, -1),
                        lambda r, a, b, z: (divide(a * (1.0 - r), z) + (b - 1.0) * r) / (1.0 + z))

# Reductions of a sequence. Python's own `sum` rounds differently from 3.12 on.
add_all = variadic("add_all", lambda *terms: reduce(operator.add, terms, 0.0),
                   lambda *terms: reduce(add, terms), lambda *terms: reduce(add, terms), _one)
logsumexp = variadic("logsumexp", special.logsumexp, lambda *terms: logsumexp_formula(*terms),
                     lambda *terms: logsumexp_formula(*terms), lambda r, x: _share(r, x))

# fmt: on


def where(test: Any, x: Any, y: Any) -> Any:
    """`x` if `test` is not zero, else `y`. The other counts for nothing, in gradients too."""
    if test is True:
        return x
    if test is False:
        return y
    return _where.on_any((test, x, y))


def select(index: Any, options: Sequence[Any]) -> Any:
    """`options[index]`, element by element. An index out of range is moved into it."""
    if type(index) is Node:
        return index.graph.select(index, options)
    if isinstance(index, (float, int)):
        return options[int(min(index, len(options) - 1)) if index > 0 else 0]
    import numpy as np

    stacked = np.stack(np.broadcast_arrays(*options), axis=-1)
    starts = np.arange(0, stacked.size, len(options)).reshape(stacked.shape[:-1])
    return stacked.ravel()[starts + positions(index, len(options))]


def positions(index: Any, size: int) -> Any:
    """An array of floats as integers from 0 to `size - 1`. NaN becomes 0."""
    import numpy as np

    return np.fmin(np.fmax(index, 0.0), size - 1.0).astype(np.intp)


def logaddexp(x: Any, y: Any) -> Any:
    return logsumexp((x, y))


def _round(x: Any) -> Any:
    return where(less(x - floor(x), 0.5), floor(x), ceil(x))


def power_gap(x: Any, y: Any) -> Any:
    """NaN where JavaScript's power is NaN but C's is 1; elsewhere what adds nothing."""
    return where(both(equal(abs(x), 1.0), negation(less(abs(y), inf))), nan, -0.0)


def _sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return where(less(x, 0.0), small, 1.0) * (1.0 / (1.0 + small))


def _sigmoid_slope(x: Any) -> Any:
    small = exp(-abs(x))
    large = 1.0 / (1.0 + small)
    return small * large * large


def _softplus(x: Any) -> Any:
    return where(less(0.0, x), x, 0.0) + log1p(exp(-abs(x)))


def _log_ndtr(x: Any) -> Any:
    """The log of the standard Gaussian's distribution function."""
    tail = 0.5 * erfc(abs(x) * math.sqrt(0.5))
    # The tail underflows near -38; by -30 its asymptotic series is exact to rounding.
    u = divide(1.0, x * x)
    series = 1.0 + u * (-1.0 + u * (3.0 + u * (-15.0 + u * (105.0 + u * (-945.0 + u * 10395.0)))))
    far = less(x, -30.0)
    left = log(where(far, divide(series, -x), tail)) - where(far, 0.5 * x * x + _LOG_ROOT_TAU, 0.0)
    return where(less(0.0, x), log1p(-tail), left)


def _beta_fractions(a: Any, b: Any, odds: Any) -> Any:
    import numpy as np

    state, going = special.FRACTION_START, special.has_fraction(a, b, odds)
    value = np.array(nan)
    while np.any(going):
        state, goes_on = special.fraction_step(a, b, odds, *state)
        value, going = np.where(going, state[-1], value), going & goes_on
    return np.broadcast_to(value, np.shape(going))


def _slope(value: Any, function: Function, x: Any, side: int) -> Any:
    """By a difference to that side, good to some seven digits, where there is no closed form."""
    step = side * 2.0**-25 * x
    return divide(function(x + step) - value, step)


def logsumexp_formula(*terms: Any) -> Any:
    """Its own derivative is right too, and shares the exponentials."""
    if len(terms) == 2:
        x, y = terms
        top, other = where(less(x, y), y, x), where(less(x, y), x, y)
        edge = stop_gradient(where(is_nan(other), other, top))
        return where(less(abs(top), inf), top + log(1.0 + exp(other - top)), edge)
    top = reduce(lambda x, y: where(less(x, y), y, x), terms)
    shift = stop_gradient(where(less(abs(top), inf), top, 0.0))
    scaled = reduce(add, [exp(term - shift) for term in terms])
    return where(equal(scaled, 0.0), -inf, shift + log(scaled))


def _share(total: Any, term: Any) -> Any:
    """The part of `exp(total)` that is `exp(term)`."""
    return where(equal(total, -inf), 0.0, exp(term - total))
