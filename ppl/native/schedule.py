"""Orders tasks into steps, each a loop over pieces of one shape, and gives every result a slot.

The task with the longest chain still waiting on it goes first, together with all that are ready
and have its shape. So a recurrence runs through before the work that hangs off it, which then
makes one long loop.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np

from ppl.graph.builder import column
from ppl.native.templates import Piece, Shape, Task
from ppl.numeric import ops
from ppl.numeric.node import Node, Term

_FEWEST_LANES = 4  # Fewer pieces than this are quicker one at a time.


class Step(NamedTuple):
    """A loop over the rows of `operands`, which hold the value of a constant or a node's slot.

    The results are added to slot `out`, or stored from there on. With a `width` of 1, a row may
    use the results of those before it.
    """

    shape: Shape
    width: int
    adds: bool
    out: int
    operands: Any


class Schedule:
    """The variables have the first slots, and the last task has the last."""

    def __init__(self, tasks: list[Task], variables: Sequence[Node], width: int) -> None:
        self.width = width
        self.slots: dict[Term, int] = {variable: slot for slot, variable in enumerate(variables)}
        self.size = len(variables)
        self.steps: list[Step] = []
        for group in _groups(tasks):
            if group[0].adds:
                self._add(group[0])
            else:
                self._store(group)

    def _width(self, count: int) -> int:
        return self.width if count >= _FEWEST_LANES else 1

    def _row(self, piece: Piece) -> list[Any]:
        return [self.slots[x] if type(x) is Node else x for x in piece.operands]

    def _store(self, tasks: list[Task]) -> None:
        shape, width = tasks[0].pieces[0].shape, self._width(len(tasks))
        rows = [self._row(task.pieces[0]) for task in tasks]
        last = self.steps[-1] if self.steps else None
        if last and width == last.width == 1 and not last.adds and last.shape == shape:
            last.operands.extend(rows)
        else:
            self.steps.append(Step(shape, width, False, self.size, rows))
        for slot, task in enumerate(tasks, self.size):
            self.slots[task.node] = slot
        self.size += len(tasks) + -len(tasks) % width

    def _add(self, task: Task) -> None:
        loops: dict[Shape, Any] = defaultdict(list)
        if task.node.kind == "total":
            shape, operands = task.pieces[0]
            loops[shape] = np.empty((task.node.data.size, len(operands)), order="F")
            for place, operand in enumerate(operands):
                loops[shape][:, place] = self._column(operand)
        else:
            for piece in task.pieces:
                loops[piece.shape].append(self._row(piece))
        for shape, rows in loops.items():
            self.steps.append(Step(shape, self._width(len(rows)), True, self.size, rows))
        self.slots[task.node] = self.size
        self.size += 1

    def _column(self, operand: Term) -> Any:
        if type(operand) is not Node:
            return operand
        if operand.row is None:
            return self.slots[operand]
        if operand.kind != "select":
            return column(operand)
        index, *options = operand.operands
        return ops.select(column(index), [self.slots[option] for option in options])


def _needs(task: Task) -> Iterator[Term]:
    for piece in task.pieces:
        for operand in piece.operands:
            if type(operand) is Node:
                yield from operand.operands if operand.kind == "select" else (operand,)


def _groups(tasks: list[Task]) -> Iterator[list[Task]]:
    """Tasks that can run together, in an order that can be run. One that adds is alone."""
    numbers: dict[Term, int] = {task.node: number for number, task in enumerate(tasks)}
    waiting = [0] * len(tasks)
    heights = [0] * len(tasks)
    followers: list[list[int]] = [[] for _ in tasks]
    for number in reversed(range(len(tasks))):
        needed = {numbers[node] for node in _needs(tasks[number]) if node in numbers}
        waiting[number] = len(needed)
        for other in needed:
            followers[other].append(number)
            heights[other] = max(heights[other], heights[number] + 1)

    kinds: dict[Shape | int, int] = {}
    kind_of = [
        kinds.setdefault(number if task.adds else task.pieces[0].shape, len(kinds))
        for number, task in enumerate(tasks)
    ]
    ready: dict[int, list[int]] = defaultdict(list)
    queue: list[tuple[int, int]] = []

    def release(number: int) -> None:
        ready[kind_of[number]].append(number)
        heappush(queue, (-heights[number], number))

    for number, count in enumerate(waiting):
        if not count:
            release(number)
    done: set[int] = set()
    while queue:
        _, first = heappop(queue)
        if first in done:
            continue
        group = sorted(ready.pop(kind_of[first]))
        done.update(group)
        yield [tasks[number] for number in group]
        for number in group:
            for follower in followers[number]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    release(follower)
