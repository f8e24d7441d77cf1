"""A population of executions on the interpreter: weighed, resampled and moved."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from math import ceil, inf, log
from typing import Any

from ppl.errors import Error
from ppl.inference.handler import FAILED
from ppl.inference.mcmc.trace import UNFINISHED, Trace, Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.particles import weights
from ppl.inference.particles.stepper import START, Particle, Stepper
from ppl.inference.problem import Problem
from ppl.inference.trial import Trial
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws

BUDGET = 10_000_000  # In choices and factors, for a run that grows until its diagnostics pass.
SPRINT_COST, WALKER_COST, MOVE_COST = 5, 6, 10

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
        self.tracer = Tracer(problem, self.random)
        self.kernel: Any = Kernel(self.tracer)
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

    def from_prior(self) -> list[Any]:
        return [self.tracer.trace([]) for _ in range(self.count)]

    def tuning_steps(self, choices: int) -> int:
        return min(30 * choices, self.count * self.moves // 4)

    def move(self, traces: list[Trace]) -> list[Trace]:
        """Tune the kernel on a spare chain, since tuning on a particle would bias it."""
        kernel, trace = self.kernel, traces[int(self.random.integer(len(traces)))]
        kernel.is_tuning = True
        for _ in range(self.tuning_steps(trace.count)):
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
        self.tracer.last_factor = inf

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
            tracer = self.tracer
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
        self.particles = self.from_prior()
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
        problem = self.problem
        moves = problem.option("rejuvSteps", 0) if problem.option("finalRejuv", True) else 0
        is_for_infer = problem.request.options is not None
        if is_for_infer and len(set(self.log_weights)) > 1:
            self.resample()
        alive = [k for k, particle in enumerate(self.particles) if particle.value is not FAILED]
        runs = self.last_states([self.particles[k] for k in alive], moves)
        states = [state for run in runs for state in run]
        log_weights = [self.log_weights[k] for k in alive for _ in range(moves or 1)]
        scores = [each.log_prior() + each.log_weight for each in states if type(each) is Trace]
        return Draws(
            [state.value for state in states],
            log_weights=None if is_for_infer else log_weights,
            scores=scores or None,
        )

    def last_states(self, particles: list[Any], moves: int) -> list[Sequence[Any]]:
        """For each particle, its state after each of that many moves; with none, as it stands."""
        runs: list[Sequence[Any]] = []
        for state in particles:
            if (moves or self.problem.option("onlyMAP")) and type(state) is not Trace:
                state = self.tracer.trace(state.choices())
            runs.append([state := self.kernel.step(state) for _ in range(moves)] or [state])
        return runs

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
