"""Some values as a flat list of words: the key of a plan or of a model, or a message to Python.

The key has the values, then a header and the items for each cell that it opens, in the order met.
Those cells are in `m.visited`, and what its holes stand for is in `m.slots`.
"""

from __future__ import annotations

from math import inf

from ppl.inference.machine.core.families import MARGINAL, family_of
from ppl.inference.machine.core.heap import is_old
from ppl.inference.machine.core.state import Machine, descend
from ppl.inference.machine.core.words import (
    ARRAY,
    BOX,
    CELL,
    CLOSURE,
    DISTRIBUTION,
    INNER,
    ITEM_HOLE,
    NULL,
    NUMBER_HOLE,
    SERIAL,
    TABLE,
    UNDEFINED,
    VISITED,
    Cell,
    Word,
    cell_of,
    is_a,
    is_whole,
)
from ppl.native.subset.primitives import Words, number_of

# The manners, each more particular than the last. The first two leave the items of containers open.
# Numbers are left open in the first four, but for the whole ones in the odd manners.
SHALLOW, SHALLOW_WITH_WHOLES, NUMBERS, NUMBERS_WITH_WHOLES, CONTENT = range(5)
# For a model: which young cells are opened, while the others are known by their serials.
ALL_OPEN, CLOSURES_OPEN, NONE_OPEN = range(5, 8)
ARRANGING = 8  # As CONTENT, except that the items of a first array are left open.

LONGEST_KEY = 2**24
_SMALL = 32  # An old cell of more items is quicker to know by its place.


def describe(m: Machine, values: Words, count: int, manner: int, longest: int) -> bool:
    """False if that takes more than `longest` words. The first two are left to the caller."""
    if count + 2 >= longest:
        return False
    is_arranged = manner == ARRANGING and is_a(values[0], ARRAY) and values[0] != values[1]
    is_arranged = is_arranged and not is_old(m, cell_of(values[0]))
    manner = CONTENT if manner == ARRANGING else manner
    m.stamp += 1
    m.visited_count = m.slot_count = done = 0
    key, length = m.key, 2 + count
    for k in range(count):
        key[2 + k] = _word(m, values[k], manner, True)
    while done < m.visited_count:
        cell = cell_of(m.visited[done])
        if length + cell.count >= longest:
            return False
        key[length] = cell.kind | cell.count << 4 | cell.tag << 30
        is_shallow = (manner < NUMBERS and cell.kind <= CLOSURE) or (is_arranged and done == 0)
        for k in range(cell.count):
            item = cell.items[k]
            if is_shallow and item != UNDEFINED and item != NULL:
                key[length + 1 + k] = _hole(m, item, ITEM_HOLE)
            else:
                key[length + 1 + k] = item if cell.kind == TABLE else _word(m, item, manner, False)
        length, done = length + 1 + cell.count, done + 1
    m.key_length = length
    return True


def _word(m: Machine, word: Word, manner: int, is_first: bool) -> Word:
    if word >> 48 != CELL:
        is_open = manner < CONTENT and abs(number_of(word)) < inf
        is_kept = manner & 1 and is_whole(word & (2**63 - 1))
        return _hole(m, word, NUMBER_HOLE) if is_open and not is_kept else word
    cell = cell_of(word)
    if cell.kind == INNER:
        return UNDEFINED
    if not is_visited(m, cell):
        if not _opens(m, cell, manner, is_first):
            return word if is_old(m, cell) else SERIAL << 48 | cell.serial
        cell.mark, m.visited[m.visited_count] = m.stamp << 26 | m.visited_count, word
        m.visited_count += 1
    return VISITED << 48 | cell.mark & (2**26 - 1)


def is_visited(m: Machine, cell: Cell) -> bool:
    return cell.mark >> 26 == m.stamp


def _hole(m: Machine, word: Word, hole: Word) -> Word:
    m.slots[m.slot_count] = word
    m.slot_count += 1
    return hole


def _opens(m: Machine, cell: Cell, manner: int, is_first: bool) -> bool:
    is_marginal = cell.kind == DISTRIBUTION and family_of(cell) == MARGINAL
    if manner <= CONTENT:
        is_data = cell.kind <= DISTRIBUTION and cell.kind != CLOSURE and not is_marginal
        return not is_old(m, cell) or (manner < CONTENT and is_data and cell.count <= _SMALL)
    if is_first:
        return True
    if cell.serial <= m.horizon or is_old(m, cell) or manner == NONE_OPEN:
        return False
    is_plain = cell.kind < TABLE and not is_marginal
    return cell.kind in (CLOSURE, BOX) or (manner == ALL_OPEN and is_plain)


def holds_visited(m: Machine, word: Word, but: int) -> bool:
    """Whether the value holds a cell that the latest description opened, after the first few."""
    cell = cell_of(word)
    if word >> 48 != CELL or is_old(m, cell) or cell.kind >= TABLE or cell.mark == -m.stamp:
        return False
    if is_visited(m, cell):
        return cell.mark & (2**26 - 1) >= but
    cell.mark = -m.stamp
    descend(m)
    for k in range(cell.count):
        if holds_visited(m, cell.items[k], but):
            cell.mark = m.stamp << 26 | but
            break
    m.nesting -= 1
    return is_visited(m, cell)
