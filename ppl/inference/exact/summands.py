"""Takes a term apart into a sum of terms, which may each depend on fewer choices."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import isfinite

from ppl.graph.builder import Builder, column, split_by_row
from ppl.numeric import ops
from ppl.numeric.node import Node, Term

# Entries that differ by this part of the largest differ only by rounding.
_ROUNDING = 1e-14


def summands(graph: Builder, term: Term, breadth: Callable[[Term], float]) -> list[Term]:
    """Terms that add up to this one; none if that would narrow nothing.

    `breadth` counts the choices that a term depends on, or is infinite if they are very many.
    """
    if type(term) is not Node or term.size:
        return []

    def narrower(part: Term) -> bool:
        return not isfinite(breadth(term)) or breadth(part) < breadth(term)

    def inside(place: int) -> list[Term]:
        before, after = operands[:place], operands[place + 1 :]
        parts = summands(graph, operands[place], breadth)
        return [graph.rebuild(term, (*before, part, *after)) for part in parts]

    kind, operands = term.kind, term.operands
    if kind in ("add", "add_all") and any(map(narrower, operands)):
        return list(operands)
    if kind == "subtract" and any(map(narrower, operands)):
        return [operands[0], ops.negate(operands[1])]
    if kind == "negate" or (kind == "divide" and _is_scale(operands[1], breadth)):
        return inside(0)
    if kind == "multiply":
        for place in (0, 1):
            if _is_scale(operands[1 - place], breadth):
                return inside(place)
    if kind == "where" and 0.0 in operands[1:]:
        return inside(1 if operands[2] == 0.0 else 2)
    if kind == "lookup":
        return _separated(graph, term)
    if kind == "total":
        rows = _rows(graph, term)
        first = next(rows)
        return [first, *rows] if narrower(first) else []
    return []


def _is_scale(term: Term, breadth: Callable[[Term], float]) -> bool:
    return breadth(term) == 0 if isinstance(term, Node) else isfinite(term) and term != 0


def _separated(graph: Builder, lookup: Node) -> list[Term]:
    """A table that is a sum of smaller ones, as that of `factor(0.3 * sum(spins))` is."""
    table, indexes = lookup.data, lookup.operands
    if len(indexes) == 1 and indexes[0].kind == "lookup":
        table, indexes = table[ops.positions(indexes[0].data, len(table))], indexes[0].operands
    if len(indexes) < 2 or not isfinite(scale := float(abs(table).max())):
        return []
    for axis, index in enumerate(indexes):
        rest = table.take([0], axis)
        change = table - rest
        own = change[tuple(slice(None) if other is index else slice(1) for other in indexes)]
        if abs(change - own).max() <= _ROUNDING * min(scale, 1e3):
            others = indexes[:axis] + indexes[axis + 1 :]
            return [graph.lookup(rest.squeeze(axis), others), graph.lookup(own.ravel(), [index])]
    return []


def _rows(graph: Builder, total: Node) -> Iterator[Term]:
    """The term of each row of a total."""
    row = total.data
    inside, _ = split_by_row(total.operands)
    # Rebuilding `z[i]` for every row would take time quadratic in the length of `z`.
    picks = {
        node: ops.positions(places, len(node.operands) - 1)
        for node in inside
        if node.kind == "select" and (places := column(node.operands[0])) is not None
    }
    for number in range(row.size):
        new: dict[Term, Term] = {row: float(number)}
        for node in inside:
            if node in picks:
                option = node.operands[1 + picks[node][number]]
                new[node] = new.get(option, option)
            elif node is not row:
                new[node] = graph.rebuild(node, [new.get(old, old) for old in node.operands])
        yield new[total.operands[0]]
