"""Exact inference by visiting every execution, until the job proves better suited to the graph.

A model is replayed until it has taken enough work to repay code that passes continuations. That
comes before the first review, so what an earlier call has learnt never changes an answer.
"""

from __future__ import annotations

from math import inf

from ppl.inference.exact import depth_first
from ppl.inference.exact.replaying import Replaying
from ppl.inference.exact.survey import Settled
from ppl.inference.machine.racing import enumerate_with_race, spend
from ppl.inference.problem import Problem
from ppl.interpreter.passing import Versions
from ppl.interpreter.session import Session
from ppl.posterior.posterior import Posterior

WORTH_PASSING = 1_000


class _Practice:
    def __init__(self, session: Session) -> None:
        self.versions = Versions(session)
        self.work: dict[int, float] = {}  # For each model's code; -inf if it has to be replayed.
        self.plain_work: dict[int, int] = {}  # Of one of its executions, outside any other.
        self.has_failed = False  # Each enumeration around a faulty one would otherwise run twice.


class _Outgrown(Exception):
    """The model is worth the quick way."""


class _Beginning(Replaying):
    is_early = True

    def review(self) -> None:
        if not self.is_early or self.work <= self.next_review:
            super().review()
        elif self.effects <= {"state"}:
            raise _Outgrown
        self.is_early = False


def run(problem: Problem) -> Posterior:
    """The exact answer, or NotEnumerable."""
    try:
        posterior = _visit(problem) if problem.is_nested else enumerate_with_race(problem, _visit)
    except Settled as settled:
        if isinstance(settled.args[0], Posterior):
            return settled.args[0]
        raise settled.args[0] from None
    spend(problem.session, problem.work)
    return posterior


def _visit(problem: Problem) -> Posterior:
    session, options, code = problem.session, problem.request.options, id(problem.model.__globals__)
    practice = session.practice = session.practice or _Practice(session)
    work = practice.work.setdefault(code, 0)
    is_ordered = options and ("maxExecutions" in options or "strategy" in options)
    if is_ordered or work < 0 or practice.has_failed:
        return Replaying(problem).explore()
    if work < WORTH_PASSING:
        beginning = _Beginning(problem)
        beginning.next_review = WORTH_PASSING
        try:
            posterior = beginning.explore()
        except _Outgrown:
            practice.work[code] = WORTH_PASSING
        else:
            practice.work[code] += problem.work + 10
            return posterior
    if problem.plain_work or (code in practice.plain_work and not problem.is_nested):
        problem.plain_work = practice.plain_work.setdefault(code, problem.plain_work)
    try:
        if answer := depth_first.run(problem, practice.versions):
            return answer
    except depth_first.Faulty:
        practice.has_failed = True
    practice.work[code] = -inf
    return Replaying(problem).explore()
