"""A model's result as a function of variables, so that their distribution gives its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from ppl.graph.contents import Contents
from ppl.graph.model import Finite
from ppl.graph.results import realise
from ppl.inference.exact.factors import Assignments, Table
from ppl.inference.exact.tabulation import Tabulation
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Term
from ppl.posterior.answers import Outcomes
from ppl.posterior.leaves import children, leaf_columns, leaves


class _Source(NamedTuple):
    """Where a node gets its value: `values[state of variable]`."""

    variable: Node
    values: Table


class Result:
    """If it `has_fixed_shape`, different assignments to `variables` give different values."""

    def __init__(self, value: Value, tabulation: Tabulation) -> None:
        self.value = value
        self._graph = tabulation.graph
        self._contents = Contents()
        self._leaves = leaves(value)
        uses: dict[Node, list[Value]] = defaultdict(list)
        shown: dict[Node, Term] = defaultdict(float)
        for part, guard in self._symbols(value, 1.0):
            uses[_node(part)].append(part)
            shown[_node(part)] = guard if guard == 1.0 else ops.either(shown[_node(part)], guard)
        self.has_fixed_shape = all(
            not self._outermost(leaf.outcomes if type(leaf) is Finite else leaf)
            for _, leaf in self._leaves
            if type(leaf) is not Node
        )
        self._sources: dict[Node, _Source] = {}
        for node, parts in uses.items():
            # Where the result leaves a node out, its values must not multiply the assignments.
            masked = self._graph.select(shown[node], [0.0, node], node.size)
            masked = masked if type(masked) is Node else node
            self._sources[node] = _Source(*tabulation.variable_of(masked, _classes(parts)))
        self.nodes = list(dict.fromkeys(source.variable for source in self._sources.values()))
        self.variables = dict.fromkeys(node.order for node in self.nodes).keys()

    def values(self, states: Assignments, count: int) -> list[Value]:
        columns = {
            node: values[states[variable.order]]
            for node, (variable, values) in self._sources.items()
        }
        return realise(self.value, columns, count)

    def outcomes(self, states: Assignments, log_probs: Table) -> Outcomes:
        """The values of these assignments, sorted by their first random part, and so on."""
        order = np.lexsort([states[v] for v in self.variables][::-1]) if states else np.arange(1)
        values = self.values({v: column[order] for v, column in states.items()}, len(order))
        scores = log_probs[order].tolist()
        if self.has_fixed_shape:
            return Outcomes(values, scores)
        merged: dict[Hashable, tuple[Value, list[float]]] = {}
        for value, score in zip(values, scores, strict=True):
            merged.setdefault(outcome_key(value), (value, []))[1].append(score)
        return Outcomes(
            [value for value, _ in merged.values()],
            [ops.logsumexp(group) for _, group in merged.values()],
        )

    def of_one_variable(self, probabilities: dict[int, Table]) -> Outcomes:
        ((variable, weights),) = probabilities.items()
        states = np.flatnonzero(weights)
        return self.outcomes({variable: states}, np.log(weights[states] / weights.sum()))

    def marginals(self, probabilities: dict[int, Table]) -> dict[str, Outcomes]:
        """The distribution of each leaf, from that of each variable."""
        found = {}
        for name, leaf in self._leaves:
            if not isinstance(leaf, Symbolic):
                found[name] = Outcomes([leaf], [0.0])
                continue
            weights = probabilities[self._sources[_node(leaf)].variable.order].tolist()
            possible = [value for value, w in zip(self._options(leaf), weights, strict=True) if w]
            if leaf is self.value:
                columns = leaf_columns(possible)
            else:
                within = leaf_columns([[value] for value in possible])
                columns = {name + inner.removeprefix("[0]"): within[inner] for inner in within}
            for inner, column in columns.items():
                found[inner] = Outcomes.tally(column, filter(None, weights))
        return found

    def states_of(self, value: Value) -> Assignments | None:
        """The one assignment that gives this value, if there is one."""
        matches: dict[int, Table] = {}
        pending = [(self.value, value)]
        while pending:
            part, given = pending.pop()
            if isinstance(part, Symbolic):
                number, key = self._sources[_node(part)].variable.order, outcome_key(given)
                same = np.array([outcome_key(option) == key for option in self._options(part)])
                matches[number] = same & matches.get(number, True)
            elif inside := children("", part):
                fields = dict(children("", given) or ())
                pending += [(item, fields.get(name)) for name, item in inside]
        states = {number: np.array([same.argmax()]) for number, same in matches.items()}
        return states if outcome_key(self.values(states, 1)[0]) == outcome_key(value) else None

    def _options(self, part: Value) -> list[Value]:
        """The part's value in each state of its variable."""
        values: list[float] = self._sources[_node(part)].values.tolist()
        return values if type(part) is Node else [part.outcomes[int(index)] for index in values]

    def _outermost(self, value: Value) -> list[Value]:
        found: list[Value] = []

        def note(part: Value) -> Value:
            found.append(part)
            return part

        self._contents.replace(value, note)
        return found

    def _symbols(self, value: Value, guard: Term) -> Iterator[tuple[Value, Term]]:
        """Each node and Finite, at any depth, and when it is a part of the value."""
        for part in self._outermost(value):
            yield part, guard
            if type(part) is Finite and self._outermost(part.outcomes):
                holders = defaultdict(list)
                for state, outcome in enumerate(part.outcomes):
                    for inner in self._outermost(outcome):
                        holders[inner].append(state)
                for inner, states in holders.items():
                    mask = np.bincount(states, minlength=part.index.size)
                    holds = self._graph.lookup(mask, [part.index], 2)
                    yield from self._symbols(inner, ops.both(guard, holds))


def _node(part: Value) -> Node:
    return part if type(part) is Node else part.index


def _classes(parts: list[Value]) -> Table | None:
    """Numbers the states of an index, alike where all the values that it picks are alike."""
    if Node in map(type, parts):
        return None
    keys = zip(*[map(outcome_key, part.outcomes) for part in parts], strict=True)
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
