"""One structure of a program that has many: its graph, a tuned chain, and a fit to its draws."""

from __future__ import annotations

from collections.abc import Hashable
from math import inf, lgamma, log, pi
from typing import NamedTuple

import numpy as np

from ppl.graph import results
from ppl.graph.evaluate import Array
from ppl.inference.batches import Batch, compute
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Sampler
from ppl.inference.mcmc.executions import execute, log_joint
from ppl.inference.mcmc.plans import tuned_chains
from ppl.inference.mcmc.target import Target
from ppl.inference.mcmc.trace import Trace, Tracer
from ppl.inference.mcmc.trace_staging import Staged
from ppl.inference.problem import Problem
from ppl.interpreter.values import Value
from ppl.numeric import ops
from ppl.numeric.node import Unstageable

_CHAINS, _DRAWS = 4, 150  # To fit to.
_PROBES = 256
_AGREED = 0.25  # The share of a coordinate's variance that may lie between the chains.
_SWEEPS = 8  # In a move without gradients.


class Position(NamedTuple):
    """An execution, less whatever the structure's target has summed or integrated out."""

    structure: Structure
    point: Array
    log_density: float


class Fit:
    """Equal parts of Student distributions, one for each group of draws."""

    def __init__(self, groups: list[Array]) -> None:
        self.size = size = groups[0].shape[1]
        self.freedom = freedom = 5.0 + size
        self.centres = np.array([group.mean(axis=0) for group in groups])
        self.roots = np.array([np.linalg.cholesky(_covariance(group)) for group in groups])
        self.inverses = np.linalg.inv(self.roots)
        height = lgamma((freedom + size) / 2) - lgamma(freedom / 2) - size / 2 * log(freedom * pi)
        self.heights = height - np.linalg.slogdet(self.roots)[1][:, None] - log(len(groups))

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        parts = generator.integers(len(self.centres), size=count)
        noise = generator.standard_normal((count, self.size, 1))
        noise /= np.sqrt(generator.chisquare(self.freedom, (count, 1, 1)) / self.freedom)
        return np.asarray(self.centres[parts] + (self.roots[parts] @ noise)[..., 0])

    def score(self, points: Array) -> Array:
        gaps = self.inverses @ (points.T - self.centres[..., None])
        falls = (self.freedom + self.size) / 2 * np.log1p((gaps * gaps).sum(axis=1) / self.freedom)
        return np.asarray(np.logaddexp.reduce(self.heights - falls))


def _covariance(draws: Array) -> Array:
    gaps = draws - draws.mean(axis=0)
    covariance = gaps.T @ gaps / len(draws)
    return np.asarray(covariance + np.diag(1e-12 * covariance.diagonal() + 1e-30))


class Structure:
    """Its log density is normalised as the whole program's is, so that two can be compared."""

    def __init__(self, problem: Problem, staged: Staged, seed: int) -> None:
        self.staged = staged
        self.target = target = Target(staged.model, reshape=True)
        self.sampler = sampler = Sampler(target, problem, seed)
        if target.reals < sampler.size:
            raise Unstageable("its finite choices cannot be summed out")
        self.generator = sampler.random(1).generator
        self.runner, self.work = None, 0  # The work of a move, as the interpreter counts.
        states = np.zeros((_CHAINS, _DRAWS, 0))
        if sampler.size:
            runners = tuned_chains(sampler, "mcmc", _CHAINS)
            self.runner, self.lag = runners[0], 0 if runners[0].plan.nuts else _SWEEPS - 1
            states = sampler.run(runners, _DRAWS, self.lag).states
            self.work = int(self.runner.pace * (self.lag + 1) / 1000)
        draws = states.reshape(_CHAINS * _DRAWS, sampler.size)
        self.centre, self.spread = draws.mean(axis=0), draws.std(axis=0) + 1e-100
        self.fit = Fit([draws, *self._by_mode(draws)])
        # A fit to only some of the modes would give the structure only their weight.
        self.is_fitted = bool((states.mean(axis=1).var(axis=0) < _AGREED * self.spread**2).all())
        log_weights = self.proposals(_PROBES)[2]
        self.log_mass = float(np.logaddexp.reduce(log_weights)) - log(_PROBES)  # A rough one.
        self._name_coordinates()

    def _by_mode(self, draws: Array) -> list[Array]:
        if not (self.runner and self.runner.modes.count):
            return []
        modes = self.runner.modes
        nearest = (
            (((draws[:, None] - modes.centres) / modes.scales) ** 2).sum(axis=2).argmin(axis=1)
        )
        groups = [draws[nearest == mode] for mode in range(modes.count)]
        return [group for group in groups if len(group) > 3 * draws.shape[1] + 5]

    def _name_coordinates(self) -> None:
        """What each stands for, in terms that other structures share, and how to compute it."""
        target, choices = self.target, self.staged.trace.choices
        addresses = {id(c): choices[place].address for place, c in self.staged.free.items()}
        places = {coordinate: place for place, coordinate in enumerate(target.coordinates)}
        centred = {each.coordinate: each for each in target.centred}
        self.names: dict[Hashable, int] = {}
        self._inverses = []
        for choice, distribution, coordinates in target.freed:
            numbers = distribution.support.unconstrain(choice.variables)
            for k, (x, number) in enumerate(zip(coordinates, numbers, strict=True)):
                self.names[addresses[id(choice)], k] = places[x]
                if x in centred:
                    (shift,) = target.graph.substitute([centred[x].value], {x: 0.0})
                    number = (number - shift) * ops.exp(-centred[x].log_jacobian)
                self._inverses.append((x, number))
        self.is_centred = np.array([x in centred for x in target.coordinates], bool)

    def position_of(self, trace: Trace) -> Position | None:
        """Where the trace is, unless it belongs to another structure."""
        point = self.staged.point_of(trace)
        if point is None:
            return None
        point.known.update(zip(self.target.settings, self.sampler.settings.tolist(), strict=True))
        for coordinate, number in self._inverses:
            point.known[coordinate] = point(number)
        position = self.at(np.array([point.known[x] for x in self.target.coordinates]))
        return position if abs(position.log_density) < inf else None

    def at(self, point: Array) -> Position:
        runner = self.runner
        log_density = runner.log_density_at(point) if runner else float(self.target.log_density)
        return Position(self, point, log_density)

    def move(self, position: Position) -> Position:
        """One iteration of the structure's own chain: as a rule, a NUTS transition."""
        if not self.runner:
            return position
        states, log_densities = np.empty((1, self.sampler.size)), np.empty(1)
        self.runner.move_to(position.point)
        self.runner.advance(states, log_densities, np.empty(0), lag=self.lag)
        return Position(self, states[0], float(log_densities[0]))

    def proposals(self, count: int) -> tuple[Array, Array, Array]:
        """Points from the fit, their log densities, and by how much those exceed the fit's."""
        points, log_densities = self.fit.draw(count, self.generator), np.empty(count)
        if self.runner:
            self.runner.advance(points, log_densities, np.empty(0), lag=-1, restarts=True)
        else:
            log_densities[:] = self.target.log_density
        log_densities[~np.isfinite(log_densities)] = -inf
        return points, log_densities, log_densities - self.fit.score(points)

    def trace_at(self, point: Array, tracer: Tracer) -> Trace:
        return self.staged.trace_at(self._executions(point[None]), tracer)

    def results(self, points: Array) -> list[tuple[Value, float, float]]:
        """At each point, an execution's result, its score and its log-weight."""
        if self.runner and self.runner.chain.undefined:
            faults.raise_at(self.sampler, self.runner.chain.undefined_at[None], typical=points[-1])
        model, count, known = self.staged.model, len(points), self._executions(points)
        faults.raise_in_draws(self.sampler, known, count)
        evidence = ops.add_all([each.log_weight for each in model.evidence if not each.is_prior])
        values = results.realise(model.result, known, count)
        scores = log_joint(model, known, count).tolist()
        return list(zip(values, scores, compute([evidence], known, count)[0].tolist(), strict=True))

    def _executions(self, points: Array) -> Batch:
        variables = [x for choice in self.staged.model.choices for x in choice.variables]
        return execute(self.sampler, points, slice(None), variables)[1]
