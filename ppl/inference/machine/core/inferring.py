"""`Infer` within the machine: by enumeration, or by running the model again and again."""

from __future__ import annotations

from math import inf, log
from typing import cast

from ppl.inference.machine.core.agenda import Agenda, Branch, new_agenda, pop, push
from ppl.inference.machine.core.arrays import appended, with_room
from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.distributions import outcomes_of
from ppl.inference.machine.core.heap import holding, new
from ppl.inference.machine.core.outcomes import field
from ppl.inference.machine.core.pausing import leave, pause, resume
from ppl.inference.machine.core.remembering import is_worth_remembering, recollect, remember
from ppl.inference.machine.core.state import (
    ASK_REQUEST,
    SAVED_BY_A_CALL,
    SCRIPT,
    TOO_LARGE,
    TRACING,
    Machine,
    decline,
    require,
)
from ppl.inference.machine.core.tallies import Tally, count_in, marginal_of, new_tally, numbers_in
from ppl.inference.machine.core.words import (
    CELL,
    INNER,
    MODEL,
    OBJECT,
    SWITCHED,
    UNDEFINED,
    Cell,
    Word,
    boolean,
    cell_of,
    is_a,
    is_function,
    mixed,
    word_of,
)
from ppl.native.subset.primitives import Words, bits_of, number_of, own_fields

# The methods. The orders of enumeration in `agenda.py` come before them.
FORWARD, REJECTION = 3, 4

# Beyond these, the interpreter may do better with a graph or with more cores, or must judge
# whether the job ends at all.
MOST_WORK = 400_000  # Choices in one enumeration.
MOST_SAMPLES = 1000  # For a script's own call.
_DEEPEST = 400  # Choices without evidence in one execution.
_MOST_ATTEMPTS = 100_000  # For each draw.


class Inference(Cell):
    base: Words  # The frame of the call.
    model: Word
    method: int
    most: float  # Executions, or draws.
    bound: float  # Of the log-weight, for rejection.
    variant: int
    tally: Word
    draws: Word
    waiting: Word  # The Agenda or, for a sampler, the execution as it begins.
    depth: int
    executions: int
    work: int
    least_reach: int
    # The caller's own.
    outer: Word
    paused: Word
    effects: int
    noises: int
    store_uses: int
    reach: int


def innermost(m: Machine) -> Inference:
    return cast(Inference, cell_of(m.inference))


def begin(m: Machine, first: Word, second: Word) -> Word:
    """For `Infer(first, second)`: the model to call, unless its marginal is known."""
    model, asked = _read_call(m, first, second)
    method, most = int(number_of(asked[0])), number_of(asked[1])
    m.credit += 10 * SAVED_BY_A_CALL
    known = 0 if method >= FORWARD else recollect(m, model, mixed(method, asked[1]))
    if known >> 48 == CELL:
        return leave(m, m.frame, known)
    inference = cast(Inference, new(m, INNER, 0, own_fields(Inference)))
    inference.base, inference.model, inference.variant = m.frame, model, known
    inference.method, inference.most, inference.bound = method, most, number_of(asked[2])
    inference.tally, inference.draws = word_of(new_tally(m)), UNDEFINED
    inference.depth = inference.executions = inference.work = 0
    inference.outer, inference.paused = m.inference, pause(m, m.top)
    inference.effects, inference.noises, inference.store_uses = m.effects, m.noises, m.store_uses
    inference.reach, inference.least_reach = m.reach, inference.serial
    m.inference, m.log_weight, m.factors, m.reach = word_of(inference), 0.0, 0, m.serial
    if method < FORWARD:
        inference.waiting = new_agenda(m, method)
        return model
    # A chain or a cache must be able to make the same draws again.
    require(m, m.mode != TRACING and not m.watches)
    require(m, most <= MOST_SAMPLES or m.mode != SCRIPT or inference.outer != UNDEFINED)
    m.noises, m.credit = m.noises + 1, m.credit + 100 * SAVED_BY_A_CALL
    inference.draws, inference.waiting = word_of(with_room(m, 0)), pause(m, m.frame)
    return model


def _read_call(m: Machine, first: Word, second: Word) -> tuple[Word, Words]:
    """The model; and the method, the most executions or draws, and the bound, as numbers."""
    model, options = first, UNDEFINED
    if is_a(first, OBJECT):
        given = cell_of(first)
        named = field(m, given, MODEL)
        options = holding(m, OBJECT, given.tag, given.items, given.count)
        model = named if second == UNDEFINED else second
        for k in range(given.count):  # Python need not see it.
            cell_of(options).items[k] = UNDEFINED if given.items[k] == named else given.items[k]
    require(m, is_function(model))
    return model, cell_of(ask_helper(m, ASK_REQUEST, options, UNDEFINED)).items


def branch(m: Machine, distribution: Word) -> Word:
    inference = innermost(m)
    outcomes = outcomes_of(m, distribution, inference.most < inf).items
    values, scores = cell_of(outcomes[0]), numbers_in(outcomes[1])
    depth = inference.depth + (values.count > 1)
    inference.work += values.count
    most_work = m.most_work if inference.outer == UNDEFINED else MOST_WORK
    if inference.most == inf and (depth - m.factors > _DEEPEST or inference.work > most_work):
        decline(m, TOO_LARGE)
    paused, agenda = pause(m, inference.base), cast(Agenda, cell_of(inference.waiting))
    for k in range(values.count):
        if scores[k] > -inf:
            waiting = cast(Branch, new(m, INNER, 0, own_fields(Branch)))
            waiting.log_weight, waiting.value = m.log_weight + scores[k], values.items[k]
            waiting.paused, waiting.depth = paused, depth
            push(m, agenda, waiting)
    return _go_on(m, inference)


def arrive(m: Machine, value: Word) -> Word:
    """An execution has ended with this result."""
    inference = innermost(m)
    tally = cast(Tally, cell_of(inference.tally))
    if inference.method < FORWARD:
        count_in(m, tally, value, m.log_weight)
    elif inference.method == FORWARD or _accepts(m, m.log_weight - inference.bound):
        count_in(m, tally, value, 0.0)
        inference.draws = appended(m, inference.draws, value)
    return end_execution(m)


def _accepts(m: Machine, log_chance: float) -> bool:
    require(m, log_chance <= 0)  # The interpreter raises the bound.
    return log(1 - m.random.uniform()) < log_chance


def end_execution(m: Machine) -> Word:
    innermost(m).executions += 1
    return _go_on(m, innermost(m))


def _go_on(m: Machine, inference: Inference) -> Word:
    """To the next execution, or else back to the caller of `Infer`."""
    m.credit += 2 * SAVED_BY_A_CALL
    if inference.method >= FORWARD:
        kept = cell_of(inference.draws).count
        require(m, inference.executions < _MOST_ATTEMPTS * (kept + 1))
        if kept < inference.most:
            return resume(m, inference.waiting, inference.model)
        return _finish(m, inference, True)
    agenda = cast(Agenda, cell_of(inference.waiting))
    if agenda.start == agenda.stop or inference.executions >= inference.most:
        return _finish(m, inference, agenda.start == agenda.stop)
    following = pop(agenda)
    resume(m, following.paused, following.value)
    m.log_weight, inference.depth = following.log_weight, following.depth
    return SWITCHED


def _finish(m: Machine, inference: Inference, is_whole: bool) -> Word:
    tally = cast(Tally, cell_of(inference.tally))
    require(m, cell_of(tally.values).count > 0)
    marginal, is_repeatable = marginal_of(m, tally), m.noises == inference.noises
    marginal.method, marginal.draws = bits_of(inference.method), inference.draws
    marginal.is_exact = boolean(is_whole and is_repeatable)
    marginal.cut_at = UNDEFINED if is_whole else bits_of(inference.executions)
    reach = min(m.reach, inference.least_reach)
    resume(m, inference.paused, UNDEFINED)
    m.inference, m.effects = inference.outer, inference.effects
    m.reach = min(reach, inference.reach)
    is_repeatable = is_repeatable and reach >= inference.serial
    if is_repeatable and is_worth_remembering(m, m.serial - inference.serial):
        options = mixed(inference.method, bits_of(inference.most))
        uses_store = m.store_uses != inference.store_uses
        remember(m, inference.model, options, inference.variant, word_of(marginal), uses_store)
    return leave(m, inference.base, word_of(marginal))
