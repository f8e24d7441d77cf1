"""The most probable values of a staged model's continuous choices."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize

from ppl.graph.evaluate import Array
from ppl.graph.model import Model
from ppl.graph.results import realise
from ppl.inference.mcmc.chains import Plan, Sampler
from ppl.inference.mcmc.starts import start_chains
from ppl.inference.mcmc.target import Target
from ppl.inference.problem import Problem
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Outcomes
from ppl.posterior.posterior import Posterior

_STARTS = 16
_BUDGET = 2e9  # Of work, after which no new start is tried.
_GAIN = 1e-4  # In log density. A search that can gain no more has arrived.
_RUNAWAY = 1e12


def most_probable(problem: Problem, model: Model) -> Posterior:
    """The mode of the joint density in the program's own coordinates, so with no Jacobian."""
    target = Target(model, reshape=False, jacobian=False)
    if not 0 < target.reals == len(target.coordinates) or any(
        c.guard != 1.0 for c in model.choices
    ):
        raise Unstageable("the choices are not one fixed set of continuous ones")
    sampler = Sampler(target, problem, problem.seed)
    density, work = sampler.density, 0

    def loss(point: Array) -> tuple[float, Array]:
        nonlocal work
        work += sampler.gradient_cost + 20_000
        value, gradient = density(point)
        if np.isfinite(value) and np.isfinite(gradient).all():
            return -value, -gradient
        return 1e100, np.zeros_like(point)  # The line search steps back from this.

    def climb(point: Array) -> tuple[float, Array]:
        options = {"ftol": 1e-15, "gtol": 1e-9, "maxcor": 30}
        found = minimize(loss, point, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
        if target.smooth < target.reals:  # A mode may lie against a wall, where gradients stall.
            options = {"xatol": 1e-9, "fatol": 1e-12, "adaptive": True}
            found = minimize(lambda x: loss(x)[0], found.x, method="Nelder-Mead", options=options)  # type: ignore[call-overload]
        return loss(found.x)[0], found.x

    with np.errstate(all="ignore"):
        ends = []
        for runner in start_chains(sampler, Plan(target.reals, target.reals), _STARTS):
            ends.append(climb(runner.point.copy()))
            if work > _BUDGET or problem.session.stopping:
                break
        best, point = min(ends, key=lambda end: end[0])
        polished, point = climb(point)
        variables = [x for choice in model.choices for x in choice.variables]
        known = target.variables(variables, target.batch(point[None], sampler.settings), 1)
        steep = target.smooth == target.reals and abs(loss(point)[1]).max() > 0.1 + 1e-3 * abs(best)
    problems = []
    if steep or best - polished > _GAIN or not all(abs(known[x][0]) < _RUNAWAY for x in variables):
        problems.append("the search did not converge: the density may have no highest point")
    answer = Outcomes(realise(model.result, known, 1), [0.0])
    return Posterior("map", answer, problems=problems, notes=[f"log density {-polished:.6g}"])
