"""lodash's tests, conversions and arithmetic of single values."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite, trunc

from ppl.interpreter import members, operators
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_number, to_string
from ppl.interpreter.values import (
    NULL,
    Foreign,
    Missing,
    Value,
    entries,
    is_array,
    is_function,
    own_keys,
)
from ppl.library.arguments import integer, is_nil
from ppl.library.arrays import identity_key
from ppl.library.lists import finite
from ppl.library.numbers import LARGEST_SAFE
from ppl.library.strings import is_regex
from ppl.numeric import ops
from ppl.numeric.node import Node


def is_object(value: Value) -> bool:
    return not is_nil(value) and type(value) not in (float, str, bool, Node)


_TESTS: dict[str, Callable[[Value], bool]] = {
    "isArrayLike": lambda x: is_array(x) or type(x) is str,
    "isArrayLikeObject": is_array,
    "isBoolean": lambda x: type(x) is bool,
    "isEmpty": lambda x: not members.own_entries(x) and not isinstance(x, Foreign),
    "isFunction": is_function,
    "isNil": is_nil,
    "isNull": lambda x: x is NULL,
    "isNumber": lambda x: type(x) in (float, Node),
    "isObject": is_object,
    "isObjectLike": lambda x: is_object(x) and not is_function(x),
    "isPlainObject": lambda x: isinstance(x, dict),
    "isRegExp": is_regex,
    "isString": lambda x: type(x) is str,
    "isUndefined": lambda x: x is None,
}
for _name, _test in _TESTS.items():
    builtin(f"_.{_name}", staging="structural")(_test)

builtin("util.isObject", staging="structural")(_TESTS["isPlainObject"])
builtin("_.identity", staging="structural")(lambda x: x)
builtin("_.noop", staging="structural")(lambda: None)
builtin("_.stubTrue")(lambda: True)
builtin("_.stubFalse")(lambda: False)
builtin("_.stubString")(lambda: "")
builtin("_.stubArray")(lambda: [])  # noqa: PIE807
builtin("_.stubObject")(lambda: {})  # noqa: PIE807
builtin("_.defaultTo")(lambda x, default: default if is_nil(x) or x != x else x)
builtin("_.eq")(lambda a, b: identity_key(a) == identity_key(b))
builtin("_.toNumber")(to_number)
builtin("_.toFinite")(finite)
builtin("_.toInteger")(lambda x: float(trunc(finite(x))))
builtin("_.toLength")(lambda x: float(min(max(integer(x), 0), 2**32 - 1)))
builtin("_.toSafeInteger")(lambda x: min(max(float(integer(x)), -LARGEST_SAFE), LARGEST_SAFE))


@builtin("_.isEqual")
def is_equal(a: Value, b: Value) -> bool:
    if is_array(a):
        return is_array(b) and len(a) == len(b) and all(map(is_equal, a, b))
    if isinstance(a, dict):
        if not isinstance(b, dict) or set(own_keys(a)) != set(own_keys(b)):
            return False
        return all(is_equal(value, b[key]) for key, value in entries(a))
    if isinstance(a, Foreign) and type(a) is type(b) and type(a) is not Missing:
        return a is b or is_equal(list(a.parts()), list(b.parts()))
    return identity_key(a) == identity_key(b)


@builtin("$resembles")
def _resembles(value: Value, pattern: Value) -> bool:
    """Whether the value has all that the pattern has. In an array, order counts for nothing."""
    if is_array(pattern) and is_array(value):
        left = list(value)
        for wanted in pattern:
            found = next((i for i, item in enumerate(left) if _resembles(item, wanted)), None)
            if found is None:
                return False
            del left[found]
        return True
    if isinstance(pattern, dict):
        return isinstance(value, dict) and _is_match(value, pattern)
    return is_equal(value, pattern)


@builtin("_.isMatch")
def _is_match(value: Value, pattern: Value) -> bool:
    return all(
        not is_nil(value) and _resembles(members.own_member(value, key), wanted)
        for key, wanted in members.own_entries(pattern)
    )


@builtin("_.clone", staging="structural")
def _clone(value: Value) -> Value:
    if is_array(value):
        return list(value)
    return dict(entries(value)) if isinstance(value, dict) else value


@builtin("_.cloneDeep")
def clone_deep(value: Value) -> Value:
    if is_array(value):
        return [clone_deep(item) for item in value]
    if isinstance(value, dict):
        return {key: clone_deep(item) for key, item in entries(value)}
    return value


def _arithmetic(name: str, operator: operators.Binary, neutral: float) -> None:
    @builtin(f"_.{name}", staging="numeric")
    def apply(a: Value, b: Value) -> Value:
        present = [x for x in (a, b) if x is not None] or [neutral]
        return operator(a, b) if len(present) == 2 else present[0]


def _comparison(name: str, operator: operators.Binary) -> None:
    builtin(f"_.{name}")(lambda a, b: operator(a, b))


def _shifted(number: float, places: int) -> float:
    """Times a power of ten, by moving the decimal point so that nothing is rounded twice."""
    digits, _, power = repr(number).partition("e")
    return float(f"{digits}e{int(power or 0) + places}") if isfinite(number) else number


def _rounding(name: str, to_whole: Callable[[float], float]) -> None:
    @builtin(f"_.{name}")
    def apply(x: Value, precision: Value = None) -> float:
        places = min(integer(precision), 292)
        return _shifted(to_whole(_shifted(to_number(x), places)), -places)


_arithmetic("add", operators.add, 0.0)
_arithmetic("subtract", operators.subtract, 0.0)
_arithmetic("multiply", operators.multiply, 1.0)
_arithmetic("divide", operators.divide, 1.0)
_comparison("lt", operators.less)
_comparison("lte", operators.less_equal)
_comparison("gt", operators.greater)
_comparison("gte", operators.greater_equal)
_rounding("round", ops.round)
_rounding("floor", ops.floor)
_rounding("ceil", ops.ceil)


@builtin("_.clamp", staging="numeric")
def _clamp(x: Value, low: Value, high: Value = None) -> Value:
    low, high = (None, low) if high is None else (low, high)
    x = operators.as_term(x)
    for bound, limit in ((high, ops.minimum), (low, ops.maximum)):
        x = x if bound is None else limit(x, operators.as_term(bound))
    return x


@builtin("_.inRange")
def _in_range(x: Value, start: Value, stop: Value = None) -> bool:
    low, high = sorted([finite(start), finite(stop)])
    return low <= to_number(x) < high


@builtin("_.toString")
def text(value: Value) -> str:
    if is_array(value):
        return ",".join(to_string(item) if is_nil(item) else text(item) for item in value)
    return "" if is_nil(value) else to_string(value)
