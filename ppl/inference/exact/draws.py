"""Independent draws from a small finite model, which cost less than a Markov chain's."""

from __future__ import annotations

from collections.abc import Hashable
from math import exp
from typing import Any, NoReturn

from ppl.errors import Error
from ppl.inference.exact.replaying import Replaying
from ppl.inference.problem import Problem
from ppl.interpreter.execution import Effect
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

_LEAST_WORK, _MOST_WORK = 1_000, 20_000


class _Unlistable(Exception):
    """The model is too large, or a chain's executions would have effects of their own."""


class _Listing(Replaying):
    """Keeps executions apart, since each draw has the score of one."""

    def key_of(self, value: Value) -> Hashable:
        return self.executions

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if not self.script:
            executions = distribution.outcome_count() / self.branch[4].share
            if options or executions > self.next_review:
                raise _Unlistable
        return super().sample(address, distribution, options)

    def effect(self, kind: Effect) -> bool:
        return super().effect(kind) if kind == "state" else self.review()

    def review(self, *_: Any, **__: Any) -> NoReturn:
        raise _Unlistable

    once = review


def run(problem: Problem, count: int) -> Posterior | None:
    """None unless listing the executions takes less work than the chain would take steps."""
    request, listing = problem.request, _Listing(problem)
    steps = count * ((request.lag or 0) + 1) + (request.burn or 0)
    listing.next_review = min(max(steps, 0 if problem.is_nested else _LEAST_WORK), _MOST_WORK)
    try:
        exact = listing.explore()
    except (_Unlistable, Error):  # The chain will meet any error that matters.
        return None
    listed = exact.answer.listed()
    values, scores = listed.values, [each + exact.log_evidence for each in listed.log_probs]
    choose = ScalarRandom(problem.seed).generator.choices
    places = choose(range(len(values)), list(map(exp, listed.log_probs)), k=count)
    draws = Draws([values[place] for place in places], scores=[scores[place] for place in places])
    return Posterior("mcmc", draws, notes=["independent draws"], problems=exact.problems)
