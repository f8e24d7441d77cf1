"""Quick paths for the built-ins whose plans would be as long as their arrays.

Each takes plain arguments only, and gives ABSENT for any that Python must be asked about.
"""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.heap import copy, inside, new, owner_of, view
from ppl.inference.machine.core.operators import is_strictly_equal, is_true
from ppl.inference.machine.core.state import Machine, require
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    BUFFER,
    FALSE,
    OPAQUE,
    TRUE,
    UNDEFINED,
    Cell,
    Word,
    cell_of,
    is_a,
    is_number,
    is_whole,
    word_of,
)
from ppl.native.subset.primitives import Words, bits_of, number_of, rest

_SHARED_FROM = 8


def with_room(m: Machine, count: int) -> Cell:
    """An empty array that can grow to that length in place."""
    buffer = new(m, BUFFER, 0, count)
    for k in range(count):
        buffer.items[k] = ABSENT
    return cell_of(view(m, buffer, 0, 0))


def extended(m: Machine, array: Cell, items: Words, count: int) -> Word:
    """The first array to grow from a place in a buffer takes it, and the others are copied."""
    length, owner = array.count + count, owner_of(array)
    require(m, length <= m.most_items)
    end = rest(array.items, array.count)
    has_room = cast(int, rest(end, count)) <= cast(int, rest(inside(owner), owner.count))
    if owner.kind == BUFFER and has_room and (count == 0 or end[0] == ABSENT):
        copy(items, end, count)
        return view(m, array, 0, length)
    if length < _SHARED_FROM or count > array.count:
        longer = new(m, ARRAY, 0, length)
    else:
        longer = with_room(m, length + length // 2)
    longer.count = length
    copy(array.items, longer.items, array.count)
    copy(items, rest(longer.items, array.count), count)
    m.credit -= length >> 1
    return word_of(longer)


def appended(m: Machine, array: Word, item: Word) -> Word:
    m.arguments[0] = item
    return extended(m, cell_of(array), m.arguments, 1)


def concatenated(m: Machine, array: Word, others: Words, count: int) -> Word:
    """Each of the others is an array of items, or else one item."""
    if count == 0:
        return view(m, cell_of(array), 0, cell_of(array).count)
    for k in range(count):
        if is_a(others[k], ARRAY):
            array = extended(m, cell_of(array), cell_of(others[k]).items, cell_of(others[k]).count)
        else:
            array = extended(m, cell_of(array), rest(others, k), 1)
    return array


def sliced(m: Machine, array: Cell, start: Word, stop: Word) -> Word:
    low, high = _bound(start, 0, array.count), _bound(stop, array.count, array.count)
    return ABSENT if min(low, high) < 0 else view(m, array, low, max(0, high - low))


def _bound(word: Word, default: int, length: int) -> int:
    if not is_whole(word & (2**63 - 1)):
        return default if word == UNDEFINED else -1
    place = int(number_of(word))
    return max(0, length + place) if place < 0 else min(place, length)


def naturals(m: Machine, count: int) -> Word:
    require(m, count <= m.most_items)
    numbers = new(m, ARRAY, 0, count)
    for k in range(count):
        numbers.items[k] = bits_of(k)
    return word_of(numbers)


def backwards(m: Machine, array: Cell) -> Word:
    result = new(m, ARRAY, 0, array.count)
    for k in range(array.count):
        result.items[k] = array.items[array.count - 1 - k]
    return word_of(result)


def compressed(m: Machine, array: Cell, tests: Cell) -> Word:
    kept = with_room(m, array.count)
    for k in range(min(array.count, tests.count)):
        if is_true(m, tests.items[k]):
            kept.items[kept.count] = array.items[k]
            kept.count += 1
    return word_of(kept)


def as_number(word: Word) -> Word:
    """A boolean counts as 0 or 1. Anything else stays as it is."""
    return bits_of(word - FALSE) if word in (FALSE, TRUE) else word


def total(array: Cell) -> Word:
    """From the right, as WebPPL adds."""
    result = 0.0
    for k in range(array.count):
        item = as_number(array.items[array.count - 1 - k])
        if not is_number(item):
            return ABSENT
        result += number_of(item)
    return bits_of(result)


def first_place(array: Cell, value: Word) -> Word:
    """That of the value, as a number, or -1."""
    if is_a(value, OPAQUE) or (is_number(value) and number_of(value) != number_of(value)):
        return ABSENT
    for k in range(array.count):
        if is_a(array.items[k], OPAQUE):
            return ABSENT
        if is_strictly_equal(array.items[k], value):
            return bits_of(k)
    return bits_of(-1)
