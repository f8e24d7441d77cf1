"""Making cells, and freeing them by copying those in use (Cheney, 1970)."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.state import SLACK, TOO_LARGE, Machine, decline
from ppl.inference.machine.core.words import (
    ARRAY,
    CELL,
    HEADER,
    INNER,
    MOVED,
    PAYLOAD,
    RAW,
    Cell,
    Word,
    cell_of,
    word_of,
)
from ppl.native.subset.primitives import Words, rest


def new(m: Machine, kind: int, tag: int, count: int) -> Cell:
    """The caller fills in its items. Nothing is collected until the next call of a closure."""
    cell = cast(Cell, m.free)
    m.free += 8 * (HEADER + count)
    if m.free > m.end:
        decline(m, TOO_LARGE)
    m.serial += 1
    cell.kind, cell.tag, cell.count, cell.serial = kind, tag, count, m.serial
    cell.mark, cell.hash, cell.items = 0, 0, inside(cell)
    return cell


def holding(m: Machine, kind: int, tag: int, items: Words, count: int) -> Word:
    cell = new(m, kind, tag, count)
    copy(items, cell.items, count)
    return word_of(cell)


def pair(m: Machine, first: Word, second: Word) -> Word:
    cell = new(m, INNER, 0, 2)
    cell.items[0], cell.items[1] = first, second
    return word_of(cell)


def view(m: Machine, owner: Cell, start: int, count: int) -> Word:
    """An array of some of that cell's items, which it shares."""
    cell = new(m, ARRAY, 0, 1)
    cell.items[0] = word_of(owner_of(owner))
    cell.count, cell.items = count, rest(owner.items, start)
    return word_of(cell)


def inside(cell: Cell) -> Words:
    return rest(cast(Words, cell), HEADER)


def owner_of(cell: Cell) -> Cell:
    return cell if cell.items is inside(cell) else cell_of(inside(cell)[0])


def copy(source: Words, target: Words, count: int) -> None:
    for k in range(count):
        target[k] = source[k]


def is_old(m: Machine, cell: Cell) -> bool:
    return m.old <= cast(int, cell) < m.old + m.space_size


def trade_spaces(m: Machine) -> None:
    """From now on make old cells, or young ones again. An old cell may hold no young one."""
    m.free, m.end, m.old_free, m.old_end = m.old_free, m.old_end, m.free, m.end


def collect(m: Machine, top: Words) -> None:
    """The stack is in use up to `top`."""
    m.space, m.other_space = m.other_space, m.space
    m.free, m.end = m.space, m.space + m.space_size
    _move_all(m, cast(Words, m), (m.pinned_end - cast(int, m)) >> 3)
    depth = (cast(int, top) - cast(int, m.stack)) >> 3
    _move_all(m, m.stack, depth)
    # A new frame is not cleared, so it must find nothing that points to a cell's old place.
    for k in range((m.stack_mark - cast(int, top)) >> 3):
        top[k] = 0
    m.stack_mark = min(m.stack_mark, cast(int, top) + 8 * m.largest_frame + SLACK)
    scanned = m.space
    while scanned < m.free:
        cell = cast(Cell, scanned)
        if cell.kind != RAW and cell.items is inside(cell):
            _move_all(m, cell.items, cell.count)
        scanned += 8 * _size(cell)
    live = m.free - m.space
    if 2 * live > m.space_size:
        decline(m, TOO_LARGE)
    m.collect_at = m.free + min(m.nursery + live + 8 * depth, m.space_size // 3)


def _size(cell: Cell) -> int:
    return HEADER + (cell.count if cell.items is inside(cell) else 1)


def _move_all(m: Machine, words: Words, count: int) -> None:
    for k in range(count):
        if words[k] >> 48 == CELL:
            words[k] = word_of(_moved(m, cell_of(words[k])))


def _moved(m: Machine, cell: Cell) -> Cell:
    if not m.other_space <= cast(int, cell) < m.other_space + m.space_size:
        return cell
    if cell.kind == MOVED:
        return cast(Cell, cell.mark & PAYLOAD)
    moved, owner = cast(Cell, m.free), owner_of(cell)
    m.free += 8 * _size(cell)
    copy(cast(Words, cell), cast(Words, moved), _size(cell))
    cell.kind, cell.mark = MOVED, cast(int, moved)
    new_owner = _moved(m, owner)
    moved.items = cast(Words, cast(int, cell.items) + cast(int, new_owner) - cast(int, owner))
    if owner is not cell:
        inside(moved)[0] = word_of(new_owner)
    return moved
