"""`Infer` by visiting every execution, depth first, in the interpreter's order."""

from __future__ import annotations

from math import inf
from typing import cast

from ppl.inference.machine.core.distributions import outcomes_of
from ppl.inference.machine.core.heap import new
from ppl.inference.machine.core.outcomes import field
from ppl.inference.machine.core.pausing import leave, pause, resume
from ppl.inference.machine.core.remembering import is_worth_remembering, recollect, remember
from ppl.inference.machine.core.state import (
    SAVED_BY_A_CALL,
    TOO_LARGE,
    Machine,
    decline,
    require,
)
from ppl.inference.machine.core.tallies import Tally, count_in, marginal_of, new_tally, numbers_in
from ppl.inference.machine.core.words import (
    ABSENT,
    AUTO,
    CELL,
    ENUMERATE,
    FIXED,
    INNER,
    METHOD,
    MODEL,
    OBJECT,
    UNDEFINED,
    Cell,
    Word,
    cell_of,
    is_a,
    is_function,
    word_of,
)
from ppl.native.subset.primitives import Words

# Beyond these, the interpreter may do better with a graph, or must judge whether it ends at all.
MOST_WORK = 400_000  # Choices in one enumeration.
_DEEPEST = 400  # Choices without evidence in one execution.


class Survey(Cell):
    base: Words  # The frame of the call.
    model: Word
    variant: int
    tally: Word
    agenda: Word  # The latest Point that has outcomes left.
    depth: int  # The choices of this execution that had several outcomes.
    work: int
    least_reach: int
    # The caller's own.
    outer: Word
    store: Word
    memo: Word
    log_weight: float
    factors: int
    effects: int
    store_uses: int
    reach: int


class Point(Cell):
    earlier: Word
    outcomes: Word
    left: int
    paused: Word
    log_weight: float
    factors: int
    depth: int


_SURVEY_SIZE, _POINT_SIZE = 16, 7


def begin(m: Machine, first: Word, second: Word) -> Word:
    """For `Infer(first, second)`: the model to call, unless its marginal is known."""
    model = _model(m, first, second)
    known = recollect(m, model)
    m.credit += 10 * SAVED_BY_A_CALL
    if known >> 48 == CELL:
        return leave(m, m.frame, known)
    survey = cast(Survey, new(m, INNER, 0, _SURVEY_SIZE))
    survey.base, survey.model, survey.variant = m.frame, model, known
    survey.tally, survey.agenda, survey.depth, survey.work = word_of(new_tally(m)), UNDEFINED, 0, 0
    survey.outer, survey.store, survey.memo = m.survey, m.store, m.memo
    survey.log_weight, survey.factors, survey.effects = m.log_weight, m.factors, m.effects
    survey.store_uses, survey.reach, survey.least_reach = m.store_uses, m.reach, survey.serial
    m.survey, m.log_weight, m.factors = word_of(survey), 0.0, 0
    m.reach = m.frozen = m.serial
    return model


def _model(m: Machine, first: Word, second: Word) -> Word:
    model = first
    if is_a(first, OBJECT):
        options = cell_of(first)
        method, named = field(m, options, METHOD), field(m, options, MODEL)
        known = (method != ABSENT) + (named != ABSENT) + (field(m, options, FIXED) != ABSENT)
        require(m, options.count == known and method in (ABSENT, ENUMERATE, AUTO))
        model = named if second == UNDEFINED else second
    require(m, is_function(model))
    return model


def branch(m: Machine, distribution: Word) -> Word:
    survey, outcomes = cast(Survey, cell_of(m.survey)), outcomes_of(m, distribution)
    count = cell_of(outcomes.items[0]).count
    survey.work, survey.depth = survey.work + count, survey.depth + (count > 1)
    most = m.most_work if survey.outer == UNDEFINED else MOST_WORK
    if survey.work > most or survey.depth - m.factors > _DEEPEST:
        decline(m, TOO_LARGE)
    point = cast(Point, new(m, INNER, 0, _POINT_SIZE))
    point.earlier, point.outcomes, point.left = survey.agenda, word_of(outcomes), count
    point.paused, point.log_weight = pause(m, survey.base), m.log_weight
    point.factors, point.depth, survey.agenda = m.factors, survey.depth, word_of(point)
    return go_on(m)


def arrive(m: Machine, value: Word) -> Word:
    """An execution has ended with this result."""
    survey = cast(Survey, cell_of(m.survey))
    count_in(m, cast(Tally, cell_of(survey.tally)), value, m.log_weight)
    return go_on(m)


def go_on(m: Machine) -> Word:
    """To the next branch, or else back to the caller of `Infer`."""
    survey = cast(Survey, cell_of(m.survey))
    while survey.agenda != UNDEFINED:
        point = cast(Point, cell_of(survey.agenda))
        point.left -= 1
        if point.left <= 0:
            survey.agenda = point.earlier
        outcomes = cell_of(point.outcomes).items
        if point.left >= 0 and numbers_in(outcomes[1])[point.left] > -inf:
            m.log_weight = point.log_weight + numbers_in(outcomes[1])[point.left]
            m.factors, survey.depth = point.factors, point.depth
            m.credit += 2 * SAVED_BY_A_CALL
            return resume(m, point.paused, cell_of(outcomes[0]).items[point.left])
    return _finish(m, survey)


def _finish(m: Machine, survey: Survey) -> Word:
    tally = cast(Tally, cell_of(survey.tally))
    require(m, cell_of(tally.values).count > 0)
    marginal, reach = word_of(marginal_of(m, tally)), min(m.reach, survey.least_reach)
    m.survey, m.store, m.memo = survey.outer, survey.store, survey.memo
    m.log_weight, m.factors, m.effects = survey.log_weight, survey.factors, survey.effects
    m.reach = min(reach, survey.reach)
    if reach >= survey.serial and is_worth_remembering(m, m.serial - survey.serial):
        remember(m, survey.model, survey.variant, marginal, m.store_uses != survey.store_uses)
    return leave(m, survey.base, marginal)
