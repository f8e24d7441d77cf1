"""Goes back through a finished elimination: to draw, to find the best, or to list the joint."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from math import inf

import numpy as np

from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.factors import Assignments, Table
from ppl.inference.exact.ordering import Bucket

# Listing gives up when one step would weigh more than this many partial assignments.
_LISTING_CELLS = 4_000_000


def draw(
    elimination: Elimination,
    variables: Collection[int],
    count: int,
    generator: np.random.Generator,
    batches: Mapping[int, Table] = {},
) -> Assignments:
    """Exact joint draws.

    For the `id` of each table of nodes, `batches` holds its numbers, with a last axis of draws.
    """

    def pick(log_weights: Table) -> Table:
        cumulative = np.exp(log_weights - log_weights.max(0)).cumsum(0)
        return np.asarray((cumulative[:-1] <= generator.random(count) * cumulative[-1]).sum(0))

    with np.errstate(invalid="ignore"):
        return _assign(elimination, variables, count, pick, batches)


def best(elimination: Elimination, variables: Collection[int]) -> Assignments:
    """One assignment of weight above zero; the most probable, if the variables were maximised."""
    return _assign(elimination, variables, 1, lambda log_weights: log_weights.argmax(0), {})


def joint(
    elimination: Elimination, variables: Collection[int], limit: int
) -> tuple[Assignments, Table] | None:
    """Every possible assignment and its log-probability; None if there are over `limit`.

    It follows every path that `draw` could take. Paths merge once they differ only in variables
    that are finished with, so the work grows with the answer, not with the product of its sizes.
    """
    path = elimination.paths(variables)
    uses = Counter(variable for bucket in path for variable in bucket.separator)
    live: Assignments = {}
    log_probs = np.zeros(1)
    labels = np.zeros(1, np.intp)  # Tells apart the assignments so far to `variables`.
    history = []
    for bucket in path:
        variable, size = bucket.variable, elimination.graph.sizes[bucket.variable]
        if len(labels) * size > max(_LISTING_CELLS, limit):
            return None
        log_weights = _log_weights(bucket, size, live, len(labels), {})
        states, rows = np.nonzero(log_weights > -inf)
        totals = np.logaddexp.reduce(log_weights, 0)
        log_probs = log_probs[rows] + (log_weights[states, rows] - totals[rows])
        labels = labels[rows]
        if variable in variables:
            pairs, labels = np.unique(labels * size + states, return_inverse=True)
            if len(pairs) > limit:
                return None
            history.append((variable, *np.divmod(pairs, size)))
        uses.subtract(bucket.separator)
        live = {other: column[rows] for other, column in live.items() if uses[other]}
        if uses[variable]:
            live[variable] = states
        keys = np.array([*live.values(), labels])
        order = np.lexsort(keys)
        keys = keys[:, order]
        starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(0)))
        log_probs = np.logaddexp.reduceat(log_probs[order], starts)
        *columns, labels = keys[:, starts]
        live = dict(zip(live, columns, strict=True))
    found = {}
    for variable, earlier, states in reversed(history):
        found[variable] = elimination.pruned.renumber(variable, states[labels])
        labels = earlier[labels]
    return found, log_probs


def _assign(
    elimination: Elimination,
    variables: Collection[int],
    count: int,
    pick: Callable[[Table], Table],
    batches: Mapping[int, Table],
) -> Assignments:
    states: Assignments = {}
    for bucket in elimination.paths(variables):
        variable, size = bucket.variable, elimination.graph.sizes[bucket.variable]
        for scope, table, target in bucket.rules:
            if target == variable and scope:  # What has been assigned leaves it one state.
                states[variable] = table[tuple([states[other] for other in scope])]
                break
        else:
            states[variable] = pick(_log_weights(bucket, size, states, count, batches))
    return {
        variable: elimination.pruned.renumber(variable, states[variable]) for variable in variables
    }


def _log_weights(
    bucket: Bucket, size: int, states: Assignments, count: int, batches: Mapping[int, Table]
) -> Table:
    """For each state of the bucket's variable, and each assignment to its separator."""
    given = {variable: states[variable] for variable in bucket.separator}
    given[bucket.variable] = np.arange(size)[:, None]
    log_weights = np.zeros((size, count))
    for scope, table in bucket.factors:
        cells = tuple([given[variable] for variable in scope])
        if table.dtype == object:
            log_weights += batches[id(table)][(*cells, np.arange(count))]
        else:
            log_weights += table[cells]
    for scope, table, target in bucket.rules:
        holds = table[tuple([given[variable] for variable in scope])] == given[target]
        log_weights += np.where(holds, 0.0, -inf)
    return log_weights
