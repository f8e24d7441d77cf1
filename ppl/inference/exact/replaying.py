"""The way to visit every execution that serves any program, in any order.

A waiting branch is reached by running the model again with the choices that led to it. Once
that repeats too much, executions are paused at their choices and copied instead.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import TypeVar

from ppl import limits
from ppl.distributions.domains import ANYTHING
from ppl.distributions.finite import Listed
from ppl.inference.exact.agenda import STRATEGIES, Agenda, Branch, strategy_for
from ppl.inference.exact.survey import SAMPLE_INSTEAD, NotEnumerable, Survey
from ppl.inference.handler import FAILED, PLAIN, Impossible, Meter
from ppl.inference.problem import Problem
from ppl.interpreter.execution import UNADDRESSED, Uncopyable
from ppl.interpreter.values import Value
from ppl.interpreter.walk import Paused, Walker
from ppl.numeric.random import ScalarRandom
from ppl.posterior.posterior import Posterior

T = TypeVar("T")

# In calls of translated code: what resuming an execution costs, and then each call that it walks.
RESUMING, WALKING = 60, 8

_RECORDED = -1  # The index of a branch that holds the result of `once`.


class _Switch(Exception):
    """The next branch to explore belongs to another execution."""


class _Meter(Meter):
    repeated = 0


class _Point:
    """What the branches of one choice share. `share` is each one's part of the whole tree."""

    __slots__ = ("depth", "distribution", "factors", "paused", "places", "resumed", "share")

    def __init__(self, depth: int, share: float, factors: int, distribution: Value) -> None:
        self.depth = depth
        self.share = share
        self.factors = factors
        self.distribution = distribution
        self.paused: Paused | None = None
        self.resumed = distribution  # The distribution as the paused execution has it.
        self.places: dict[int, int] | None = None

    def own(self, distribution: Value, value: Value, index: int, is_intact: bool) -> Value:
        """This outcome as a later run must see it: its own object, since `==` is identity."""
        if distribution is self.distribution or type(value) in PLAIN:
            return value
        if not isinstance(distribution, Listed):
            support = distribution.support
            if is_intact and support is not ANYTHING:  # Listing them again would be quadratic.
                return support.pack(support.unpack(value))
            return distribution.outcomes()[index][0]
        self.places = self.places or {id(item): n for n, item in enumerate(self.distribution.vs)}
        return distribution.vs[self.places[id(value)]]


_ROOT: Branch = (0.0, None, _RECORDED, None, _Point(0, 1.0, 0, None))


class Replaying(Survey):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.most = problem.option("maxExecutions", inf)
        self.agenda: Agenda = STRATEGIES[strategy_for(problem.request.options or {})]()
        self.branch = _ROOT
        self.script: list[Branch] = []  # The choices to repeat, last first.
        self.walker: Walker | None = None
        self.meter: _Meter | None = None
        self.next_metering: float = 3
        self.covered = 0.0  # The share of the tree explored since the last review.

    def explore(self) -> Posterior:
        agenda, session = self.agenda, self.session
        while True:
            try:
                value = self.follow()
            except _Switch:
                continue
            if value is not FAILED:
                self.arrive(value)
            self.executions += 1
            self.covered += self.branch[4].share
            if not agenda or self.executions >= self.most or session.stopping:
                return self.posterior(not agenda)
            self.branch = agenda.pop()
            if self.work > self.next_review:
                self.review()

    def follow(self) -> Value:
        """Run from the current branch to the end of an execution."""
        branch, walker = self.branch, self.walker
        paused = branch[4].paused if walker else None
        if paused is None:
            self.script = script = []
            while branch is not _ROOT:
                script.append(branch)
                branch = branch[3]
            self.muted = bool(script)
        if walker is None:
            return self.run(UNADDRESSED) if self.executions < self.next_metering else self.metered()
        try:
            if paused is None:
                self.restart()
                return self.result(walker.start(self.problem.model, UNADDRESSED))
            weight, value, index, _, point = branch
            self.factors, value = point.factors, point.own(point.resumed, value, index, True)
            return self.result(walker.resume(paused._replace(log_weight=weight), value))
        except Impossible:
            return FAILED
        except Uncopyable:
            self.walker, self.next_metering, self.has_copies = None, inf, False
            return self.follow()

    def metered(self) -> Value:
        """Run from the start, and go over to copying if most of that only repeated a prefix."""
        self.meter = meter = _Meter()
        self.next_metering, before = 4 * self.executions, self.work
        try:
            return self.run(meter)
        finally:
            self.meter = None
            if not self.problem.is_nested:
                self.problem.plain_work = max(0, meter.work(meter.repeated) - (self.work - before))
            is_repetitive = meter.repeated > RESUMING + WALKING * (meter.calls - meter.repeated)
            if is_repetitive and "mutation" not in self.effects:
                self.walker = Walker(self)

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        self.work += 1
        if self.script:
            weight, value, index, _, point = self.script.pop()
            if not self.script:
                self.log_weight, self.factors, self.muted = weight, point.factors, False
                if self.meter is not None:
                    self.meter.repeated = self.meter.calls
                elif self.walker:
                    point.paused, point.resumed = self.pause(self.walker), distribution
            return point.own(distribution, value, index, "mutation" not in self.effects)
        outcomes = distribution.outcomes()
        if outcomes is None:
            many = "infinitely" if distribution.outcome_count() == inf else "too"
            message = f"cannot enumerate {distribution.name}, which has {many} many values"
            raise NotEnumerable(message, help=SAMPLE_INSTEAD)
        before, weight = self.branch, self.log_weight
        if self.work > self.next_review or before[4].depth - self.factors > self.deepest:
            self.review()
        point = _Point(before[4].depth, before[4].share, self.factors, distribution)
        branches = [
            (weight + score, value, index, before, point)
            for index, (value, score) in enumerate(outcomes)
            if score != -inf
        ]
        if len(branches) > 1:
            point.depth += 1
            point.share /= len(branches)
        elif not branches:
            raise Impossible
        if self.walker:
            point.paused = self.pause(self.walker)
        self.agenda.extend(branches)
        self.branch = branch = self.agenda.pop()
        if branch[4] is not point:
            raise _Switch
        self.log_weight = branch[0]
        return branch[1]

    def factor(self, address: int, score: float) -> None:
        if not self.script:
            return super().factor(address, score)
        self.work += 1
        return None

    def observe(self, address: int, distribution: Value, value: Value) -> None:
        if self.script:
            return self.factor(address, 0.0)
        return super().observe(address, distribution, value)

    def once(self, address: int, compute: Callable[[int], T]) -> T:
        if self.script:
            self.muted = len(self.script) > 1
            self.log_weight, recorded, *_ = self.script.pop()
            return recorded  # type: ignore[no-any-return]
        if self.random is None:
            self.random = ScalarRandom(self.parent.once(hash((self.problem.address, 0)), int))
        result = super().once(address, compute)
        point = _Point(self.branch[4].depth, self.branch[4].share, self.factors, None)
        self.branch = (self.log_weight, result, _RECORDED, self.branch, point)
        return result

    def review(self) -> None:
        point = self.branch[4]
        waiting = sum(branch[4].share for branch in self.agenda)
        rounds = waiting / max(self.covered + point.share, 1e-300)
        self.covered = 0.0
        self.forecast(rounds, self.most == inf and point.depth - self.factors > self.deepest)
        if self.most != inf:
            self.deepest = limits.DEPTH.value

    def posterior(self, is_whole: bool) -> Posterior:
        if not self.values:
            which = "every execution" if is_whole else "every execution that was visited"
            raise self.never_held(f"the evidence is impossible: {which} has probability zero")
        self.furthest = -1, None  # Its traceback leads back here, and cycles are slow to free.
        return super().posterior(is_whole)
