"""Colour, where the stream is a terminal that wants it."""

import os
from typing import Literal, TextIO

Role = Literal["error", "warning", "help", "quiet", "strong"]
Style = Role | Literal["red", "green", "yellow", "blue", "magenta", "cyan"]

_CODES = {"error": "1;31", "warning": "1;33", "help": "1;36", "quiet": "2", "strong": "1"}
_CODES |= {"red": "31", "green": "32", "yellow": "33", "blue": "34", "magenta": "35", "cyan": "36"}


def paint(text: str, style: Style | None, stream: TextIO) -> str:
    if not (text and style and stream.isatty()):
        return text
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"
