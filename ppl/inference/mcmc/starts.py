"""Finds dispersed points of non-zero density for chains to start from."""

from __future__ import annotations

from copy import copy
from math import inf
from typing import Any

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.batches import Batch, compute, draw_choices
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Plan, Runner, Sampler
from ppl.inference.mcmc.peaks import find_peaks
from ppl.inference.mcmc.target import Target, forbids, leading_to
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors

_CANDIDATES = 64
_NEAR = 2.0  # Half the width of the box around zero from which some starts are taken.
_SUSPICIOUS = 0.05  # The share of the prior's draws that may fail a check by mere rounding.
_PENALTIES = 2.0 ** np.arange(0, 24)
_SEARCHERS = 8
_FEW = 4  # With no more chains than this, none is risked far out.
_SEARCHABLE = 12  # Dimensions, in which probes may find a peak.
_MOST_PROBES, _FEWEST_PROBES, _PROBING_WORK = 4096, 256, 4e6


def start_chains(sampler: Sampler, plan: Plan, count: int) -> list[Runner]:
    """Raises the program's error, if there is one, or says which statement never held."""
    target = sampler.target
    probe = Runner(sampler, plan, np.zeros(sampler.size))
    drawn = _prior_points(sampler, _CANDIDATES)
    near = drawn.copy()
    box = sampler.random(1).generator.uniform(-_NEAR, _NEAR, (len(drawn), target.reals))
    near[:, : target.reals] = box
    # Draws from a vague prior find distant modes, but may take long to arrive at any.
    if not plan.nuts:
        candidates = np.concatenate([drawn, near])
    elif count > _FEW:
        candidates = np.stack([near, drawn], axis=1).reshape(-1, sampler.size)
    else:
        candidates = np.concatenate([near, drawn])
    probes = min(_MOST_PROBES, int(_PROBING_WORK / sampler.gradient_cost))
    if count > _FEW and sampler.size <= _SEARCHABLE and probes >= _FEWEST_PROBES:
        peaks = find_peaks(probe, _prior_points(sampler, probes), most=count // 4)
        candidates = np.concatenate([peaks, peaks, candidates])  # One chain may leave its peak.
    if target.checks:
        undefined = drawn[np.isnan([probe.log_density_at(point) for point in drawn])]
        if len(undefined) > _SUSPICIOUS * len(drawn):
            faults.raise_at(sampler, undefined)

    points: list[Array] = []
    for point in candidates:
        if len(points) < count and _is_valid(probe, point):
            points.append(point)
    if len(points) < min(count, _SEARCHERS):
        ends = _search(sampler, drawn[: max(count, _SEARCHERS)], relax=False)
        points += [point for point in ends if _is_valid(probe, point)]
        if not points:
            ends = _search(sampler, drawn[:_SEARCHERS], relax=True)
            points += [point for point in ends if _is_valid(probe, point)]
        if not points:
            faults.raise_at(sampler, np.concatenate([ends, drawn]))
            raise faults.never_held(sampler, ends)
    runners = [Runner(sampler, plan, points[k % len(points)]) for k in range(count)]
    for repeated in runners[len(points) :]:
        repeated.scouts = 0  # That it ends where its double does says nothing of other modes.
    return runners


def _prior_points(sampler: Sampler, count: int) -> Array:
    """Draws from the prior, as coordinates. What it cannot give is drawn from near zero."""
    target, random = sampler.target, sampler.random(count)
    coordinates = {id(part.choice): part.coordinates for part in target.freed}
    known: Batch = {}
    free: Batch = {}
    for choice in leading_to(
        target.choices, [x for c in target.owners.values() for x in c.variables]
    ):
        distribution, own = choice.distribution, coordinates.get(id(choice), [])
        if distribution is None or distribution.is_proper:
            draw_choices([choice], known, random)
        else:
            known.update((x, _NEAR * (2 * random.uniform() - 1)) for x in own)
            numbers = compute(distribution.support.constrain(own)[0], known, count)
            known.update(zip(choice.variables, numbers, strict=True))
        if own and distribution is not None and distribution.is_continuous:
            terms = distribution.support.unconstrain(choice.variables)
            free.update(zip(own, compute(terms, known, count), strict=True))
    points = np.transpose([free[x] if x in free else known[x] for x in target.coordinates])
    return np.where(abs(points) < 1e100, points, 0.0)


def _is_valid(probe: Runner, point: Array) -> bool:
    if not abs(probe.log_density_at(point)) < inf:
        return False
    return not probe.nuts.size or bool(np.isfinite(probe.nuts.gradient[: probe.nuts.size]).all())


def _search(sampler: Sampler, points: Array, relax: bool) -> Array:
    """Anneal from each point, with a growing penalty on every factor that is zero.

    To `relax` is also to penalise the distance to each inequality, which leads into a far tail.
    """
    if relax:
        sampler = Sampler(_relaxed(sampler.target), sampler.problem, sampler.seed())
    plan = Plan(nuts=0, swept=0)
    runners = [Runner(sampler, plan, point) for point in points]
    sweeps = int(np.clip(2e7 / runners[0].pace / len(runners), 5, 200 if relax else 20))
    waiting = runners
    for penalty in _PENALTIES:
        if relax:
            sampler.settings[-1] = penalty
        for runner in waiting:
            runner.move_to(runner.point)
            runner.sweep.floor, runner.sweep.tuned = -penalty, 0
        sampler.run(waiting, sweeps)
        waiting = [runner for runner in waiting if (runner.sweep.values == -penalty).any()]
        if not waiting or sampler.session.stopping:
            break
    return np.array([runner.point for runner in runners])


def _relaxed(target: Target) -> Target:
    """The target, with its last setting the price of a unit of distance from a constraint."""
    relaxed, price = copy(target), target.graph.variable()
    distances = []
    for node in ancestors(target.terms):
        if forbids(node) and node.operands[0].size == 2:
            arms = node.data.ravel()[::-1] if node.kind == "lookup" else node.operands[1:]
            holds = (arms[0] != -inf) != (node.kind == "select")
            distance = _distance(node.operands[0], holds)
            distances.append(
                target.graph.total(distance, node.row) if node.row is not None else distance
            )
    relaxed.terms = target.terms + [-(price * distance) for distance in distances]
    relaxed.settings = [*target.settings, price]
    return relaxed


def _distance(test: Any, holds: bool) -> Term:
    """How far the test is from being as `holds` says."""
    kind = test.kind if type(test) is Node else None
    distance: Term
    if kind == "negation":
        distance = _distance(test.operands[0], not holds)
    elif kind in ("both", "either"):
        combine = ops.add if (kind == "both") == holds else ops.minimum
        distance = combine(*(_distance(operand, holds) for operand in test.operands))
    elif kind in ("less", "less_equal"):
        gap = test.operands[0] - test.operands[1]
        distance = ops.maximum(gap if holds else -gap, 0.0)
    elif kind == "equal" and holds:
        distance = abs(test.operands[0] - test.operands[1])
    else:
        distance = ops.where(test, 1.0 - holds, 0.0 + holds)
    return distance
