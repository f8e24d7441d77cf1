"""How many independent draws some particles are worth, given that they share ancestors.

The error of a mean is estimated from the totals of the families that descend from one generation
(Chan and Lai, 2013), for several generations, since old ones leave few families (Olsson and Douc).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ppl.inference.particles.weights import relative_error
from ppl.posterior.answers import Draws
from ppl.posterior.columns import Coded, as_numbers

_FEWEST_FOUNDERS = 10
_MOST_LEAVES = 200


def effective_size(draws: Draws, parents: Sequence[Any], has_moved: bool) -> float:
    """The least over the result's leaves. `parents` has the indices of each resampling."""
    table = draws.table
    weights = np.full(draws.count, 1 / draws.count) if table.weights is None else table.weights
    generations = list(_generations(parents, draws.count))
    least = float(1 / (weights @ weights))
    founders = len(np.unique(generations[-1][weights > 0]))
    columns = list(table.columns.values())
    for column in columns[:: 1 + len(columns) // _MOST_LEAVES]:
        numbers = as_numbers(column)
        if numbers is None or not np.isfinite(numbers).all():
            codes = column.codes if isinstance(column, Coded) else np.isfinite(column)
            numbers = (codes == codes[0]).astype(float)
        if np.ptp(numbers[weights > 0]) == 0:
            # A constant may be all that is left of an early choice.
            if parents and not has_moved and founders < _FEWEST_FOUNDERS:
                least = min(least, founders)
            continue
        centred = numbers - weights @ numbers
        error = max(np.square(np.bincount(each, weights * centred)).sum() for each in generations)
        if error > 0:
            least = min(least, float(weights @ np.square(centred) / error))
    return least


def evidence_error(draws: Draws, parents: Sequence[Any]) -> float:
    """The standard error of log Z, from how unevenly the first generation shares the weight."""
    *_, founders = _generations(parents, draws.count)
    shares = np.bincount(founders, draws.table.weights)
    return relative_error(float(shares.sum() ** 2 / (shares @ shares)), draws.count)


def _generations(parents: Sequence[Any], count: int) -> Iterator[Any]:
    """Each particle's ancestor 0, 1, 2, ... 16, 32, 64, ... resamplings ago, and at the start."""
    ancestors = np.arange(count)
    yield ancestors
    for age, indices in enumerate(reversed(parents), 1):
        ancestors = np.asarray(indices)[ancestors]
        if age < 16 or age & (age - 1) == 0 or age == len(parents):
            yield ancestors
