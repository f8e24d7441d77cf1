"""A few silent runs from the prior, to learn what kind of model this is and what it costs."""

from __future__ import annotations

from contextlib import suppress
from math import exp
from typing import NamedTuple

from ppl.inference.exact import enumeration
from ppl.inference.exact.survey import NotEnumerable
from ppl.inference.handler import FAILED, Handler, Meter
from ppl.inference.particles.guides import draw_weighted, first_address, wants_guides
from ppl.inference.problem import Problem
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed

_MOST_WORK = 20_000
_STREAM = 2**32  # Apart from those of chains.


class Trial(NamedTuple):
    choices: float  # In one execution, on average; a vector counts for each of its numbers.
    work: float
    acceptance: float  # The share of runs that rejection would keep.
    has_evidence: bool
    is_sequential: bool  # Whether a choice follows evidence, or has a guide.


class _Improper(Exception):
    """The prior cannot be drawn from."""


class _Watcher(Handler):
    numbers = 0
    is_sequential = has_evidence = False

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if not distribution.is_proper:
            raise _Improper
        self.numbers += distribution.support.count
        self.is_sequential |= self.factors > 0 or "guide" in (options or ())
        self.work += 1
        return draw_weighted(self, address, distribution, options)

    def factor(self, address: int, score: float) -> None:
        self.has_evidence = True
        super().factor(address, score)


def try_out(problem: Problem, runs: int) -> Trial:
    """From up to that many runs; fewer, if they are long."""
    watcher = _Watcher(problem, ScalarRandom(derive_seed(problem.seed, _STREAM)))
    watcher.muted = True
    watcher.follows_guides = problem.request.method == "smc" and wants_guides(problem)
    count, weights, meter = 0, [], Meter()
    with suppress(_Improper):
        while count < runs and max(watcher.work, meter.work()) < _MOST_WORK:
            count += 1
            if watcher.run(first_address(problem) or meter) is not FAILED:
                weights.append(watcher.log_weight)
    # A weight above one may be the first sign of far greater ones.
    kept = sum(map(exp, weights)) if max(weights, default=1.0) <= 0 else 0.0
    problem.plain_work = max(0, meter.work() - watcher.work) // count
    sizes = max(watcher.numbers / count, 1), max(watcher.work / count + problem.plain_work, 1)
    return Trial(*sizes, kept / count, watcher.has_evidence, watcher.is_sequential)


def refuse_if_impossible(problem: Problem) -> None:
    """Raise enumeration's error if it can show that no execution meets the evidence."""
    if not problem.effects & {"output", "mutation", "noise"}:
        request = problem.request._replace(method="auto", options=None)
        with suppress(NotEnumerable):
            enumeration.run(Problem(problem.model, problem.parent, request, problem.seed))
