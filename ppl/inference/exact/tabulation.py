"""Turns the terms of a staged model into a factor graph.

The variables are the finite choices and the indexes computed from them alone, each numbered by
its node's order. The scope of a term is the frontier of variables under it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from math import inf, prod
from operator import attrgetter

import numpy as np

from ppl import limits
from ppl.graph.builder import Builder
from ppl.graph.evaluate import evaluate
from ppl.graph.model import Choice
from ppl.inference.exact.factors import (
    Factor,
    FactorGraph,
    Rule,
    Table,
    TooWide,
    count_text,
    grid,
    term_table,
)
from ppl.inference.exact.summands import summands
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, Unstageable, ancestors

Frontier = frozenset[Node]

# No table has this many axes, so a larger frontier need not be known exactly.
_MOST_AXES = 64
# A table this small costs no more than a smaller one.
_SMALL_CELLS = 16
# The most nodes that may be made in splitting terms and in writing out tables of them.
_MOST_NODES = 1_000_000
_NOTHING: Frontier = frozenset()


class Tabulation:
    def __init__(self, graph: Builder, choices: Iterable[Choice], most_cells: float = inf) -> None:
        self.graph = graph
        self._most_cells = min(most_cells, limits.TABLE.value)
        self._densities = {choice.variables[0]: choice.log_density for choice in choices}
        # What a user of the node depends on: the node itself if it is a variable.
        self._frontiers: dict[Node, Frontier] = {v: frozenset([v]) for v in self._densities}
        self._inputs: dict[Node, Frontier] = {}  # Of each variable that is no choice.
        self._continuous: set[Node] = set()  # What depends on any other unknown.
        self._settled: set[Node] = set()  # What depends on no finite choice.
        self._nodes_made = self._cells_made = 0

    def factor_graph(self, terms: Iterable[Term], wanted: Iterable[Node] = ()) -> FactorGraph:
        """The factors of the terms, and of all the variables that they or `wanted` depend on.

        The other choices are left out, since their densities sum to one.
        """
        made = FactorGraph({}, [], [])
        pending = list(wanted)
        terms = self._merged(terms)
        self._survey([*terms, *self._densities.values()])
        factors: dict[tuple[Node, ...], Table] = {}

        def include(terms: Iterable[Term]) -> None:
            for scope, term in self._pieces(terms):
                table = self.table(term, scope)
                if table.dtype != object and not table.max() < inf:
                    # Such weights follow a failed check, so they are never reached.
                    table = np.where(table < inf, table, -inf)
                factors[scope] = np.asarray(factors[scope] + table) if scope in factors else table
                pending.extend(scope)

        include(terms)
        while pending:
            node = pending.pop()
            if node.order in made.sizes:
                continue
            made.sizes[node.order] = node.size
            if node in self._densities:
                include([self._densities[node]])
            else:
                scope = _in_order(self._inputs[node])
                table = ops.positions(self.table(node, scope), node.size)
                made.rules.append(Rule(_numbers(scope), table, node.order))
                pending += scope
        made.factors.extend(Factor(_numbers(scope), table) for scope, table in factors.items())
        return made

    def variable_of(self, node: Node, classes: Table | None = None) -> tuple[Node, Table]:
        """A variable with one state for each value of the node, and those values.

        For an index, values in the same one of `classes` share a state, and one stands for all.
        """
        scope = _in_order(self.frontier(node))
        values = np.arange(node.size, dtype=float) if scope == (node,) else self.table(node, scope)
        keys = values if classes is None else classes[ops.positions(values, len(classes))]
        if len(scope) == 1 and len(set(keys.tolist())) == len(keys) and not np.isnan(keys).any():
            return scope[0], values
        _, firsts, states = np.unique(keys, return_index=True, return_inverse=True)
        table = states.reshape(values.shape).astype(float)
        identity = (table.shape, table.tobytes())
        variable = self.graph.intern("lookup", scope, table, len(firsts), identity)
        self._frontiers[variable] = frozenset([variable])
        self._inputs[variable] = frozenset(scope)
        return variable, values.ravel()[firsts]

    def frontier(self, term: Term) -> Frontier:
        if type(term) is not Node:
            return _NOTHING
        if term not in self._frontiers:
            self._survey([term])
        return self._frontiers[term]

    def table(self, term: Term, scope: tuple[Node, ...]) -> Table:
        """The term's value in every state of the scope."""
        if type(term) is not Node:
            return np.array(term)
        shape = tuple([variable.size for variable in scope])
        if term.kind == "lookup" and set(term.operands) == set(scope):
            table: Table = term.data.transpose([term.operands.index(each) for each in scope])
            if table.shape == shape:
                return table
        if prod(shape) > limits.TABLE.value // 4:  # Evaluating it takes several such tables.
            least = "at least " if len(scope) > _MOST_AXES else ""
            raise TooWide(
                f"one value depends on {least}{len(scope)} choices at once, "
                f"with {count_text(prod(shape))} combinations"
            )
        if term in self._continuous:
            return term_table(self._specialised(term, scope), shape)
        self._cells_made += prod(shape)
        if self._cells_made > self._most_cells:
            raise TooWide(f"its factors alone have over {count_text(self._cells_made)} cells")
        return evaluate([term], dict(zip(scope, grid(shape), strict=True)))[0]

    def _survey(self, terms: Sequence[Term]) -> None:
        frontiers = self._frontiers
        for node in ancestors(terms, frontiers):
            if node in frontiers:
                continue
            frontier = _NOTHING
            if node.kind == "variable" or not self._continuous.isdisjoint(node.operands):
                self._continuous.add(node)
            for operand in node.operands:
                if type(operand) is Node and len(frontier) <= _MOST_AXES:
                    frontier = frontier | frontiers[operand] if frontier else frontiers[operand]
            if not frontier:
                self._settled.add(node)
            elif self._is_variable(node, frontier):
                self._inputs[node] = frontier
                frontier = frozenset([node])
            frontiers[node] = frontier

    def _is_variable(self, node: Node, inputs: Frontier) -> bool:
        if not node.size or node.row is not None or node in self._continuous:
            return False
        # An index that only relabels another is better seen through.
        return len(inputs) > 1 or _cells(inputs) > node.size

    def _merged(self, terms: Iterable[Term]) -> list[Term]:
        """The terms, with those that look up the same indexes added into one table."""
        others, alike = [], defaultdict(list)
        for term in terms:
            if type(term) is Node and term.kind == "lookup":
                alike[term.operands, term.data.shape].append(term)
            else:
                others.append(term)
        with np.errstate(invalid="ignore"):
            return others + [
                self.graph.lookup(sum(term.data for term in group), indexes)
                if group[1:]
                else group[0]
                for (indexes, _), group in alike.items()
            ]

    def _pieces(self, terms: Iterable[Term]) -> list[tuple[tuple[Node, ...], Term]]:
        """Terms with the same sum and narrow scopes, and those scopes."""
        groups = defaultdict(list)
        pending = list(terms)[::-1]
        while pending:
            term = pending.pop()
            frontier = self.frontier(term)
            is_wide = len(frontier) > 1 and _cells(frontier) > _SMALL_CELLS
            is_wide = is_wide or not self._inputs.keys().isdisjoint(frontier)
            if is_wide and (parts := summands(self.graph, term, self._breadth)):
                self._spend(len(parts))
                pending += reversed(parts)
            else:
                groups[frontier].append(term)
        pieces = []
        for frontier, group in groups.items():
            term = group[0] if len(group) == 1 else ops.add_all(group)
            self.frontier(term)
            pieces.append((self._see_through(frontier), term))
        return pieces

    def _breadth(self, term: Term) -> float:
        count = len(self.frontier(term))
        return count if count <= _MOST_AXES else inf

    def _see_through(self, frontier: Frontier) -> tuple[Node, ...]:
        """Replace computed variables by their inputs, where that links nothing new."""
        for variable in _in_order(frontier)[::-1]:
            if (inputs := self._inputs.get(variable)) is not None:
                rest = frontier - {variable}
                if inputs <= rest or (rest <= inputs and _cells(inputs) <= _SMALL_CELLS):
                    frontier = rest | inputs
        return _in_order(frontier)

    def _specialised(self, term: Node, scope: tuple[Node, ...]) -> list[Term]:
        """The term with each state of the scope put in."""
        self._settled.update(scope)
        inside = [node for node in ancestors([term], self._settled) if node not in self._settled]
        self._settled.difference_update(scope)
        self._spend(len(inside) * _cells(scope))
        entries = []
        for states in product(*[map(float, range(variable.size)) for variable in scope]):
            new: dict[Term, Term] = dict(zip(scope, states, strict=True))
            for node in inside:
                new[node] = self.graph.rebuild(node, [new.get(old, old) for old in node.operands])
            entries.append(new.get(term, term))
        return entries

    def _spend(self, nodes: int) -> None:
        self._nodes_made += nodes
        if self._nodes_made > _MOST_NODES:
            raise Unstageable(f"its factors would take over {_MOST_NODES:,} operations")


def _in_order(variables: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(sorted(variables, key=attrgetter("order")))


def _numbers(scope: tuple[Node, ...]) -> tuple[int, ...]:
    return tuple([variable.order for variable in scope])


def _cells(variables: Iterable[Node]) -> int:
    return prod([variable.size for variable in variables])
