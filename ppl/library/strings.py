"""`String`, and the methods of strings. A string is a sequence of Unicode code points."""

from __future__ import annotations

from collections.abc import Callable
from math import nan
from sys import maxunicode

from ppl import limits
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import joined, to_int32, to_number, to_string
from ppl.interpreter.values import Foreign, Value
from ppl.library.arguments import array_length, bounds, expected, integer

WHITESPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)


def is_regex(value: Value) -> bool:
    return isinstance(value, Foreign) and value.kind == "regex"


def _within(text: str, position: Value, default: int = 0) -> int:
    return min(max(integer(position, default), 0), len(text))


builtin("String")(lambda *values: to_string(values[0]) if values else "")


@builtin("String.fromCharCode")
def _from_char_code(*codes: Value) -> str:
    units = "".join(chr(to_int32(code) % 2**16) for code in codes)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


@builtin("String.fromCodePoint")
def _from_code_point(*codes: Value) -> str:
    for code in codes:
        if to_number(code) != integer(code) or not 0 <= integer(code) <= maxunicode:
            raise expected("a Unicode code point", code)
    return "".join(chr(integer(code)) for code in codes)


builtin("string#toLowerCase", "string#toLocaleLowerCase")(lambda text: text.lower())
builtin("string#toUpperCase", "string#toLocaleUpperCase")(lambda text: text.upper())
builtin("string#trim")(lambda text: text.strip(WHITESPACE))
builtin("string#trimStart", "string#trimLeft")(lambda text: text.lstrip(WHITESPACE))
builtin("string#trimEnd", "string#trimRight")(lambda text: text.rstrip(WHITESPACE))
builtin("string#concat")(lambda text, *others: joined([text, *map(to_string, others)]))


@builtin("string#charAt")
def _char_at(text: str, position: Value) -> str:
    return text[integer(position)] if 0 <= integer(position) < len(text) else ""


@builtin("string#codePointAt")
def _code_point_at(text: str, position: Value) -> float | None:
    return float(ord(character)) if (character := _char_at(text, position)) else None


@builtin("string#charCodeAt")
def _char_code_at(text: str, position: Value) -> float:
    code = _code_point_at(text, position)
    return nan if code is None else code


@builtin("string#slice")
def _slice(text: str, start: Value = None, stop: Value = None) -> str:
    return text[slice(*bounds(len(text), start, stop))]


@builtin("string#substring")
def _substring(text: str, start: Value = None, stop: Value = None) -> str:
    if stop is None and type(start) is float and 0.0 <= start <= len(text):
        return text[int(start) :]
    return text[slice(*sorted([_within(text, start), _within(text, stop, len(text))]))]


@builtin("string#substr")
def _substr(text: str, start: Value = None, length: Value = None) -> str:
    return _slice(text, start)[: _within(text, length, len(text))]


@builtin("string#indexOf")
def _index_of(text: str, part: Value, start: Value = None) -> float:
    return float(text.find(to_string(part), _within(text, start)))


@builtin("string#lastIndexOf")
def _last_index_of(text: str, part: Value, start: Value = None) -> float:
    part = to_string(part)
    return float(text.rfind(part, 0, _within(text, start, len(text)) + len(part)))


@builtin("string#includes")
def _includes(text: str, part: Value, start: Value = None) -> bool:
    return _index_of(text, part, start) >= 0


@builtin("string#startsWith")
def starts_with(text: str, part: Value, start: Value = None) -> bool:
    return text.startswith(to_string(part), _within(text, start))


@builtin("string#endsWith")
def ends_with(text: str, part: Value, stop: Value = None) -> bool:
    return text.endswith(to_string(part), 0, _within(text, stop, len(text)))


@builtin("string#repeat")
def repeated(text: str, count: Value) -> str:
    if integer(count) < 0:
        raise expected("a count of zero or more", count)
    limits.STRING.check(len(text) * integer(count), "this string")
    return text * integer(count)


def padding(length: int, filler: Value) -> str:
    unit = " " if filler is None else to_string(filler)
    return repeated(unit, float(length // len(unit) + 1))[:length] if unit and length > 0 else ""


@builtin("string#padStart")
def pad_start(text: str, length: Value, filler: Value = None) -> str:
    return padding(integer(length) - len(text), filler) + text


@builtin("string#padEnd")
def pad_end(text: str, length: Value, filler: Value = None) -> str:
    return text + padding(integer(length) - len(text), filler)


@builtin("string#split")
def split(text: str, separator: Value = None, limit: Value = None) -> list[Value]:
    parts: list[Value]
    if separator is None:
        parts = [text]
    elif is_regex(separator):
        parts = separator.split(text)
    else:
        mark = to_string(separator)
        array_length(text.count(mark))
        parts = text.split(mark) if mark else list(text)
    return parts if limit is None else parts[: to_int32(limit) % 2**32]


@builtin("string#normalize")
def _normalize(text: str, form: Value = None) -> str:
    from unicodedata import normalize

    if form not in (None, "NFC", "NFD", "NFKC", "NFKD"):
        raise expected("'NFC', 'NFD', 'NFKC' or 'NFKD'", form)
    return normalize(form or "NFC", text)


@builtin("string#localeCompare")
def _locale_compare(text: str, other: Value) -> float:
    """Compares by letter, then by accent, then with lower case first, whatever the locale."""
    from unicodedata import combining

    levels: list[Callable[[str], str]] = [
        lambda each: "".join(c for c in each.lower() if not combining(c)),
        str.lower,
        str.swapcase,
    ]
    a, b = ([key(_normalize(each, "NFD")) for key in levels] for each in (text, to_string(other)))
    return float((a > b) - (a < b))
