"""Sequential Monte Carlo: a population that is weighed, resampled and moved (Del Moral et al.).

A model that interleaves choices and evidence is filtered, one factor at a time. Any other is
tempered: its likelihood is raised to a power that goes from 0 to 1.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil, inf, log
from typing import Any

from ppl import limits
from ppl.errors import Error
from ppl.inference.handler import FAILED
from ppl.inference.machine.gate import Declined, note_declined, sampler_for
from ppl.inference.mcmc.trace import UNFINISHED, Trace, Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.mcmc.trace_start import first_trace
from ppl.inference.particles import weights
from ppl.inference.particles.guides import first_address, wants_guides
from ppl.inference.particles.sprinter import Sprinter
from ppl.inference.particles.stepper import START, Particle, Stepper, needs_history
from ppl.inference.problem import Problem
from ppl.inference.trial import Trial, try_out
from ppl.interpreter.execution import UNADDRESSED, Uncopyable
from ppl.interpreter.unwind import Unresumable
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

FIRST_PARTICLES = 2000
WANTED_ESS = 400
FEWEST_EFFECTIVE = 20  # A run is worth WANTED_ESS only if no weighing left fewer than this.
BUDGET = 10_000_000  # In choices and factors, for a run that grows until its diagnostics pass.
SPRINT_COST, WALKER_COST, MOVE_COST = 5, 6, 10
_RESCUE_WORK = 100_000  # A population that dies out for less is tried again, ten times larger.

# A stride aims to leave the first share of particles effective, and is undone below the second.
_STRIDE_TO, _OVERSHOT = 0.3, 0.1
_LONGEST_STRIDE, _FEWEST_TO_STRIDE = 8, 200

Advanced = list[tuple[Particle, float]]  # With the log-weight that each has gained.


def stopped() -> Error:
    return Error("SMC was stopped before it had weighed all the evidence")


class Particles:
    """What a population is to `grow`, on either engine."""

    def __init__(self, problem: Problem, count: int) -> None:
        self.problem = problem
        self.count = count
        self.width = 1  # The numbers that each holds, where that is known.
        self.log_evidence = 0.0  # Up to the last resampling.
        self.resamplings = 0
        self.narrowest: float = count  # The fewest effective particles that a weighing left.
        self.work = 0.0

    def total_log_evidence(self) -> float:
        raise NotImplementedError

    def genealogy(self) -> tuple[Draws, Sequence[Any], bool]:
        """The weighted results, the parents at each resampling, and whether any has moved."""
        raise NotImplementedError

    def draws(self) -> Draws:
        raise NotImplementedError

    def report(self, task: str, done: int, total: int | None) -> None:
        if self.problem.session.stopping:
            raise stopped()
        if not self.problem.is_nested:
            self.problem.session.host.progress(task, done, total)


class Population(Particles):
    def __init__(self, problem: Problem, count: int) -> None:
        super().__init__(problem, count)
        self.random = ScalarRandom(derive_seed(problem.seed, count))
        self.kernel = Kernel(Tracer(problem, self.random))
        self.moves: int = problem.option("rejuvSteps", 0)
        self.particles: list[Any] = []
        self.log_weights, self.effective = [0.0] * count, float(count)
        self.parents: list[Sequence[int]] = []

    def total_log_evidence(self) -> float:
        return self.log_evidence + weights.log_mean(self.log_weights, self.count)

    def weigh(self) -> None:
        self.effective = weights.effective_count(self.log_weights)
        self.narrowest = min(self.narrowest, self.effective)

    def resample(self) -> None:
        parents = weights.systematic(self.log_weights, self.count, self.random.uniform())
        self.log_evidence, self.resamplings = self.total_log_evidence(), self.resamplings + 1
        self.particles = [self.particles[parent] for parent in parents]
        self.log_weights, self.effective = [0.0] * self.count, self.count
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

    def filter(self, advance: Callable[[int], tuple[Advanced, int]]) -> None:
        """`advance` takes the particles past some more factors, and says how many."""
        self.particles, factors = [START] * self.count, 0
        while any(particle.value is UNFINISHED for particle in self.particles):
            if self.effective < weights.RESAMPLE_BELOW * self.count:
                self.resample()
                self.rejuvenate(factors)
            self.report("filtering", factors, None)
            advanced, stride = advance(factors)
            self.particles = [particle for particle, _ in advanced]
            self.log_weights = self.weights_after(advanced)
            self.weigh()
            factors += stride
        self.kernel.tracer.last_factor = inf

    def weights_after(self, advanced: Advanced) -> list[float]:
        return [old + gain for old, (_, gain) in zip(self.log_weights, advanced, strict=True)]

    def walk(self, may_copy: bool) -> None:
        stepper = Stepper(self.problem, self.random, may_copy)

        def advance(passed: int) -> tuple[Advanced, int]:
            self.work += WALKER_COST * 2 * self.count
            return stepper.advance_all(self.particles, passed), 1

        self.filter(advance)

    def sprint(self, sprinter: Any) -> None:
        """A pause costs as much as a step, so factors that change little are passed in one go."""
        loss = 1.0

        def advance(passed: int) -> tuple[Advanced, int]:
            nonlocal loss  # Of the log of the effective count, at each factor.
            room = log(self.effective / self.count / _STRIDE_TO)
            stride = min(max(1, int(room / loss)), _LONGEST_STRIDE)
            if self.count < _FEWEST_TO_STRIDE or "output" in self.problem.effects:
                stride = 1
            while True:
                advanced = sprinter.advance_all(self.particles, stride)
                self.work += SPRINT_COST * stride * self.count
                effective = weights.effective_count(self.weights_after(advanced))
                lost = log(self.effective / max(effective, 1.0))
                loss = max(lost / stride, 0.7 * loss, 1e-3)
                if stride == 1 or effective > _OVERSHOT * self.count:
                    return advanced, stride
                stride = 1

        self.filter(advance)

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
            self.weigh()
            if not alive or (rise == 1 - heat and 2 * alive > self.count):
                self.kernel.heat = 1.0
                return
            is_last = rise == 1 - heat
            self.kernel.heat = heat = weights.heated(heat, rise)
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

    def genealogy(self) -> tuple[Draws, Sequence[Any], bool]:
        alive = next(each.value for each in self.particles if each.value is not FAILED)
        values = [alive if each.value is FAILED else each.value for each in self.particles]
        return Draws(values, log_weights=self.log_weights), self.parents, self.moves > 0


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
        with suppress(Uncopyable):
            if not needs_history(problem) and first_address(problem) == UNADDRESSED:
                if sampler := sampler_for(problem, SPRINT_COST * count * trial.work / 2):
                    try:
                        population.sprint(
                            sampler.sprinter(population.random, wants_guides(problem))
                        )
                        return population
                    except Declined:
                        note_declined(problem)
                        population = Population(problem, count)
                with suppress(Unresumable):
                    population.sprint(Sprinter(problem, population.random))
                    return population
            population = Population(problem, count)
            population.walk(may_copy=True)
            return population
    population = Population(problem, count)
    population.walk(may_copy=False)
    return population


def run(problem: Problem) -> Posterior:
    trial = try_out(problem, runs=10)
    return grow(problem, lambda count: _populate(problem, count, trial), FIRST_PARTICLES)


def grow(problem: Problem, populate: Callable[[int], Particles], first: int) -> Posterior:
    """Unless a number was asked for, try more particles until they are worth enough draws."""
    asked = problem.request.samples
    count = asked or first
    while True:
        population = populate(count)
        if not population.narrowest:
            if population.work > _RESCUE_WORK:
                # Its error names the statement.
                first_trace(Tracer(problem, ScalarRandom(problem.seed)))
                message = f"every one of {count:,} particles has probability zero"
                raise Error(message, help="use more particles, or the method `mcmc`")
            count *= 10
            continue
        is_judged = not problem.is_nested and count >= 20
        log_evidence, effective = population.total_log_evidence(), float(count)
        notes = []
        if is_judged:
            from ppl.inference.particles.ancestry import effective_size, evidence_error

            results, parents, has_moved = population.genealogy()
            notes = [f"log Z ± {evidence_error(results, parents):.2g}"]
            # Later choices hide a collapse from the result, but it has spoilt log Z.
            most = population.narrowest * WANTED_ESS / FEWEST_EFFECTIVE
            effective = min(effective_size(results, parents, has_moved), most)
        is_spent = 5 * population.work > BUDGET or 4 * count * population.width > limits.DRAWS.value
        if asked or effective >= WANTED_ESS or is_spent:
            break
        count *= 4
    wanted = min(WANTED_ESS // 4, count // 20) if asked else WANTED_ESS
    problems = []
    if effective < wanted:
        problems.append(
            f"the particles are worth {int(effective)} draws, where {wanted} are wanted"
        )
    notes.append(f"resampled {population.resamplings} times")
    draws = population.draws()
    draws.effective = effective
    return Posterior("smc", draws, log_evidence=log_evidence, problems=problems, notes=notes)
