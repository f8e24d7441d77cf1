"""What Python calls. Each gives a count, or -1 if the machine has declined.

Results are gathered in `m.results`, and described for Python to read. Numbers go to `output`.
"""

from __future__ import annotations

from math import inf, log
from typing import cast

from ppl.inference.machine.core import running
from ppl.inference.machine.core.arrays import appended, naturals, with_room
from ppl.inference.machine.core.chain import Chain, Trace, log_prior
from ppl.inference.machine.core.describing import (
    CONTENT,
    LONGEST_KEY,
    describe,
    holds_visited,
    is_visited,
)
from ppl.inference.machine.core.heap import collect, copy, holding, is_old, new
from ppl.inference.machine.core.outcomes import Node, find, put
from ppl.inference.machine.core.pausing import resume
from ppl.inference.machine.core.state import (
    FILTERING,
    FIRST,
    SCRIPT,
    TOO_LARGE,
    Machine,
    decline,
    require,
)
from ppl.inference.machine.core.twister import SIZE
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    CELL,
    FAILED,
    INNER,
    PAUSED,
    UNDEFINED,
    Word,
    cell_of,
    is_a,
    word_of,
)
from ppl.native.subset.primitives import Reals, Words, own_fields, rest, set_jump

FRESH, ENDED = -1, -2  # For the place of a particle.


def execute(m: Machine, script: Word) -> int:
    if set_jump(m.escape):
        return -1
    m.mode, m.may_collect = SCRIPT, True
    running.call(m, script, ABSENT)
    return 1


def gather(m: Machine, operands: Words, count: int) -> int:
    """How the script stood after the last step that it finished.

    The results are those operands, the store, and the entries of `mem` and of `cache` that the
    interpreter must know. The last two list a table, the arguments and the result, in turn.
    """
    if set_jump(m.escape):
        return -1
    require(m, m.space <= m.free <= m.space + m.space_size)
    copy(m.saved_generator, m.random.state, SIZE + 1)
    values, results = new(m, ARRAY, 0, count), new(m, ARRAY, 0, 4)
    for k in range(count):
        values.items[k] = running.read(rest(m.stack, FIRST), operands[k])
    m.results, sent, none, count = word_of(results), results.items, naturals(m, 0), -1
    sent[0], sent[1], sent[2], sent[3] = word_of(values), m.saved_store, none, none
    # An entry may hold another table.
    while count != cell_of(sent[2]).count + cell_of(sent[3]).count:
        count = cell_of(sent[2]).count + cell_of(sent[3]).count
        _describe(m)
        memoised, cached = _entries(m, m.saved_memo, none, True), _entries(m, m.cached, none, False)
        sent[2], sent[3] = memoised, cached
    _describe(m)
    return 1


def _entries(m: Machine, table: Word, found: Word, is_memo: bool) -> Word:
    """A cached result can be computed again, unless Python is getting one of its objects."""
    if table == UNDEFINED:
        return found
    node = cast(Node, cell_of(table))
    is_reachable = is_old(m, cell_of(node.owner)) or is_visited(m, cell_of(node.owner))
    if is_reachable and (is_memo or holds_visited(m, node.value, 0)):
        found = appended(m, appended(m, appended(m, found, node.owner), node.key), node.value)
    for side in range(4, 8):
        found = _entries(m, node.items[side], found, is_memo)
    return found


def weigh(m: Machine, model: Word, runs: int, least: float, rejects: int, output: Reals) -> int:
    """As `independent.Stream`. The output has the greatest log-weight, the work, then the marks."""
    if set_jump(m.escape):
        return -1
    store, kept, m.may_collect = m.store, 0, True
    output[0], output[1], effects = -inf, 0.0, m.effects
    _begin(m)
    for _ in range(runs):
        m.log_weight, m.factors, m.store, m.memo = 0.0, 0, store, UNDEFINED
        value, mark = running.call(m, model, ABSENT), m.log_weight
        if value != FAILED:
            output[0] = max(output[0], mark)
            if rejects:
                uniform = m.random.uniform()
                mark -= log(uniform if uniform else 0.5)
            if mark > least:
                _give(m, value)
                output[2 + kept], kept = mark, kept + 1
    m.store, output[1] = store, m.effects - effects
    _describe(m)
    return kept


def start_chain(m: Machine, chain: Chain, values: Word) -> int:
    if set_jump(m.escape):
        return -1
    m.may_collect = False
    chain.start()
    if values != UNDEFINED:
        chain.replay(values)
    return 1


def run_chain(m: Machine, chain: Chain, draws: int, thinning: int, output: Reals) -> int:
    """The output has the work; then, for each run of equal draws, its length and two scores."""
    if set_jump(m.escape):
        return -1
    runs, output[0] = 0, 0.0
    _begin(m)
    for _ in range(draws):
        is_new = runs == 0
        for _ in range(thinning):
            is_new = chain.advance() or is_new
            if m.free > m.collect_at:
                collect(m, m.stack)
        if is_new:
            _give(m, UNDEFINED if chain.is_tuning else chain.trace.value)
            row, weight, runs = rest(output, 1 + 3 * runs), chain.trace.log_weight, runs + 1
            row[0], row[1], row[2] = 0.0, log_prior(chain.trace) + weight, weight
        output[3 * runs - 2] += 1
        output[0] += chain.trace.work
    _describe(m)
    return runs


def advance_particles(m: Machine, model: Word, places: Words, count: int, output: Reals) -> int:
    """Take each of those `earlier_particles`, or a FRESH one, to the `last_factor` from here.

    The output has the log-weights that they gained. One that has ENDED is left alone. The results
    are PAUSED, FAILED, or what the model gave.
    """
    if set_jump(m.escape):
        return -1
    store, m.mode, m.may_collect = m.store, FILTERING, True
    m.particles = word_of(with_room(m, count))
    _begin(m)
    for k in range(count):
        m.log_weight, m.factors, m.store, m.memo, value = 0.0, 0, store, UNDEFINED, UNDEFINED
        if places[k] == FRESH:
            value = running.call(m, model, ABSENT)
        elif places[k] != ENDED:
            particle = cell_of(cell_of(m.earlier_particles).items[places[k]])
            resume(m, particle.items[0], particle.items[1])
            m.log_weight, m.factors = 0.0, 0
            value = running.go_on(m)
        output[k] = -inf if value == FAILED else m.log_weight
        m.particles = appended(m, m.particles, value)
        _give(m, PAUSED if is_a(value, INNER) else value)
    m.store = store
    _describe(m)
    return count


def move_particles(
    m: Machine, chain: Chain, places: Words, count: int, moves: int, output: Reals
) -> int:
    """The same for particles that are traces: each makes that many moves or, with none, is taken
    to the `last_factor` from its start. The output has each one's log-weight, choices and work."""
    if set_jump(m.escape):
        return -1
    m.particles = word_of(with_room(m, count))
    _begin(m)
    for k in range(count):
        chain.trace.count, chain.trace.log_weight = 0, 0.0
        if places[k] != FRESH:
            kept = cell_of(cell_of(m.earlier_particles).items[places[k]])
            copy(kept.items, cast(Words, chain.trace), own_fields(Trace))
        if not moves and chain.trace.log_weight > -inf:
            chain.extend()
        for _ in range(moves):
            chain.advance()
        trace, row = chain.trace, rest(output, 3 * k)
        row[0], row[1], row[2] = trace.log_weight, trace.count, trace.work
        m.particles = appended(
            m, m.particles, holding(m, INNER, 0, cast(Words, trace), own_fields(Trace))
        )
        _give(m, trace.value)
        if m.free > m.collect_at:
            collect(m, m.stack)
    _describe(m)
    return count


def _begin(m: Machine) -> None:
    m.results, m.distinct = word_of(with_room(m, 0)), UNDEFINED


def _give(m: Machine, value: Word) -> None:
    """Equal results are sent as one, since reading each is the greater cost."""
    if value >> 48 == CELL:
        known = find(m, m.distinct, 0, value)
        if known == ABSENT:
            m.distinct = put(m, m.distinct, 0, value, value, 0)
        value = value if known == ABSENT else known
    m.results = appended(m, m.results, value)


def _describe(m: Machine) -> None:
    m.arguments[0] = m.results
    if not describe(m, m.arguments, 1, CONTENT, LONGEST_KEY):
        decline(m, TOO_LARGE)
    m.key[1] = 1 << 4 | CONTENT


ENTRIES = (execute, gather, weigh, start_chain, run_chain, advance_particles, move_particles)
