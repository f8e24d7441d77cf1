"""Moves particles with the kernels of MCMC, while some evidence is raised to a power."""

from __future__ import annotations

import numpy as np

from ppl.graph.evaluate import Array
from ppl.graph.model import Evidence, Model
from ppl.inference.batches import Batch, compute
from ppl.inference.mcmc import faults, metric
from ppl.inference.mcmc.chains import Plan, Runner, Sampler
from ppl.inference.mcmc.target import Target
from ppl.inference.particles.graph_executions import Executions
from ppl.inference.particles.graph_lineage import Indices
from ppl.inference.particles.population import stopped
from ppl.inference.problem import Problem
from ppl.numeric.node import Node, Term

_MAX_DEPTH = 6
_SPARES = 100  # Copies of particles, on which the kernels are tuned and which are then dropped.
_WATCHED = 1000  # Particles, whose correlation with their start says when to stop moving.
_FORGOTTEN, _PROGRESS = 0.2, 0.97
_LEAST_WORK, _MOST_WORK = 1e3, 1e5  # In one particle's move.
_LAST_WORK = 2e6  # The last move gives the answer its variety.
_MOST_IN_ALL = 8e9  # For one move, however many particles there are.
_SLICE = 1e8  # Of work, between two looks at whether to stop.


class Mover:
    """The particles as points of a model's density, in which the evidence from step `start` on
    is raised to a power, the heat."""

    def __init__(self, problem: Problem, model: Model, start: int, particles: Executions) -> None:
        heat = model.graph.variable()
        steps = model.steps[:start] + [
            step._replace(log_weight=heat * step.log_weight) if type(step) is Evidence else step
            for step in model.steps[start:]
        ]
        self.target = target = Target(model._replace(steps=steps), reshape=False)
        target.settings.append(heat)
        target.model = model  # An error is replayed without the heat.
        self.sampler = Sampler(target, problem, particles.random.spawn_seed())
        self.lineage = particles.lineage
        self.runner: Runner | None = None
        self.work = 0.0

        self.wanted = [x for choice in target.choices for x in choice.variables]
        terms: dict[Node, Term] = {}
        for choice, distribution, coordinates in target.freed:
            if distribution.is_continuous:
                free = distribution.support.unconstrain(choice.variables)
                terms.update(zip(coordinates, free, strict=True))
        known = {variable: self.lineage.read(variable) for variable in self.wanted}
        columns = compute([terms.get(x, x) for x in target.coordinates], known, particles.count)
        self.points = np.reshape(columns, (len(columns), particles.count)).T.copy()

    def variables(self) -> Batch:
        """Those that the evidence depends on. A particle on the edge of a range has not moved."""
        inputs = self.target.batch(self.points, self.sampler.settings)
        moved = self.target.variables(self.wanted, inputs, len(self.points))
        is_inside = np.isfinite(self.points).all(axis=1)
        return {x: np.where(is_inside, array, self.lineage.read(x)) for x, array in moved.items()}

    def move(self, parents: Indices, heat: float, log_likelihoods: Array, is_last: bool) -> Array:
        """Follow a resampling, and move. Gives the heated evidence's new log-likelihoods."""
        self.points = self.points[parents]
        (places,) = np.nonzero(np.isfinite(self.points).all(axis=1))
        if not len(places) or not self.wanted:
            return log_likelihoods
        points, log_likelihoods = self.points[places], log_likelihoods.copy()
        self.sampler.settings[-1], most = heat, _LAST_WORK if is_last else _MOST_WORK
        with np.errstate(all="ignore"):
            runner = self._tuned(self.sampler.random(1).generator.choice(points, _SPARES))
            log_likelihoods[places] = self._mix(runner, points, log_likelihoods[places], most)
        if runner.chain.undefined:
            faults.raise_at(self.sampler, runner.chain.undefined_at[None], typical=runner.point)
        self.points[places] = points
        return log_likelihoods

    def _mix(self, runner: Runner, points: Array, log_likelihoods: Array, most: float) -> Array:
        """Move until the particles have forgotten where they were, or have stopped forgetting."""
        settings, watched = self.sampler.settings, slice(None, None, 1 + len(points) // _WATCHED)
        heat, start = settings[-1], _standardised(points[watched], log_likelihoods[watched])
        iterations, memory, before = max(1, int(_LEAST_WORK / runner.pace)), 1.0, self.work
        while True:
            here = self._advance(runner, points, iterations)
            settings[-1] = heat + 1  # The log density is linear in the heat.
            slopes = self._advance(runner, points, 0) - here
            settings[-1] = heat
            log_likelihoods = np.where(np.isfinite(slopes), slopes, log_likelihoods)
            now = _standardised(points[watched], log_likelihoods[watched])
            earlier, memory = memory, np.nan_to_num((start * now).mean(axis=0)).max()
            is_spent = self.work - before > min(most * len(points), _MOST_IN_ALL)
            if memory < _FORGOTTEN or memory > _PROGRESS * earlier or is_spent:
                return log_likelihoods
            iterations += (iterations + 1) // 2

    def _tuned(self, spares: Array) -> Runner:
        """A particle that tuned its own kernel would be biased by it."""
        target = self.target
        if self.runner is None:
            plan = Plan(nuts=target.reals, swept=target.smooth, max_depth=_MAX_DEPTH)
            self.runner = Runner(self.sampler, plan, spares[0])
        runner, reals = self.runner, target.reals
        runner.chain.tuning, runner.sweep.tuned = True, 0
        for _ in range(2):  # The first round spreads out particles that are copies of a few.
            if reals:
                gradients = self.sampler.gradients(spares)[:, :reals]
                usable = np.isfinite(gradients).all(axis=1)
                if usable.any():
                    draws, before = spares[None, usable, :reals], runner.metric
                    runner.set_metric(metric.fit(draws, gradients[None, usable], before, _SPARES))
            self._advance(runner, spares, 1)
        runner.chain.tuning = False
        runner.clear_counts()
        return runner

    def _advance(self, runner: Runner, points: Array, iterations: int) -> Array:
        """Move each point in place. Gives the log densities."""
        runner.move_to(points[0])  # This passes on the heat.
        log_densities = np.empty(len(points))
        gradients = np.empty((len(points) * runner.chain.tuning, self.target.reals))
        length = 1 + int(_SLICE / runner.pace / max(1, iterations))
        for start in range(0, len(points), length):
            if self.sampler.session.stopping:
                raise stopped()
            arrays = (array[start : start + length] for array in (points, log_densities, gradients))
            before = runner.chain.work
            runner.advance(*arrays, lag=iterations - 1, restarts=True)
            self.work += runner.chain.work - before
        return log_densities


def _standardised(points: Array, log_likelihoods: Array) -> Array:
    """A column for each coordinate and for the log-likelihood, with the tails cut off."""
    columns = np.column_stack([points, log_likelihoods])
    low, high = np.sort(columns, axis=0)[[len(columns) // 20, -1 - len(columns) // 20]]
    columns = columns.clip(low, high)
    standard: Array = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    return standard
