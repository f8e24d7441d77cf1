"""Quick paths for truth, equality and members. ABSENT leaves the operands to Python."""

from __future__ import annotations

from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.outcomes import field, find, put
from ppl.inference.machine.core.state import ASK_GET, ASK_METHOD, ASK_TEXT, Machine, require
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    CELL,
    CONSTANT,
    EMPTY,
    LENGTH,
    NULL,
    OBJECT,
    OPAQUE,
    TEXT,
    TRUE,
    UNDEFINED,
    Word,
    boolean,
    cell_of,
    is_a,
    is_number,
    is_whole,
)
from ppl.native.subset.primitives import bits_of, number_of


def is_true(m: Machine, word: Word) -> bool:
    if word >> 48 == CONSTANT:
        return word == TRUE
    if word >> 48 == CELL:
        require(m, not _is_special(word))
        return True
    return abs(number_of(word)) > 0 if is_number(word) else word != EMPTY


def _is_special(word: Word) -> bool:
    """Whether it is a column of data, or an empty cell of one."""
    return (is_a(word, ARRAY) or is_a(word, OPAQUE)) and cell_of(word).tag & 1 == 1


def is_strictly_equal(a: Word, b: Word) -> bool:
    return number_of(a) == number_of(b) if is_number(a) else a == b


def equality(a: Word, b: Word, is_strict: bool) -> Word:
    if _is_special(a) or _is_special(b):
        return ABSENT
    a_is_nil, b_is_nil = a in (UNDEFINED, NULL), b in (UNDEFINED, NULL)
    if not is_strict and (a_is_nil or b_is_nil):
        return boolean(a_is_nil and b_is_nil)
    if is_strict or a >> 48 == b >> 48 or (is_number(a) and is_number(b)):
        return boolean(is_strictly_equal(a, b))
    return ABSENT


def member(m: Machine, owner: Word, key: Word) -> Word:
    cell = cell_of(owner)
    if is_a(owner, OBJECT):
        name = key if key >> 48 == TEXT else ask_helper(m, ASK_TEXT, key, UNDEFINED)
        value = field(m, cell, name)
        if value != ABSENT:
            return value
    elif is_a(owner, ARRAY):
        if is_whole(key):
            return cell.items[int(number_of(key))] if number_of(key) < cell.count else UNDEFINED
        if key == LENGTH:
            return bits_of(cell.count)
    return ask_helper(m, ASK_GET, owner, key)


def callee_of(m: Machine, receiver: Word, name: Word) -> tuple[Word, bool]:
    """What `receiver.name(...)` calls, and whether that takes the receiver first."""
    sort = 0 if is_number(receiver) else 1 if receiver >> 48 == TEXT else receiver
    if receiver >> 48 == CELL:
        cell = cell_of(receiver)
        if cell.kind == OBJECT and field(m, cell, name) != ABSENT:
            return field(m, cell, name), False
        sort = 2 + (cell.tag << 4 | cell.kind)
    method = find(m, m.methods, sort, name)
    if method == ABSENT:
        method = ask_helper(m, ASK_METHOD, receiver, name)
        if method == UNDEFINED:
            return member(m, receiver, name), False
        m.methods = put(m, m.methods, sort, name, method, 0)
    return method, True
