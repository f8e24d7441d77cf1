"""Many executions of a staged model at once, as one NumPy array for each variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppl.graph import results
from ppl.graph.contents import Contents
from ppl.graph.evaluate import Array, evaluate
from ppl.graph.model import Choice, Finite, Model
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors
from ppl.numeric.random import ArrayRandom
from ppl.posterior.answers import Draws
from ppl.posterior.columns import Coded, Column, ColumnDraws

Batch = dict[Node, Array]


def compute(terms: Sequence[Term], known: Batch, count: int) -> list[Array]:
    """`evaluate`, at a cost that does not grow with the variables that the terms do not use."""
    used = {node: known[node] for node in ancestors(terms, known) if node in known}
    return [np.broadcast_to(column, count) for column in evaluate(terms, used)]


def draw_choices(choices: Sequence[Choice], known: Batch, random: ArrayRandom) -> None:
    """Draw each choice from its prior, in order, and add its variables to `known`."""
    contents = Contents()

    def column(node: Node) -> Array:
        if node not in known:
            (known[node],) = compute([node], known, random.size)
        return known[node]

    with np.errstate(all="ignore"):
        for choice in choices:
            if choice.distribution is None:
                numbers = [_draw_finite(choice, known, random)]
            else:
                distribution = contents.replace(choice.distribution, column)
                numbers = choice.distribution.support.unpack(distribution.draw(random))
            for variable, number in zip(choice.variables, numbers, strict=True):
                known[variable] = np.broadcast_to(np.asarray(number, float), random.size)


def _draw_finite(choice: Choice, known: Batch, random: ArrayRandom) -> Array:
    (variable,) = choice.variables
    used = {node: known[node] for node in ancestors([choice.log_density], known) if node in known}
    used[variable] = np.arange(variable.size, dtype=float)[:, None]
    (scores,) = evaluate([choice.log_density], used)
    weights = np.exp(scores - scores.max(axis=0))
    drawn: Array = random.categorical(weights if weights.shape[1] > 1 else weights[:, 0])
    return drawn


def result_draws(model: Model, known: Batch, count: int, **details: Any) -> Draws:
    """The model's result in each execution. `details` are those of `Draws`."""
    leaves = results.leaves(model.result)
    if leaves is None:
        return Draws(results.realise(model.result, known, count), **details)
    terms = [leaf.index if type(leaf) is Finite else leaf for _, leaf in leaves]
    computed = iter(compute([term for term in terms if type(term) is Node], known, count))
    columns: dict[str, Column] = {}
    for name, leaf in leaves:
        if type(leaf) is Node:
            columns[name] = next(computed)
        elif type(leaf) is Finite:
            columns[name] = Coded(ops.positions(next(computed), len(leaf.outcomes)), leaf.outcomes)
        else:
            columns[name] = Coded(np.zeros(count, np.intp), [leaf])
    return ColumnDraws(
        columns, count, lambda: results.realise(model.result, known, count), **details
    )
