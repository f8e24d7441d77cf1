"""Tells the program's own errors from the overflows that any sampler meets far from a posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ppl.errors import Error
from ppl.graph import replay
from ppl.graph.evaluate import Array
from ppl.graph.model import Choice, Evidence, Model
from ppl.inference.batches import Batch, compute, draw_choices
from ppl.numeric import ops
from ppl.numeric.node import Term, ancestors

if TYPE_CHECKING:
    from ppl.inference.mcmc.chains import Sampler

# Past these arguments a result is as good as at the end of its range.
_SATURATION = {"exp": 200.0, "softplus": 200.0, "sigmoid": 30.0}
_NEGLIGIBLE = 15.0  # In log weight, against the chain that proposed the point.
_COMPLETIONS = 32


def raise_at(sampler: Sampler, points: Array, typical: Array | None = None) -> None:
    """Raise the error that the program meets at one of the points, if it does.

    An overflow is not one. Given a `typical` point, nor is one that has next to no weight by the
    time that it reaches the check.
    """
    target = sampler.target
    if not target.checks:
        return
    if typical is not None:
        points = np.concatenate([points, [typical]])
    inputs, known, count = _complete(sampler, points)
    weights = _log_weights(sampler, known, count)
    before = dict(zip(map(id, target.model.steps), np.cumsum(weights, axis=0), strict=True))
    for check, failed in target.checks:
        failing, overflows = compute([failed, _overflows(sampler, failed)], inputs, count)
        so_far = before[id(check)]
        floor = -np.inf if typical is None else so_far[-1] - _NEGLIGIBLE
        _replay(target.model, known, (failing != 0) & (overflows == 0) & (so_far > floor))


def raise_in_draws(sampler: Sampler, known: Batch, count: int) -> None:
    """Raise the error, if a check that the density cannot see fails in a posterior draw."""
    checks = sampler.target.unseen
    for check, failed in zip(
        checks, compute([c.failed for c in checks], known, count), strict=True
    ):
        _replay(sampler.target.model._replace(steps=[check]), known, failed != 0)


def never_held(sampler: Sampler, points: Array) -> Error:
    """The error for a search that ended at these points, none of them possible."""
    _, known, count = _complete(sampler, points)
    failures = (~np.isfinite(_log_weights(sampler, known, count))).sum(axis=1)
    steps = sampler.target.model.steps
    # A search that meets nothing possible may wander to where a prior overflows.
    blame = max(
        (failed > 0 and isinstance(step, Evidence), failed, k)
        for k, (step, failed) in enumerate(zip(steps, failures, strict=True))
    )[-1]
    return Error(
        "no execution was found that satisfies the evidence: its probability may be zero",
        at=steps[blame].span,
        label="this never held together with the rest",
        help="a continuous value never equals another exactly; to observe one, use `observe`"
        if sampler.target.reals
        else None,
    )


def _complete(sampler: Sampler, points: Array) -> tuple[Batch, Batch, int]:
    """The target's inputs and the model's variables, with all that a point omits drawn forward."""
    target = sampler.target
    if target.summed:
        points = np.repeat(points, _COMPLETIONS, axis=0)
    count, random = len(points), sampler.random(len(points))
    inputs = target.batch(points, sampler.settings)
    known: Batch = {}
    sampled = set(map(id, target.owners.values()))
    for choice in target.model.choices:
        if id(choice) in sampled:
            known.update(target.variables(choice.variables, inputs, count))
        else:
            draw_choices([choice], known, random)
            inputs.update((variable, known[variable]) for variable in choice.variables)
    return inputs, known, count


def _log_weights(sampler: Sampler, known: Batch, count: int) -> Array:
    """What each step adds, with shape (step, point)."""
    terms = [
        s.log_density if isinstance(s, Choice) else s.log_weight if isinstance(s, Evidence) else 0.0
        for s in sampler.target.model.steps
    ]
    return np.array(compute(terms, known, count))


def _overflows(sampler: Sampler, failed: Term) -> Term:
    counts = []
    for node in ancestors([failed]):
        if node.kind in _SATURATION:
            beyond = ops.less(_SATURATION[node.kind], abs(node.operands[0]))
            counts.append(
                sampler.target.graph.total(beyond, node.row) if node.row is not None else beyond
            )
    total: Term = ops.add_all(counts)
    return total


def _replay(model: Model, known: Batch, failing: Array) -> None:
    for k in np.flatnonzero(failing)[:3]:
        values = {
            node: float(column[k]) for node, column in known.items() if node.kind == "variable"
        }
        replay.raise_error(model, values)
