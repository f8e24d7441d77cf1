"""Sequential Monte Carlo: a population that is weighed, resampled and moved (Del Moral et al.).

A model that interleaves choices and evidence is filtered, one factor at a time. Any other is
tempered: its likelihood is raised to a power that goes from 0 to 1.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from math import ceil, inf
from typing import Any

from ppl.errors import Error
from ppl.inference.handler import FAILED
from ppl.inference.mcmc.trace import UNFINISHED, Trace, Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.mcmc.trace_start import first_trace
from ppl.inference.particles import weights
from ppl.inference.particles.stepper import START, Particle, Stepper
from ppl.inference.problem import Problem
from ppl.inference.trial import Trial, try_out
from ppl.interpreter.execution import Uncopyable
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

FIRST_PARTICLES = 2000
WANTED_ESS = 400
BUDGET = 10_000_000  # In choices and factors, for a run that grows until its diagnostics pass.
WALKER_COST, MOVE_COST = 6, 10
_RESCUE_WORK = 100_000  # A population that dies out for less is tried again, ten times larger.


class Population:
    def __init__(self, problem: Problem, count: int) -> None:
        self.problem = problem
        self.count = count
        self.random = ScalarRandom(derive_seed(problem.seed, count))
        self.kernel = Kernel(Tracer(problem, self.random))
        self.moves: int = problem.option("rejuvSteps", 0)
        self.particles: list[Any] = []
        self.log_weights = [0.0] * count
        self.log_evidence = 0.0  # Up to the last resampling.
        self.parents: list[Sequence[int]] = []
        self.work = 0.0

    @property
    def is_extinct(self) -> bool:
        return max(self.log_weights) == -inf

    def resample(self) -> None:
        parents = weights.systematic(self.log_weights, self.count, self.random.uniform())
        self.log_evidence += weights.log_mean(self.log_weights, self.count)
        self.particles = [self.particles[parent] for parent in parents]
        self.log_weights = [0.0] * self.count
        self.parents.append(array("i", parents))

    def move(self, traces: list[Trace]) -> list[Trace]:
        """Tune the kernel on a spare chain, since tuning on a particle would bias it."""
        kernel, trace = self.kernel, traces[int(self.random.integer(len(traces)))]
        kernel.is_tuning = True
        for _ in range(min(30 * len(trace.choices), len(traces) * self.moves // 4)):
            trace = kernel.step(trace)
        kernel.is_tuning = False
        for _ in range(self.moves):
            traces = list(map(kernel.step, traces))
        self.work += self.moves * sum(each.work + MOVE_COST for each in traces)
        return traces

    def report(self, task: str, done: int, total: int | None) -> None:
        if self.problem.session.stopping:
            raise Error("SMC was stopped before it had weighed all the evidence")
        if not self.problem.is_nested:
            self.problem.session.host.progress(task, done, total)

    def filter(self, may_copy: bool) -> None:
        stepper = Stepper(self.problem, self.random, may_copy)
        self.particles, factors = [START] * self.count, 0
        while any(particle.value is UNFINISHED for particle in self.particles):
            if weights.effective_count(self.log_weights) < weights.RESAMPLE_BELOW * self.count:
                self.resample()
                self.rejuvenate(factors)
            factors += 1
            self.report("filtering", factors, None)
            for place, particle in enumerate(self.particles):
                if particle.value is UNFINISHED:
                    self.particles[place] = stepper.advance(particle, factors)
                    self.log_weights[place] += stepper.log_weight
            self.work += WALKER_COST * 2 * self.count
        self.kernel.tracer.last_factor = inf

    def rejuvenate(self, factors: int) -> None:
        if self.moves:
            tracer = self.kernel.tracer
            tracer.last_factor = factors
            traces = [tracer.trace(particle.choices()) for particle in self.particles]
            self.particles = [
                particle if new is old else Particle(new.value, None, (new.choices, None))
                for particle, old, new in zip(
                    self.particles, traces, self.move(traces), strict=True
                )
            ]

    def temper(self, trial: Trial) -> None:
        affordable = BUDGET / 8 / self.count / (trial.work + MOVE_COST)
        self.moves = self.moves or ceil(min(3 * trial.choices + 2, affordable))
        self.particles = [self.kernel.tracer.trace([]) for _ in range(self.count)]
        self.work, heat = self.count * (trial.work + MOVE_COST), 0.0
        while True:
            likelihoods = [trace.log_weight for trace in self.particles]
            rise = _greatest_rise(likelihoods, 1 - heat)
            self.log_weights = [rise * likelihood for likelihood in likelihoods]
            alive = self.count - likelihoods.count(-inf)
            if not alive or (rise == 1 - heat and 2 * alive > self.count):
                self.kernel.heat = 1.0
                return
            is_last = rise == 1 - heat
            self.kernel.heat = heat = heat + rise
            self.report("tempering", int(100 * heat), 100)
            self.resample()
            self.particles = self.move(self.particles)
            if is_last:
                return

    def draws(self) -> Draws:
        """The particles as they stand, or with rejuvenation, every state of their last moves."""
        problem, tracer = self.problem, self.kernel.tracer
        moves = problem.option("rejuvSteps", 0) if problem.option("finalRejuv", True) else 0
        is_for_infer = problem.request.options is not None
        if is_for_infer and len(set(self.log_weights)) > 1:
            self.resample()
        values: list[Value] = []
        log_weights, scores = [], []
        for particle, log_weight in zip(self.particles, self.log_weights, strict=True):
            if particle.value is FAILED:
                continue
            state = particle
            if (moves or problem.option("onlyMAP")) and type(state) is not Trace:
                state = tracer.trace(particle.choices())
            for _ in range(moves or 1):
                state = self.kernel.step(state) if moves else state
                values.append(state.value)
                log_weights.append(log_weight)
                if type(state) is Trace:
                    scores.append(state.log_prior() + state.log_weight)
        return Draws(
            values, log_weights=None if is_for_infer else log_weights, scores=scores or None
        )

    def effective_size(self) -> float:
        from ppl.inference.particles.ancestry import effective_size

        alive = next(each.value for each in self.particles if each.value is not FAILED)
        values = [alive if each.value is FAILED else each.value for each in self.particles]
        draws = Draws(values, log_weights=self.log_weights)
        return effective_size(draws, self.parents, self.moves > 0)


def _greatest_rise(likelihoods: list[float], most: float) -> float:
    """How far the heat can rise and leave half of the possible particles effective."""
    alive = [likelihood for likelihood in likelihoods if likelihood > -inf]
    rise = most
    while alive and weights.effective_count([rise * each for each in alive]) < len(alive) / 2:
        rise *= 0.7
    return rise


def _populate(problem: Problem, count: int, trial: Trial) -> Population:
    population = Population(problem, count)
    if not trial.is_sequential:
        population.temper(trial)
        return population
    if "mutation" not in problem.effects:
        try:
            population.filter(may_copy=True)
            return population
        except Uncopyable:
            population = Population(problem, count)
    population.filter(may_copy=False)
    return population


def run(problem: Problem) -> Posterior:
    asked, trial = problem.request.samples, try_out(problem, runs=10)
    count = asked or FIRST_PARTICLES
    while True:
        population = _populate(problem, count, trial)
        if population.is_extinct:
            if population.work > _RESCUE_WORK:
                first_trace(population.kernel.tracer)  # Its error names the statement.
                message = f"every one of {count:,} particles has probability zero"
                raise Error(message, help="use more particles, or the method `mcmc`")
            count *= 10
            continue
        is_judged = not problem.is_nested and count >= 20
        effective = population.effective_size() if is_judged else count
        if asked or effective >= WANTED_ESS or 5 * population.work > BUDGET:
            break
        count *= 4
    wanted = min(WANTED_ESS // 4, count // 20) if asked else WANTED_ESS
    problems = []
    if effective < wanted:
        problems.append(
            f"the particles are worth {int(effective)} draws, where {wanted} are wanted"
        )
    notes = [f"{count:,} particles", f"resampled {len(population.parents)} times"]
    log_evidence = population.log_evidence + weights.log_mean(population.log_weights, count)
    draws = population.draws()
    draws.effective = effective
    return Posterior("smc", draws, log_evidence=log_evidence, problems=problems, notes=notes)
