"""What a choice, a factor and an observation mean in each mode; and printing."""

from __future__ import annotations

from math import inf
from typing import cast

from ppl.inference.machine.core import inferring, tracing
from ppl.inference.machine.core.asking import PLAN_COST, WORD_COST, ask_helper
from ppl.inference.machine.core.describing import CONTENT, LONGEST_KEY, describe
from ppl.inference.machine.core.distributions import draw, log_likelihood
from ppl.inference.machine.core.families import INDEPENDENT, family_of, is_listed
from ppl.inference.machine.core.heap import pair
from ppl.inference.machine.core.operators import is_true
from ppl.inference.machine.core.pausing import pause, stop
from ppl.inference.machine.core.state import (
    ASK_OPTIONS,
    FORWARD,
    PLAIN,
    PRINT,
    SAVED_BY_A_CALL,
    SCRIPT,
    TRACING,
    Machine,
    request,
    require,
)
from ppl.inference.machine.core.words import (
    CELL,
    DISTRIBUTION,
    FAILED,
    FALSE,
    NULL,
    PAUSED,
    TRUE,
    UNDEFINED,
    Word,
    cell_of,
    is_a,
)
from ppl.native.subset.primitives import Words


def sample(m: Machine, address: int, distribution: Word, options: Word) -> Word:
    require(m, is_a(distribution, DISTRIBUTION))
    m.effects, m.credit = m.effects + 1, m.credit + SAVED_BY_A_CALL
    kernel = guide = UNDEFINED
    if options != UNDEFINED:
        read = cell_of(ask_helper(m, ASK_OPTIONS, options, UNDEFINED)).items
        kernel, guide = read[0], read[1]
    if m.inference != UNDEFINED:
        is_sampled = inferring.innermost(m).method >= inferring.FORWARD
        return draw(m, distribution) if is_sampled else inferring.branch(m, distribution)
    require(m, m.mode != PLAIN and not (m.follows_guides and guide != UNDEFINED))
    if m.mode != TRACING:
        return draw(m, distribution)
    # With options, the interpreter records such a choice whole.
    is_compound = (
        is_listed(cell_of(distribution)) or family_of(cell_of(distribution)) == INDEPENDENT
    )
    require(m, options == UNDEFINED or not is_compound)
    value = tracing.sample(m, address, distribution, kernel)
    return stop(m, FAILED) if cast(tracing.Tracer, m.tracer).is_too_long else value


def factor(m: Machine, score: float, result: Word) -> Word:
    """`result` is what the program's call gives."""
    is_inside = m.inference != UNDEFINED
    require(m, score < inf and (is_inside or m.mode > SCRIPT))
    m.effects += 1
    if inferring.innermost(m).method == inferring.FORWARD if is_inside else m.mode == FORWARD:
        m.has_evidence = m.has_evidence or (score != 0 and not is_inside)
        return result
    m.log_weight += score
    if m.log_weight == -inf:
        return inferring.end_execution(m) if is_inside else stop(m, FAILED)
    m.factors += 1
    if m.factors != m.last_factor or is_inside:
        return result
    return stop(m, PAUSED if m.mode == TRACING else pair(m, pause(m, m.stack), result))


def condition(m: Machine, test: Word) -> Word:
    require(m, test >> 48 != CELL)
    return factor(m, 0.0 if is_true(m, test) else -inf, UNDEFINED)


def observe(m: Machine, distribution: Word, value: Word, result: Word) -> Word:
    if distribution in (TRUE, FALSE) and value == UNDEFINED:
        return condition(m, distribution)
    require(m, is_a(distribution, DISTRIBUTION) and value != UNDEFINED and value != NULL)
    return factor(m, log_likelihood(m, distribution, value), result)


def output(m: Machine, builtin: Word, given: Words, count: int) -> Word:
    """The interpreter may have to go on from here, so it must be sure to print the same."""
    require(m, m.mode == SCRIPT and m.inference == UNDEFINED)
    require(m, not (m.effects or m.noises or m.watches))
    require(m, describe(m, given, count, CONTENT, LONGEST_KEY))
    m.key[0], m.key[1] = builtin, count << 4 | CONTENT
    m.credit, m.outputs = m.credit - PLAN_COST - WORD_COST * m.key_length, m.outputs + 1
    request(m, PRINT, 0)
    return UNDEFINED
