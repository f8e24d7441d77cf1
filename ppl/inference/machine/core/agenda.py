"""The branches that wait, in the orders of `exact/agenda.py`."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.heap import copy, new
from ppl.inference.machine.core.state import Machine
from ppl.inference.machine.core.words import INNER, Cell, Word, cell_of, word_of
from ppl.native.subset.primitives import own_fields, rest

DEPTH_FIRST, BREADTH_FIRST, LIKELY_FIRST = range(3)


class Branch(Cell):
    log_weight: float
    value: Word
    paused: Word
    depth: int  # The choices on the way to it that had several outcomes.


class Agenda(Cell):
    order: int
    branches: Word
    start: int
    stop: int


def new_agenda(m: Machine, order: int) -> Word:
    agenda = cast(Agenda, new(m, INNER, 0, own_fields(Agenda)))
    agenda.order, agenda.branches, agenda.start, agenda.stop = order, _cleared(m, 4), 0, 0
    return word_of(agenda)


def _cleared(m: Machine, count: int) -> Word:
    cell = new(m, INNER, 0, count)
    for k in range(count):
        cell.items[k] = 0
    return word_of(cell)


def _weight(word: Word) -> float:
    return cast(Branch, cell_of(word)).log_weight


def push(m: Machine, agenda: Agenda, branch: Branch) -> None:
    if agenda.stop == cell_of(agenda.branches).count:
        waiting = rest(cell_of(agenda.branches).items, agenda.start)
        count = agenda.stop - agenda.start
        agenda.branches, agenda.start, agenda.stop = _cleared(m, 2 * count + 4), 0, count
        copy(waiting, cell_of(agenda.branches).items, count)
    items, hole = cell_of(agenda.branches).items, agenda.stop
    while (
        agenda.order == LIKELY_FIRST
        and hole
        and _weight(items[(hole - 1) >> 1]) < branch.log_weight
    ):
        items[hole], hole = items[(hole - 1) >> 1], (hole - 1) >> 1
    items[hole], agenda.stop = word_of(branch), agenda.stop + 1


def pop(agenda: Agenda) -> Branch:
    items = cell_of(agenda.branches).items
    if agenda.order == BREADTH_FIRST:
        first, items[agenda.start] = items[agenda.start], 0
        agenda.start += 1
        return cast(Branch, cell_of(first))
    agenda.stop = count = agenda.stop - 1
    best, last, items[count] = items[0], items[count], 0
    if agenda.order == DEPTH_FIRST or count == 0:
        return cast(Branch, cell_of(last))
    hole = 0
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        child += child + 1 < count and _weight(items[child + 1]) >= _weight(items[child])
        if _weight(items[child]) < _weight(last):
            break
        items[hole], hole = items[child], child
    items[hole] = last
    return cast(Branch, cell_of(best))
