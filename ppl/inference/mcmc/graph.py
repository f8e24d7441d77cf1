"""MCMC on a staged model: tune the chains, then draw until the answer can be trusted."""

from __future__ import annotations

from math import ceil, isfinite

import numpy as np

from ppl import limits
from ppl.graph.evaluate import Array
from ppl.graph.model import Model
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Runner, Sampler, Window
from ppl.inference.mcmc.executions import draws_at
from ppl.inference.mcmc.plans import tuned_chains
from ppl.inference.mcmc.review import Review, divergent_share, notes_on, review
from ppl.inference.mcmc.switches import are_few, by_structure, find_switches
from ppl.inference.mcmc.target import Target
from ppl.inference.mcmc.warmup import settle
from ppl.inference.problem import DEFAULT_CHAINS, Problem
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Draws
from ppl.posterior.posterior import Posterior

_FIRST_DRAWS = 4000  # In all, when no number is asked for.
_MOST_DRAWS = 64_000  # Past these, or this many numbers, chains are thinned as they grow.
_MOST_NUMBERS = 20_000_000
_BUDGET = 3e10  # Of work, in units of about a nanosecond.
_HOPELESS = 1.3  # An R-hat at which only a small part of the budget is spent.

# A sweep moves less than NUTS, so several go into a draw while that costs next to nothing.
_WANTED_SWEEPS, _SPARE_WORK = 40_000, 5e7

_CAUTIOUS = (0.95, 0.99)  # Acceptance rates to tune for, in turn, if there are divergences.
_TOLERATED, _RIDDLED = 0.002, 0.3  # The shares of divergent transitions between which to try.


def run(problem: Problem, model: Model) -> Posterior:
    request = problem.request
    if request.method == "map":
        from ppl.inference.mcmc.optimise import most_probable

        return most_probable(problem, model)
    if request.method == "mh" and any("driftKernel" in (c.options or ()) for c in model.choices):
        raise Unstageable("`mh` proposes from the `driftKernel`")
    method = request.method
    if method in ("mcmc", "nuts") and (switches := find_switches(model)):
        if posterior := by_structure(problem, switches):
            return posterior
        method = "gibbs" if method == "mcmc" and not are_few(switches) else method
    target = Target(model, reshape=method in ("mcmc", "nuts"))
    sampler = Sampler(target, problem, problem.seed)
    count, total = request.chains or DEFAULT_CHAINS, request.samples or _FIRST_DRAWS
    limits.DRAWS.check(total * max(1, sampler.size), "this number of draws")
    with np.errstate(all="ignore"):
        if not sampler.size:
            return _independent(sampler, count, total)
        runners = tuned_chains(sampler, method, count)
        outcome, window = _sample(sampler, runners, total)
        draws, log_densities = outcome.draws, window.log_densities.ravel()
        if not request.samples or (problem.session.stopping and len(log_densities) < total):
            total = len(log_densities)
        if not draws.count == len(log_densities) == total:
            draws, log_densities = _exactly(sampler, window, total)
    return Posterior(
        request.method if request.method != "mcmc" else "nuts" if runners[0].plan.nuts else "gibbs",
        draws,
        problems=outcome.problems,
        notes=notes_on(sampler, runners),
        acceptance_rate=sum(r.chain.accepted for r in runners)
        / sum(r.chain.proposals for r in runners),
        statistics={"lp": log_densities},
    )


def _independent(sampler: Sampler, count: int, total: int) -> Posterior:
    """Every choice is summed out or free of evidence, so each draw is exact."""
    points = np.zeros((total, 0))
    if not isfinite(sampler.target.log_density):
        faults.raise_at(sampler, points[:1])
        raise faults.never_held(sampler, points[:1])
    draws = draws_at(sampler, points, chains=_shares(total, count))
    method = sampler.problem.request.method
    return Posterior(method, draws, notes=["independent draws"], acceptance_rate=1.0)


def _sample(sampler: Sampler, runners: list[Runner], total: int) -> tuple[Review, Window]:
    """Iterate as often as was asked, or as `Infer`'s answer needs if that is less."""
    request, count = sampler.problem.request, len(runners)
    spare = _SPARE_WORK * sampler.problem.generosity() / runners[0].pace
    asked = total * ((request.lag or 0) + 1.0)
    if not runners[0].plan.nuts:
        asked = max(asked, min(_WANTED_SWEEPS, spare))
    iterations = asked
    if request.options is not None and request.samples:
        # To WebPPL a sample is the update of one choice, so programs ask for very many.
        runner = runners[0]
        worth = 8 * sampler.gradient_cost / runner.pace if runner.plan.nuts else 4 / sampler.size
        iterations = min(asked, max(_FIRST_DRAWS, spare, asked * worth))
    if burn := ceil((request.burn or 0) * iterations / asked):
        sampler.run(runners, ceil(burn / 100), min(burn, 100) - 1, "warming up")
    while True:
        lag = max(0, int(iterations / total) - 1)
        window = _first_window(sampler, runners, ceil(min(total, iterations) / count), lag)
        outcome = review(sampler, runners, window)
        if iterations >= asked or not _should_go_on(sampler, outcome):
            break
        iterations = min(asked, 4 * iterations)

    while not request.samples and _should_go_on(sampler, outcome):
        if 2 * window.log_densities.size > min(_MOST_DRAWS, _MOST_NUMBERS / sampler.size):
            window, lag = Window(*(array[:, 1::2] for array in window)), 2 * lag + 1
        window = window.followed_by(_draw(sampler, runners, window.states.shape[1], lag))
        outcome = review(sampler, runners, window)
    return outcome, window


def _should_go_on(sampler: Sampler, outcome: Review) -> bool:
    budget = _BUDGET / 10 if outcome.worst_rhat > _HOPELESS else _BUDGET
    return outcome.needs_more and 2 * sampler.work <= budget and not sampler.session.stopping


def _first_window(sampler: Sampler, runners: list[Runner], length: int, lag: int) -> Window:
    """Draws with the longest steps that seldom diverge, if shorter steps help at all."""
    trial = ceil(_FIRST_DRAWS / len(runners)) if runners[0].plan.nuts else length
    before = _RIDDLED
    while True:
        for runner in runners:
            runner.clear_counts()
        window = _draw(sampler, runners, min(length, trial), lag)
        share = divergent_share(runners)
        higher = [rate for rate in _CAUTIOUS if rate > runners[0].nuts.target]
        if not (higher and _TOLERATED < share < before) or sampler.session.stopping:
            break
        before = 0.7 * share
        settle(sampler, runners, higher[0])
    if window.states.shape[1] < length and not sampler.session.stopping:
        return window.followed_by(_draw(sampler, runners, length - trial, lag))
    return window


def _exactly(sampler: Sampler, window: Window, total: int) -> tuple[Draws, Array]:
    """That many draws and their log densities. If there are too few, each counts several times."""
    count, length = window.log_densities.shape
    chains = _shares(total, count)
    picks = np.concatenate(
        [k * length + np.arange(n) * min(n, length) // max(1, n) for k, n in enumerate(chains)]
    )
    draws = draws_at(sampler, window.states.reshape(-1, sampler.size), picks, chains=chains)
    return draws, window.log_densities.ravel()[picks]


def _draw(sampler: Sampler, runners: list[Runner], length: int, lag: int) -> Window:
    window = sampler.run(runners, length, lag, task="sampling")
    for runner in runners:
        if runner.chain.undefined:
            faults.raise_at(sampler, runner.chain.undefined_at[None], typical=runner.point)
    return window


def _shares(total: int, count: int) -> list[int]:
    return [total // count + (chain < total % count) for chain in range(count)]
