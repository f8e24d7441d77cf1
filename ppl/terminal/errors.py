"""Errors as the user sees them: the place, the cause, the line, and a remedy."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TextIO

from ppl.errors import Error, Span, own_fault
from ppl.posterior.text import inert
from ppl.terminal.colour import paint

_WIDTH = 100  # A longer line of source is cut to the part around the fault.


def report(problem: Exception) -> None:
    """Write any exception to standard error. `PPL_DEBUG=1` adds Python's traceback."""
    with suppress(OSError):
        sys.stdout.flush()
    if os.environ.get("PPL_DEBUG"):
        from traceback import print_exception

        print_exception(problem)
    with suppress(OSError):
        print(describe(_as_error(problem), sys.stderr), file=sys.stderr, flush=True)


def _as_error(problem: Exception) -> Error:
    if isinstance(problem, Error):
        return problem
    if isinstance(problem, OSError):
        return Error(problem.strerror or str(problem))
    if isinstance(problem, MemoryError):
        return Error("the program ran out of memory")
    if isinstance(problem, RecursionError):
        return Error("the result is nested too deeply to show")
    return own_fault(problem)


def describe(error: Error, stream: TextIO) -> str:
    place = f"{error.at}:" if error.at else "ppl:"
    label = f" ({error.label})" if error.label and not error.at else ""
    lines = [f"{inert(place)} {paint('error:', 'error', stream)} {inert(error.message + label)}"]
    if error.at:
        lines += _excerpt(error.at, error.label or "", stream)
    for call in error.calls:
        text = " ".join(call.text[:200].split())
        text = text if len(text) <= 50 else text[:49] + "…"
        lines.append(paint(inert(f"  called from {call}: {text}"), "quiet", stream))
    if error.help:
        lines.append(f"  {paint('help:', 'help', stream)} {inert(error.help)}")
    return "\n".join(lines)


def _excerpt(span: Span, label: str, stream: TextIO) -> list[str]:
    from rich.cells import cell_len

    text = span.source.text
    start = min(span.start, len(text))
    before = text[text.rfind("\n", 0, start) + 1 : start]
    rest = text[start : start + _WIDTH + 1].partition("\n")[0].rstrip("\r")
    if len(before) + len(rest) > _WIDTH:
        before = "…" + before[-40:] if len(before) > 41 else before
        room = _WIDTH - len(before)
        rest = rest if len(rest) <= room else rest[: room - 1] + "…"
    before, marked, rest = (
        inert(part).replace("\t", "    ") for part in (before, rest[: span.end - start], rest)
    )
    number = str(span.line)
    marker = f"{'^' * max(1, cell_len(marked))} {inert(label)}".rstrip()
    return [
        f"  {number} | {before}{rest}",
        f"  {' ' * len(number)} | {' ' * cell_len(before)}{paint(marker, 'error', stream)}",
    ]
