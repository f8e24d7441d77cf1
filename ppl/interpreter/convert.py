"""JavaScript's conversions between types, and values as they appear in messages."""

from __future__ import annotations

import re
from functools import lru_cache
from math import inf, isfinite, nan
from types import FunctionType

from ppl import limits
from ppl.errors import Error
from ppl.interpreter.values import NULL, Column, Foreign, Missing, Value, entries, is_array
from ppl.numeric.node import Symbolic, Unstageable

_DECIMAL = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|Infinity)"
_RADIX = r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)"


def truthy(value: Value) -> bool:
    kind = type(value)
    if kind is bool or kind is str:
        return bool(value)
    if kind is float:
        return bool(value) and value == value
    if kind is dict or kind is list:
        return True
    if kind is Column and not all(map(truthy, value)):
        raise Error(
            "this tests a whole column of data, which is neither true nor false",
            help="test each row, as in `map(x => x > 0 ? a : b, data.x)`, or use `all` or `any`",
        )
    _require_known(value)
    return value is not None and value is not NULL


def to_number(value: Value) -> float:
    if type(value) is float or type(value) is bool:
        return float(value)
    if value is None:
        return nan
    if value is NULL:
        return 0.0
    return _read_number(to_string(value))


@lru_cache(maxsize=1024)
def _read_number(text: str) -> float:
    text = text.strip()
    if re.fullmatch(_DECIMAL, text):
        return float(text)
    if re.fullmatch(_RADIX, text):
        whole = int(text, 0)
        return float(whole) if whole.bit_length() < 1024 else inf
    return nan if text else 0.0


def to_int32(value: Value) -> int:
    number = to_number(value)
    return (int(number) + 2**31) % 2**32 - 2**31 if isfinite(number) else 0


def to_string(value: Value) -> str:
    if type(value) is str:
        return value
    if type(value) is float:
        return number_text(value)
    if type(value) is bool:
        return "true" if value else "false"
    if value is None:
        return "undefined"
    if value is NULL:
        return "null"
    if is_array(value):
        return joined(["" if v is None or v is NULL else to_string(v) for v in value], ",")
    if isinstance(value, Foreign):
        return value.to_text()
    _require_known(value)
    return "function" if type(value) is FunctionType else "[object Object]"


def joined(parts: list[str], separator: str = "") -> str:
    limits.STRING.check(sum(map(len, parts)) + len(separator) * len(parts), "this string")
    return separator.join(parts)


@lru_cache(maxsize=1024)
def number_text(number: float) -> str:
    """The shortest digits that read back as the number, laid out as JavaScript does."""
    if number.is_integer() and -1e15 < number < 1e15:
        return str(int(number))
    if not isfinite(number):
        return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"
    mantissa, _, exponent = repr(number).partition("e")
    if not exponent:
        return mantissa.removesuffix(".0")
    power = int(exponent)
    if not -7 < power < 21:
        return f"{mantissa}e{power:+d}"
    sign, digits = "-" * (number < 0), mantissa.lstrip("-").replace(".", "")
    return sign + (digits.ljust(power + 1, "0") if power > 0 else f"0.{'0' * (-power - 1)}{digits}")


def type_name(value: Value) -> str:
    """What `typeof` gives."""
    if name := _TYPE_NAMES.get(type(value)):
        return name
    _require_known(value)
    return "object"


_TYPE_NAMES: dict[type, str] = {
    float: "number",
    bool: "boolean",
    str: "string",
    type(None): "undefined",
    FunctionType: "function",
}


def show(value: Value, width: int = 60) -> str:
    """The value as it would be written in a program, cut to about `width` for a message."""
    if type(value) is str:
        text = repr(value[:width])
    elif is_array(value):
        text = _show_items("[]", [("", item) for item in value[:width]], width)
    elif isinstance(value, dict):
        text = _show_items("{}", [(f"{key}: ", item) for key, item in entries(value)], width)
    elif isinstance(value, Missing):
        text = "an empty cell"
    elif isinstance(value, Symbolic):
        text = "a random value"
    else:
        text = "a function" if type(value) is FunctionType else to_string(value)
    return text if len(text) <= max(width, 24) else text[: max(width, 24) - 1] + "…"


def _show_items(brackets: str, items: list[tuple[str, Value]], width: int) -> str:
    shown: list[str] = []
    for label, item in items:
        if width < 5:
            shown.append("…")
            break
        shown.append(label + show(item, width - 4))
        width -= len(shown[-1]) + 2
    return brackets[0] + ", ".join(shown) + brackets[1]


def _require_known(value: Value) -> None:
    if type(value) is Missing:
        raise value.error()
    if isinstance(value, Symbolic):
        raise Unstageable("this needs the value of a random choice")
