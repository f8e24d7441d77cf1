"""What the ways of visiting every execution share: judging the size of the job, and its answer."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from math import exp, inf, log, log1p

from ppl import limits
from ppl.errors import Error
from ppl.inference.handler import Handler
from ppl.inference.machine.racing import foresee
from ppl.inference.problem import Problem
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Outcomes
from ppl.posterior.posterior import Posterior

# Work is counted in choices and factors, which take about a microsecond each.
FIRST_REVIEW = 2_000
WORTH_A_GRAPH = 80_000
QUICKER_THAN_A_GRAPH = 1_000_000  # On the machine.
TRUSTED_FORECAST = 100_000  # A forecast made from less work than this refuses nothing.
AFFORDABLE = 6_000_000  # For `auto`.
AUTO_BRANCHINGS = 400

SAMPLE_INSTEAD = "sample instead, with the method `mcmc` or `rejection`"


class NotEnumerable(Error):
    """The model may be right, but its exact answer is out of reach."""


class Settled(Exception):
    """Carries the graph's answer or a refusal out of the model, past all that locates errors."""


def cut_short(executions: int) -> str:
    return f"only the first {executions:,} executions"


class Survey(Handler):
    key_of: Callable[..., Hashable] = staticmethod(outcome_key)
    most = inf  # Executions.
    executions = 0
    reviewed = 0, 0
    next_review: float = FIRST_REVIEW
    graph_tried_at = 0.0
    too_wide: Error | None = None

    def __init__(self, problem: Problem) -> None:
        Handler.__init__(self, problem, None)
        self.is_auto = problem.request.method == "auto"
        self.deepest = AUTO_BRANCHINGS if self.is_auto else limits.BRANCHINGS.value
        self.values: list[Value] = []
        self.weights: dict[Hashable, float] = {}

    def arrive(self, value: Value) -> None:
        """An execution has ended with this result."""
        key, weights, weight = self.key_of(value), self.weights, self.log_weight
        self.work += self.problem.plain_work
        if key in weights:
            gap = weight - weights[key]
            weights[key] = (weight if gap > 0 else weights[key]) + log1p(exp(-abs(gap)))
        else:
            weights[key] = weight
            self.values.append(value)

    def forecast(self, rounds: float, is_endless: bool) -> None:
        """Hand the job on or refuse it if it is big: so many more rounds like the latest one."""
        work = self.work + rounds * (self.work - self.reviewed[0])
        executions = self.executions + rounds * (self.executions - self.reviewed[1])
        self.reviewed = self.work, self.executions
        self.next_review = self.work + min(self.work, AFFORDABLE // 4)
        if self.most < executions:
            work *= self.most / executions
        worth = max(WORTH_A_GRAPH, min(8 * self.graph_tried_at, AFFORDABLE))
        may_race = not is_endless and not self.problem.is_nested
        if may_race and work < QUICKER_THAN_A_GRAPH:
            foresee(self.session, work)
        if self.most == inf and self.graph_tried_at < inf and (is_endless or work > worth):
            self.try_the_graph(inf if is_endless or work > AFFORDABLE else work)
        if is_endless:
            self.refuse(limits.BRANCHINGS.error("the recursion may have no bound"))
        is_trusted = self.most == inf and (self.work > TRUSTED_FORECAST or self.too_wide)
        if self.is_auto and is_trusted and work > AFFORDABLE:
            self.refuse(Error("the model has too many executions to visit them all"))
        limit = limits.EXECUTIONS.value
        if self.executions > limit or (is_trusted and executions > 10 * limit):
            self.refuse(limits.EXECUTIONS.error("the model has too many executions"))
        if may_race and work < (AFFORDABLE if self.is_auto else 10 * limit):
            foresee(self.session, work)

    def try_the_graph(self, work: float) -> None:
        """Staging may cost about as much as the work that it would save."""
        self.graph_tried_at = work
        if self.effects & {"output", "mutation"} or (model := self.problem.graph(work)) is None:
            return
        self.graph_tried_at = inf
        from ppl.inference.exact import graph
        from ppl.inference.exact.factors import TooWide

        try:
            raise Settled(graph.run(self.problem, model))
        except Unstageable:
            pass  # The graph has no exact answer, but a sampler may still use it.
        except TooWide as refusal:
            self.too_wide = refusal

    def refuse(self, reason: Error) -> None:
        if wide := self.too_wide:
            raise Settled(NotEnumerable(wide.message, at=wide.at, help=wide.help))
        raise NotEnumerable(reason.message, help=f"{SAMPLE_INSTEAD}; {reason.help}")

    def posterior(self, is_whole: bool) -> Posterior:
        weights = self.weights.values()
        top, total = max(weights), 0.0
        for weight in weights:
            total += exp(weight - top)
        total = log(total)
        answer = Outcomes(self.values, [weight - top - total for weight in weights], self.weights)
        self.problem.work = self.work
        is_exact = is_whole and self.random is None
        posterior = Posterior("enumerate", answer, exact=is_exact, log_evidence=top + total)
        if not is_whole:
            posterior.notes = [cut_short(self.executions)]
            if self.executions < self.most:
                posterior.problems = ["enumeration was stopped before its end"]
        return posterior
