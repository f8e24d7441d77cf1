"""The results of `Infer`, known by the model's code and what it captured, as in `remember.py`.

A variant of a key is twice its manner, plus one if it has the store. Where a variant cannot tell
calls apart, its entry is the next one to try.
"""

from __future__ import annotations

from ppl.inference.machine.core.describing import ALL_OPEN, NONE_OPEN, describe, holds_visited
from ppl.inference.machine.core.heap import holding
from ppl.inference.machine.core.outcomes import find, put
from ppl.inference.machine.core.state import Machine
from ppl.inference.machine.core.words import ABSENT, CELL, RAW, UNDEFINED, Word, cell_of

_LARGEST_KEY = 400
_CAPACITY = 200_000
_FEW_CELLS, _PATIENCE = 300, 4000
_FIRST, _LAST = 2 * ALL_OPEN, 2 * NONE_OPEN + 1


def recollect(m: Machine, model: Word, options: int) -> Word:
    """The marginal of an equal call, or else the variant under which to keep this one's."""
    variant = _FIRST
    while variant <= _LAST:
        key = _key(m, model, options, variant)
        entry = variant + 2 if key == ABSENT else find(m, m.remembered, variant, key)
        if entry == ABSENT:
            return variant
        if entry >> 48 == CELL:
            m.store_uses, m.recollections = m.store_uses + (variant & 1), m.recollections + 1
            return entry
        variant = entry
    return variant


def is_worth_remembering(m: Machine, cells: int) -> bool:
    """A call that made few cells is kept only while calls are seen to repeat."""
    return cells > _FEW_CELLS or m.remembered_count < _PATIENCE + 4 * m.recollections


def remember(
    m: Machine, model: Word, options: int, variant: int, marginal: Word, uses_store: bool
) -> None:
    if m.remembered_count > _CAPACITY:
        m.remembered, m.remembered_count = UNDEFINED, 0
    while variant <= _LAST:
        key, entry = _key(m, model, options, variant), marginal
        if key == ABSENT:
            entry = variant + 2
        elif uses_store and not variant & 1:
            entry = variant + 1
        elif holds_visited(m, cell_of(marginal).items[0], 1 + (variant & 1)):
            entry = variant + 2  # Another call must get its own objects back, and not these.
        if key != ABSENT:
            m.remembered = put(m, m.remembered, variant, key, entry, 0)
            m.remembered_count += 1
        variant = _LAST + 1 if entry == marginal else entry


def _key(m: Machine, model: Word, options: int, variant: int) -> Word:
    m.arguments[0], m.arguments[1], m.key[0], m.key[1] = model, m.store, options, 0
    if not describe(m, m.arguments, 1 + (variant & 1), variant >> 1, _LARGEST_KEY):
        return ABSENT
    return holding(m, RAW, 0, m.key, m.key_length)
