"""Calling Python's built-ins. The first call with a key gets a plan, and the later ones follow it.

A plan is a list of instructions. Each computes one more of `m.slots`, from constants, earlier slots
and the cells that the key opened. `planning.py` writes them.
"""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core.describing import CONTENT, LONGEST_KEY, describe
from ppl.inference.machine.core.heap import copy, new
from ppl.inference.machine.core.state import (
    SAVED_BY_A_CALL,
    TOO_LARGE,
    TOO_SLOW,
    WRITE_PLAN,
    Machine,
    decline,
    request,
    require,
)
from ppl.inference.machine.core.words import (
    ABSENT,
    SLOT,
    VISITED,
    Builtin,
    Word,
    boolean,
    cell_of,
    mixed,
    word_of,
)
from ppl.native.subset.primitives import Words, bits_of, call, number_of, rest

# An instruction is one of these and three operands, except for MAKE, which has a header and items.
(
    GIVE,
    MAKE,
    REQUIRE,
    TRUTH,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    LESS,
    LESS_EQUAL,
    EQUAL,
    SELECT,
    C_FUNCTION,
    UNIFORM,
    NORMAL,
    GAMMA,
    POISSON,
    BINOMIAL,
) = range(18)

PLAN_COST, WORD_COST = 3000, 500  # Nanoseconds, for each word of a key or a plan.
BUCKETS = 2**16
_HEAD = 3  # The words of a Plan before its key.


class Plan:
    """The key follows, and then the instructions."""

    next: int
    hash: int
    length: int


def ask(m: Machine, builtin: Word, arguments: Words, count: int) -> Word:
    """A plan that gives ABSENT passes the call on to the next manner."""
    manner, result = cast(Builtin, cell_of(builtin)).manner, ABSENT
    while result == ABSENT:
        if not describe(m, arguments, count, manner, LONGEST_KEY):
            decline(m, TOO_LARGE)
        m.key[0], m.key[1] = builtin, count << 4 | manner
        result = _follow(m, _instructions(m))
        require(m, result != ABSENT or manner != CONTENT)
        manner = min(manner + 1, CONTENT)
    m.credit += SAVED_BY_A_CALL
    return result


def ask_helper(m: Machine, helper: int, first: Word, second: Word) -> Word:
    m.arguments[0], m.arguments[1] = first, second
    return ask(m, m.helpers[helper], m.arguments, 2)


def _instructions(m: Machine) -> Words:
    key, length, code = m.key, m.key_length, 0
    for k in range(length):
        code = code * 0x2545F4914F6CDD1D + (key[k] ^ key[k] >> 32)
    code = mixed(code, length)
    address = m.buckets[code & (BUCKETS - 1)]
    while address:
        plan = cast(Plan, address)
        known = rest(cast(Words, address), _HEAD)
        if plan.hash == code and plan.length == length and _is_equal(known, key, length):
            return rest(known, length)
        address = plan.next
    return _learn(m, code)


def _is_equal(a: Words, b: Words, count: int) -> bool:
    difference = 0
    for k in range(count):
        difference |= a[k] ^ b[k]
    return not difference


def _learn(m: Machine, code: int) -> Words:
    if m.plans_free > m.plans_end:
        m.plans_free = m.plans
        for k in range(BUCKETS):
            m.buckets[k] = 0
    m.credit -= PLAN_COST + WORD_COST * m.key_length
    if m.credit < 0:
        decline(m, TOO_SLOW)
    plan, known = cast(Plan, m.plans_free), rest(cast(Words, m.plans_free), _HEAD)
    copy(m.key, known, m.key_length)
    instructions = rest(known, m.key_length)
    m.plans_free = request(m, WRITE_PLAN, cast(int, instructions))
    plan.next, plan.hash, plan.length = m.buckets[code & (BUCKETS - 1)], code, m.key_length
    m.buckets[code & (BUCKETS - 1)] = cast(int, plan)
    return instructions


def _read(m: Machine, operand: Word) -> Word:
    if operand >> 48 == SLOT:
        return m.slots[operand & (2**32 - 1)]
    return m.visited[operand & (2**32 - 1)] if operand >> 48 == VISITED else operand


def _follow(m: Machine, pc: Words) -> Word:
    slot = m.slot_count
    while pc[0] != GIVE:
        if pc[0] == MAKE:
            cell = new(m, pc[1] & 15, pc[1] >> 30, pc[1] >> 4 & (2**26 - 1))
            for k in range(cell.count):
                cell.items[k] = _read(m, pc[2 + k])
            m.slots[slot], pc = word_of(cell), rest(pc, 2 + cell.count)
        else:
            x, y = number_of(_read(m, pc[1])), number_of(_read(m, pc[2]))
            if pc[0] == REQUIRE and not x:
                return ABSENT
            m.slots[slot] = boolean(x != 0) if pc[0] == TRUTH else bits_of(_compute(m, pc, x, y))
            pc = rest(pc, 4)
        slot += 1
    return _read(m, pc[1])


def _compute(m: Machine, pc: Words, x: float, y: float) -> float:
    operation = pc[0]
    if operation == ADD:
        return x + y
    if operation == SUBTRACT:
        return x - y
    if operation == MULTIPLY:
        return x * y
    if operation == DIVIDE:
        return x / y
    if operation == LESS:
        return x < y
    if operation == LESS_EQUAL:
        return x <= y
    if operation == EQUAL:
        return x == y
    if operation == SELECT:
        return y if x else number_of(_read(m, pc[3]))
    if operation == C_FUNCTION:
        return call(pc[3], x, y)
    if operation == UNIFORM:
        return m.random.uniform()
    if operation == NORMAL:
        return m.random.normal()
    if operation == GAMMA:
        return m.random.gamma(x)
    if operation == POISSON:
        return m.random.poisson(x)
    return m.random.binomial(x, y) if operation == BINOMIAL else 0.0
