"""Loops over data, staged once with a symbolic row, and the long arrays that they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ppl.graph.contents import KNOWN, Lazy, forced
from ppl.graph.merging import Unreachable
from ppl.graph.model import Finite
from ppl.graph.path import Path, Workspace
from ppl.interpreter.locate import FAULTS
from ppl.interpreter.values import Column, Value, is_array
from ppl.numeric.node import Node, Term, Unstageable

LEAST_ROWS = 32  # A shorter loop is written out.


class OddRows(Unstageable):
    """Only the rows marked, such as those with an empty cell, keep a loop from being one."""

    def __init__(self, reason: str, rows: Sequence[float]) -> None:
        super().__init__(reason)
        self.rows = rows


class Mapped(Lazy):
    """The array whose item at `row` is `item`."""

    def __init__(self, workspace: Workspace, row: Node, item: Value, is_column: bool) -> None:
        kind = Column if is_column else list
        super().__init__(lambda: kind(self.at(float(i)) for i in range(row.size)))
        self.workspace = workspace
        self.row = row
        self.item = item
        self.is_column = is_column
        self._substitutions: dict[Node, Callable[[Sequence[Any]], list[Term]]] = {}

    def at(self, index: Term) -> Value:
        workspace = self.workspace

        def moved(part: Any) -> Value:
            if type(part) is Finite:
                outcomes = part.outcomes
                if workspace.contents.of(outcomes) is not KNOWN:
                    outcomes = [workspace.contents.replace(each, moved) for each in outcomes]
                return workspace.choose(moved(part.index), outcomes)
            if part.row is not self.row:
                return part
            if part not in self._substitutions:
                self._substitutions[part] = workspace.graph.substitution([part], [self.row])
            return self._substitutions[part]([index])[0]

        return workspace.contents.replace(self.item, moved)

    def get(self, key: Value) -> Value:
        """`self[key]`, or NotImplemented if that needs the whole array."""
        if type(key) is str and key == "length":
            return float(self.row.size)
        keys = key.outcomes if type(key) is Finite else [key]
        if not all(type(k) is float and k.is_integer() and 0 <= k < self.row.size for k in keys):
            return NotImplemented
        if type(key) is not Finite:
            return self.at(key)
        return self.at(self.workspace.graph.lookup(keys, [key.index], self.row.size))


def length_of(value: Value) -> int | None:
    return value.row.size if type(value) is Mapped else len(value) if is_array(value) else None


def is_column(value: Value) -> bool:
    return value.is_column if type(value) is Mapped else type(value) is Column


def over_rows(
    path: Path, body: Callable[..., Value], operands: Sequence[Value], is_column: bool = False
) -> Value:
    """The array of `body` over the operands, staged once; NotImplemented if it cannot be.

    The operands that are arrays are taken item by item, and the others whole.
    """
    lengths = {length_of(operand) for operand in operands} - {None}
    count = lengths.pop() if len(lengths) == 1 else None
    if count is None or count < LEAST_ROWS or path.workspace.is_within_row:
        return NotImplemented
    if path.row is not None:
        if count > path.row.size:
            raise Unstageable("the inner loop is the longer one")
        return NotImplemented
    places: Sequence[int] = range(count)
    while len(places) >= max(LEAST_ROWS, count // 8):
        try:
            with path.tentatively():
                if len(places) < count:
                    return _with_odd_rows(path, body, operands, places, count)
                return _as_one(path, body, operands, places, is_column)
        except OddRows as odd:
            # A watcher takes observations in the order of their rows.
            if len(odd.rows) != len(places) or "observe" in path.session.names:
                break
            places = [place for place, is_odd in zip(places, odd.rows, strict=True) if not is_odd]
        except (Unstageable, Unreachable, *FAULTS):
            break
    return NotImplemented


def _with_odd_rows(
    path: Path,
    body: Callable[..., Value],
    operands: Sequence[Value],
    usual: Sequence[int],
    count: int,
) -> Value:
    """The usual rows as one loop, and the others written out after it."""
    store, loop = path.store, _as_one(path, body, operands, usual, False)
    odd = {
        place: body(*[_item(operand, place) for operand in operands])
        for place in sorted(set(range(count)).difference(usual))
    }
    if path.store is not store:
        raise Unstageable("the rows are not independent")

    def spell_out() -> Value:
        items = iter(forced(loop))
        return [odd[place] if place in odd else next(items) for place in range(count)]

    return Lazy(spell_out) if type(loop) is Mapped else spell_out()


def _as_one(
    path: Path,
    body: Callable[..., Value],
    operands: Sequence[Value],
    places: Sequence[int],
    is_column: bool,
) -> Value:
    workspace, store, count = path.workspace, path.store, len(places)
    row = path.row = path.graph.row(count)
    try:
        items = [_items(workspace, operand, row, places) for operand in operands]
        item = workspace.contents.spelt_out(body(*items))
    finally:
        path.row = None
    summary = workspace.contents.of(item)
    if path.store is not store or summary.is_opaque:
        raise Unstageable("the rows are not independent")
    kind = Column if is_column else list
    item = workspace.contents.blurred_throughout(item)  # Each row may have made its own.
    if summary is KNOWN:
        return kind([item] * count)
    if (
        type(item) is Finite
        and item.index is row
        and workspace.contents.inside(item.outcomes) is KNOWN
    ):
        return kind(item.outcomes)
    return Mapped(workspace, row, item, is_column)


def _items(workspace: Workspace, operand: Value, row: Node, places: Sequence[int]) -> Value:
    """The operand's item at `places[row]`."""
    is_whole = len(places) == length_of(operand)
    if type(operand) is Mapped:
        return operand.at(
            row if is_whole else workspace.graph.lookup(places, [row], operand.row.size)
        )
    if not is_array(operand):
        return operand
    return workspace.choose(row, list(operand) if is_whole else [operand[k] for k in places])


def _item(operand: Value, place: int) -> Value:
    if type(operand) is Mapped:
        return operand.at(float(place))
    return operand[place] if is_array(operand) else operand
