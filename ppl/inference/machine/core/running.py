"""The loop that carries out instructions.

An operand is a constant, or a SLOT of the frame. The last word of an instruction that gives a value
is the slot for it, so a call's result goes to the one before the place that it returns to.
"""

from __future__ import annotations

from math import fmod
from typing import cast

from ppl.inference.machine.core.asking import ask
from ppl.inference.machine.core.heap import collect, copy, holding, new
from ppl.inference.machine.core.operators import callee_of, equality, is_true, member
from ppl.inference.machine.core.outcomes import hash_of
from ppl.inference.machine.core.pausing import reserve
from ppl.inference.machine.core.primitives import APPLY, APPLY_AT_KEY, carry_out
from ppl.inference.machine.core.state import (
    ADDRESS,
    BREATHE,
    CALLER,
    DEPTH,
    FIRST,
    ITSELF,
    RETURN_TO,
    SAVED_BY_A_CALL,
    WRITE_CODE,
    Machine,
    request,
    require,
)
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    BUILTIN,
    CLOSURE,
    FALSE,
    SLOT,
    SWITCHED,
    TRUE,
    UNDEFINED,
    Builtin,
    Cell,
    Code,
    Table,
    Word,
    boolean,
    cell_of,
    is_a,
    is_number,
    mixed,
    word_of,
)
from ppl.native.subset.primitives import Words, bits_of, number_of, rest

# Each has two operands, the built-in to ask if they are not plain, and a slot.
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL = range(9)
EQUAL, UNEQUAL, IDENTICAL, DISTINCT, GET = range(9, 14)
MOVE, NOT, OPEN = range(14, 17)  # An operand and a slot.
FILL = 17  # A box and its value.
JUMP, UNLESS = 18, 19  # How far; UNLESS has its test after that.
TURN = 20  # The slot of the count, the address outside the loop, its site, and the slot for inside.
MAKE = 21  # The kind, the tag, the count, the items and a slot.
# The callee, the method's name or UNDEFINED, the address, the site, the size of the frame, the
# count, the arguments and a slot. A tail call of a closure takes over the frame.
CALL, TAIL_CALL = 22, 23
RETURN, HALT = 24, 25

FUEL = 2**20


def read(frame: Words, operand: Word) -> Word:
    return frame[operand & (2**32 - 1)] if operand >> 48 == SLOT else operand


def call(m: Machine, closure: Word, argument: Word) -> Word:
    """The result of a whole run. The argument may be ABSENT."""
    frame, m.watches, m.nesting = rest(m.stack, FIRST), 0, 0
    require(m, is_a(closure, CLOSURE))
    reserve(m, frame)
    frame[RETURN_TO], frame[CALLER], frame[DEPTH] = cast(int, m.halt), cast(int, m.stack), 0
    frame[ADDRESS], frame[ITSELF], frame[FIRST] = 1, closure, argument
    return run(m, _enter(m, frame, argument != ABSENT), frame)


def go_on(m: Machine) -> Word:
    """The same, from where `pausing.resume` has left the machine."""
    m.frame[m.pc[-1]] = m.value
    return run(m, m.pc, m.frame)


def run(m: Machine, pc: Words, frame: Words) -> Word:
    while True:
        operation = pc[0]
        if operation == ADD:
            pc = _compute(m, pc, frame, ADD)
        elif operation == SUBTRACT:
            pc = _compute(m, pc, frame, SUBTRACT)
        elif operation == MULTIPLY:
            pc = _compute(m, pc, frame, MULTIPLY)
        elif operation == LESS:
            pc = _compute(m, pc, frame, LESS)
        elif operation in (DIVIDE, REMAINDER, LESS_EQUAL, GREATER, GREATER_EQUAL):
            pc = _compute(m, pc, frame, operation)
        elif operation in (EQUAL, UNEQUAL, IDENTICAL, DISTINCT):
            frame[pc[4]], pc = _compare(m, pc, read(frame, pc[1]), read(frame, pc[2])), rest(pc, 5)
        elif operation == GET:
            frame[pc[4]], pc = member(m, read(frame, pc[1]), read(frame, pc[2])), rest(pc, 5)
        elif operation == MOVE:
            frame[pc[2]], pc = read(frame, pc[1]), rest(pc, 3)
        elif operation == NOT:
            frame[pc[2]], pc = boolean(not is_true(m, read(frame, pc[1]))), rest(pc, 3)
        elif operation == JUMP:
            pc = rest(pc, pc[1])
        elif operation == UNLESS:
            test = read(frame, pc[2])
            pc = rest(pc, 3 if test == TRUE or (test != FALSE and is_true(m, test)) else pc[1])
        elif operation == MAKE:
            cell = new(m, pc[1], pc[2], pc[3])
            for k in range(cell.count):
                cell.items[k] = read(frame, pc[4 + k])
            pc = rest(pc, 5 + cell.count)
            frame[pc[-1]] = word_of(cell)
        elif operation in (CALL, TAIL_CALL):
            pc, frame = _call(m, pc, frame)
        elif operation == RETURN:
            value = read(frame, pc[1])
            pc, frame = cast(Words, frame[RETURN_TO]), cast(Words, frame[CALLER])
            frame[pc[-1]] = value
        elif operation == HALT:
            return frame[0]
        else:
            pc = _seldom(m, pc, frame)


def _compute(m: Machine, pc: Words, frame: Words, operation: int) -> Words:
    a, b = read(frame, pc[1]), read(frame, pc[2])
    x, y = number_of(a), number_of(b)
    if not (is_number(a) and is_number(b)):
        result = _ask_operator(m, pc, a, b)
    elif operation == ADD:
        result = bits_of(x + y)
    elif operation == SUBTRACT:
        result = bits_of(x - y)
    elif operation == MULTIPLY:
        result = bits_of(x * y)
    elif operation == DIVIDE:
        result = bits_of(x / y)
    elif operation == REMAINDER:
        result = bits_of(fmod(x, y))
    elif operation in (LESS, GREATER):
        result = boolean(x < y if operation == LESS else x > y)
    else:
        result = boolean(x <= y if operation == LESS_EQUAL else x >= y)
    frame[pc[4]] = result
    return rest(pc, 5)


def _compare(m: Machine, pc: Words, a: Word, b: Word) -> Word:
    result = equality(a, b, pc[0] >= IDENTICAL)
    if result == ABSENT:
        return _ask_operator(m, pc, a, b)
    return boolean(result == FALSE) if pc[0] in (UNEQUAL, DISTINCT) else result


def _ask_operator(m: Machine, pc: Words, a: Word, b: Word) -> Word:
    m.arguments[0], m.arguments[1] = a, b
    return ask(m, pc[3], m.arguments, 2)


def _seldom(m: Machine, pc: Words, frame: Words) -> Words:
    if pc[0] == TURN:
        frame[pc[1]] += 1
        require(m, frame[pc[1]] <= m.most_turns)
        frame[pc[4]] = mixed(mixed(frame[pc[2]], pc[3]), frame[pc[1]])
        _breathe(m, frame)
        return rest(pc, 5)
    box = cell_of(read(frame, pc[1])).items
    if pc[0] == OPEN:
        require(m, box[0] != ABSENT)
        frame[pc[2]] = box[0]
    else:
        # Copies of the execution may share the box, and an old one may hold nothing young.
        is_own = m.space <= cast(int, box) < m.end
        require(m, is_own and box[0] in (ABSENT, read(frame, pc[2])))
        box[0] = read(frame, pc[2])
    return rest(pc, 3)


def _call(m: Machine, pc: Words, frame: Words) -> tuple[Words, Words]:
    callee, count, top = read(frame, pc[1]), 0, rest(frame, pc[5])
    given, address = rest(top, FIRST), mixed(frame[pc[3]], pc[4])
    if pc[2] != UNDEFINED:
        given[0] = callee
        callee, is_method = callee_of(m, callee, pc[2])
        count += is_method
    for k in range(pc[6]):
        given[count + k] = read(frame, pc[7 + k])
    count, after = count + pc[6], rest(pc, 8 + pc[6])
    while not is_a(callee, CLOSURE):
        require(m, is_a(callee, BUILTIN))
        given[count] = given[count + 1] = given[count + 2] = given[count + 3] = UNDEFINED
        primitive = cast(Builtin, cell_of(callee)).primitive
        if primitive == APPLY_AT_KEY:
            # Whichever call of a memoised function comes first, its choices have one address.
            address = mixed(cast(Table, cell_of(given[2])).address, hash_of(m, given[1]))
        elif primitive != APPLY:
            m.pc, m.frame, m.top = after, frame, top
            value = carry_out(m, callee, address, given, count)
            if value == SWITCHED:
                after, frame, value = m.pc, m.frame, m.value
            frame[after[-1]] = value
            return after, frame
        callee, count = given[0], _spread(m, given[1], given)
    if pc[0] == TAIL_CALL:
        copy(given, rest(frame, FIRST), count)
        top = frame
    else:
        top[RETURN_TO], top[CALLER] = cast(int, after), cast(int, frame)
    top[ADDRESS], top[DEPTH], top[ITSELF] = address, frame[DEPTH] + 1, callee
    return _enter(m, top, count), top


def _spread(m: Machine, arguments: Word, given: Words) -> int:
    if not is_a(arguments, ARRAY):
        given[0] = arguments
        return arguments != UNDEFINED
    reserve(m, rest(given, cell_of(arguments).count))
    copy(cell_of(arguments).items, given, cell_of(arguments).count)
    return cell_of(arguments).count


def _code_of(m: Machine, closure: Cell) -> Code:
    return cast(Code, m.old + 8 * closure.tag)


def _enter(m: Machine, frame: Words, count: int) -> Words:
    """Finish a frame that has its arguments, and give its first instruction."""
    closure = cell_of(frame[ITSELF])
    code = _code_of(m, closure)
    if not code.start:
        request(m, WRITE_CODE, closure.tag)
    require(m, frame[DEPTH] < m.most_depth)
    reserve(m, rest(frame, 2 * code.size))
    for k in range(count, code.parameters):
        frame[FIRST + k] = UNDEFINED
    following = rest(frame, FIRST + code.parameters)
    if code.has_rest:
        following[0] = holding(m, ARRAY, 0, following, max(0, count - code.parameters))
    copy(closure.items, rest(following, code.has_rest), closure.count)
    _breathe(m, frame)
    return cast(Words, code.start)


def _breathe(m: Machine, frame: Words) -> None:
    """Here every cell that is in use can be found, and Python may see an interrupt."""
    m.fuel -= 1
    m.credit += SAVED_BY_A_CALL
    if m.fuel < 0 or (m.free > m.collect_at and m.may_collect):
        if m.may_collect and m.free > m.collect_at:
            collect(m, rest(frame, _code_of(m, cell_of(frame[ITSELF])).size))
        m.fuel = FUEL
        request(m, BREATHE, 0)
