"""Turns points of a target back into executions of the model, and so into draws of its result."""

from __future__ import annotations

from typing import Any

from ppl.graph.evaluate import Array
from ppl.graph.model import Model
from ppl.graph.results import nodes_in
from ppl.inference.batches import Batch, compute, draw_choices, result_draws
from ppl.inference.mcmc import faults
from ppl.inference.mcmc.chains import Sampler
from ppl.inference.mcmc.target import parameters_of, variables_in
from ppl.numeric import ops
from ppl.numeric.node import Node
from ppl.posterior.answers import Draws

_MOST_FOR_SCORES = 3_000_000  # Finite choices to draw only so that executions can be scored.
_CHECKED_DRAWS = 200  # For checks that need finite choices which the result does not.


def draws_at(sampler: Sampler, points: Array, picks: Any = slice(None), **details: Any) -> Draws:
    """One for each point, or each that `picks` names. What the points leave open is drawn now."""
    target, model = sampler.target, sampler.target.model
    count = len(points[picks, :0])
    summed = target.summed.variables if target.summed else []
    # Only a program that calls `Infer` can ask for scores.
    scored = sampler.problem.request.options is not None
    scored &= len(summed) * len(points) <= _MOST_FOR_SCORES
    needed = [*nodes_in(model.result), *(x for c in target.later for x in parameters_of(c))]
    wanted = variables_in(needed) + (summed if scored else [])
    checked = variables_in(x for c in target.unseen for x in (c.failed, *nodes_in(c.cause)))
    if set(summed).intersection(checked).issubset(wanted):
        inputs, known = execute(sampler, points, picks, wanted + checked)
        faults.raise_in_draws(sampler, known, count)
    else:
        some = points[:: 1 + len(points) // _CHECKED_DRAWS]
        faults.raise_in_draws(
            sampler, execute(sampler, some, slice(None), wanted + checked)[1], len(some)
        )
        inputs, known = execute(sampler, points, picks, wanted)

    def scores() -> Any:
        sampled = [x for choice in target.choices for x in choice.variables if x not in known]
        more = target.variables(sampled, inputs, len(points))
        return log_joint(model, known | {x: more[x][picks] for x in more}, count).tolist()

    return result_draws(model, known, count, scores=scores if scored else None, **details)


def log_joint(model: Model, known: Batch, count: int) -> Array:
    """Of the choices that each execution makes, in the program's own coordinates."""
    terms = [ops.where(choice.guard, choice.log_density, 0.0) for choice in model.choices]
    terms += [evidence.log_weight for evidence in model.evidence]
    return compute([ops.add_all(terms)], known, count)[0]


def execute(sampler: Sampler, points: Array, picks: Any, wanted: list[Node]) -> tuple[Batch, Batch]:
    """The inputs at each point; and for each pick, the `wanted` variables and the later ones."""
    target, count = sampler.target, len(points)
    random = sampler.random(len(points[picks, :0]))
    inputs = target.batch(points, sampler.settings)
    later = {x for choice in target.later for x in choice.variables}
    sampled = [x for x in dict.fromkeys(wanted) if x not in later]
    if target.summed:
        used = set(variables_in(map(target.rewrite, sampled)))
        finite = [x for x in target.summed.variables if x in used]
        columns = dict(zip(inputs, compute(list(inputs), inputs, count), strict=True))
        inputs |= target.summed.draw(columns, count, random.generator, finite)
    known = {x: column[picks] for x, column in target.variables(sampled, inputs, count).items()}
    draw_choices(target.later, known, random)
    return inputs, known
