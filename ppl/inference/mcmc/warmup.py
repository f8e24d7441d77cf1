"""Warm-up: many short chains look for modes, and those that found one that matters are tuned.

Chains in the same mode pool their draws, so each needs few. Nothing is tuned afterwards.
"""

from __future__ import annotations

from math import sqrt

import numpy as np

from ppl.inference.mcmc import metric
from ppl.inference.mcmc.centring import recentre
from ppl.inference.mcmc.chains import Plan, Runner, Sampler, Window
from ppl.inference.mcmc.modes import MOST_MODES, Mode, find_modes, jumps_between, spread_over
from ppl.inference.mcmc.starts import start_chains

# The iterations in each window. Tuning happens between windows.
_SCOUTING = (3, 4, 6, 9, 16)
_TUNING = (14, 22, 36, 70)
_SETTLING = 50
_RECENTRINGS = 3  # After scouting and the first tuning windows.
_SWEEPS = 4  # A sweep does less than a NUTS transition, so windows without NUTS are longer.

_FEWEST_CHAINS, _SOME_SCOUTS, _MANY_SCOUTS, _MOST_SCOUTS = 4, 8, 32, 128
_UNSEEN = 0.04  # The share of starts that may lead to modes not yet found.
_SEARCH_BUDGET = 3e9
_SCOUTING_DEPTH, _TUNING_DEPTH = 6, 8
_LOW_DIMENSION = 50  # Where jumps between modes can be expected to work.
_CHEAP, _AFFORDABLE = 4e3, 3e5  # The cost of a gradient.


def warm_up(sampler: Sampler, plan: Plan, count: int) -> tuple[list[Runner], Window]:
    """`count` tuned chains, and their last window."""
    scouts = _FEWEST_CHAINS
    if sampler.size <= _LOW_DIMENSION and sampler.gradient_cost <= _AFFORDABLE:
        scouts = _MANY_SCOUTS if sampler.gradient_cost <= _CHEAP else _SOME_SCOUTS
    while True:
        before = sampler.work
        runners, modes = _explore(sampler, plan, scouts)
        # By Good and Turing, modes that one scout found stand for the basins that none did.
        lonely = sum(sum(runners[k].scouts for k in mode.chains) <= 1 for mode in modes)
        complete = len(modes) == 1 or (lonely <= _UNSEEN * scouts and len(modes) < MOST_MODES)
        is_enough = len(modes) == 1 or (complete and scouts >= _MANY_SCOUTS)
        can_go_on = 4 * scouts <= _MOST_SCOUTS and 4 * (sampler.work - before) <= _SEARCH_BUDGET
        if is_enough or not can_go_on or sampler.size > _LOW_DIMENSION or sampler.session.stopping:
            break
        scouts *= 4

    chains = _filled([runners[chain] for chain in spread_over(modes, count)], count)
    # Jumps among only some of the modes would hide that the chains disagree.
    if len(modes) > 1 and complete:
        for runner in chains:
            runner.modes = jumps_between(modes, sampler.target.reals)
        if plan.nuts:
            narrowest = np.min([runners[mode.chains[0]].metric.scales for mode in modes], axis=0)
            for runner in chains:
                runner.set_metric(runner.metric._replace(scales=narrowest))
    return chains, settle(sampler, chains, plan.acceptance)


def settle(sampler: Sampler, runners: list[Runner], acceptance: float) -> Window:
    """Tune the step sizes for the last time. The chains' counts then cover this window."""
    plan = runners[0].plan
    for runner in runners:
        runner.clear_counts()
        runner.chain.tuning = True
        runner.nuts.target, runner.nuts.max_depth = acceptance, plan.max_depth
        runner.nuts.tuned = 0
    # The rarer rejections are, the longer it takes to count them.
    length = _SETTLING * max(1.0, 0.2 / (1 - acceptance)) if plan.nuts else 8 * _SETTLING
    window = sampler.run(runners, round(length), task="warming up")
    steps = np.array([runner.nuts.step for runner in runners])
    for runner in runners:
        runner.chain.tuning = False
        if plan.nuts and runner.metric is runners[0].metric:
            shared = steps[[other.metric is runner.metric for other in runners]]
            runner.nuts.step = np.exp(np.log(shared).mean())
    return window


def _explore(sampler: Sampler, plan: Plan, scouts: int) -> tuple[list[Runner], list[Mode]]:
    sampler.settings = np.zeros_like(sampler.settings)
    runners = start_chains(sampler, plan, scouts)
    window = _scout(sampler, plan, runners)
    reals, size = sampler.target.reals, sampler.size
    stretch = _SWEEPS if not plan.nuts else 1 if size <= _LOW_DIMENSION else 2
    for number, length in enumerate(_TUNING):
        # A chain that has not yet arrived looks worse than it is, so at first little is dropped.
        modes = find_modes(window, reals, margin=50 + size)
        if plan.nuts and sampler.target.centred and number < _RECENTRINGS:
            runners, window, modes = _thinned(runners, window, modes)
            _recentre(sampler, runners, window)
        _fit_metrics(runners, window, modes)
        runners = _filled(_thinned(runners, window, modes)[0], _FEWEST_CHAINS)
        for runner in runners:
            runner.nuts.max_depth = min(plan.max_depth, _TUNING_DEPTH)
        window = sampler.run(runners, length * stretch, task="warming up")
    modes = find_modes(window, reals, margin=10 + 3 * sqrt(size))
    _fit_metrics(runners, window, modes)
    return runners, modes


def _scout(sampler: Sampler, plan: Plan, runners: list[Runner]) -> Window:
    """Each chain on its own, since they may be anywhere."""
    if not plan.nuts:
        sampler.run(runners, _SWEEPS * sum(_SCOUTING[:-1]))
        return sampler.run(runners, _SWEEPS * _SCOUTING[-1])
    steepness = abs(sampler.gradients(np.array([runner.point for runner in runners])))
    scales = np.fmin(np.fmax(steepness[:, : plan.nuts], 0.1), 1e40) ** -0.5
    for length in _SCOUTING:
        for runner, own in zip(runners, scales, strict=True):
            runner.set_metric(metric.diagonal(own))
            runner.nuts.max_depth = min(plan.max_depth, _SCOUTING_DEPTH)
        window = sampler.run(runners, length)
        scales = metric.diagonal_scales(window.states[..., : plan.nuts], window.gradients, scales)
        stuck = (window.states[:, 0] == window.states[:, -1])[:, : plan.nuts].all(axis=1)
        scales[stuck] *= [[runners[k].nuts.step] for k in np.flatnonzero(stuck)] or 1.0
    return window


def _fit_metrics(runners: list[Runner], window: Window, modes: list[Mode]) -> None:
    size = runners[0].nuts.size
    for mode in modes if size else ():
        members, draws = [runners[chain] for chain in mode.chains], window.of(mode.chains)
        # Linear algebra may take a small share of the time that sampling will.
        affordable = round((100 * members[0].pace) ** (1 / 3))
        fitted = metric.fit(
            draws.states[..., :size], draws.gradients, members[0].metric, affordable
        )
        for runner in members:
            runner.set_metric(fitted)


def _thinned(
    runners: list[Runner], window: Window, modes: list[Mode]
) -> tuple[list[Runner], Window, list[Mode]]:
    """Only as many chains as there are modes, or a few. The first in a mode stands for all."""
    for mode in modes:
        for chain in mode.chains[1:]:
            runners[mode.chains[0]].scouts += runners[chain].scouts
            runners[chain].scouts = 0
    kept = spread_over(modes, max(_FEWEST_CHAINS, len(modes)))
    modes = [m._replace(chains=[kept.index(k) for k in m.chains if k in kept]) for m in modes]
    return [runners[chain] for chain in kept], window.of(kept), modes


def _recentre(sampler: Sampler, runners: list[Runner], window: Window) -> None:
    """Change the coordinates, of the window's draws and gradients too."""
    points = window.states.reshape(-1, sampler.size)
    gradients = window.gradients.reshape(len(points), -1)
    sampler.settings = recentre(sampler.target, points, gradients, sampler.settings)
    gradients[:] = sampler.gradients(points)[:, : gradients.shape[1]]
    for runner, states in zip(runners, window.states, strict=True):
        runner.move_to(states[-1])


def _filled(runners: list[Runner], count: int) -> list[Runner]:
    return runners + [runners[k % len(runners)].twin() for k in range(count - len(runners))]
