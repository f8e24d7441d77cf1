"""Finding a first execution that meets the evidence, however rarely the prior does."""

from __future__ import annotations

from math import inf, log

from ppl import limits
from ppl.errors import Error
from ppl.inference.mcmc.trace import Trace, Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.trial import refuse_if_impossible

CANDIDATES = 10
_PATIENCE = 300  # Draws from the prior before a search begins.
_PROOF_AFTER = 20_000
_LONGEST_CLIMB = 50_000


def first_trace(tracer: Tracer, candidates: int = CANDIDATES) -> Trace:
    """One of a few draws from the prior, picked by its weight; or else the end of a search."""
    tracer.is_starting = True
    best, best_rank = None, -inf
    for attempt in range(1, _PATIENCE):
        trace = tracer.trace([])
        rank = trace.log_weight - log(-log(tracer.random.uniform() or 0.5))  # Gumbel's trick.
        if rank > best_rank:
            best, best_rank = trace, rank
        if best and attempt >= candidates:
            break
    best = best or _search(tracer, trace)
    tracer.is_starting = False
    return best


def _search(tracer: Tracer, trace: Trace) -> Trace:
    """Walk among failed executions, keeping the conditions that have been met so far.

    The prior is flattened as the walk goes on, so that it reaches the far tails.
    """
    kernel, work, steps = Kernel(tracer), 0, 0
    kernel.wide_share = 0.3
    while work < 2 * limits.ATTEMPTS.value and not tracer.session.stopping:
        steps += 1
        if steps == _PROOF_AFTER or not trace.choices:
            refuse_if_impossible(tracer.problem)
        age = steps % _LONGEST_CLIMB
        if age == 0 or not trace.choices:
            trace = tracer.trace([])
        try:
            new = trace if steps % 4 == 0 or not trace.choices else kernel.propose(trace)[0]
        except Error:
            continue  # The prior would hardly have come this far; the chain will tell if it can.
        new = tracer.trace([]) if steps % 4 == 0 else new
        work += new.work + 1
        if new.log_weight > -inf and new.log_prior() > -inf:
            return new
        if new.factors == trace.factors and steps % 4:
            gain = (new.log_prior() - trace.log_prior()) / (1 + age / 100)
            trace = new if log(1 - tracer.random.uniform()) < gain else trace
        elif new.factors > trace.factors:
            trace = new
    raise tracer.never_held(
        f"no execution that satisfies the evidence was found in {steps:,} attempts",
        "a continuous value never equals a given one: `observe` it instead",
    )
