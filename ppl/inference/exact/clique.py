"""The arithmetic of one step of elimination, on tables of numbers or of nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from math import inf, prod
from typing import Any

import numpy as np

from ppl.inference.exact.factors import Factor, Rule, Scope, Table, grid, spread, term_table
from ppl.numeric import ops

# Subtracting this, in place of minus infinity, keeps a row of zeros from becoming NaN.
_LOWEST = float(np.finfo(float).min)
# NumPy adds tables at full speed if this many cells in a row are alike in both.
_RUN = 1024


class Clique:
    """The cells of a table over a variable and its separator. The variable's axis is first.

    `sum_out` gives the message up. It leaves the weights of the cells, each scaled by the
    largest that went into the same entry, and from those `belief` makes the pass down.
    """

    __slots__ = ("axes", "separator", "shape", "totals", "weights")

    def __init__(self, sizes: dict[int, int], axes: Scope, separator: Scope) -> None:
        self.axes = axes
        self.separator = separator
        self.shape = tuple([sizes[variable] for variable in axes])

    def spread(self, scope: Scope, table: Table) -> Table:
        return spread(scope, table, self.axes)

    def combine(self, factors: Sequence[Factor]) -> Table:
        """The log-weight of every cell."""
        tables = sorted([self.spread(*factor) for factor in factors], key=np.size)
        if any(table.dtype == object for table in tables):
            cells = [np.broadcast_to(table, self.shape).ravel().tolist() for table in tables]
            return term_table(list(map(_product, *cells)), self.shape)
        if len(tables) > 1 and prod(self.shape) > 16 * _RUN:
            tables = list(map(self._in_long_runs, tables))
        table = tables[0] if tables else np.zeros(())
        for other in tables[1:]:
            table = table + other
        return table if table.shape == self.shape else np.broadcast_to(table, self.shape)

    def _in_long_runs(self, table: Table) -> Table:
        """The table, repeated along the last axes. NumPy is slow if those broadcast in part."""
        axis = len(self.shape)
        while prod(self.shape[axis:]) < _RUN:
            axis -= 1
        if table.ndim and prod(table.shape[axis:]) > 1:
            table = np.broadcast_to(table, table.shape[:axis] + self.shape[axis:])
        return np.asarray(table, order="C")

    def sum_out(self, table: Table) -> Table:
        if table.dtype == object:
            return term_table(list(map(ops.logsumexp, self.groups(table))), self.message_shape())
        top = self.maximum(table, _LOWEST)
        self.weights = np.asarray(table - self.spread(self.separator, top))
        np.exp(self.weights, out=self.weights)
        self.totals = self.project(self.weights, self.separator)
        return np.asarray(np.log(self.totals) + top)

    def belief(self, separator: Table) -> Table:
        """The probability of every cell, given that of each state of the separator."""
        # A total is 0, or at least 1.
        scales = separator / np.maximum(self.totals, 1.0)
        return np.asarray(self.weights * self.spread(self.separator, scales))

    def message_shape(self) -> tuple[int, ...]:
        return self.shape[1:]

    def groups(self, table: Table) -> list[list[Any]]:
        """The cells that go into each entry of the message."""
        return table.reshape(self.shape[0], -1).T.tolist()

    def maximum(self, table: Table, least: float = -inf) -> Table:
        return np.asarray(np.maximum.reduce(table, 0, initial=least))

    def project(self, table: Table, scope: Scope) -> Table:
        """Sum onto some of the variables, given in the order of elimination."""
        kept = [self.axes.index(variable) for variable in scope]
        return np.asarray(np.einsum(table, range(table.ndim), kept))


class RuledClique(Clique):
    """A clique in which the target of a rule has no axis: it is gathered from and scattered to."""

    __slots__ = ("sizes", "states")

    def __init__(
        self, sizes: dict[int, int], variables: Scope, separator: Scope, rules: Sequence[Rule]
    ) -> None:
        targets = {rule.target for rule in rules}
        super().__init__(sizes, tuple(v for v in variables if v not in targets), separator)
        self.sizes = sizes
        self.states = dict(zip(self.axes, grid(self.shape), strict=True))
        for rule in rules:
            self.states[rule.target] = self.spread(rule.scope, rule.table)

    def spread(self, scope: Scope, table: Table) -> Table:
        if set(scope).issubset(self.axes):
            return spread(scope, table, self.axes)
        return np.asarray(table[tuple([self.states[variable] for variable in scope])], table.dtype)

    def message_shape(self) -> tuple[int, ...]:
        return self._shape_of(self.separator)

    def groups(self, table: Table) -> list[list[Any]]:
        found = defaultdict(list)
        for place, entry in zip(self._places(self.separator).tolist(), table.flat, strict=True):
            found[place].append(entry)
        return [found.get(place, [-inf]) for place in range(prod(self.message_shape()))]

    def maximum(self, table: Table, least: float = -inf) -> Table:
        top = np.full(self.message_shape(), least)
        np.maximum.at(top.reshape(-1), self._places(self.separator), table.ravel())
        return top

    def project(self, table: Table, scope: Scope) -> Table:
        shape = self._shape_of(scope)
        return np.bincount(self._places(scope), table.ravel(), prod(shape)).reshape(shape)

    def _shape_of(self, scope: Scope) -> tuple[int, ...]:
        return tuple([self.sizes[variable] for variable in scope])

    def _places(self, scope: Scope) -> Table:
        """Where each cell falls in a flattened table over the scope."""
        places: Any = 0
        for variable in scope:
            places = places * self.sizes[variable] + self.states[variable]
        return np.broadcast_to(places, self.shape).ravel()


def _product(*log_weights: Any) -> Any:
    return -inf if -inf in log_weights else ops.add_all(log_weights)
