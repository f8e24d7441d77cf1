"""Draws as NumPy columns, one for each leaf of the result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.diagnostics import Floats, Mixing, assess_each
from ppl.posterior.leaves import WHOLE, leaf_columns

_MOST_ASSESSED = 2_000_000  # More draws are thinned, which can only understate their worth.


class Coded(NamedTuple):
    """A column of any values: draw `i` is `values[codes[i]]`."""

    codes: NDArray[Any]
    values: Sequence[Value]


Column = NDArray[Any] | Coded  # An array holds floats or booleans.


class Table:
    """Flat columns that run through one chain after another."""

    def __init__(
        self,
        columns: dict[str, Column],
        chains: Sequence[int],
        log_weights: Floats | None,
    ) -> None:
        self.columns = columns
        self.chains = chains
        self.log_weights = log_weights

    @cached_property
    def weights(self) -> Floats | None:
        """The weights, which add up to one."""
        if self.log_weights is None:
            return None
        weights: Floats = np.exp(self.log_weights - self.log_weights.max())
        weights /= weights.sum()
        return weights

    @cached_property
    def mixing(self) -> dict[str, Mixing]:
        """The diagnostics of each column, taken as Markov chains."""
        step = ceil(sum(self.chains) / _MOST_ASSESSED)
        columns = {name: self.by_chain(_ordinal(each)) for name, each in self.columns.items()}
        return assess_each({name: chains[:, ::step] for name, chains in columns.items()})

    def even_picks(self) -> NDArray[Any]:
        """The numbers of draws of equal weight, resampled if need be, with shape (chain, draw)."""
        picks = np.arange(count := sum(self.chains))
        if self.weights is not None:
            picks = self.weights.cumsum().searchsorted((picks + 0.5) / count)
        return self.by_chain(picks)

    def by_chain(self, column: NDArray[Any]) -> NDArray[Any]:
        """The column with shape (chain, draw), cut to the shortest chain."""
        chains = [length for length in self.chains if length]
        shortest = min(chains)
        if shortest == max(chains):
            return column.reshape(len(chains), shortest)
        starts = np.cumsum([0, *chains[:-1]])
        return np.stack([column[start : start + shortest] for start in starts])


class ColumnDraws(Draws):
    """Draws that were made as columns. `build` gives the values, if they are ever needed."""

    def __init__(
        self,
        columns: dict[str, Column],
        count: int,
        build: Callable[[], Sequence[Value]],
        **details: Any,
    ) -> None:
        super().__init__((), **details)
        self.count = count
        self.table = Table(columns, self.chains or [count], self.log_weights)
        self._build = build

    @property
    def values(self) -> Sequence[Value]:
        self._values = self._values or self._build()
        return self._values

    def joint(self, limit: int) -> Outcomes | None:
        weights = self.table.weights
        kept = np.arange(self.count) if weights is None else np.flatnonzero(weights)
        first, kinds = kept[:1] * 0, kept * 0
        for column in self.table.columns.values():
            distinct, codes = np.unique(_ordinal(column)[kept], return_inverse=True)
            combined = kinds * len(distinct) + codes
            _, first, kinds = np.unique(combined, return_index=True, return_inverse=True)
            if len(first) > limit:
                return None
        masses = np.bincount(kinds, None if weights is None else weights[kept])
        return Outcomes.tally([self.values[row] for row in kept[first]], masses.tolist())

    def mean(self) -> Any:
        column = self.table.columns.get(WHOLE)
        numbers = None if column is None else as_numbers(column)
        if numbers is None or len(self.table.columns) > 1:
            return super().mean()
        weights = self.table.weights
        with np.errstate(all="ignore"):
            if weights is None:
                return float(numbers.mean())
            return float(np.where(weights > 0, numbers, 0.0) @ weights)


def tabulate(draws: Draws) -> Table:
    """The columns of draws that were made one value at a time."""

    def spread(items: NDArray[Any]) -> NDArray[Any]:
        return items if draws.repeats is None else np.repeat(items, draws.repeats)

    columns: dict[str, Column] = {}
    for name, cells in leaf_columns(draws.values).items():
        column = _column(cells)
        columns[name] = (
            Coded(spread(column.codes), column.values)
            if isinstance(column, Coded)
            else spread(column)
        )
    log_weights = None if draws.log_weights is None else spread(np.asarray(draws.log_weights))
    return Table(columns, draws.chains or [draws.count], log_weights)


def _column(cells: Sequence[Value]) -> Column:
    kinds = set(map(type, cells))
    if kinds in ({float}, {bool}):
        return np.array(cells)
    keys = cells if kinds == {str} else map(outcome_key, cells)
    places: dict[Hashable, int] = {}
    codes = np.array([places.setdefault(key, len(places)) for key in keys])
    return Coded(codes, [cells[first] for first in np.unique(codes, return_index=True)[1]])


def as_numbers(column: Column) -> Floats | None:
    """The column as floats, with booleans as 0 and 1; None if it holds anything else."""
    if not isinstance(column, Coded):
        return column.astype(np.float64, copy=False)
    if not {float, bool}.issuperset(map(type, column.values)):
        return None
    return np.array(column.values, dtype=np.float64).take(column.codes)


def _ordinal(column: Column) -> NDArray[Any]:
    """Numbers that are equal where the column's values are."""
    if not isinstance(column, Coded):
        return column
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    ranks = np.argsort([v if type(v) is float else np.inf for v in column.values], kind="stable")
    ordinal: NDArray[Any] = ranks.argsort()[column.codes]
    return ordinal
