"""The built-ins that the machine carries out itself. `builtins.py` gives them their names."""

from __future__ import annotations

from typing import cast

from ppl.inference.machine.core import arrays, distributions, effects, inferring, memo, tallies
from ppl.inference.machine.core.asking import ask
from ppl.inference.machine.core.families import (
    BERNOULLI,
    CATEGORICAL,
    MARGINAL,
    UNIFORM_DRAW,
    family_of,
)
from ppl.inference.machine.core.heap import copy, holding, view
from ppl.inference.machine.core.operators import equality
from ppl.inference.machine.core.state import ASK_STORED, Machine, require
from ppl.inference.machine.core.twister import SIZE
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    DISTRIBUTION,
    FALSE,
    UNDEFINED,
    Builtin,
    Cell,
    Word,
    boolean,
    cell_of,
    is_a,
    is_whole,
    word_of,
)
from ppl.native.subset.primitives import Words, bits_of, number_of, rest

# The first four make the families that have those numbers.
ASKED, NEVER, UP_TO, CONS = range(CATEGORICAL + 1, CATEGORICAL + 5)
# These take an array first.
ITEMS, INDICES, ROOM, FIRST, LAST, REST, SNOC, CONCAT, SLICE = range(8, 17)
REVERSED, COMPRESS, SUM, INDEX_OF, INCLUDES, COPY = range(17, 23)
# These take a distribution first.
SCORE, VALUES, MEAN, AVERAGE = range(23, 27)
# These have effects, and are never asked of Python.
DRAW, FLIP, DRAW_ITEM, SAMPLE, DEFINE, FACTOR, CONDITION, OBSERVE, OBSERVE_EQUAL = range(27, 36)
NEW_TABLE, RECALL, KEEP, RECALL_CACHED, KEEP_CACHED, BEGIN, ARRIVE = range(36, 43)
READ_STORE, WRITE_STORE, FOLLOWS_GUIDES, OUTPUT, PASS, APPLY, APPLY_AT_KEY = range(43, 50)


def carry_out(m: Machine, callee: Word, address: int, given: Words, count: int) -> Word:
    """At least four words are `given`: those past `count` are UNDEFINED."""
    primitive, first, result = cast(Builtin, cell_of(callee)).primitive, given[0], ABSENT
    if primitive >= DRAW:
        return _with_effect(m, cast(Builtin, cell_of(callee)), address, given, count)
    if primitive >= SCORE:
        if is_a(first, DISTRIBUTION):
            result = _of_distribution(m, primitive, first, given[1])
    elif primitive >= ITEMS:
        if is_a(first, ARRAY):
            result = _of_array(m, primitive, cell_of(first), rest(given, 1), count - 1)
    elif primitive <= CATEGORICAL:
        if count <= 1 + (primitive == CATEGORICAL):
            result = distributions.construct(m, primitive, first, given[1])
    elif primitive == NEVER:
        result = FALSE
    elif primitive == UP_TO and is_whole(first) and given[1] == given[2] == UNDEFINED:
        result = arrays.naturals(m, int(number_of(first)))
    elif primitive == CONS:
        result = arrays.concatenated(m, holding(m, ARRAY, 0, given, 1), rest(given, 1), 1)
    require(m, result != ABSENT or primitive != ROOM)
    return ask(m, callee, given, count) if result == ABSENT else result


def _of_array(m: Machine, primitive: int, array: Cell, given: Words, count: int) -> Word:
    length = array.count
    if primitive == ITEMS:
        return word_of(array)
    if primitive == INDICES:
        return arrays.naturals(m, length)
    if primitive == COPY:
        return view(m, array, 0, length)
    if primitive == ROOM:
        return word_of(arrays.with_room(m, length))
    if primitive in (FIRST, LAST):
        return array.items[0 if primitive == FIRST else length - 1] if length else UNDEFINED
    if primitive == REST:
        return view(m, array, min(1, length), max(0, length - 1))
    if primitive == SNOC:
        return arrays.extended(m, array, given, 1) if count == 1 else ABSENT
    if primitive == CONCAT:
        return arrays.concatenated(m, word_of(array), given, count)
    if primitive == SLICE:
        return arrays.sliced(m, array, given[0], given[1])
    if primitive == REVERSED:
        return arrays.backwards(m, array)
    if primitive == COMPRESS:
        return arrays.compressed(m, array, cell_of(given[0])) if is_a(given[0], ARRAY) else ABSENT
    if primitive == SUM:
        return arrays.total(array)
    place = arrays.first_place(array, given[0]) if count == 1 else ABSENT
    return boolean(number_of(place) >= 0) if primitive == INCLUDES and place != ABSENT else place


def _of_distribution(m: Machine, primitive: int, distribution: Word, second: Word) -> Word:
    if primitive == SCORE:
        return bits_of(distributions.score(m, distribution, second))
    if family_of(cell_of(distribution)) > MARGINAL:
        return ABSENT
    outcomes = distributions.outcomes_of(m, distribution, False).items
    values = cell_of(outcomes[0])
    if primitive == VALUES:
        return view(m, values, 0, values.count)
    if primitive == AVERAGE:
        require(m, is_a(second, ARRAY) and cell_of(second).count == values.count)
        values = cell_of(second)
    return tallies.average(values, tallies.numbers_in(outcomes[1]))


def _with_effect(m: Machine, builtin: Builtin, address: int, given: Words, count: int) -> Word:
    primitive, first, second = builtin.primitive, given[0], given[1]
    if primitive <= DEFINE:
        return _choose(m, builtin, address, given, count)
    if primitive == FACTOR:
        return effects.factor(m, number_of(first), UNDEFINED)
    if primitive == CONDITION:
        return effects.condition(m, first)
    if primitive == OBSERVE:
        return effects.observe(m, first, second, second)
    if primitive == OBSERVE_EQUAL:
        if is_a(first, DISTRIBUTION) == is_a(second, DISTRIBUTION):
            require(m, equality(first, second, False) != ABSENT)
            return effects.condition(m, equality(first, second, False))
        if is_a(second, DISTRIBUTION):
            first, second = second, first
        return effects.observe(m, first, second, UNDEFINED)
    if primitive == NEW_TABLE:
        return memo.new_table(m, address, first, second)
    if primitive == RECALL:
        return memo.recall(m, first, second)
    if primitive == KEEP:
        return memo.keep(m, first, second, given[2])
    if primitive == RECALL_CACHED:
        return memo.recall_cached(m, first, second)
    if primitive == KEEP_CACHED:
        return memo.keep_cached(m, first, second, given[2], given[3])
    if primitive == OUTPUT:
        return effects.output(m, word_of(builtin), given, count)
    if primitive == BEGIN:
        return inferring.begin(m, first, second)
    if primitive == ARRIVE:
        return inferring.arrive(m, first)
    return _of_execution(m, primitive, given)


def _choose(m: Machine, builtin: Builtin, address: int, given: Words, count: int) -> Word:
    primitive, first = builtin.primitive, given[0]
    if primitive == SAMPLE:
        return effects.sample(m, address, first, given[1])
    if primitive == DEFINE and not is_a(first, DISTRIBUTION):
        return first
    if primitive == DRAW_ITEM:
        require(m, is_a(first, ARRAY))
        if not cell_of(first).count:
            return UNDEFINED
        first = distributions.of_one(m, UNIFORM_DRAW, first)
    elif primitive == FLIP and first == UNDEFINED:
        first = distributions.of_one(m, BERNOULLI, bits_of(0.5))
    elif primitive != DEFINE:
        first = carry_out(m, builtin.constructor, address, given, count)
    return effects.sample(m, address, first, UNDEFINED)


def _of_execution(m: Machine, primitive: int, given: Words) -> Word:
    if primitive == FOLLOWS_GUIDES:
        return boolean(m.follows_guides and m.inference == UNDEFINED)
    if primitive == PASS:
        m.passed, m.horizon = m.passed + 1, m.serial
        m.saved = m.credit
        m.saved_outputs = m.outputs
        m.saved_store, m.saved_memo, m.frozen = m.store, m.memo, m.serial
        copy(m.random.state, m.saved_generator, SIZE + 1)
        return UNDEFINED
    if primitive == READ_STORE:
        m.store_uses += 1
        return m.store
    m.store_uses += 1
    m.arguments[0], m.arguments[1] = m.store, given[0]
    m.arguments[2] = holding(m, ARRAY, 0, rest(given, 1), 1)  # As an item, it is left open.
    m.store = ask(m, m.helpers[ASK_STORED], m.arguments, 3)
    return given[1]
