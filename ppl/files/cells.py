"""What the cells of a column mean: numbers in either notation, booleans, text, or nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse
from math import isfinite

from ppl.interpreter.values import Value

_EMPTY = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
_BOOLEANS = {"true": True, "false": False}
_SPACES = " \u00a0\u202f\u2009'’"  # Between groups of digits.


def _notation(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?)")


# For each decimal mark, how a number looks, and how to make it one that Python reads.
_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_AS_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACES),
    ",": str.maketrans("−,", "-.", "." + _SPACES),
}


def is_number(cell: str) -> bool:
    return any(notation.fullmatch(cell.strip()) for notation in _NOTATIONS.values())


def is_label(cell: str) -> bool:
    """Whether the cell could only be text."""
    cell = cell.strip()
    return not (cell in _EMPTY or cell.lower() in _BOOLEANS or is_number(cell))


class Cells:
    """One column's text. `marks` are the decimal marks under which all of it is numbers.

    If the `whole` column has been read as numbers already, the texts are only its first cells.
    """

    def __init__(self, texts: Sequence[str], whole: list[float] | None = None) -> None:
        self.whole = whole
        self.texts = texts
        self.filled = texts  # Those that are not empty; distinct too, unless they are `numbers`.
        self.numbers = _plain_numbers(texts)
        if self.numbers is None:
            self.filled = list(filterfalse(_EMPTY.__contains__, texts))
            self.numbers = _plain_numbers(self.filled)
        if self.numbers is None:
            self.filled = [text for text in dict.fromkeys(texts) if text.strip() not in _EMPTY]
        self.marks = [mark for mark in _NOTATIONS if self._fits(mark)]

    def _fits(self, mark: str) -> bool:
        if self.numbers is not None and (mark == "." or "." not in "".join(self.filled)):
            return True
        return all(map(_NOTATIONS[mark].fullmatch, map(str.strip, self.filled)))

    def ambiguity(self) -> str | None:
        """A cell such as `1,234`, if nothing in the column says what its mark means."""
        if len(self.marks) < 2 or not re.search("[.,]", "".join(self.filled)):
            return None
        return next(text for text in self.filled if "." in text or "," in text)

    def stray(self) -> str | None:
        """A cell that keeps a column of mostly numbers from being read as numbers."""
        sample = self.filled[:200]
        if self.marks or 2 * sum(map(is_number, sample)) < len(sample):
            return None
        mark = max(_NOTATIONS, key=lambda m: sum(bool(_NOTATIONS[m].fullmatch(t)) for t in sample))
        return next(t for t in self.filled if not _NOTATIONS[mark].fullmatch(t.strip()))

    def values(self, mark: str) -> list[Value]:
        """The value of each cell, None if it is empty. `mark` settles an ambiguity."""
        mark = mark if mark in self.marks else "".join(self.marks)
        if self.numbers is not None and len(self.numbers) == len(self.texts):
            return self.whole or self.numbers
        if self.numbers is not None:
            numbers = iter(self.numbers)
            return [None if text in _EMPTY else next(numbers) for text in self.texts]
        meanings: dict[str, Value]
        if mark:
            meanings = {text: float(text.translate(_AS_PYTHON[mark])) for text in self.filled}
        elif all(text.strip().lower() in _BOOLEANS for text in self.filled):
            meanings = {text: _BOOLEANS[text.strip().lower()] for text in self.filled}
        else:
            meanings = {text: text.strip() for text in self.filled}
        return list(map(meanings.get, self.texts))


def _plain_numbers(texts: Sequence[str]) -> list[float] | None:
    """The quick way, for clean numbers. Python also reads `nan` and `1_000`, which are not."""
    with suppress(ValueError):
        numbers = list(map(float, texts))
        if isfinite(sum(numbers)) and "_" not in "".join(texts):
            return numbers
    return None
