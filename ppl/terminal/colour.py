"""Colour for single lines, which is not worth the time that rich takes to load."""

import os
from typing import Literal, TextIO

_CODES = {"error": "1;31", "warning": "1;33", "help": "1;36", "quiet": "2", "strong": "1"}


def paint(
    text: str, role: Literal["error", "warning", "help", "quiet", "strong"], stream: TextIO
) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not stream.isatty():
        return text
    return f"\x1b[{_CODES[role]}m{text}\x1b[0m"
