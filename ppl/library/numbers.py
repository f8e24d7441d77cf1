"""`Number`, `Boolean`, and reading and writing numbers as text."""

from __future__ import annotations

import re
from math import inf, isfinite, nan, ulp
from sys import float_info

from ppl.interpreter.builtins import builtin, define
from ppl.interpreter.convert import number_text, to_int32, to_number, to_string, truthy
from ppl.interpreter.values import Value
from ppl.library.arguments import expected, integer

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
LARGEST_SAFE = 2.0**53 - 1

builtin("Number")(lambda *values: to_number(values[0]) if values else 0.0)
builtin("Boolean")(truthy)
builtin("isNaN")(lambda x: to_number(x) != to_number(x))
builtin("isFinite")(lambda x: isfinite(to_number(x)))
builtin("Number.isNaN", "_.isNaN")(lambda x: type(x) is float and x != x)
builtin("Number.isFinite", "_.isFinite")(lambda x: type(x) is float and isfinite(x))

for _name, _number in {
    "EPSILON": float_info.epsilon,
    "MAX_SAFE_INTEGER": LARGEST_SAFE,
    "MIN_SAFE_INTEGER": -LARGEST_SAFE,
    "MAX_VALUE": float_info.max,
    "MIN_VALUE": ulp(0.0),
    "NaN": nan,
    "NEGATIVE_INFINITY": -inf,
    "POSITIVE_INFINITY": inf,
}.items():
    define(f"Number.{_name}", _number)


@builtin("Number.isInteger", "_.isInteger", "util.isInteger")
def _is_integer(x: Value) -> bool:
    return type(x) is float and x.is_integer()


@builtin("Number.isSafeInteger", "_.isSafeInteger")
def _is_safe_integer(x: Value) -> bool:
    return _is_integer(x) and abs(x) <= LARGEST_SAFE


@builtin("parseFloat", "Number.parseFloat")
def _parse_float(text: Value) -> float:
    number = r"\s*([-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity))"
    match = re.match(number, to_string(text))
    return float(match[1]) if match else nan


@builtin("parseInt", "Number.parseInt", "_.parseInt")
def _parse_int(text: Value, radix: Value = None) -> float:
    text, base = to_string(text).strip().lower(), to_int32(radix)
    sign, text = -1.0 if text[:1] == "-" else 1.0, text[text[:1] in "+-" :]
    if base in (0, 16) and text.startswith("0x"):
        text, base = text[2:], 16
    base = base or 10
    match = re.match(f"0*([{_DIGITS[:base]}]+)", text) if 2 <= base <= 36 else None
    if match is None:
        return nan
    whole = int(match[1][:1100], base)  # More digits than this overflow in any base.
    return sign * (float(whole) if whole <= float_info.max else inf)


def _between(value: Value, low: int, high: int) -> int:
    if not low <= integer(value) <= high:
        raise expected(f"a number from {low} to {high}", value)
    return integer(value)


def _rounded(x: float | str, layout: str) -> str:
    """Formats as Python does, except that an exact half goes away from zero."""
    from decimal import ROUND_HALF_UP, Decimal, localcontext

    with localcontext(rounding=ROUND_HALF_UP):
        return format(Decimal(x), layout) if x else format(0.0, layout).replace("e+00", "e+0")


@builtin("number#toFixed")
def _to_fixed(x: float, places: Value = None) -> str:
    return _rounded(x, f".{_between(places, 0, 100)}f") if abs(x) < 1e21 else number_text(x)


@builtin("number#toExponential")
def _to_exponential(x: float, places: Value = None) -> str:
    if not isfinite(x):
        return number_text(x)
    shortest = repr(abs(x)).partition("e")[0].replace(".", "").strip("0") or "0"
    return _rounded(x, f".{len(shortest) - 1 if places is None else _between(places, 0, 100)}e")


@builtin("number#toPrecision")
def _to_precision(x: float, precision: Value = None) -> str:
    if precision is None or not isfinite(x):
        return number_text(x)
    digits = _between(precision, 1, 100)
    scientific = _rounded(x, f".{digits - 1}e")
    power = int(scientific.partition("e")[2])
    return _rounded(x, f".{digits - 1 - power}f") if -7 < power < digits else scientific


@builtin("number#toLocaleString")
def _to_locale_string(x: float) -> str:
    """As in American English, whatever the locale."""
    if not isfinite(x):
        return number_text(x).replace("Infinity", "∞")
    return _rounded(repr(x), ",.3f").rstrip("0").removesuffix(".")


@builtin("number#toString")
def _to_string(x: float, radix: Value = None) -> str:
    if radix == 16.0 and x.is_integer():
        return f"{int(x):x}"
    base = 10 if radix is None else _between(radix, 2, 36)
    if base == 10 or not isfinite(x):
        return number_text(x)
    numerator, denominator = abs(x).as_integer_ratio()
    places, whole = -1, -1
    while whole < 0 or whole / base**places != abs(x):  # The fewest digits that read back.
        places += 1
        whole = (2 * numerator * base**places + denominator) // (2 * denominator)
    digits = ""
    while whole or len(digits) <= places:
        whole, digit = divmod(whole, base)
        digits = _DIGITS[digit] + digits
    point = len(digits) - places
    return "-" * (x < 0) + f"{digits[:point]}.{digits[point:]}".removesuffix(".")
