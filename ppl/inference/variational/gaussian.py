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
from scipy.optimize import minimize

from ppl import limits
from ppl.graph.evaluate import Array
from ppl.graph.model import Model
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Plan, Sampler
from ppl.inference.mcmc.executions import draws_at
from ppl.inference.mcmc.starts import start_chains
from ppl.inference.mcmc.target import Target
from ppl.inference.particles.weights import log_mean, relative_error
from ppl.inference.problem import Problem
from ppl.numeric.node import Unstageable
from ppl.posterior.diagnostics import MIN_ESS, judge_weights, pareto_k, weighted_ess
from ppl.posterior.posterior import Posterior

_BUDGET = 1e10  # Of work, in units of about a nanosecond, for each family.
_CALL = 4000  # The work of calling the density from Python.
_STARTS = 8
_FIRST_NOISE, _MOST_NOISE = 8, 4096
_ITERATIONS = 60  # Between two rescalings of the search.
_GAIN = 0.05  # In the ELBO. A round that gains less has converged.
_MOST_FULL_RANK = 300  # Dimensions, unless that family is asked for.
_DRAWS, _MOST_DRAWS, _WANTED_ESS = 4000, 64_000, 1000
_NEGLIGIBLE = 5.0  # In the ELBO of a mode, against the best one's.


class Fit(NamedTuple):
    """A Gaussian. `root` has the standard deviations, or a Cholesky factor of the covariance.

    `weights` say how far each hierarchical choice is non-centred, and are fitted too.
    """

    mean: Array
    root: Array
    weights: Array
    elbo: float = -inf
    has_converged: bool = False

    @property
    def settings(self) -> Array:
        return np.column_stack([self.weights, 0 * self.weights]).ravel()

    def points(self, noise: Array) -> Array:
        return self.mean + _times(noise, self.root.T)

    def log_density(self, noise: Array) -> Any:
        scales = self.root if self.root.ndim == 1 else self.root.diagonal()
        return -0.5 * (noise * noise + log(tau)).sum(axis=-1) - np.log(scales).sum()


class Fitter:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.size = sampler, sampler.size
        self.generator = sampler.random(1).generator
        self.work = 0.0

    def is_spent(self, share: float = 1.0) -> bool:
        return self.work > share * _BUDGET or self.sampler.session.stopping

    def densities(self, fit: Fit, noise: Array) -> tuple[Array, Array]:
        """The log density at the point for each row of noise, and its gradient by all inputs."""
        points = np.hstack([fit.points(noise), np.tile(fit.settings, (len(noise), 1))])
        self.work += len(noise) * (self.sampler.gradient_cost + _CALL + fit.root.size)
        values, gradients = zip(*map(self.sampler.density, points), strict=True)
        return np.array(values), np.array(gradients)

    def noise(self, count: int) -> Array:
        """With exactly the mean and, if there is enough, the covariance of a standard Gaussian."""
        half = self.generator.standard_normal((count // 2, self.size))
        if len(half) < 2 * self.size:
            half /= np.sqrt((half * half).mean(axis=0))
        else:
            half = np.linalg.qr(half)[0] * np.sqrt(len(half))
        return np.concatenate([half, -half])

    def converge(self, fit: Fit, count: int) -> Fit:
        """Rounds with twice as much noise each time, starting with `count` rows."""
        while True:
            fit, gain = self.round(fit, count)
            count *= 2
            if gain < _GAIN or count > max(_MOST_NOISE, 16 * self.size) or self.is_spent():
                return fit._replace(has_converged=gain < _GAIN)
            self.sampler.session.host.progress("fitting", int(self.work), int(_BUDGET))

    def round(self, fit: Fit, count: int) -> tuple[Fit, float]:
        """The best fit for some new noise, and how much better it is than the given one."""
        noise, gain = self.noise(count), 0.0
        for _ in range(50):
            if np.isfinite(self.densities(fit, noise)[1].sum() + self.elbo(fit, noise)):
                break
            fit, gain = fit._replace(root=fit.root / 2), inf  # It reaches past a wall.
        while True:
            before, (fit, is_done) = self.elbo(fit, noise), self.climb(fit, noise)
            gain += fit.elbo - before
            if is_done or not fit.elbo - before > _GAIN / 10 or self.is_spent():
                return fit, gain

    def elbo(self, fit: Fit, noise: Array) -> float:
        return float((self.densities(fit, noise)[0] - fit.log_density(noise)).mean())

    def climb(self, start: Fit, noise: Array) -> tuple[Fit, bool]:
        """L-BFGS, in coordinates in which `start` is a standard Gaussian."""
        size, is_full = self.size, start.root.ndim == 2
        below = np.tril_indices(size if is_full else 0, -1)
        ends = np.cumsum([size, size, len(below[0])])

        def moved(x: Array) -> tuple[Fit, Array]:
            shift, log_scales, shears, weights = np.split(x, ends)
            change = scales = np.exp(log_scales)
            if is_full:
                change = np.diag(scales)
                change[below] = shears
            return Fit(start.points(shift), _times(start.root, change), weights), scales

        def loss(x: Array) -> tuple[float, Array]:
            fit, scales = moved(x)
            values, gradients = self.densities(fit, noise)
            slopes = _times(gradients[:, :size], start.root) / len(noise)
            shears = (slopes.T @ noise)[below] if is_full else []
            stretches = (slopes * noise).sum(axis=0) * scales + 1
            weights = gradients[:, size::2].mean(axis=0)
            gradient = np.concatenate([slopes.sum(axis=0), stretches, shears, weights])
            value = (values - fit.log_density(noise)).mean()
            # The line search steps back from a value that is a little worse than any so far.
            return (-value, -gradient) if np.isfinite(value + gradient.sum()) else (worst, 0 * x)

        worst = 1.0 - self.elbo(start, noise)
        x = np.concatenate([np.zeros(ends[-1]), start.weights])
        bounds = [(None, None)] * ends[-1] + [(0.0, 1.0)] * len(start.weights)
        options = {"maxiter": _ITERATIONS, "ftol": 1e-12, "gtol": 0.01}
        found = minimize(loss, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options)  # type: ignore[call-overload]
        return moved(found.x)[0]._replace(elbo=-loss(found.x)[0]), abs(found.jac).max() <= 0.01

    def scout(self) -> list[Fit]:
        """Rough mean-field fits from dispersed starts, the best first."""
        fits, centred = [], len(self.sampler.target.centred)
        for runner in start_chains(self.sampler, Plan(self.size, self.size), _STARTS):
            start = Fit(runner.point.copy(), np.full(self.size, 0.1), np.zeros(centred))
            fits.append(self.round(start, _FIRST_NOISE)[0])
            if self.is_spent(0.03):
                break
        noise = self.noise(4 * _FIRST_NOISE)
        fits = [fit._replace(elbo=np.fmax(self.elbo(fit, noise), -inf)) for fit in fits]
        return sorted(fits, key=lambda fit: -fit.elbo)

    def weighted(self, fit: Fit, asked: int | None) -> tuple[Array, Array]:
        """Points with their log-weights: as many as asked, or else enough if that is affordable."""
        count, noise, weights = asked or _DRAWS, np.zeros((0, self.size)), np.zeros(0)
        while True:
            limits.DRAWS.check(count * self.size, "this number of draws")
            more = self.generator.standard_normal((count - len(noise), self.size))
            values = self.densities(fit, more)[0]
            if np.isnan(values).any():
                self.sampler.settings = fit.settings
                faults.raise_at(self.sampler, fit.points(more[np.isnan(values)][:20]), fit.mean)
            noise = np.concatenate([noise, more])
            weights = np.append(weights, np.fmax(values - fit.log_density(more), -inf))
            ess = weighted_ess(weights)
            is_hopeless = ess * _MOST_DRAWS / count < MIN_ESS or pareto_k(weights) > 1
            if (
                asked
                or ess > _WANTED_ESS
                or is_hopeless
                or count >= _MOST_DRAWS
                or self.is_spent(2)
            ):
                return fit.points(noise), weights
            count *= 2


def run(problem: Problem, model: Model) -> Posterior:
    target = Target(model, reshape=True)
    if target.reals < len(target.coordinates):
        raise Unstageable("a discrete choice cannot be summed out")
    sampler = Sampler(target, problem, problem.seed)
    if not sampler.size:
        from ppl.inference.mcmc import graph

        return graph.run(problem, model)  # There is nothing to fit, and each draw is exact.
    family = problem.option(
        "family", "fullRank" if sampler.size <= _MOST_FULL_RANK else "meanField"
    )
    fitter = Fitter(sampler)
    with np.errstate(all="ignore"):
        best, *others = fitter.scout()
        if family == "meanField":
            fit = fitter.converge(best, 4 * _FIRST_NOISE)
        else:
            limits.DRAWS.check(16 * sampler.size**2, "a full-rank Gaussian")
            fit = fitter.converge(best._replace(root=np.diag(best.root)), 4 * max(16, sampler.size))
        points, weights = fitter.weighted(fit, problem.request.samples)
        sampler.settings = fit.settings
        problems = judge_weights(weights, min(MIN_ESS, len(weights) // 10))
        if any(_is_another_mode(target, other, best) for other in others):
            problems.append("the posterior has several modes, and a Gaussian covers only one")
        draws = draws_at(sampler, points, log_weights=None if problems else weights)
    ess, k = weighted_ess(weights), pareto_k(weights)
    notes = ["mean-field" if fit.root.ndim == 1 else "full-rank", f"ELBO {fit.elbo:.6g}"]
    notes += [f"Pareto k {k:.2f}"] * (k == k) + ["not converged"] * (not fit.has_converged)
    if problems:
        return Posterior("vi", draws, problems=problems, notes=notes)
    notes.append(f"log Z ± {relative_error(ess, len(weights)):.2g}")
    return Posterior(
        "vi", draws, log_evidence=log_mean(weights.tolist(), len(weights)), notes=notes
    )


def _is_another_mode(target: Target, other: Fit, best: Fit) -> bool:
    """Whether a fit that is nearly as good lies far away, in a coordinate that both share."""
    moving = {centred.coordinate for centred in target.centred}
    shared = [x not in moving for x in target.coordinates]
    distances = abs(other.mean - best.mean) / (other.root + best.root)
    return other.elbo > best.elbo - _NEGLIGIBLE and bool((distances[shared] > 3).any())


def _times(left: Array, right: Array) -> Array:
    """A product of matrices, where a vector on the right stands for a diagonal one."""
    return left @ right if right.ndim == 2 else left * right
