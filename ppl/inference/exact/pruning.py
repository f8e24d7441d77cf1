"""Uses hard evidence first: drops the states that zeros rule out, by arc consistency."""

from __future__ import annotations

from collections import defaultdict, deque
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ppl.inference.exact.factors import Factor, FactorGraph, Rule, Scope, Table, constraint, spread

# Pruning only saves work, so it stops after this many visits to the average factor.
_VISITS = 6


class Pruned(NamedTuple):
    """A graph with the same total as another. A variable with one state left is in no scope."""

    graph: FactorGraph
    possible: dict[int, Table]  # For each variable that shrank, a mask of its old states.

    def widen(self, variable: int, probabilities: Table) -> Table:
        """Probabilities of the new states, as those of the old."""
        if variable not in self.possible:
            return probabilities
        wide = np.zeros(len(self.possible[variable]))
        wide[self.possible[variable]] = probabilities
        return wide

    def renumber(self, variable: int, states: Table) -> Table:
        """New states as old ones."""
        mask = self.possible.get(variable)
        return states if mask is None else np.flatnonzero(mask)[states]


def prune(graph: FactorGraph) -> Pruned:
    possible = _possible_states(graph)
    if possible is None:
        return Pruned(FactorGraph(graph.sizes, [constraint((), np.array(False))], []), {})
    kept = {variable: np.flatnonzero(mask) for variable, mask in possible.items()}

    def restrict(scope: Scope, table: Table) -> tuple[Scope, Table]:
        for axis, variable in enumerate(scope):
            if variable in kept:
                table = table.take(kept[variable], axis)
        if 1 in table.shape:
            return tuple(v for v in scope if sizes[v] > 1), table.squeeze()
        return scope, table

    sizes = graph.sizes | {variable: len(states) for variable, states in kept.items()}
    factors = [Factor(*restrict(*factor)) for factor in graph.factors]
    rules = []
    for rule in graph.rules:
        scope, table = restrict(rule.scope, rule.table)
        if rule.target in possible:
            mask = possible[rule.target]
            factors.append(constraint(scope, mask[table]))
            table = np.asarray(np.maximum(np.cumsum(mask) - 1, 0)[table])
        if sizes[rule.target] > 1:
            rules.append(Rule(scope, table, rule.target))
    return Pruned(FactorGraph(sizes, factors, rules), possible)


def _possible_states(graph: FactorGraph) -> dict[int, Table] | None:
    """A mask for each variable that lost a state; None if one lost all."""
    parts: list[Factor | Rule] = [*graph.factors, *graph.rules]
    pending = deque(_restrictive(graph, parts))
    if not pending:
        return {}
    scopes = graph.scopes()
    users = defaultdict(list)
    for number, scope in enumerate(scopes):
        for variable in scope:
            users[variable].append(number)
    possible: dict[int, Table] = {}
    waiting = set(pending)
    for _ in range(_VISITS * len(parts)):
        if not pending:
            break
        number = pending.popleft()
        for variable, mask in _supported(graph, parts[number], possible):
            left = np.count_nonzero(mask)
            if left == 0:
                return None
            if left < (np.count_nonzero(possible[variable]) if variable in possible else len(mask)):
                possible[variable] = mask
                pending += [user for user in users[variable] if user not in waiting]
                waiting.update(users[variable])
        waiting.remove(number)
    return possible


def _restrictive(graph: FactorGraph, parts: list[Factor | Rule]) -> list[int]:
    """The factors that rule out a state by themselves. A long model repeats a few tables."""
    verdicts: dict[Any, bool] = {}
    found = []
    for number, part in enumerate(parts):
        if isinstance(part, Factor):
            key = (part.table.shape, part.table.tobytes())
            if key not in verdicts:
                verdicts[key] = not all(mask.all() for _, mask in _supported(graph, part, {}))
            if verdicts[key]:
                found.append(number)
    return found


def _supported(
    graph: FactorGraph, part: Factor | Rule, possible: dict[int, Table]
) -> list[tuple[int, Table]]:
    """For each variable, the states that occur in some cell that is still possible."""
    scope, table = part.scope, part.table
    if isinstance(part, Rule) and part.target in possible:
        cells = possible[part.target][table]
    else:
        cells = table != -inf
    for variable in scope:
        if variable in possible:
            cells = cells & spread((variable,), possible[variable], scope)
    axes = range(len(scope))
    masks: list[Any] = [
        (scope[axis], cells.any(tuple(a for a in axes if a != axis))) for axis in axes
    ]
    if isinstance(part, Rule):
        reached = np.bincount(table[cells], minlength=graph.sizes[part.target])
        masks.append((part.target, reached > 0))
    return masks
