"""`JSON.stringify` and `JSON.parse`."""

from __future__ import annotations

import re
from functools import lru_cache
from math import isfinite
from typing import Any, NoReturn

from ppl.errors import Error
from ppl.interpreter.builtins import builtin, define
from ppl.interpreter.convert import joined, number_text, to_string
from ppl.interpreter.values import NULL, Foreign, Namespace, Value, entries, is_array, is_function
from ppl.library.arguments import integer

_ESCAPES = {
    **{code: f"\\u{code:04x}" for code in range(32)},
    **{ord(raw): "\\" + letter for raw, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)},
}


@lru_cache(maxsize=1024)
def _quote(text: str) -> str:
    escaped = text.translate(_ESCAPES)
    if not escaped.isascii():
        escaped = re.sub("[\ud800-\udfff]", lambda half: f"\\u{ord(half[0]):04x}", escaped)
    return f'"{escaped}"'


@builtin("$stringify")
def stringify(value: Value, keys: Value = None, space: Value = None) -> str | None:
    """The JSON text, or undefined if there is none. An array of `keys` selects fields."""
    gap = " " * min(10, integer(space)) if type(space) is float else ""
    gap = space[:10] if type(space) is str else gap
    chosen = list(dict.fromkeys(map(to_string, keys))) if is_array(keys) else None
    colon = ": " if gap else ":"
    enclosing: set[int] = set()

    def write(value: Value, margin: str) -> str | None:
        if type(value) is float:
            return number_text(value) if isfinite(value) else "null"
        if type(value) is str:
            return _quote(value)
        if value is None or is_function(value):
            return None
        if isinstance(value, Foreign):
            return write(value.to_json(), margin)
        if not is_array(value) and not isinstance(value, dict):
            return to_string(value)
        if id(value) in enclosing:
            raise Error("a value that contains itself cannot be written as JSON")
        enclosing.add(id(value))
        inner = margin + gap
        if isinstance(value, dict):
            pairs = entries(value) if chosen is None else [(k, value.get(k)) for k in chosen]
            texts = [(key, write(item, inner)) for key, item in pairs]
            brackets, parts = "{}", [_quote(key) + colon + text for key, text in texts if text]
        else:
            brackets, parts = "[]", [write(item, inner) or "null" for item in value]
        enclosing.remove(id(value))
        body = inner + joined(parts, "," + inner) + margin if parts else ""
        return brackets[0] + body + brackets[1]

    return write(value, "\n" if gap else "")


@builtin("$parse")
def parse(text: Value) -> Value:
    import json

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"`{constant}` is not allowed")

    try:
        return _with_nulls(json.loads(to_string(text), parse_int=float, parse_constant=refuse))
    except ValueError as problem:
        raise Error(f"this text is not JSON: {problem}") from None


def _with_nulls(parsed: Any) -> Value:
    if type(parsed) is list:
        return [_with_nulls(item) for item in parsed]
    if type(parsed) is dict:
        return {key: _with_nulls(item) for key, item in parsed.items()}
    return NULL if parsed is None else parsed


define("JSON", Namespace("JSON"))
