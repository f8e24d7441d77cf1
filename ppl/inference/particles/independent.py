"""Methods whose executions are independent: forward, rejection and importance sampling."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from math import ceil, inf, log
from typing import TYPE_CHECKING, Any, NamedTuple

from ppl import limits
from ppl.errors import Error
from ppl.inference.audit import check_reach
from ppl.inference.handler import FAILED, Handler
from ppl.inference.machine.gate import SPEED_UP, sampler_for
from ppl.inference.machine.racing import spend
from ppl.inference.parallel import ROUND, Crew
from ppl.inference.particles.guides import (
    draw_weighted,
    first_address,
    guide_of,
    wants_defaults,
    wants_guides,
)
from ppl.inference.particles.weights import log_mean, relative_error
from ppl.inference.problem import Problem, Unsuitable
from ppl.inference.trial import refuse_if_impossible
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

if TYPE_CHECKING:
    from ppl.inference.machine.sampling import Sampler

DEFAULT_DRAWS = 4000
WANTED_ESS = 1000
BUDGET = 20_000_000  # In choices and factors, where no number of draws is asked for.
MOST_WEIGHTED = 2_000_000
_MOST_STREAMS = 8
_WORK_OF_A_ROUND = 50
_PROOF_AFTER = 20_000

Marks = Any  # A list of floats, or an array.


class Batch(NamedTuple):
    """The executions that were kept, each with the number by which it was judged."""

    values: list[Value]
    marks: list[float]
    scores: list[float]
    top: float  # The greatest log-weight.
    work: int


class Stream(Handler):
    """Makes batches of executions. As it stands, it keeps every possible one, with its weight."""

    method = "importance"
    sampler: Sampler | None = None

    def __init__(self, problem: Problem, number: int) -> None:
        super().__init__(problem, ScalarRandom(derive_seed(problem.seed, number)))
        self.number = number
        self.root, self.guides_all = first_address(problem), wants_defaults(problem)
        self.is_scoring = bool(problem.option("onlyMAP"))
        self.log_prior = 0.0

    def __call__(self, counts: list[int], least: float) -> Batch:
        if self.sampler:
            return self.on_machine(self.sampler, counts[self.number], least)
        values, marks, scores, top, self.work = [], [], [], -inf, 0
        for _ in range(counts[self.number]):
            self.log_prior = 0.0
            value = self.run(self.root)
            if value is not FAILED:
                top = max(top, self.log_weight)
                if (mark := self.mark()) > least:
                    values.append(value)
                    marks.append(mark)
                    scores.append(self.log_prior + self.log_weight)
        return Batch(values, marks, scores, top, self.work + 2 * counts[self.number])

    def on_machine(self, sampler: Sampler, runs: int, least: float) -> Batch:
        values, marks, top, work, has_evidence = sampler.weigh(
            self.random, runs, least, self.method, self.follows_guides
        )
        if has_evidence:
            ignore_evidence(self.problem)
        return Batch(values, marks, [0.0] * len(marks), top, (work + 2 * runs) // SPEED_UP + 1)

    def mark(self) -> float:
        return self.log_weight  # type: ignore[no-any-return]

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        self.work += 1
        if options or self.guides_all:
            distribution, value = self.guided(address, distribution, options)
        else:
            value = distribution.draw(self.random)
        if self.is_scoring:
            self.log_prior += distribution.score(value)
        return value

    def guided(self, address: int, prior: Value, options: Value) -> tuple[Value, Value]:
        """The distribution that scores the choice, and its value."""
        return prior, draw_weighted(self, address, prior, options)


class _Forward(Stream):
    method = "forward"

    def guided(self, address: int, prior: Value, options: Value) -> tuple[Value, Value]:
        guide = guide_of(self, address, prior, options) or prior
        return guide, guide.draw(self.random)

    def factor(self, address: int, score: float) -> None:
        if score:
            ignore_evidence(self.problem)
        self.work += 1


class _Rejecting(Stream):
    method = "rejection"

    def mark(self) -> float:
        """The execution is accepted under any bound on the log-weight that is less than this."""
        return self.log_weight - log(self.random.uniform() or 0.5)  # type: ignore[no-any-return]


class Pile:
    """The executions that have been kept so far, on either engine."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.wanted = problem.request.samples or DEFAULT_DRAWS
        self.crew: AbstractContextManager[Any] = nullcontext()
        self.marks: Marks = []
        self.top = -inf
        self.runs, self.work = 0, 0.0

    def extend(self, runs: int, least: float) -> int:
        """Make up to that many runs, keep those marked above `least`, and say how many it made."""
        raise NotImplementedError

    def keep_above(self, least: float) -> None:
        raise NotImplementedError

    def never_held(self, message: str, advice: str) -> Error:
        raise NotImplementedError

    def draws(self, count: int, log_weights: Marks = None) -> Draws:
        raise NotImplementedError

    def is_cut_short(self) -> bool:
        is_spent = self.problem.request.samples is None and self.work > BUDGET
        return len(self.marks) > 0 and (is_spent or self.problem.session.stopping)

    def add(self, runs: int, least: float = -inf) -> None:
        """Make up to that many more runs: one round's worth."""
        runs = self.extend(runs, least)
        if self.top == -inf and self.runs < _PROOF_AFTER <= self.runs + runs:
            refuse_if_impossible(self.problem)
        self.runs += runs
        if not self.problem.is_nested:
            self.problem.session.host.progress("sampling", len(self.marks), self.wanted)

    def refuse(self) -> Exception:
        advice = "the method `mcmc` can search for a rare execution"
        if self.top > -inf:
            advice = "use the method `mcmc`, or give a lower `maxScore`"
            problem = f"rejection kept {len(self.marks)} of {self.runs:,} executions"
            error = limits.ATTEMPTS.error(problem)
            error.help = advice
            return error
        message = f"no execution satisfied the evidence in {self.runs:,} attempts"
        return self.never_held(message, advice)


class _StreamPile(Pile):
    crew: Crew[Batch]

    def __init__(self, problem: Problem, kind: type[Stream], follows_guides: bool) -> None:
        super().__init__(problem)
        count = 1 if problem.is_nested else min(ceil(self.wanted / 20), _MOST_STREAMS)
        self.streams = [kind(problem, number) for number in range(count)]
        for stream in self.streams:
            stream.follows_guides = follows_guides
        self.crew = Crew(problem, self.streams)
        self.values: list[Value] = []
        self.scores: list[float] = []
        self.cost = ROUND / 200  # Of one run.
        self.may_hurry = not (self.streams[0].is_scoring or self.streams[0].guides_all)

    def extend(self, runs: int, least: float) -> int:
        if self.runs and self.may_hurry and not self.crew.workers:
            self.take_up_machine(runs * self.cost)
        cost, before = self.cost, self.work
        self.crew.spread(runs * cost if self.runs else 0)
        runs, count = min(runs, ceil(ROUND / cost)), len(self.streams)
        for batch in self.crew.each([(runs + n) // count for n in range(count)], least):
            self.values += batch.values
            self.marks += batch.marks
            self.scores += batch.scores
            self.top, self.work = max(self.top, batch.top), self.work + batch.work
        self.cost = (self.work - before) / runs
        if self.may_hurry:
            spend(self.problem.session, _WORK_OF_A_ROUND + self.work - before)
        return runs

    def take_up_machine(self, work: float) -> None:
        if sampler := sampler_for(self.problem, work):
            spare = type(self.streams[0])(self.problem, len(self.streams))
            spare.follows_guides = self.streams[0].follows_guides
            spare.on_machine(sampler, ceil(sampler.probation / self.cost), inf)
            sampler.trust()
            self.may_hurry, self.cost = False, self.cost / SPEED_UP
            for stream in self.streams:
                stream.sampler = sampler

    def keep_above(self, least: float) -> None:
        kept = [place for place, mark in enumerate(self.marks) if mark > least]
        for column in (self.values, self.marks, self.scores):
            column[:] = [column[place] for place in kept]

    def never_held(self, message: str, advice: str) -> Error:
        return self.streams[0].never_held(message, advice)

    def draws(self, count: int, log_weights: Marks = None) -> Draws:
        scores = self.scores[:count] if self.streams[0].is_scoring else None
        return Draws(self.values[:count], scores=scores, log_weights=log_weights)


def ignore_evidence(problem: Problem) -> None:
    """What `forward` does on meeting some. A script asks for that on purpose, to simulate."""
    if problem.may_give_up:
        raise Unsuitable
    if problem.request.options is None:
        problem.session.warn("`forward` ignores the evidence, so these draws are from the prior")


def forward(problem: Problem, pile: Pile | None = None) -> Posterior:
    pile = pile or _StreamPile(problem, _Forward, bool(problem.option("guide")))
    with pile.crew:
        while pile.runs < pile.wanted and not pile.is_cut_short():
            pile.add(pile.wanted - pile.runs)
    return Posterior("forward", pile.draws(pile.wanted))


def rejection(problem: Problem, pile: Pile | None = None) -> Posterior:
    """If a weight exceeds the bound, the bound is raised and the earlier draws are judged again."""
    pile = pile or _StreamPile(problem, _Rejecting, False)
    bound = given = problem.option("maxScore", 0.0)
    with pile.crew:
        while (kept := len(pile.marks)) < pile.wanted and not pile.is_cut_short():
            if pile.runs >= limits.ATTEMPTS.value * (kept + 1) or problem.session.stopping:
                raise pile.refuse()
            foreseen = ceil((pile.wanted - kept) * (pile.runs + 1) / (kept + 1))
            pile.add(foreseen if kept else max(pile.wanted, 4 * pile.runs), bound)
            if pile.top > bound:
                if problem.may_give_up:
                    raise Unsuitable
                bound = pile.top
                pile.keep_above(bound)
    if bound > given + 1e-9:
        problem.session.warn(
            f"an execution's score exceeded `maxScore` ({given:g}), so rejection used the "
            "greatest score that it saw as the bound"
        )
    kept = len(pile.marks)
    problems = [f"only {kept} draws were accepted"] if kept < min(pile.wanted, 400) else []
    if not (problems or problem.may_give_up):  # `auto` has looked already.
        problems = check_reach(problem, bound)
    notes = [f"{kept / pile.runs:.2%} of executions accepted"]
    return Posterior("rejection", pile.draws(pile.wanted), problems=problems, notes=notes)


def importance(problem: Problem, pile: Pile | None = None) -> Posterior:
    import numpy as np

    from ppl.posterior.diagnostics import MIN_ESS, judge_weights, pareto_k, weighted_ess

    pile = pile or _StreamPile(problem, Stream, wants_guides(problem))
    asked = problem.request.samples
    with pile.crew:
        while True:
            while pile.runs < pile.wanted and not pile.is_cut_short():
                pile.add(pile.wanted - pile.runs)
            if not len(pile.marks) and (asked or pile.runs >= limits.ATTEMPTS.value):
                raise pile.refuse()
            weights = np.asarray(pile.marks if len(pile.marks) else [-inf])
            is_over = asked or pile.is_cut_short() or len(pile.marks) > MOST_WEIGHTED / 2
            if is_over or not judge_weights(weights, WANTED_ESS):
                break
            pile.wanted *= 2
    ess, k = weighted_ess(weights), pareto_k(weights)
    notes = [f"log Z ± {relative_error(ess, pile.runs):.2g}", f"{ess:,.0f} effective draws"]
    return Posterior(
        "importance",
        pile.draws(len(pile.marks), pile.marks),
        log_evidence=log_mean(pile.marks, pile.runs),
        problems=judge_weights(weights, min(MIN_ESS, pile.runs // 10)),
        notes=notes + [f"Pareto k {k:.2f}"] * (k == k),
    )
