"""Sequential Monte Carlo on a staged model.

Each run of evidence weighs the particles, which are resampled when few are effective. Where that
alone would leave copies of a few, the evidence is brought in by degrees, and the particles are
moved after each. That is done only as the model so far grows by half, so time stays linear.
"""

from __future__ import annotations

from bisect import bisect_right
from functools import partial
from math import inf, log
from typing import TYPE_CHECKING

import numpy as np

from ppl import limits
from ppl.graph.evaluate import Array
from ppl.graph.model import Choice, Evidence, Model
from ppl.inference.batches import result_draws
from ppl.inference.particles import smc
from ppl.inference.particles.graph_executions import INTERPRETED_COST, Executions, schedule_for
from ppl.inference.particles.graph_lineage import Indices
from ppl.inference.particles.graph_schedule import Schedule
from ppl.inference.particles.guides import wants_guides
from ppl.inference.particles.population import BUDGET, Particles
from ppl.inference.particles.weights import RESAMPLE_BELOW, heated
from ppl.inference.problem import Problem
from ppl.numeric.random import ArrayRandom, derive_seed
from ppl.posterior.answers import Draws
from ppl.posterior.diagnostics import weighted_ess
from ppl.posterior.posterior import Posterior

if TYPE_CHECKING:
    from ppl.inference.particles.graph_tempering import Mover

FIRST_PARTICLES = 4000
_MOVE_BELOW = 0.25  # The share of the particles' variety that is left since their last move.
_COLLAPSED = 0.02  # The share of effective particles at which a move cannot wait.
_GROWTH = 1.5
_HOST = 10_000  # Particles.
_RESAMPLING_COST = 60  # For one particle, in the units of `Schedule.cost`.


def run(problem: Problem, model: Model) -> Posterior:
    schedule = schedule_for(problem, model, weighs=True, guided=wants_guides(problem))
    return smc.grow(problem, partial(_populate, problem, schedule), FIRST_PARTICLES)


def _populate(problem: Problem, schedule: Schedule, count: int) -> Population:
    rounds = _rounds(schedule)
    may_move = bool(problem.option("rejuvSteps")) or _has_static_part(schedule, rounds)
    population = Population(problem, schedule, count, may_move)
    population.filter(rounds)
    if not may_move and 0 < population.narrowest < min(smc.FEWEST_EFFECTIVE, _COLLAPSED * count):
        population = Population(problem, schedule, count, may_move=True)
        population.filter(rounds)
    return population


def _rounds(schedule: Schedule) -> list[int]:
    """The stage after each run of evidence that no choice interrupts."""
    ends: list[int] = []
    is_open = False
    for place, stage in enumerate(schedule.stages):
        if type(stage.step) is Evidence:
            ends[len(ends) - is_open :] = [place + 1]
            is_open = True
        elif type(stage.step) is Choice:
            is_open = False
    return ends


def _has_static_part(schedule: Schedule, rounds: list[int]) -> bool:
    """Whether some number goes on being used through half of the rounds, or there is only one."""
    spans = (
        bisect_right(rounds, place) - bisect_right(rounds, schedule.makers[node])
        for place, stage in enumerate(schedule.stages[: rounds[-1] if rounds else 0])
        for node in stage.inputs
    )
    return len(rounds) == 1 or max(spans, default=0) >= max(2, len(rounds) / 2)


class Population(Particles):
    def __init__(self, problem: Problem, schedule: Schedule, count: int, may_move: bool) -> None:
        super().__init__(problem, count)
        variables = sum(node.kind == "variable" for node in schedule.makers) if may_move else 0
        self.width = schedule.width + variables
        limits.DRAWS.check(count * self.width, "this number of particles")
        self.schedule = schedule
        self.random = ArrayRandom(derive_seed(problem.seed, count), count)
        self.executions = Executions(schedule, self.random, count)
        self.executions.keeps_variables = self.may_move = may_move
        self.log_weights: Array = np.zeros(count)
        self.variety = 1.0
        self.moved_at = 0  # How many stages there were at the last move.
        self.work = count * schedule.cost / INTERPRETED_COST

    def filter(self, rounds: list[int]) -> None:
        executions, stages, start = self.executions, self.schedule.stages, 0
        for number, end in enumerate(rounds):
            self.report("filtering", number, len(rounds))
            for stage in stages[start:end]:
                executions.take(stage)
            gain = executions.log_weights
            executions.log_weights = np.where(gain > -inf, 0.0, -inf)
            effective = weighted_ess(self.log_weights + gain)
            # To move a host of copies of a few survivors takes long, and would not save log Z.
            is_lost = self.count > _HOST and np.isfinite(gain).sum() < smc.FEWEST_EFFECTIVE
            if not is_lost and self._should_move(effective / self.count, end, end == rounds[-1]):
                self._temper(gain, start, end, is_last=end == rounds[-1])
            else:
                self.log_weights += gain
                self.narrowest = min(self.narrowest, effective)
                if not effective:
                    return
                if effective < RESAMPLE_BELOW * self.count and end < rounds[-1]:
                    self.variety *= effective / self.count
                    self._resample()
            start = end
        for stage in stages[start:-1]:
            executions.take(stage)

    def _should_move(self, share: float, end: int, is_last: bool) -> bool:
        if not (self.may_move and share and self.variety * share < _MOVE_BELOW):
            return False
        is_urgent = share < _COLLAPSED and self.work < BUDGET
        return is_last or is_urgent or end >= _GROWTH * self.moved_at

    def _temper(self, gain: Array, start: int, end: int, is_last: bool) -> None:
        """Weigh by the evidence in these stages, whose log-likelihoods are `gain`."""
        mover, heat = self._mover(start, end), 0.0
        while heat < 1:
            rise = _greatest_rise(self.log_weights, gain, 1 - heat)
            heat = heated(heat, rise)
            self.report("tempering", int(100 * heat), 100)
            self.log_weights += rise * gain
            self.narrowest = min(self.narrowest, weighted_ess(self.log_weights))
            parents = self._resample()
            gain = mover.move(parents, heat, gain[parents], is_last and heat == 1)
        self._settle(mover, end)

    def _mover(self, start: int, end: int) -> Mover:
        from ppl.inference.particles.graph_tempering import Mover

        steps = [stage.step for stage in self.schedule.stages[:end] if stage.step]
        model = self.schedule.model._replace(steps=steps)
        return Mover(self.problem, model, start, self.executions)

    def _settle(self, mover: Mover, end: int) -> None:
        self.executions.retake(self.schedule.stages[:end], mover.variables())
        self.variety, self.moved_at = 1.0, end
        self.work += mover.work / INTERPRETED_COST

    def _resample(self, copies: int = 1) -> Indices:
        """Systematic resampling: see `weights.systematic`, of which this is the array form."""
        ends = np.exp(self.log_weights - self.log_weights.max()).cumsum()
        count = copies * len(ends)
        passed = np.floor(ends / ends[-1] * count + self.random.generator.random()).astype(np.intp)
        parents = np.repeat(np.arange(len(ends)), np.diff(passed.clip(0, count), prepend=0))
        self.log_evidence = self.total_log_evidence()
        self.executions.select(parents)
        self.log_weights = np.zeros(count)
        self.resamplings += 1
        self.work += count * _RESAMPLING_COST / INTERPRETED_COST
        return parents

    def total_log_evidence(self) -> float:
        top = float(self.log_weights.max())
        return self.log_evidence + top + log(np.exp(self.log_weights - top).mean())

    def genealogy(self) -> tuple[Draws, list[Indices], bool]:
        return self._results(is_weighted=True), self.executions.lineage.parents, self.moved_at > 0

    def draws(self) -> Draws:
        """For `Infer` they are unweighted, and `rejuvSteps` makes that many of each particle."""
        problem, end = self.problem, len(self.schedule.stages) - 1
        copies = problem.option("rejuvSteps", 0) if problem.option("finalRejuv", True) else 0
        is_for_infer = problem.request.options is not None
        if copies:
            limits.DRAWS.check(copies * self.count * len(self.schedule.makers), "`rejuvSteps`")
            mover = self._mover(end, end)
            parents = self._resample(copies)
            mover.move(parents, 1.0, np.zeros(len(parents)), is_last=False)
            self._settle(mover, end)
        elif is_for_infer and np.ptp(self.log_weights):
            self._resample()
        return self._results(is_weighted=not is_for_infer)

    def _results(self, is_weighted: bool) -> Draws:
        if self.log_weights.min() == -inf:  # What such a particle holds may be no value at all.
            self._resample()
        log_weights = self.log_weights if is_weighted else None
        known = self.executions.result()
        return result_draws(
            self.schedule.model, known, self.executions.count, log_weights=log_weights
        )


def _greatest_rise(log_weights: Array, gain: Array, most: float) -> float:
    """How far the heat can rise and leave half as many particles effective."""
    wanted, rise = weighted_ess(log_weights[gain > -inf]) / 2, most
    while weighted_ess(log_weights + rise * gain) < wanted:
        rise *= 0.7
    return rise
