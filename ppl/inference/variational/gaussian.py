"""`vi`: a Gaussian fitted to the unconstrained posterior, then corrected by importance weights.

With its noise held fixed, the ELBO is an ordinary function for L-BFGS, so there is no step size.
Each round draws more noise, and ends the search if it gains next to nothing. See Burroni, Domke
and Sheldon (2023), "Sample average approximation for black-box VI", and for the diagnostic Yao and
others (2018), "Yes, but did it work?"
"""

from __future__ import annotations

from math import inf, log, tau
from typing import Any, NamedTuple

import numpy as np

from ppl import limits
from ppl.graph.evaluate import Array
from ppl.graph.model import Model
from ppl.inference.mcmc import faults, graph
from ppl.inference.mcmc.centring import recentre
from ppl.inference.mcmc.chains import Plan, Sampler
from ppl.inference.mcmc.executions import draws_at
from ppl.inference.mcmc.starts import start_chains
from ppl.inference.mcmc.target import Target
from ppl.inference.particles.weights import log_mean, relative_error
from ppl.inference.problem import Problem
from ppl.inference.variational.ascent import maximise
from ppl.numeric.node import Unstageable
from ppl.posterior.diagnostics import MAX_PARETO_K, MIN_ESS, judge_weights, pareto_k, weighted_ess
from ppl.posterior.posterior import Posterior

_BUDGET = 1e10  # Of work, in units of about a nanosecond.
_CALL = 4000  # The work of calling the density from Python.
_STARTS, _SCOUTING_SHARE = 32, 0.02
_FIRST_NOISE, _MOST_NOISE = 8, 4096
_ITERATIONS, _RESCALINGS = 40, 10  # In one search, and searches in one round.
_GAIN, _GAIN_PER_DIMENSION = 0.05, 0.005  # In the ELBO. A round that gains less has converged.
_FLAT = 0.02  # A gradient, in standard deviations, at which a search has arrived.
_MOST_FULL_RANK = 200  # Dimensions, unless that family is asked for.
_DRAWS, _MOST_DRAWS, _WANTED_ESS = 4000, 64_000, 1000
_BEYOND = 1.5  # How much wider than a fit the search for walls is.
_NEGLIGIBLE = 5.0  # In the ELBO of a mode, against the best one's.


class Fit(NamedTuple):
    """A Gaussian. `root` has the standard deviations, or a Cholesky factor of the covariance."""

    mean: Array
    root: Array
    elbo: float = -inf
    has_converged: bool = False

    def points(self, noise: Array) -> Array:
        return self.mean + _times(noise, self.root.T)

    def log_density(self, noise: Array) -> Any:
        scales = self.root if self.root.ndim == 1 else self.root.diagonal()
        return -0.5 * (noise * noise + log(tau)).sum(axis=-1) - np.log(scales).sum()


class Fitter:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.size = sampler, sampler.size
        self.generator = sampler.random(1).generator
        self.tolerance = _GAIN + _GAIN_PER_DIMENSION * self.size
        self.work = 0.0

    def is_spent(self, share: float = 1.0) -> bool:
        return self.work > share * _BUDGET or self.sampler.session.stopping

    def weigh(self, fit: Fit, noise: Array) -> tuple[Array, Array]:
        """For each row of noise, its point's log-weight and the gradient of the log density."""
        sampler = self.sampler
        points = np.hstack([fit.points(noise), np.tile(sampler.settings, (len(noise), 1))])
        self.work += (len(noise) + 30) * (sampler.gradient_cost + _CALL + fit.root.size / 4)
        values, gradients = zip(*map(sampler.density, points), strict=True)
        return values - fit.log_density(noise), np.array(gradients)[:, : self.size]

    def judged(self, fit: Fit, noise: Array) -> Fit:
        weights, gradients = self.weigh(fit, noise)
        is_finite = np.isfinite(weights.sum() + gradients.sum())
        return fit._replace(elbo=weights.mean() if is_finite else -inf)

    def noise(self, count: int) -> Array:
        """With exactly the mean and, if there is enough, the covariance of a standard Gaussian."""
        half = self.generator.standard_normal((count // 2, self.size))
        if len(half) < 2 * self.size:
            half /= np.sqrt((half * half).mean(axis=0))
        else:
            half = np.linalg.qr(half)[0] * np.sqrt(len(half))
        return np.concatenate([half, -half])

    def scout(self) -> list[Fit]:
        """Rough mean-field fits from dispersed starts, the best first."""
        fits = []
        for runner in start_chains(self.sampler, Plan(self.size, self.size), _STARTS):
            fits.append(self.round(Fit(runner.point.copy(), np.full(self.size, 0.1)), _FIRST_NOISE))
            if self.is_spent(_SCOUTING_SHARE):
                break
        noise = self.noise(4 * _FIRST_NOISE)
        return sorted([self.judged(fit, noise) for fit in fits], key=lambda fit: -fit.elbo)

    def recentred(self, fit: Fit) -> Fit:
        """A mean-field fit in coordinates that suit each hierarchical choice better."""
        sampler, noise = self.sampler, self.noise(32 * _FIRST_NOISE)
        points, gradients = fit.points(noise), self.weigh(fit, noise)[1]
        sampler.settings = recentre(sampler.target, points, gradients, sampler.settings)
        return self.round(Fit(points.mean(axis=0), points.std(axis=0)), 4 * _FIRST_NOISE)

    def converge(self, fit: Fit, count: int) -> Fit:
        """Rounds with twice as much noise each time, starting with `count` rows."""
        while True:
            fit, count = self.round(fit, count), 2 * count
            if fit.has_converged or count > max(_MOST_NOISE, 16 * self.size) or self.is_spent():
                return fit
            if self.meets_wall(fit):
                return fit  # More noise would only squeeze it further.
            self.sampler.session.host.progress("fitting", int(self.work), int(_BUDGET))

    def meets_wall(self, fit: Fit) -> bool:
        """A fit is squeezed by a wall, so much that its weights may never show what it misses."""
        return bool((self.weigh(fit, _BEYOND * self.noise(1000))[0] == -inf).any())

    def round(self, fit: Fit, count: int) -> Fit:
        """The best fit for some new noise."""
        noise = self.noise(count)
        given = fit = self.judged(fit, noise)
        for _ in range(_ITERATIONS):
            if fit.elbo == -inf:  # It reaches past a wall.
                fit = self.judged(fit._replace(root=fit.root / 2), noise)
        for _ in range(_RESCALINGS):
            before, fit = fit, self.climb(fit, noise)
            if not fit.elbo - before.elbo > self.tolerance or self.is_spent():
                break
        return fit._replace(has_converged=fit.elbo - given.elbo < self.tolerance)

    def climb(self, start: Fit, noise: Array) -> Fit:
        """L-BFGS, in coordinates in which `start` is a standard Gaussian."""
        size, is_full = self.size, start.root.ndim == 2
        below = np.tril_indices(size if is_full else 0, -1)

        def moved(x: Array) -> Fit:
            change = np.exp(x[size : 2 * size])
            if is_full:
                change = np.diag(change)
                change[below] = x[2 * size :]
            return Fit(start.points(x[:size]), _times(start.root, change))

        def objective(x: Array) -> tuple[float, Array]:
            weights, gradients = self.weigh(moved(x), noise)
            slopes = _times(gradients, start.root) / len(noise)
            stretches = (slopes * noise).sum(axis=0) * np.exp(x[size : 2 * size]) + 1
            shears = (slopes.T @ noise)[below] if is_full else np.zeros(0)
            return weights.mean(), np.concatenate([slopes.sum(axis=0), stretches, shears])

        origin = np.zeros(2 * size + len(below[0]))
        return self.judged(moved(maximise(objective, origin, _ITERATIONS, _FLAT)), noise)

    def weighted(self, fit: Fit, asked: int | None) -> tuple[Array, Array]:
        """Points with their log-weights: as many as asked, or else enough if that is affordable."""
        count, noise, weights = asked or _DRAWS, np.zeros((0, self.size)), np.zeros(0)
        while True:
            limits.DRAWS.check(count * self.size, "this number of draws")
            more = self.generator.standard_normal((count - len(noise), self.size))
            added = self.weigh(fit, more)[0]
            if np.isnan(added).any():
                faults.raise_at(self.sampler, fit.points(more[np.isnan(added)][:20]), fit.mean)
            noise, weights = np.concatenate([noise, more]), np.append(weights, np.fmax(added, -inf))
            ess = weighted_ess(weights)
            is_settled = ess > _WANTED_ESS or ess * _MOST_DRAWS / count < MIN_ESS
            if asked or is_settled or count >= _MOST_DRAWS or self.is_spent(2):
                return fit.points(noise), weights
            count *= 2


def run(problem: Problem, model: Model) -> Posterior:
    target = Target(model, reshape=True)
    if target.reals < len(target.coordinates):
        raise Unstageable("a discrete choice cannot be summed out")
    if not target.coordinates:  # There is nothing to fit, and each draw is exact.
        posterior = graph.run(problem, model)
        posterior.log_evidence = target.log_density
        return posterior
    sampler = Sampler(target, problem, problem.seed)
    fitter, size = Fitter(sampler), sampler.size
    family = problem.option("family", "fullRank" if size <= _MOST_FULL_RANK else "meanField")
    with np.errstate(all="ignore"):
        fit, *others = fitter.scout()
        is_multimodal = any(_is_another_mode(other, fit) for other in others)
        if target.centred:
            fit = fitter.recentred(fitter.recentred(fit))
        if family == "meanField":
            fit = fitter.converge(fit, 4 * _FIRST_NOISE)
        else:
            limits.DRAWS.check(32 * size**2, "a full-rank Gaussian")
            fit = fitter.converge(Fit(fit.mean, np.diag(fit.root)), 8 * max(8, size))
        points, weights = fitter.weighted(fit, problem.request.samples)
        problems = judge_weights(weights, min(MIN_ESS, len(weights) // 10))
        if fitter.meets_wall(fit):
            problems.append("the posterior meets a hard constraint, which no Gaussian can follow")
        if is_multimodal:
            problems.append("the posterior has several modes, and a Gaussian covers only one")
        draws = draws_at(sampler, points, log_weights=None if problems else weights)
    notes = [f"{'mean-field' if fit.root.ndim == 1 else 'full-rank'} ELBO {fit.elbo:.6g}"]
    notes += ["the search did not converge"] * (not fit.has_converged)
    if (k := pareto_k(weights)) == k:
        is_excused = k > MAX_PARETO_K and not problems
        notes.append(f"Pareto k {k:.2f}" + ", of weights too even for it to matter" * is_excused)
    if problems:
        return Posterior("vi", draws, problems=problems, notes=notes)
    notes.append(f"log Z ± {relative_error(weighted_ess(weights), len(weights)):.2g}")
    log_evidence = log_mean(weights.tolist(), len(weights))
    return Posterior("vi", draws, log_evidence=log_evidence, notes=notes)


def _is_another_mode(other: Fit, best: Fit) -> bool:
    """Whether a mean-field fit that is nearly as good lies far away."""
    distance = (abs(other.mean - best.mean) / (other.root + best.root)).max()
    return bool(other.elbo > best.elbo - _NEGLIGIBLE and distance > 3)


def _times(left: Array, right: Array) -> Array:
    """A product of matrices, where a vector on the right stands for a diagonal one."""
    return left @ right if right.ndim == 2 else left * right
