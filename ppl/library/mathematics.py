"""`Math`, whose functions work element by element on arrays, and `ad.scalar`, its other name."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from ppl.interpreter.builtins import builtin, define
from ppl.interpreter.convert import to_int32, to_number
from ppl.interpreter.operators import elementwise
from ppl.interpreter.values import Value
from ppl.numeric import ops

_SAME_NAMES = """acos acosh asin asinh atan atanh cbrt ceil cos cosh exp expm1 floor log log10 log1p
    log2 round sigmoid sign sin sinh sqrt tan tanh trunc"""

UNARY: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(ops, name) for name in _SAME_NAMES.split()},
    "abs": ops.absolute,
    "neg": ops.negate,
    "logGamma": ops.lgamma,
}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": ops.add,
    "sub": ops.subtract,
    "mul": ops.multiply,
    "div": ops.divide,
    "pow": ops.power,
    "atan2": ops.atan2,
}
_CONSTANTS = {
    "E": math.e,
    "LN10": math.log(10),
    "LN2": math.log(2),
    "LOG10E": math.log10(math.e),
    "LOG2E": math.log2(math.e),
    "PI": math.pi,
    "SQRT1_2": math.sqrt(0.5),
    "SQRT2": math.sqrt(2),
}


def _numeric(name: str) -> Callable[[Callable[..., Value]], object]:
    return builtin(f"Math.{name}", f"ad.scalar.{name}", staging="numeric")


def _unary(operation: Callable[[Any], Any]) -> Callable[[Value], Value]:
    return lambda x: operation(x) if type(x) is float else elementwise(operation, x)


def _binary(operation: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    return lambda x, y: (
        operation(x, y) if type(x) is float and type(y) is float else elementwise(operation, x, y)
    )


def _extreme(operation: Callable[[Any, Any], Any], of_none: float) -> Callable[..., Value]:
    pair = _binary(operation)
    return lambda *xs: reduce(pair, xs) if len(xs) > 1 else reduce(pair, xs, of_none)


for _name, _number in _CONSTANTS.items():
    define(f"Math.{_name}", _number)
    define(f"ad.scalar.{_name}", _number)
for _name, _of_one in UNARY.items():
    _numeric(_name)(_unary(_of_one))
for _name, _of_two in BINARY.items():
    _numeric(_name)(_binary(_of_two))
_numeric("min")(_extreme(ops.minimum, math.inf))
_numeric("max")(_extreme(ops.maximum, -math.inf))


@_numeric("hypot")
def _hypot(*xs: Value) -> Value:
    def length(*sides: Any) -> Any:
        if all(type(side) is float for side in sides):
            return math.hypot(*sides)
        return ops.sqrt(ops.add_all([side * side for side in sides]))

    return elementwise(length, *xs)


@builtin("Math.fround")
def _fround(x: Value) -> float:
    from array import array

    return array("f", [to_number(x)])[0]


@builtin("Math.clz32")
def _clz32(x: Value) -> float:
    return float(32 - (to_int32(x) % 2**32).bit_length())


@builtin("Math.imul")
def _imul(x: Value, y: Value) -> float:
    return float(to_int32(float(to_int32(x) * to_int32(y) % 2**32)))
