"""Leaving a call early, and pausing an execution as a copy of its frames."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.heap import copy, new
from ppl.inference.machine.core.state import CALLER, RETURN_TO, SLACK, TOO_LARGE, Machine, decline
from ppl.inference.machine.core.words import INNER, SWITCHED, Cell, Word, cell_of, word_of
from ppl.native.subset.primitives import Words, own_fields, rest


class Paused(Cell):
    """The words of its frames follow. They go back to the same place on the stack."""

    pc: Words
    frame: Words
    base: Words
    store: Word
    memo: Word
    log_weight: float
    factors: int
    watches: int


def reserve(m: Machine, top: Words) -> None:
    """Make sure that the stack reaches that far."""
    if cast(int, top) + SLACK > m.stack_mark:
        m.stack_mark = cast(int, top) + 4 * SLACK
        if m.stack_mark > m.stack_end:
            decline(m, TOO_LARGE)


def leave(m: Machine, frame: Words, value: Word) -> Word:
    """Return from the call that has this frame."""
    m.pc, m.frame, m.value = cast(Words, frame[RETURN_TO]), cast(Words, frame[CALLER]), value
    return SWITCHED


def stop(m: Machine, result: Word) -> Word:
    """End the whole run."""
    m.pc, m.frame, m.value = m.halt, m.stack, result
    return SWITCHED


def pause(m: Machine, base: Words) -> Word:
    """The execution from that frame on, as it is in the primitive that is running."""
    count = (cast(int, m.top) - cast(int, base)) >> 3
    paused = cast(Paused, new(m, INNER, 0, own_fields(Paused) + count))
    paused.pc, paused.frame, paused.base = m.pc, m.frame, base
    paused.store, paused.memo, paused.watches = m.store, m.memo, m.watches
    paused.log_weight, paused.factors = m.log_weight, m.factors
    copy(base, rest(paused.items, own_fields(Paused)), count)
    m.frozen = m.serial
    return word_of(paused)


def resume(m: Machine, word: Word, value: Word) -> Word:
    """Go on from there, with that as the primitive's result."""
    paused = cast(Paused, cell_of(word))
    count = paused.count - own_fields(Paused)
    reserve(m, rest(paused.base, count))
    copy(rest(paused.items, own_fields(Paused)), paused.base, count)
    m.pc, m.frame, m.value = paused.pc, paused.frame, value
    m.store, m.memo, m.watches = paused.store, paused.memo, paused.watches
    m.log_weight, m.factors = paused.log_weight, paused.factors
    m.credit -= count
    return SWITCHED
