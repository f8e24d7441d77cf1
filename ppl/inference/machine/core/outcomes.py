"""Whether two values have the same structure, as `outcome_key` has it, and tables of such keys."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.families import MARGINAL, family_of
from ppl.inference.machine.core.heap import copy, new, trade_spaces
from ppl.inference.machine.core.state import Machine, descend, require
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    BOX,
    BUILTIN,
    CELL,
    DISTRIBUTION,
    INNER,
    OBJECT,
    OPAQUE,
    RAW,
    TABLE,
    UNDEFINED,
    Cell,
    Shape,
    Table,
    Word,
    cell_of,
    is_number,
    mixed,
    word_of,
)
from ppl.native.subset.primitives import number_of

SHORT = 8  # A list up to this length is searched, and has no index.
_NODE_SIZE = 8


class Node(Cell):
    """A table is UNDEFINED or one of these. Four more tables follow, picked by bits of a code."""

    code: int
    owner: Word  # A part of the key that is compared as it stands.
    key: Word
    value: Word


def hash_of(m: Machine, word: Word) -> int:
    if word >> 48 != CELL:
        number = number_of(word)
        return mixed(1, 0 if is_number(word) and (number == 0 or number != number) else word)
    cell = cell_of(word)
    if not cell.hash:
        descend(m)
        cell.hash = _hash_of_cell(m, cell)
        m.nesting -= 1
    return cell.hash


def _hash_of_cell(m: Machine, cell: Cell) -> int:
    require(m, cell.kind != OPAQUE)
    if cell.kind == TABLE:
        return cast(Table, cell).address
    if cell.kind in (BOX, BUILTIN):
        return mixed(2, cell.serial)
    total = 3
    for k in range(_compared(cell)):
        item = cell.items[k]
        if cell.kind == RAW:
            total = mixed(total, item)
        elif item == UNDEFINED:
            continue
        elif cell.kind == OBJECT:
            total += mixed(cell_of(shape_of(m, cell).keys).items[k], hash_of(m, item))
        else:
            total = mixed(total, hash_of(m, item))
    return mixed(total, cell.kind)


def _compared(cell: Cell) -> int:
    """A marginal is its values and their probabilities, however it was found."""
    return 2 if cell.kind == DISTRIBUTION and family_of(cell) == MARGINAL else cell.count


def is_same(m: Machine, a: Word, b: Word) -> bool:
    if a == b:
        return True
    if a >> 48 == CELL and b >> 48 == CELL:
        descend(m)
        is_equal = hash_of(m, a) == hash_of(m, b) and _is_same_cell(m, cell_of(a), cell_of(b))
        m.nesting -= 1
        return is_equal
    x, y = number_of(a), number_of(b)
    return is_number(a) and is_number(b) and (x == y or (x != x and y != y))


def _is_same_cell(m: Machine, a: Cell, b: Cell) -> bool:
    if a.kind != b.kind or a.kind in (BOX, TABLE, BUILTIN):
        return False
    if a.kind == OBJECT and a.tag != b.tag:
        return _is_within(m, a, b) and _is_within(m, b, a)
    if a.count != b.count or (a.tag != b.tag and a.kind != ARRAY):
        return False
    for k in range(_compared(a)):
        x, y = a.items[k], b.items[k]
        if x != y and (a.kind == RAW or not is_same(m, x, y)):
            return False
    return True


def _is_within(m: Machine, a: Cell, b: Cell) -> bool:
    for k in range(a.count):
        other = field(m, b, cell_of(shape_of(m, a).keys).items[k])
        if not is_same(m, a.items[k], UNDEFINED if other == ABSENT else other):
            return False
    return True


def has_same_words(a: Cell, b: Cell) -> bool:
    """Whether they differ only in identity."""
    for k in range(min(a.count, b.count)):
        if a.items[k] != b.items[k]:
            return False
    return a.count == b.count and a.tag == b.tag


def shape_of(m: Machine, cell: Cell) -> Shape:
    return cast(Shape, m.old + 8 * cell.tag)


def field(m: Machine, cell: Cell, name: Word) -> Word:
    """The value that an object has under a text, or ABSENT."""
    shape = shape_of(m, cell)
    keys = cell_of(shape.keys).items
    if cell.count <= SHORT:
        for k in range(cell.count):
            if keys[k] == name:
                return cell.items[k]
        return ABSENT
    if shape.index == UNDEFINED:
        trade_spaces(m)
        shape.index = index_of(m, cell_of(shape.keys))
        trade_spaces(m)
    place = find(m, shape.index, 0, name)
    return ABSENT if place == ABSENT else cell.items[place]


def find(m: Machine, table: Word, owner: Word, key: Word) -> Word:
    """The value under the key, or ABSENT."""
    bits = code = _code(m, owner, key)
    while table != UNDEFINED:
        node = cast(Node, cell_of(table))
        if node.code == code and node.owner == owner and is_same(m, node.key, key):
            return node.value
        table, bits = node.items[4 + (bits & 3)], bits >> 2
    return ABSENT


def put(m: Machine, table: Word, owner: Word, key: Word, value: Word, frozen: int) -> Word:
    """The table with that entry. Nodes up to the serial `frozen` are copied, and not changed."""
    code = _code(m, owner, key)
    return _put(m, table, code, code, owner, key, value, frozen)


def _code(m: Machine, owner: Word, key: Word) -> int:
    return mixed(hash_of(m, key), cell_of(owner).serial if owner >> 48 == CELL else owner)


def _put(
    m: Machine, table: Word, code: int, bits: int, owner: Word, key: Word, value: Word, frozen: int
) -> Word:
    node = cast(Node, cell_of(table))
    if table == UNDEFINED:
        node = cast(Node, new(m, INNER, 0, _NODE_SIZE))
        node.code, node.owner, node.key = code, owner, key
        node.items[4] = node.items[5] = node.items[6] = node.items[7] = UNDEFINED
    elif node.serial <= frozen:
        node = cast(Node, new(m, INNER, 0, _NODE_SIZE))
        copy(cell_of(table).items, node.items, _NODE_SIZE)
    if node.code == code and node.owner == owner and is_same(m, node.key, key):
        node.value = value
    else:
        side = 4 + (bits & 3)
        node.items[side] = _put(m, node.items[side], code, bits >> 2, owner, key, value, frozen)
    return word_of(node)


def index_of(m: Machine, values: Cell) -> Word:
    """A table of the place of each of some distinct values, unless they are few."""
    index = UNDEFINED
    for k in range(values.count if values.count > SHORT else 0):
        index = put(m, index, 0, values.items[k], k, 0)
    return index


def place_of(m: Machine, values: Cell, index: Word, value: Word) -> Word:
    """Where the value is among them, or ABSENT."""
    if index != UNDEFINED:
        return find(m, index, 0, value)
    for k in range(values.count):
        if is_same(m, values.items[k], value):
            return k
    return ABSENT
