"""`mem` and `cache`. A cached call is watched as it runs, and shared unless it was random."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.heap import new
from ppl.inference.machine.core.inferring import innermost
from ppl.inference.machine.core.outcomes import find, has_same_words, put
from ppl.inference.machine.core.pausing import leave
from ppl.inference.machine.core.state import ASK_CACHED, ASK_MEMOISED, Machine, require
from ppl.inference.machine.core.words import (
    ABSENT,
    INNER,
    TABLE,
    UNDEFINED,
    Cell,
    Table,
    Word,
    cell_of,
    is_a,
    is_function,
    word_of,
)
from ppl.native.subset.primitives import own_fields


class Watch(Cell):
    """The state in which a cached call began. Once that has used the store, it holds its result."""

    effects: int
    store_uses: int
    reach: int
    store: Word
    result: Word


def new_table(m: Machine, address: int, function: Word, most: Word) -> Word:
    require(m, is_function(function))
    table = cast(Table, new(m, TABLE, 0, own_fields(Table)))
    table.address, table.most, table.is_random, table.is_known_outside = address, most, False, False
    return word_of(table)


def recall(m: Machine, table: Word, arguments: Word) -> Word:
    """Return from the caller with the result that this execution has, if there is one."""
    require(m, is_a(table, TABLE))
    m.reach = min(m.reach, cell_of(table).serial)
    known = find(m, m.memo, table, arguments)
    if known == ABSENT:
        known = _from_outside(m, ASK_MEMOISED, table, arguments)
    return UNDEFINED if known == ABSENT else leave(m, m.frame, known)


def keep(m: Machine, table: Word, arguments: Word, result: Word) -> Word:
    m.memo = put(m, m.memo, table, arguments, result, m.frozen)
    return result


def _from_outside(m: Machine, helper: int, table: Word, arguments: Word) -> Word:
    if not cast(Table, cell_of(table)).is_known_outside:
        return ABSENT
    found = cell_of(ask_helper(m, helper, table, arguments))
    return found.items[0] if found.count else ABSENT


def recall_cached(m: Machine, table: Word, arguments: Word) -> Word:
    """The same for a result that all executions share. Without one, this gives a Watch."""
    require(m, is_a(table, TABLE))
    known = find(m, m.cached, table, arguments)
    if is_a(known, INNER):
        earlier = cast(Watch, cell_of(known))
        holds = has_same_words(cell_of(earlier.store), cell_of(m.store))
        known, m.store_uses = earlier.result if holds else ABSENT, m.store_uses + 1
    elif known == ABSENT:
        known = _from_outside(m, ASK_CACHED, table, arguments)
    if known != ABSENT:
        return leave(m, m.frame, known)
    if cast(Table, cell_of(table)).is_random:
        return recall(m, table, arguments)
    watch = cast(Watch, new(m, INNER, 0, own_fields(Watch)))
    watch.effects, watch.store_uses, watch.reach = m.effects, m.store_uses, m.reach
    watch.store, watch.result = m.store, UNDEFINED
    if m.inference != UNDEFINED:  # The execution may fail before the call ends.
        innermost(m).least_reach = min(innermost(m).least_reach, m.reach)
    m.reach, m.watches = m.serial, m.watches + 1
    return word_of(watch)


def keep_cached(m: Machine, table: Word, arguments: Word, watched: Word, result: Word) -> Word:
    if watched == UNDEFINED:
        return keep(m, table, arguments, result)
    watch = cast(Watch, cell_of(watched))
    is_random = m.effects != watch.effects or m.reach < watch.serial
    m.reach, m.watches = min(m.reach, watch.reach), m.watches - 1
    if is_random:
        cast(Table, cell_of(table)).is_random = True
        m.reach = min(m.reach, cell_of(table).serial)
        return keep(m, table, arguments, result)
    require(m, m.store == watch.store)
    watch.result = result
    entry = result if m.store_uses == watch.store_uses else watched
    m.cached = put(m, m.cached, table, arguments, entry, 0)
    return result
