"""Chooses the kernels for a model, by its structure and by how they fare in warm-up."""

from __future__ import annotations

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.chains import Plan, Runner, Sampler, Window
from ppl.inference.mcmc.warmup import settle, warm_up
from ppl.native.kernels.sweep import SLICE
from ppl.posterior.diagnostics import assess

_CHEAP_SWEEP = 3e4
_BINDING = 0.03  # The share of proposals that a constraint must stop to shape the posterior.
_MIXES = 0.03  # Effective draws for each sweep.
_STRUGGLING = 0.2  # The share of trajectories that are as long as they may be.
_TINY_STEP = 0.02
_ALIGNMENTS = 6  # Each lets the chains go further along a ridge, and so measure it better.


def tuned_chains(sampler: Sampler, method: str, count: int) -> list[Runner]:
    runners = _warmed_up(sampler, method, count)
    if runners[0].sweep.blocks:
        _align_blocks(sampler, runners)
    return runners


def _warmed_up(sampler: Sampler, method: str, count: int) -> list[Runner]:
    target = sampler.target
    sweep = Plan(nuts=0, swept=0)
    if method == "gibbs":
        return warm_up(sampler, sweep._replace(real_move=SLICE), count)[0]
    if method == "mh" or not target.reals:
        return warm_up(sampler, sweep, count)[0]

    # Gradients know nothing of a hard constraint, so where one binds, plain steps do better.
    if method == "mcmc" and target.has_walls and _is_sweep_cheap(sampler, sweep):
        runners, window = warm_up(sampler, sweep, count)
        walls = sum(runner.chain.walls for runner in runners)
        if walls > _BINDING * sum(runner.chain.proposals for runner in runners) and _mixes(window):
            return runners

    runners, window = warm_up(sampler, Plan(nuts=target.reals, swept=target.reals), count)
    if target.smooth == target.reals or sampler.session.stopping:
        return runners
    transitions = window.log_densities.size
    if any(runner.nuts.step < _TINY_STEP for runner in runners) or (
        sum(runner.nuts.saturations for runner in runners) > _STRUGGLING * transitions
    ):
        moved = target.smooth
    elif sum(runner.nuts.collisions for runner in runners) > _BINDING * transitions:
        moved = target.reals
    else:
        return runners
    # The density has walls or steps: sweep the coordinates that meet them.
    plan = Plan(nuts=moved, swept=target.smooth)
    if moved > target.smooth:
        plan = plan._replace(acceptance=0.6, max_depth=5)
    return warm_up(sampler, plan, count)[0]


def _align_blocks(sampler: Sampler, runners: list[Runner]) -> None:
    """Turn the updates of each named continuous block to axes that are uncorrelated."""
    plan = runners[0].plan
    layout = sampler.layout(plan)
    for _ in range(_ALIGNMENTS if layout.spaces else 0):
        states = settle(sampler, runners, plan.acceptance).states
        spread = (states - states.mean(axis=1, keepdims=True)).reshape(-1, sampler.size)
        axes = [_axes(spread[:, space]) for space in layout.spaces]
        for runner in runners:
            layout.point_along(runner.sweep, axes)
    if layout.spaces:
        settle(sampler, runners, plan.acceptance)


def _axes(spread: Array) -> Array:
    """Rows that span the whole space, even if the draws do not."""
    scales = np.where(spread.std(axis=0) > 0, spread.std(axis=0), 1.0)
    variances, vectors = np.linalg.eigh((spread / scales).T @ (spread / scales) / len(spread))
    return np.asarray((vectors * np.sqrt(np.fmax(variances, 1e-14))).T * scales)


def _is_sweep_cheap(sampler: Sampler, plan: Plan) -> bool:
    return sampler.layout(plan).cost <= max(_CHEAP_SWEEP, 10 * sampler.gradient_cost)


def _mixes(window: Window) -> bool:
    """Judged by the slowest tenth of the coordinates, since the very slowest is mostly noise."""
    ess = assess(window.states.transpose(2, 0, 1)).ess
    slow = np.sort(np.nan_to_num(ess, nan=np.inf))[len(ess) // 10]
    return bool(slow > _MIXES * window.log_densities.size)
