"""Places where a program runs, but cannot mean what it says about its data."""

from __future__ import annotations

from collections.abc import Iterator

from ppl.interpreter.values import Column, Record, Value
from ppl.syntax.core import Program

_SHOWN = 5


def mismatches(program: Program, data: Value) -> Iterator[str]:
    """A warning for each draw that was meant as an observation, and each label that no row has."""
    columns = data if type(data) is Record else {}
    for name in program.unread_draws:
        if name.text in columns:
            advice = f"to condition on it, write `observe(distribution, data.{name.text})`"
            yield f"{name}: `~` draws a new `{name.text}`, and ignores the data; {advice}"
    for field, label, place in program.comparisons:
        column = columns.get(field)
        labels = [x for x in column if type(x) is str] if type(column) is Column else []
        if labels and label not in labels:
            known = list(dict.fromkeys(labels))
            shown = ", ".join(map(repr, known[:_SHOWN])) + ", ..." * (len(known) > _SHOWN)
            yield f"{place}: no row has this as its `{field}`; the column holds {shown}"
