"""Lays a schedule out as the arrays that the machine code reads.

Going forward, each step stores its results and their partial derivatives by its operands. Going
backward needs no more code than one loop: a slot's adjoint is the sum, over its edges, of a later
slot's adjoint times such a partial.
"""

from __future__ import annotations

from collections import defaultdict
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl.native.schedule import Schedule, Step
from ppl.native.templates import ACTIVE, CONSTANT, Shape, Tables

# How a loop finds an operand: written in the code; the same for a whole step; side by side in
# memory; or wherever each row's slot says.
LITERAL, UNIFORM, ADJACENT, SCATTERED = range(4)

# Only these constants are written in code, which so serves any data.
_LITERALS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, inf, -inf)

CACHE_LINE = 8  # In doubles.


class Operand(NamedTuple):
    source: int
    access: int
    finite: bool  # Known to be.
    literal: float


class Loop(NamedTuple):
    """All that the code of a step depends on."""

    code: tuple[tuple[Any, ...], ...]
    operands: tuple[Operand, ...]
    width: int
    adds: bool

    def sums_partial(self, operand: Operand) -> bool:
        """Whether one partial derivative serves all the rows of a step."""
        return self.adds and operand.access == UNIFORM


class Record(NamedTuple):
    """A step on the tape. The slot, or place among the constants, of each uniform operand follows.

    For each turn of its loop a step reads, operand by operand, the next `slots` (one for an
    adjacent operand) and `constants`, and writes the next `partials`.
    """

    loop: Any
    rows: Any
    out: Any
    slots: Any
    constants: Any
    partials: Any
    summed_partials: Any


class _Stream:
    """An array that is built from blocks, each starting on a cache line."""

    def __init__(self, dtype: type) -> None:
        self.dtype = dtype
        self.blocks: list[tuple[int, Any]] = []
        self.size = 0

    def reserve(self, size: int) -> int:
        start = self.size
        self.size += size + -size % CACHE_LINE
        return start

    def append(self, block: Any) -> int:
        self.blocks.append((self.reserve(block.size), block))
        return self.blocks[-1][0]

    def array(self) -> NDArray[Any]:
        whole = aligned(np.zeros(self.size + 2 * CACHE_LINE, self.dtype))
        for start, block in self.blocks:
            whole[start : start + block.size].reshape(block.shape)[...] = block
        return whole


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """The array from its first cache line on."""
    return array[-array.ctypes.data % (8 * CACHE_LINE) // array.itemsize :]


class Tape:
    """`edges` holds a later slot and a partial's place; those of slot `s` start at `starts[s]`."""

    def __init__(self, schedule: Schedule, tables: Tables) -> None:
        self.loops: list[Loop] = []
        self._slots = _Stream(np.int32)
        self._constants = _Stream(np.float64)
        self._partials = _Stream(np.float64)
        self._edges: list[Any] = [np.empty((3, 0), np.int32)]
        self._constants.append(np.concatenate([np.empty(0), *map(np.ravel, tables.arrays)]))

        alike: dict[tuple[Shape, int, bool], list[int]] = defaultdict(list)
        for number, step in enumerate(schedule.steps):
            alike[step.shape, step.width, step.adds].append(number)
        records: list[list[int]] = [[]] * len(schedule.steps)
        for numbers in alike.values():
            batch = _Batch([schedule.steps[number] for number in numbers])
            for number, record in zip(numbers, self._lay_out(batch).tolist(), strict=True):
                records[number] = record
        self.records = np.array([field for record in records for field in record] + [-1], np.int32)

        self.slots = self._slots.array()
        self.constants = self._constants.array()
        self.partials_size = self._partials.size
        edges = np.concatenate(self._edges, axis=1)
        self.edges = np.ascontiguousarray(edges[1:, np.argsort(edges[0], kind="stable")].T)
        counts = np.bincount(edges[0], minlength=schedule.size)
        self.starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        del self._slots, self._constants, self._edges

    def _lay_out(self, batch: _Batch) -> Any:
        """Appends what the batch's steps read, and gives their records."""
        loop, width = batch.loop, batch.loop.width
        slots, constants, uniforms = [], [], []
        for place, operand in enumerate(loop.operands):
            if operand.access == UNIFORM:
                values = batch.operands[place, batch.firsts]
                if operand.source == CONSTANT:
                    values = self._constants.append(values) + np.arange(len(values))
                uniforms.append(values)
            elif operand.access != LITERAL:
                turns = batch.operands[place, batch.padded]
                if operand.source == CONSTANT:
                    constants.append(turns)
                else:
                    slots.append(turns[:, :1] if operand.access == ADJACENT else turns)

        def stream(into: _Stream, columns: list[Any]) -> Any:
            if not columns:
                return 0
            block = np.concatenate(columns, axis=1)
            return into.append(block) + batch.first_turns * block.shape[1]

        active = [place for place, x in enumerate(loop.operands) if x.source == ACTIVE]
        summed = [place for place in active if loop.sums_partial(loop.operands[place])]
        each = [place for place in active if place not in summed]
        stride = len(each) * width
        start = self._partials.reserve(len(batch.padded) * stride)
        places = start + batch.turn_of_row * stride + batch.lane_of_row
        for number, place in enumerate(each):
            self._link(batch.operands[place], batch.out_of_row, places + number * width)
        steps = np.arange(len(batch.counts))
        sums = self._partials.reserve(len(steps) * len(summed)) + steps * len(summed)
        for number, place in enumerate(summed):
            self._link(batch.operands[place, batch.firsts], batch.outs, sums + number)

        record = Record(
            loop=len(self.loops),
            rows=batch.counts,
            out=batch.outs,
            slots=stream(self._slots, slots),
            constants=stream(self._constants, constants),
            partials=start + batch.first_turns * stride,
            summed_partials=sums,
        )
        self.loops.append(loop)
        fields = np.empty((len(steps), len(record) + len(uniforms)), np.int32)
        for number, field in enumerate([*record, *uniforms]):
            fields[:, number] = field
        return fields

    def _link(self, operands: Any, results: Any, partials: Any) -> None:
        self._edges.append(np.array([operands, results, partials], np.int32))


class _Batch:
    """The steps that share a loop, with their rows end to end."""

    def __init__(self, steps: list[Step]) -> None:
        shape, width, adds, _, _ = steps[0]
        blocks = [np.asarray(step.operands, float) for step in steps]
        self.operands = (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)).T
        self.counts = np.array([len(block) for block in blocks])
        self.outs = np.array([step.out for step in steps])
        self.firsts = np.cumsum(self.counts) - self.counts
        turns = -(-self.counts // width)
        self.first_turns = np.cumsum(turns) - turns

        self._step_of_row = np.repeat(np.arange(len(steps)), self.counts)
        within = np.arange(self.counts.sum()) - self.firsts[self._step_of_row]
        self.turn_of_row = self.first_turns[self._step_of_row] + within // width
        self.lane_of_row = within % width
        self.out_of_row = self.outs[self._step_of_row] + (0 if adds else within)
        # The row in each lane of each turn. A step's spare lanes repeat its last row.
        lanes = np.zeros(turns.sum() * width, np.intp)
        lanes[self.turn_of_row * width + self.lane_of_row] = np.arange(len(within))
        self.padded = np.maximum.accumulate(lanes).reshape(-1, width)

        operands = tuple(map(self._describe, shape.sources, self.operands))
        self.loop = Loop(shape.code, operands, width, adds)

    def _describe(self, source: int, values: Any) -> Operand:
        bits = values.view(np.int64)
        uniform = bool((bits == bits[self.firsts][self._step_of_row]).all())
        if source != CONSTANT:
            first_lanes = np.arange(len(values)) - self.lane_of_row
            adjacent = not uniform and (values[first_lanes] + self.lane_of_row == values).all()
            access = UNIFORM if uniform else ADJACENT if adjacent else SCATTERED
            return Operand(source, access, False, 0.0)
        if uniform and values[0] in _LITERALS and (bits == bits[0]).all():
            return Operand(source, LITERAL, False, float(values[0]))
        finite = bool(np.isfinite(values).all())
        return Operand(source, UNIFORM if uniform else ADJACENT, finite, 0.0)
