"""Finds the variables that a loop only adds to, or only pushes on to, and never looks at."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ppl.syntax.scopes import Binding
from ppl.syntax.tree import Node, descendants

SUM, LIST = "sum", "list"


def totals_in(loop: Node, changed: Iterable[Binding]) -> dict[Binding, str] | None:
    """Whether each is a SUM or a LIST; None unless all of them are one or the other."""
    mentions: Counter[Binding] = Counter()
    additions: Counter[tuple[Binding, str]] = Counter()
    for node in descendants(loop):
        if node.kind == "name":
            mentions[node.note] += 1
        elif node.kind == "evaluate":
            additions.update(_additions(node.parts[0]))
    kinds = {
        binding: kind for (binding, kind), count in additions.items() if count == mentions[binding]
    }
    return {each: kinds[each] for each in changed} if set(changed) <= kinds.keys() else None


def _additions(value: Node) -> list[tuple[Binding, str]]:
    """One entry for each mention of a name that only serves to add to it."""
    if value.kind == "call" and value.note and value.note.grows:
        return [(value.note, LIST)]
    if value.kind not in ("update", "assign") or (target := value.parts[0]).kind != "name":
        return []
    if value.kind == "update":
        return [(target.note, SUM)] if value.parts[1] in ("+", "-", "++", "--") else []
    first = value.parts[1]
    while first.kind == "binary" and first.parts[0] in ("+", "-"):
        first = first.parts[1]
    return [(target.note, SUM)] * 2 if first.kind == "name" and first.note is target.note else []
