"""Markov chains in native code: what one does in an iteration, and running several on threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from threading import Thread
from typing import NamedTuple

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.blocks import Layout
from ppl.inference.mcmc.factors import Factors, cost_of
from ppl.inference.mcmc.metric import Metric, diagonal
from ppl.inference.mcmc.target import Target
from ppl.inference.problem import Problem
from ppl.native.compile import Compiled, compile_density
from ppl.native.kernels.advance import Modes, Output
from ppl.native.kernels.chain import Chain
from ppl.native.kernels.loading import load_advance
from ppl.native.kernels.nuts import MAX_DEPTH, Nuts
from ppl.native.kernels.record import scratch
from ppl.native.kernels.sweep import WALK, Sweep
from ppl.numeric.random import ArrayRandom, derive_seed

# Work is counted in units of about a nanosecond.
_SLICE = 1e8  # Between two looks at whether to stop.
_WORTH_THREADS = 1e6  # In one call of a kernel.


class Plan(NamedTuple):
    """NUTS moves the coordinates before `nuts`, and a sweep those from `swept` on."""

    nuts: int
    swept: int
    real_move: int = WALK
    acceptance: float = 0.8
    max_depth: int = MAX_DEPTH


class Window(NamedTuple):
    """Some iterations of several chains. The first two axes are the chain and the draw."""

    states: Array
    log_densities: Array
    gradients: Array

    def of(self, chains: Sequence[int]) -> Window:
        return Window(*(array[list(chains)] for array in self))

    def followed_by(self, more: Window) -> Window:
        return Window(*(np.concatenate(pair, axis=1) for pair in zip(self, more, strict=True)))


class Sampler:
    """A target's machine code, compiled as it is needed, and the source of its chains."""

    def __init__(self, target: Target, problem: Problem, seed: int) -> None:
        self.target = target
        self.problem = problem
        self.session = problem.session
        self.size = len(target.coordinates)
        self.sizes = np.array([coordinate.size for coordinate in target.coordinates], np.int64)
        self.settings = np.zeros(len(target.settings))
        self.gradient_cost = 2 * cost_of(target.terms) + 5 * self.size + 50
        self.work = 0.0  # That all its chains have done.
        self._seeds = (derive_seed(seed, number) for number in count())
        self._layouts: dict[tuple[int, int], Layout] = {}

    @cached_property
    def density(self) -> Compiled:
        return compile_density(self.target.log_density, self.target.inputs)

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.target.graph, self.target.terms, self.target.inputs)

    def layout(self, plan: Plan) -> Layout:
        key = plan.swept, plan.real_move
        if key not in self._layouts:
            swept = range(plan.swept, self.size)
            self._layouts[key] = Layout(self.factors, self.target, swept, plan.real_move)
        return self._layouts[key]

    def seed(self) -> int:
        return next(self._seeds)

    def random(self, size: int) -> ArrayRandom:
        return ArrayRandom(self.seed(), size)

    def gradients(self, points: Array) -> Array:
        return np.array([self.density(np.append(point, self.settings))[1] for point in points])

    def run(self, runners: Sequence[Runner], draws: int, lag: int = 0, task: str = "") -> Window:
        """The next draws of each chain: fewer, but at least one, if the session is stopping."""
        moved = runners[0].nuts.size if runners[0].chain.tuning else 0
        shape = (len(runners), draws)
        window = Window(np.empty((*shape, self.size)), np.empty(shape), np.empty((*shape, moved)))
        done = [0] * len(runners)
        is_long = max(runner.pace for runner in runners) * draws * (lag + 1) >= _WORTH_THREADS
        jobs = min(self.session.settings.jobs, len(runners)) if is_long else 1
        is_final = not (runners[0].chain.tuning or self.problem.is_nested)
        if is_far := self.session.cluster is not None and (is_long or is_final):
            jobs = len(runners)  # Each thread waits on one chain.

        def work(job: int) -> None:
            # A thread's chains take turns, so that all have draws whenever the run is stopped.
            mine = range(job, len(runners), jobs)
            while waiting := [k for k in mine if done[k] < draws]:
                for k in waiting:
                    if done[k] and self.session.stopping:
                        return
                    stop = min(draws, done[k] + 1 + int(_SLICE / runners[k].pace / (lag + 1)))
                    arrays = (array[k, done[k] : stop] for array in window)
                    runners[k].advance(*arrays, lag=lag, is_far=is_far)
                    done[k] = stop
                if task:
                    self.session.host.progress(task, sum(done), draws * len(runners))

        before = sum(runner.chain.work for runner in runners)
        _in_parallel(work, jobs)
        self.work += sum(runner.chain.work for runner in runners) - before
        return Window(*(array[:, : min(done)] for array in window))


class Runner:
    """One chain, with all that its kernels need."""

    def __init__(self, sampler: Sampler, plan: Plan, point: Array) -> None:
        self.sampler, self.plan = sampler, plan
        self.modes, self.nuts, self.sweep = Modes(), Nuts(), Sweep()
        self._output = Output()
        self._advance = load_advance(sampler.session.host.notice)
        self.scouts = 1  # How many of the first chains arrived where this one is.
        self.pace = 100.0  # The work in an iteration, lately.
        constants: list[float] = []
        if plan.swept < sampler.size or not plan.nuts:
            layout = sampler.layout(plan)
            self.sweep, self._sweep_memory = layout.sweep()
            self.pace += layout.cost
            constants = layout.factors.constants
        size = sampler.size
        self.chain = Chain(
            size=size,
            state=scratch(size + len(sampler.settings) + len(constants)),
            sizes=sampler.sizes,
            seed=sampler.seed(),
            tuning=True,
            undefined_at=scratch(size),
        )
        self.chain.state[size + len(sampler.settings) :] = constants
        if plan.nuts:
            self._prepare_nuts()
            self.pace += 16 * sampler.gradient_cost
        self.move_to(point)

    def _prepare_nuts(self) -> None:
        sampler, size = self.sampler, self.plan.nuts
        self._workspace = sampler.density.workspace()
        self.nuts = Nuts(
            size=size,
            function=sampler.density.address,
            workspace=self._workspace.ctypes.data,
            cost=sampler.gradient_cost,
            target=self.plan.acceptance,
            max_depth=self.plan.max_depth,
            gradient=scratch(sampler.density.dimension),
            new_gradient=scratch(sampler.density.dimension),
            candidate=scratch(2 * size),
            chosen=scratch(size),
            ends=scratch(6 * size),
            trees=scratch((MAX_DEPTH + 2) * 3 * size),
            velocity=scratch(size),
        )
        self.set_metric(diagonal(np.ones(size)))

    @cached_property
    def _on_cluster(self) -> Callable[..., None]:
        from ppl.inference.mcmc.remote import Remote

        return Remote(self.sampler.session.cluster, self)

    @property
    def point(self) -> Array:
        return self.chain.state[: self.sampler.size]

    def move_to(self, point: Array) -> None:
        self.chain.state[: len(point) + len(self.sampler.settings)] = np.append(
            point, self.sampler.settings
        )

    def log_density_at(self, point: Array) -> float:
        self.move_to(point)
        self._output.draws = 0
        self._advance(self.chain, self.nuts, self.sweep, self.modes, self._output)
        return self.chain.log_density

    def set_metric(self, metric: Metric) -> None:
        """The step size is then found anew. One that is too long costs little."""
        nuts, self.metric = self.nuts, metric
        nuts.scales, nuts.axes, nuts.stretches = metric
        nuts.rank = len(metric.stretches)
        nuts.step, nuts.tuned = nuts.size**-0.25, 0

    def twin(self) -> Runner:
        """A chain at the same place and as well tuned, with random numbers of its own."""
        twin = Runner(self.sampler, self.plan, self.point)
        twin.pace, twin.scouts = self.pace, 0
        if self.nuts.size:
            twin.set_metric(self.metric)
            twin.nuts.step = self.nuts.step
        if self.sweep.blocks:
            twin.sweep.widths, twin.sweep.tuned = self.sweep.widths.copy(), self.sweep.tuned
        return twin

    def clear_counts(self) -> None:
        chain, nuts = self.chain, self.nuts
        chain.proposals = chain.accepted = chain.walls = chain.undefined = 0
        nuts.divergences = nuts.collisions = nuts.saturations = nuts.leapfrogs = 0

    def advance(
        self,
        states: Array,
        log_densities: Array,
        gradients: Array,
        *,
        lag: int,
        restarts: bool = False,
        is_far: bool = False,
    ) -> None:
        """Fill the arrays. With `restarts`, a lag of -1 only scores the `states`."""
        output, before = self._output, self.chain.work
        output.draws, output.lag, output.restarts = len(states), lag, restarts
        output.states, output.log_densities, output.gradients = states, log_densities, gradients
        kernel = self._on_cluster if is_far else self._advance
        kernel(self.chain, self.nuts, self.sweep, self.modes, output)
        self.pace = 100 + (self.chain.work - before) / max(1, len(states) * (lag + 1))


def _in_parallel(work: Callable[[int], None], jobs: int) -> None:
    threads = [Thread(target=work, args=(job,), daemon=True) for job in range(1, jobs)]
    for thread in threads:
        thread.start()
    work(0)
    for thread in threads:
        thread.join()
