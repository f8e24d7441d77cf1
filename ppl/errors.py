"""Places in a source text, and the one exception that a wrong program raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Source:
    """A named text. Errors in an `internal` one are reported at the user's call into it."""

    __slots__ = ("built_ins", "internal", "name", "text")

    def __init__(self, name: str, text: str, internal: bool = False) -> None:
        self.name = name
        self.text = text
        self.internal = internal
        self.built_ins: set[str] = set()  # Those that no later entry at the prompt hides from it.


class Span(NamedTuple):
    """The characters `source.text[start:end]`. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class Error(Exception):
    """The program or its data is wrong, or a limit was passed.

    A built-in leaves `at` out, and the interpreter fills in the call. With `argument` it
    points at that argument of the call instead. `label` is written under the place.
    """

    def __init__(
        self,
        message: str,
        *,
        at: Span | None = None,
        label: str | None = None,
        help: str | None = None,
        argument: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.at = at
        self.label = label
        self.help = help
        self.argument = argument
        self.calls: list[Span] = []  # The user's calls that led here, innermost first.

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else ""
        label = f" ({self.label})" if self.label else ""
        advice = f"\nhelp: {self.help}" if self.help else ""
        return f"{place}{self.message}{label}{advice}"


def own_fault(problem: BaseException) -> Error:
    """The error for an exception that no step of the program accounts for."""
    error = Error(
        f"ppl itself failed ({type(problem).__name__}: {problem})",
        help="please report this, with the output of a run under PPL_DEBUG=1",
    )
    error.__cause__ = problem
    return error


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Offer the nearest known spelling, if one is close. Short names must be closer."""
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in sorted(known)}
    cutoff = 0.8 if len(name) < 4 else 0.7
    nearest = get_close_matches(name.lower(), spellings, n=1, cutoff=cutoff)
    return f"did you mean `{spellings[nearest[0]]}`?" if nearest else None
