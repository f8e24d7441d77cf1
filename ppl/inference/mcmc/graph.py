"""MCMC on a staged model: tune the chains, then draw until the answer can be trusted."""

from __future__ import annotations

from math import ceil

import numpy as np

from ppl import limits
from ppl.graph.model import Model
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Runner, Sampler, Window
from ppl.inference.mcmc.executions import draws_at
from ppl.inference.mcmc.plans import tuned_chains
from ppl.inference.mcmc.review import Review, divergent_share, notes_on, review
from ppl.inference.mcmc.target import Target
from ppl.inference.mcmc.warmup import settle
from ppl.inference.problem import DEFAULT_CHAINS, Problem
from ppl.numeric.node import Unstageable
from ppl.posterior.posterior import Posterior

_FIRST_DRAWS = 4000  # In all, when no number is asked for.
_MOST_DRAWS = 64_000  # Past these, or this many numbers, chains are thinned as they grow.
_MOST_NUMBERS = 20_000_000
_BUDGET = 3e10  # Of work, in units of about a nanosecond.
_HOPELESS = 1.3  # An R-hat at which only a small part of the budget is spent.

# A sweep moves less than NUTS, so several go into a draw while that costs next to nothing.
_WANTED_SWEEPS, _SPARE_WORK = 40_000, 3e7
_FEWEST_UPDATES = 4

_CAUTIOUS = (0.95, 0.99)  # Acceptance rates to tune for, in turn, if there are divergences.
_TOLERATED = 0.002  # The share of transitions that may diverge without that.


def run(problem: Problem, model: Model) -> Posterior:
    request = problem.request
    if request.method == "map":
        from ppl.inference.mcmc.optimise import most_probable

        return most_probable(problem, model)
    if request.method == "mh" and any("driftKernel" in (c.options or ()) for c in model.choices):
        raise Unstageable("`mh` proposes from the `driftKernel`")
    target = Target(model, reshape=request.method in ("mcmc", "nuts"))
    sampler = Sampler(target, problem, problem.seed)
    count, total = request.chains or DEFAULT_CHAINS, request.samples or _FIRST_DRAWS
    limits.DRAWS.check(total * max(1, sampler.size), "this number of draws")
    with np.errstate(all="ignore"):
        if not sampler.size:
            return _independent(sampler, count, total)
        runners = tuned_chains(sampler, request.method, count)
        outcome = _sample(sampler, runners, total)
    return Posterior(
        request.method if request.method != "mcmc" else "nuts" if runners[0].plan.nuts else "gibbs",
        outcome.draws,
        problems=outcome.problems,
        notes=notes_on(sampler, runners),
        acceptance_rate=sum(r.chain.accepted for r in runners)
        / sum(r.chain.proposals for r in runners),
        statistics={"lp": outcome.log_densities},
    )


def _independent(sampler: Sampler, count: int, total: int) -> Posterior:
    """Every choice is summed out or free of evidence, so each draw is exact."""
    points = np.zeros((total, 0))
    if not np.isfinite(sampler.target.log_density):
        faults.raise_at(sampler, points[:1])
        raise faults.never_held(sampler, points[:1])
    draws = draws_at(sampler, points, chains=_shares(total, count))
    method = sampler.problem.request.method
    return Posterior(method, draws, notes=["independent draws"], acceptance_rate=1.0)


def _sample(sampler: Sampler, runners: list[Runner], total: int) -> Review:
    request, lag = sampler.problem.request, sampler.problem.request.lag or 0
    blocks = batch = runners[0].sweep.blocks
    if not runners[0].plan.nuts:
        lag = max(lag, int(min(_WANTED_SWEEPS, _SPARE_WORK / runners[0].pace) / total) - 1)
        if request.options is not None:
            # To WebPPL a sample is one update, so programs ask for more than they need of sweeps.
            batch = max(_FEWEST_UPDATES, ceil(blocks * _WANTED_SWEEPS / total / (lag + 1)))
    while True:
        for runner in runners:
            runner.sweep.batch = min(batch, blocks)
        if request.burn:
            sampler.run(runners, ceil(request.burn / 100), min(request.burn, 100) - 1, "warming up")
        outcome = _until_trusted(sampler, runners, total, lag)
        if batch >= blocks or not outcome.needs_more or sampler.session.stopping:
            return outcome
        batch *= 8


def _until_trusted(sampler: Sampler, runners: list[Runner], total: int, lag: int) -> Review:
    """Exactly the `samples` asked for, or else ever more until they pass or the budget is spent."""
    samples, count = sampler.problem.request.samples, len(runners)
    window = _first_window(sampler, runners, ceil(total / count), lag)
    while True:
        length = window.states.shape[1]
        kept = min(total, length * count) if samples else length * count
        outcome = review(sampler, runners, window, _shares(kept, count))
        work = sum(runner.chain.work for runner in runners)
        budget = _BUDGET / 10 if outcome.worst_rhat > _HOPELESS else _BUDGET
        if samples or sampler.session.stopping or not outcome.needs_more or 2 * work > budget:
            return outcome
        if 2 * length * count > min(_MOST_DRAWS, _MOST_NUMBERS / sampler.size):
            window, lag = Window(*(array[:, 1::2] for array in window)), 2 * lag + 1
        more = _draw(sampler, runners, window.states.shape[1], lag)
        window = Window(*(np.concatenate(pair, axis=1) for pair in zip(window, more, strict=True)))


def _first_window(sampler: Sampler, runners: list[Runner], length: int, lag: int) -> Window:
    """Draws with the longest steps that seldom diverge."""
    trial = ceil(_FIRST_DRAWS / len(runners)) if runners[0].plan.nuts else length
    for acceptance in (*_CAUTIOUS, None):
        for runner in runners:
            runner.clear_counts()
        window = _draw(sampler, runners, length if length < 2 * trial else trial, lag)
        if not acceptance or divergent_share(runners) <= _TOLERATED or sampler.session.stopping:
            break
        settle(sampler, runners, acceptance)
    if window.states.shape[1] < length and not sampler.session.stopping:
        return _draw(sampler, runners, length, lag)
    return window


def _draw(sampler: Sampler, runners: list[Runner], length: int, lag: int) -> Window:
    window = sampler.run(runners, length, lag, task="sampling")
    for runner in runners:
        if runner.chain.undefined:
            faults.raise_at(sampler, runner.chain.undefined_at[None], typical=runner.point)
    return window


def _shares(total: int, count: int) -> list[int]:
    return [total // count + (chain < total % count) for chain in range(count)]
