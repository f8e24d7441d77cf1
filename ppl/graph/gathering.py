"""Loops that only add to totals, whose turns can therefore be one loop over data."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from ppl.graph.contents import forced
from ppl.graph.merging import is_number
from ppl.graph.model import Finite
from ppl.graph.operating import operate
from ppl.graph.path import Path
from ppl.graph.postponed import Pending
from ppl.graph.rows import Mapped
from ppl.graph.texts import kinds_of
from ppl.interpreter.values import Value, is_array
from ppl.numeric.node import Node, Unstageable


def _gathers(path: Path, *starts: Value) -> bool:
    is_free = not path.has_addresses and path.row is None and path.script is None
    return is_free and all(map(is_number, starts))


def _sum(path: Path, start: Value, turns: Value, place: float) -> Value:
    if type(turns) is Mapped and type(term := operate(path, "get", [turns.item, place])) is Node:
        return operate(path, "+", [start, path.graph.total(term, turns.row)])
    return _turn_by_turn(path, "+", start, turns, place)


def _list(path: Path, start: Value, turns: Value, place: float) -> Value:
    if type(turns) is Mapped and not start:
        added = operate(path, "get", [turns.item, place])
        if is_array(added) and len(added) == 1:
            return Mapped(path.workspace, turns.row, added[0], is_column=False)
    return _turn_by_turn(path, "concat", start, turns, place)


def _turn_by_turn(path: Path, operator: str, start: Value, turns: Value, place: float) -> Value:
    if type(turns := forced(turns)) is Finite:
        return path.split(turns, lambda xs: [_turn_by_turn(path, operator, start, xs, place)])[0]
    parts = [operate(path, "get", [turn, place]) for turn in turns]
    if operator == "+" and any(kinds_of(part) & {str, Pending} for part in parts):
        raise Unstageable("this loop adds text to a number")
    return reduce(lambda total, part: operate(path, operator, [total, part]), parts, start)


BUILTINS: dict[str, Callable[..., Value]] = {"%gathers": _gathers, "%sum": _sum, "%list": _list}
