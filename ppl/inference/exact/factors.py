"""Factor graphs over finite variables, which are numbered so that causes come first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl import limits
from ppl.errors import Error
from ppl.numeric.node import Node

Scope = tuple[int, ...]
Table = NDArray[Any]
Assignments = dict[int, Table]  # The state of each variable in each of several assignments.


class Factor(NamedTuple):
    """Log-weights, with one axis for each variable. A table of objects may hold nodes."""

    scope: Scope
    table: Table


class Rule(NamedTuple):
    """The state of `target` is `table[scope]`: a factor of zeros and ones that is never stored."""

    scope: Scope
    table: Table
    target: int


class FactorGraph(NamedTuple):
    sizes: dict[int, int]
    factors: list[Factor]
    rules: list[Rule]

    def cells(self, scope: Iterable[int]) -> int:
        return prod(map(self.sizes.__getitem__, scope))

    def scopes(self) -> list[Scope]:
        """The variables that each factor or rule ties together."""
        return [factor.scope for factor in self.factors] + [
            (*rule.scope, rule.target) for rule in self.rules
        ]

    def as_factor(self, rule: Rule) -> Factor:
        holds = rule.table[..., None] == np.arange(self.sizes[rule.target])
        return constraint((*rule.scope, rule.target), holds)


class TooWide(Error):
    """Exact inference would need more memory than the limit allows."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"this model is too wide for exact inference: {cause}, "
            f"and the limit is {limits.TABLE.value:,} cells",
            help="sample it with `--method mcmc`, approximate it with `--method bp`, "
            f"or raise the limit with the variable {limits.TABLE.variable}",
        )


def constraint(scope: Scope, holds: Table) -> Factor:
    return Factor(scope, np.where(holds, 0.0, -inf))


def term_table(entries: Sequence[Any], shape: Sequence[int]) -> Table:
    """A table of numbers if the entries allow it, and otherwise of objects."""
    kind = object if Node in map(type, entries) else float
    return np.fromiter(entries, kind, len(entries)).reshape(shape)


def spread(scope: Scope, table: Table, axes: Sequence[int]) -> Table:
    """A view of the table that broadcasts along `axes`, which include all of its scope."""
    if scope == axes:
        return table
    places = [axes.index(variable) for variable in scope]
    shape = [1] * len(axes)
    for place, size in zip(places, table.shape, strict=True):
        shape[place] = size
    if places != sorted(places):
        table = table.transpose(sorted(range(len(places)), key=places.__getitem__))
    return table.reshape(shape)


def grid(shape: Sequence[int]) -> list[Table]:
    """For each axis, the positions along it, shaped to broadcast."""
    return [
        np.arange(size).reshape(size, *[1] * (len(shape) - 1 - axis))
        for axis, size in enumerate(shape)
    ]


def count_text(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"about 10^{len(str(count)) - 1}"
