"""Judges the chains: their results, their latent choices, their log density and their steps."""

from __future__ import annotations

from math import nan
from typing import NamedTuple

import numpy as np

from ppl.graph.evaluate import Array
from ppl.graph.model import Choice
from ppl.inference.mcmc.chains import Runner, Sampler, Window
from ppl.inference.mcmc.executions import draws_at
from ppl.posterior.answers import Draws
from ppl.posterior.diagnostics import MIN_ESS, Mixing, assess_each, verdict

_JUDGED_DRAWS = 8000  # Longer chains are thinned to about this, which can only lower their ESS.
_JUDGED_LATENTS = 24  # Those that look worst at a glance.
_FEWEST_DRAWS = 8
_DIVERGENT = 0.005  # The share of transitions past which the answer may be biased.
_RUNAWAY = 1e12


class Review(NamedTuple):
    draws: Draws  # Those that were judged.
    problems: list[str]
    needs_more: bool  # Whether more draws might help.
    worst_rhat: float


def review(sampler: Sampler, runners: list[Runner], window: Window) -> Review:
    count, length = window.log_densities.shape
    step = max(1, count * length // _JUDGED_DRAWS)
    states = window.states[:, ::step]
    # A model's table needs the diagnostics of every draw anyway. A script may never show one.
    judged = window.states if sampler.problem.request.options is None else states
    draws = draws_at(sampler, judged.reshape(-1, sampler.size), chains=[judged.shape[1]] * count)
    mixing: dict[str, Mixing] = {}
    if length < _FEWEST_DRAWS:
        problems = [f"{length} draws in a chain are too few to check"]
    else:
        latents = _worst_latents(sampler, states) | {"log density": window.log_densities[:, ::step]}
        latents = _varying(latents)
        mixing = assess_each(latents) | draws.table.mixing
        if verdict(mixing, count) and _are_mirror_images(mixing, latents, draws):
            mixing = draws.table.mixing
        problems = verdict(mixing, count) or _frozen(sampler, states)
    worst = max((found.rhat for found in mixing.values() if found.rhat > 1), default=1.0)
    needs_more = bool(problems)

    if (share := divergent_share(runners)) > _DIVERGENT:
        problems.append(f"{share:.1%} of the transitions diverged, so a region may be missing")
    for part in sampler.target.freed:
        if not part.distribution.is_proper:
            place = sampler.target.coordinates.index(part.coordinates[0])
            reach = abs(part.distribution.support.constrain([states[..., place]])[0][0]).max()
            if worst > 1.1 or not reach < _RUNAWAY:
                problems.append(
                    f"the posterior may be improper: `{_name(part.choice)}` has a flat prior"
                )
                break
    return Review(draws, problems, needs_more, worst)


def _are_mirror_images(mixing: dict[str, Mixing], latents: dict[str, Array], draws: Draws) -> bool:
    """Whether the chains differ only as relabelling makes them, which the result cannot see.

    Each has mixed in its own mode, and those modes are alike in density and in all that is asked.
    """
    visible = draws.table.mixing | {"log density": mixing.get("log density", Mixing(*[nan] * 4))}
    count = len(draws.chains or ())
    if verdict(visible, count) or not all(found.ess > 0 for found in visible.values()):
        return False
    alone = assess_each(
        {f"{name} {k}": x[k : k + 1] for name, x in latents.items() for k in range(count)}
    )
    return all(found.ess > MIN_ESS / count and found.rhat < 1.05 for found in alone.values())


def divergent_share(runners: list[Runner]) -> float:
    """Meeting a constraint is no divergence, if a sweep moves the coordinates that it binds."""
    plan, target = runners[0].plan, runners[0].sampler.target
    excused = plan.swept < target.reals or target.has_walls
    count = sum(r.nuts.divergences - excused * r.nuts.collisions for r in runners)
    transitions = sum(r.chain.proposals / (1 + r.sweep.blocks) for r in runners)
    return count / max(1, transitions)


def notes_on(sampler: Sampler, runners: list[Runner]) -> list[str]:
    target, plan, notes = sampler.target, runners[0].plan, []
    if target.summed:
        notes.append(f"{_counted(len(target.summed.variables), 'finite choice')} summed out")
    if target.collapsed:
        notes.append("conjugate choices integrated out")
    if plan.nuts and plan.swept < sampler.size:
        notes.append(f"{_counted(sampler.size - plan.swept, 'choice')} updated without gradients")
    if runners[0].modes.count > 1:
        notes.append(f"jumps between {runners[0].modes.count} regions")
    if divergences := sum(runner.nuts.divergences - runner.nuts.collisions for runner in runners):
        harmless = ", too few to matter" if divergent_share(runners) <= _DIVERGENT else ""
        notes.append(f"{_counted(divergences, 'divergence')}{harmless}")
    return notes


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _name(choice: Choice) -> str:
    return choice.name or f"the choice on line {choice.span.line}"


def _worst_latents(sampler: Sampler, states: Array) -> dict[str, Array]:
    """By how much of their variance, or of their squares', lies between stretches of the chains."""
    chains, length, size = states.shape
    places = list(range(size))
    if size > _JUDGED_LATENTS:
        pieces = states[:, : length - length % 8].reshape(8 * chains, -1, size)
        means, variances = pieces.mean(axis=1), pieces.var(axis=1)
        within = variances.mean(axis=0)
        badness = means.var(axis=0) / within + variances.var(axis=0) / within**2 / 4
        places = np.argsort(-np.nan_to_num(badness))[:_JUDGED_LATENTS].tolist()
    target = sampler.target
    latents: dict[str, Array] = {}
    for place in places:
        name = _name(target.owners[target.coordinates[place]])
        latents[f"{name} ({place + 1})" if name in latents else name] = states[..., place]
    return latents


def _varying(columns: dict[str, Array]) -> dict[str, Array]:
    """Less any that differ only by rounding, as a flat log density does."""
    return {name: x for name, x in columns.items() if np.ptp(x) > 1e-13 * abs(x).max()}


def _frozen(sampler: Sampler, states: Array) -> list[str]:
    target = sampler.target
    still = (states == states[:, :1]).all(axis=1).any(axis=0)[: target.reals]
    names = [_name(target.owners[target.coordinates[place]]) for place in np.flatnonzero(still)]
    return [f"a chain never moved `{names[0]}`"] if names else []
