"""Sums the finite choices out of a density, and draws them back exactly."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ppl.graph.builder import Builder
from ppl.graph.evaluate import Evaluator
from ppl.graph.model import Choice
from ppl.graph.totals import with_short_totals
from ppl.inference.exact import backward
from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.factors import Table, TooWide, count_text
from ppl.inference.exact.tabulation import Tabulation
from ppl.numeric.node import Node, Term, Unstageable

# The most cells in the tables of nodes; each becomes an operation or two.
_MOST_CELLS = 400_000
# Draws are made in batches that keep the tables of numbers near this size.
_BATCH_CELLS = 8_000_000


class Marginalised:
    """`log_density` is the log of the sum, over `choices`, of their densities times `terms`.

    Past a budget of nodes, making one raises Unstageable.
    """

    def __init__(self, graph: Builder, choices: Sequence[Choice], terms: Iterable[Term]) -> None:
        self.variables = [choice.variables[0] for choice in choices]
        self._graph, self._choices, self._terms = graph, choices, list(terms)
        self._short: dict[tuple[Term, ...], list[Term]] = {}
        self._elimination, self.log_density = self._eliminate([])

    def draw(
        self,
        values: Mapping[Node, Table],
        count: int,
        generator: np.random.Generator,
        wanted: Sequence[Node] | None = None,
    ) -> dict[Node, Table]:
        """The finite choices, or those `wanted`, given `count` values of each other unknown."""
        wanted = self.variables if wanted is None else wanted
        numbers = [variable.order for variable in wanted]
        if not all(number in self._elimination.buckets for number in numbers):
            self._elimination, _ = self._eliminate(wanted)
        path = self._elimination.paths(numbers)
        tables = [table for each in path for _, table in each.factors if table.dtype == object]
        entries = [entry for table in tables for entry in table.flat]
        key = tuple(entries)
        if key not in self._short:
            self._short[key] = with_short_totals(self._graph, entries)
        evaluator = Evaluator(self._short[key], values)
        drawn = np.zeros((len(wanted), count))
        step = max(1, _BATCH_CELLS // max(1, len(entries)))
        for start in range(0, count if wanted else 0, step):
            size = min(step, count - start)
            batch = {node: values[node][start : start + size] for node in evaluator.given}
            columns = iter(evaluator(batch))
            batches = {
                id(table): np.reshape([next(columns) for _ in table.flat], (*table.shape, size))
                for table in tables
            }
            states = backward.draw(self._elimination, numbers, size, generator, batches)
            drawn[:, start : start + size] = list(states.values())
        return dict(zip(wanted, drawn, strict=True))

    def _eliminate(self, wanted: Sequence[Node]) -> tuple[Elimination, Term]:
        try:
            tabulation = Tabulation(self._graph, self._choices, 2 * _MOST_CELLS)
            factors = tabulation.factor_graph(self._terms, wanted)
        except TooWide as error:
            raise Unstageable("too many finite choices meet in one value") from error
        elimination = Elimination(factors)
        if (cells := elimination.cost.cells) > _MOST_CELLS:
            raise Unstageable(f"summing out the finite choices takes {count_text(cells)} cells")
        return elimination, elimination.run()
