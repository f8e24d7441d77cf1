"""The values that numbers and strings are written to mean."""

from __future__ import annotations

import re
from math import inf
from typing import Any

from ppl.errors import Error, Span

_ESCAPE = r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]+)\}|([0-3]?[0-7]{1,2})|(.))"
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "\n": ""}


def number(span: Span) -> float:
    text = span.text
    try:
        if text[0] == "0" and text[1:2].lower() in ("x", "o", "b"):
            return float(int(text, 0))
        is_old_octal = text[0] == "0" and not text.strip("01234567")
        return float(int(text, 8) if is_old_octal else text)
    except OverflowError:
        return inf
    except ValueError:
        raise Error("this is not a number", at=span) from None


def numbers(text: str) -> list[Any] | None:
    """A row or a table of plain numbers, or None if the parser must look closer, as at `[1-2]`."""
    if re.search(r"0[0-9](?<![0-9.]..)(?<![eE][-+]..)", text):  # Perhaps octal.
        return None
    try:
        if text.count("[") == 1:
            return _row(text[1:-1])
        return [_row(piece.partition("]")[0]) for piece in text.split("[")[2:]]
    except ValueError:
        return None


def _row(text: str) -> list[float]:
    return list(map(float, text.rstrip().removesuffix(",").split(",")))


def string(body: str, span: Span) -> str:
    """The text between two quotes, with its escapes replaced."""

    def unescape(match: re.Match[str]) -> str:
        *hexadecimal, octal, other = match.groups("")
        code = -1 if other else int(octal, 8) if octal else int("".join(hexadecimal), 16)
        if other in ("x", "u") or code > 0x10FFFF:
            raise Error(
                f"this string has a `\\{match[0][1]}` that is not followed by a character's code",
                at=span,
                help="a backslash itself is written `\\\\`",
            )
        return _ESCAPED.get(other, other) if other else chr(code)

    body = body.replace("\r\n", "\n")
    if "\\" not in body:
        return body
    text = re.sub(_ESCAPE, unescape, body, flags=re.DOTALL)
    # JavaScript writes a character past U+FFFF as two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
