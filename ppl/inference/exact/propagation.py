"""Loopy belief propagation: damped sum-product messages, all factors of one shape at once."""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ppl import limits
from ppl.inference.exact.factors import Factor, FactorGraph, Table, spread

DAMPING = 0.5
TOLERANCE = 1e-9
MOST_ROUNDS = 2_000

# Stands for the logarithm of zero, so that a message can be divided out of a belief.
_LOG_ZERO = -1e4
# A message that tends to zero has converged once its logarithm is below this.
_NEGLIGIBLE = -60.0


class Beliefs(NamedTuple):
    marginals: dict[int, Table]
    rounds: int
    change: float  # The most that a log-probability in a message moved in the last round.


def merged_factors(graph: FactorGraph) -> list[Factor]:
    """The factors and rules, each multiplied into a wider one where it can be: fewer loops."""
    limits.TABLE.check(sum(map(graph.cells, graph.scopes())), "this factor graph")
    factors = [*graph.factors, *map(graph.as_factor, graph.rules)]
    merged: list[Factor] = []
    users: dict[int, list[int]] = defaultdict(list)
    for scope, table in sorted(factors, key=lambda factor: -len(factor.scope)):
        candidates = min([users[variable] for variable in scope], key=len, default=())
        place = next((p for p in candidates if set(scope).issubset(merged[p].scope)), None)
        if place is not None:
            axes, wider = merged[place]
            merged[place] = Factor(axes, wider + spread(scope, table, axes))
        elif scope:
            for variable in scope:
                users[variable].append(len(merged))
            merged.append(Factor(scope, table))
    return merged


def has_loops(factors: list[Factor]) -> bool:
    leaders: dict[int, int] = {}

    def leader(variable: int) -> int:
        while (above := leaders.get(variable, variable)) != variable:
            leaders[variable] = leaders.get(above, above)
            variable = above
        return variable

    for scope, _ in factors:
        groups = set(map(leader, scope))
        if len(groups) < len(scope):
            return True
        leaders.update(dict.fromkeys(groups, min(groups)))
    return False


def propagate(sizes: dict[int, int], factors: list[Factor]) -> Beliefs:
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    by_shape = defaultdict(list)
    for factor in factors:
        by_shape[factor.table.shape].append(factor)
    groups = [_Group(alike, starts) for alike in by_shape.values()]
    beliefs = np.zeros(sum(sizes.values()))  # The log-weight of each state of each variable.
    rounds, change = 0, 1.0
    while rounds < MOST_ROUNDS and change > TOLERANCE:
        change = max([group.update(beliefs) for group in groups])
        rounds += 1
    marginals = {
        variable: np.exp(_normalised(beliefs[starts[variable] :][:size]))
        for variable, size in sizes.items()
    }
    return Beliefs(marginals, rounds, change)


class _Group:
    """Factors of one shape, along a last axis, and their messages to each of their variables."""

    def __init__(self, factors: list[Factor], starts: dict[int, int]) -> None:
        self.tables = np.stack([factor.table for factor in factors], -1)
        self.places = [
            np.add.outer(np.arange(size), [starts[factor.scope[axis]] for factor in factors])
            for axis, size in enumerate(self.tables.shape[:-1])
        ]
        self.messages = [np.zeros(places.shape) for places in self.places]

    def update(self, beliefs: Table) -> float:
        """Send new messages, and change the beliefs to match. Gives how far they moved."""
        axes = range(self.tables.ndim)
        incoming = [
            spread((axis, axes[-1]), beliefs[places] - self.messages[axis], axes)
            for axis, places in enumerate(self.places)
        ]
        table = sum(incoming, self.tables)
        change = 0.0
        for axis, places in enumerate(self.places):
            others = tuple(other for other in axes[:-1] if other != axis)
            summed = _logsumexp(table - incoming[axis], others).reshape(places.shape)
            old, new = self.messages[axis], np.maximum(_normalised(summed), _LOG_ZERO)
            moves = np.maximum(new, _NEGLIGIBLE) - np.maximum(_normalised(old), _NEGLIGIBLE)
            change = max(change, float(np.abs(moves).max()))
            self.messages[axis] = DAMPING * old + (1 - DAMPING) * new
            np.add.at(beliefs, places.ravel(), (self.messages[axis] - old).ravel())
        return change


def _logsumexp(table: Table, axes: tuple[int, ...]) -> Table:
    top = table.max(axes, keepdims=True, initial=np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(table - top).sum(axes, keepdims=True)))


def _normalised(log_weights: Table) -> Table:
    return np.asarray(log_weights - _logsumexp(log_weights, (0,)))
