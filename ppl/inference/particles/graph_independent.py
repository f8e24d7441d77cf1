"""Forward, rejection and importance sampling on a staged model, a batch of executions at a time."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np

from ppl import limits
from ppl.errors import Error
from ppl.graph.model import Evidence, Model
from ppl.inference.batches import Batch, result_draws
from ppl.inference.particles import independent
from ppl.inference.particles.graph_executions import INTERPRETED_COST, Executions, schedule_for
from ppl.inference.particles.guides import wants_guides
from ppl.inference.problem import Problem
from ppl.numeric.random import ArrayRandom
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

# A batch stays within the cache if it can, and within these bounds on memory and on time.
_LARGEST_BATCH, _MOST_CELLS, _MOST_COST = 1 << 15, 1 << 23, 3e8
_SEARCH_COST = 3e6  # The least that rejection spends, to meet any rare score above its bound.
_DROP_BELOW = 0.7  # The share of executions that still have weight.


def run(problem: Problem, model: Model) -> Posterior:
    if problem.request.method == "forward" and model.evidence:
        independent.ignore_evidence(problem)
    method: Callable[..., Posterior] = getattr(independent, problem.request.method)
    return method(problem, _Pile(problem, model))


class _Pile(independent.Pile):
    def __init__(self, problem: Problem, model: Model) -> None:
        super().__init__(problem)
        method = problem.request.method
        guided = method == "importance" and wants_guides(problem)
        self.schedule = schedule_for(problem, model, weighs=method != "forward", guided=guided)
        self.random = ArrayRandom(problem.seed, 0)
        self.marks = np.zeros(0)
        self.batches: list[Batch] = []
        self.furthest = 0  # The last stage that some execution reached.

    def extend(self, runs: int, least: float) -> int:
        schedule, marks = self.schedule, [self.marks]
        if self.problem.request.method == "rejection" and not self.runs:
            runs = max(runs, int(_SEARCH_COST / schedule.cost))
        runs = max(1, min(runs, int(_MOST_COST / schedule.cost), 32 * _LARGEST_BATCH))
        size = max(1, min(_LARGEST_BATCH, _MOST_CELLS // schedule.width))
        for start in range(0, runs, size):
            executions = Executions(schedule, self.random, min(size, runs - start))
            if self._survives(executions):
                marks.append(self._keep(executions, least))
        self.marks = np.concatenate(marks)
        limits.DRAWS.check(len(self.marks) * len(schedule.stages[-1].terms), "this number of draws")
        self.work += runs * schedule.cost / INTERPRETED_COST
        return runs

    def _survives(self, executions: Executions) -> bool:
        for place, stage in enumerate(self.schedule.stages[:-1]):
            executions.take(stage)
            if type(stage.step) is Evidence:
                is_alive = executions.log_weights > -inf
                if not (alive := np.count_nonzero(is_alive)):
                    self.furthest = max(self.furthest, place)
                    return False
                if alive < _DROP_BELOW * executions.count:
                    executions.select(np.flatnonzero(is_alive))
        return True

    def _keep(self, executions: Executions, least: float) -> independent.Marks:
        marks = executions.log_weights
        self.top = max(self.top, float(marks.max()))
        if self.problem.request.method == "rejection":
            marks = marks + self.random.generator.standard_exponential(len(marks))
        (kept,) = np.nonzero(marks > least)
        if len(kept) < len(marks):
            executions.select(kept)
        self.batches.append(executions.result())
        return marks[kept]

    def _joined(self, places: slice | independent.Marks) -> Batch:
        batches = self.batches
        return {x: np.concatenate([batch[x] for batch in batches])[places] for x in batches[0]}

    def keep_above(self, least: float) -> None:
        is_kept = self.marks > least
        self.batches, self.marks = [self._joined(is_kept)], self.marks[is_kept]

    def never_held(self, message: str, advice: str) -> Error:
        step = self.schedule.stages[self.furthest].step
        return Error(
            message, at=step and step.span, label="no execution got past this", help=advice
        )

    def draws(self, count: int, log_weights: independent.Marks = None) -> Draws:
        known, count = self._joined(slice(count)), min(count, len(self.marks))
        return result_draws(self.schedule.model, known, count, log_weights=log_weights)
