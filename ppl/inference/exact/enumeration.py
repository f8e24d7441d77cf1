"""Exact inference by visiting every execution, until the job proves better suited to the graph.

A waiting branch is reached by running the model again with the choices that led to it. Once
that repeats too much, executions are paused at their choices and copied instead.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from math import exp, inf, log, log1p
from typing import TypeVar

from ppl import limits
from ppl.distributions.domains import ANYTHING
from ppl.distributions.finite import Listed
from ppl.errors import Error
from ppl.inference.exact.agenda import STRATEGIES, Agenda, Branch
from ppl.inference.handler import FAILED, PLAIN, Handler, Impossible
from ppl.inference.problem import Problem
from ppl.interpreter.execution import UNADDRESSED, Uncopyable
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.interpreter.walk import Paused, Walker
from ppl.numeric.node import Unstageable
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Outcomes
from ppl.posterior.posterior import Posterior

T = TypeVar("T")

# Work is counted in choices and factors, which take about a microsecond each.
FIRST_REVIEW = 2_000
WORTH_A_GRAPH = 80_000
TRUSTED_FORECAST = 100_000  # A forecast made from less work than this refuses nothing.
AFFORDABLE = 6_000_000  # For `auto`.
AUTO_BRANCHINGS = 400

# In calls of translated code: what resuming an execution costs, and then each call that it walks.
RESUMING, WALKING = 60, 8

_SAMPLE_INSTEAD = "sample instead, with the method `mcmc` or `rejection`"
_RECORDED = -1  # The index of a branch that holds the result of `once`.


class NotEnumerable(Error):
    """The model may be right, but its exact answer is out of reach."""


class _Switch(Exception):
    """The next branch to explore belongs to another execution."""


class _Solved(Exception):
    """The graph has given the answer."""


class _TooWide(Exception):
    """Carries a refusal out of the model, so that it is not blamed on the current line."""


class _Meter(int):
    """An address that stands for UNADDRESSED. Every call tests its address, so it counts them."""

    calls = repeated = 0

    def __bool__(self) -> bool:
        self.calls += 1
        return False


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


def run(problem: Problem) -> Posterior:
    """The exact answer, or NotEnumerable."""
    try:
        return Enumeration(problem).explore()
    except _TooWide as refusal:
        raise refusal.args[0] from None
    except _Solved as solved:
        return solved.args[0]  # type: ignore[no-any-return]


class Enumeration(Handler):
    key_of: Callable[..., Hashable] = staticmethod(outcome_key)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, None)
        self.most = problem.option("maxExecutions", inf)
        strategy = problem.option("strategy", "depthFirst" if self.most == inf else "likelyFirst")
        self.agenda: Agenda = STRATEGIES[strategy]()
        self.is_auto = problem.request.method == "auto"
        self.deepest = AUTO_BRANCHINGS if self.is_auto else limits.BRANCHINGS.value
        self.branch = _ROOT
        self.script: list[Branch] = []  # The choices to repeat, last first.
        self.walker: Walker | None = None
        self.meter: _Meter | None = None
        self.next_metering: float = 3
        self.worth_a_graph = WORTH_A_GRAPH if self.most == inf else inf
        self.too_wide: Error | None = None
        self.executions = 0
        self.covered = 0.0  # The share of the tree explored since the last review.
        self.reviewed = 0, 0
        self.next_review = FIRST_REVIEW

    def explore(self) -> Posterior:
        found: dict[Hashable, list[Value]] = {}
        agenda, session = self.agenda, self.session
        while True:
            try:
                value = self.follow()
            except _Switch:
                continue
            if value is not FAILED:
                key, weight = self.key_of(value), self.log_weight
                if (entry := found.get(key)) is None:
                    found[key] = [value, weight]
                else:
                    entry[1] = max(weight, entry[1]) + log1p(exp(-abs(weight - entry[1])))
            self.executions += 1
            self.covered += self.branch[4].share
            if not agenda or self.executions >= self.most or session.stopping:
                return self.posterior(list(found.values()))
            self.branch = agenda.pop()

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
        self.next_metering = 4 * self.executions
        try:
            return self.run(meter)
        finally:
            self.meter = None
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
            raise NotEnumerable(message, help=_SAMPLE_INSTEAD)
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
        """Forecast the rest of the job from its latest part, and hand it on or refuse if big."""
        point = self.branch[4]
        waiting = sum(branch[4].share for branch in self.agenda)
        rounds = waiting / max(self.covered + point.share, 1e-300)
        work = self.work + rounds * (self.work - self.reviewed[0])
        executions = self.executions + rounds * (self.executions - self.reviewed[1])
        self.reviewed, self.covered = (self.work, self.executions), 0.0
        self.next_review = self.work + min(self.work, AFFORDABLE // 4)
        is_endless = self.most == inf and point.depth - self.factors > self.deepest
        if self.worth_a_graph < inf and (is_endless or work > self.worth_a_graph):
            self.try_the_graph(inf if is_endless or work > AFFORDABLE else work)
        if is_endless:
            self.refuse(limits.BRANCHINGS.error("the recursion may have no bound"))
        is_trusted = self.most == inf and (self.work > TRUSTED_FORECAST or self.too_wide)
        if self.is_auto and is_trusted and work > AFFORDABLE:
            self.refuse(Error("the model has too many executions to visit them all"))
        limit = limits.EXECUTIONS.value
        if self.executions > limit or (is_trusted and executions > 10 * limit):
            self.refuse(limits.EXECUTIONS.error("the model has too many executions"))
        if self.most != inf:
            self.deepest = limits.DEPTH.value

    def try_the_graph(self, work: float) -> None:
        """Staging may cost about as much as the work that it would save."""
        self.worth_a_graph = min(8 * work, AFFORDABLE) if work < inf else inf
        if self.effects & {"output", "mutation"} or (model := self.problem.graph(work)) is None:
            return
        self.worth_a_graph = inf
        from ppl.inference.exact import graph
        from ppl.inference.exact.factors import TooWide

        try:
            raise _Solved(graph.run(self.problem, model))
        except Unstageable:
            pass  # The graph has no exact answer, but a sampler may still use it.
        except TooWide as refusal:
            self.too_wide = refusal

    def refuse(self, reason: Error) -> None:
        if wide := self.too_wide:
            raise _TooWide(NotEnumerable(wide.message, at=wide.at, help=wide.help))
        raise NotEnumerable(reason.message, help=f"{_SAMPLE_INSTEAD}; {reason.help}")

    def posterior(self, found: list[list[Value]]) -> Posterior:
        is_whole = not self.agenda
        if not found:
            which = "every execution" if is_whole else "every execution that was visited"
            raise self.never_held(f"the evidence is impossible: {which} has probability zero")
        self.furthest = -1, None  # Its traceback leads back here, and cycles are slow to free.
        values, weights = zip(*found, strict=True)
        top = max(weights)
        total = log(sum([exp(weight - top) for weight in weights]))
        answer = Outcomes(values, [weight - top - total for weight in weights])
        self.problem.work = self.work
        is_exact = is_whole and self.random is None
        posterior = Posterior("enumerate", answer, exact=is_exact, log_evidence=top + total)
        if not is_whole:
            posterior.notes = [f"only the first {self.executions:,} executions"]
            if self.executions < self.most:
                posterior.problems = ["enumeration was stopped before its end"]
        return posterior
