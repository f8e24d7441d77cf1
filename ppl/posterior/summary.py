"""One leaf of a result in a few numbers: its moments, quantiles and support."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import ceil, exp, fsum, isfinite, sqrt
from typing import Any, NamedTuple

from ppl.interpreter.convert import show
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.posterior.answers import Answer, Draws, Factored, Outcomes
from ppl.posterior.leaves import WHOLE, leaf_columns
from ppl.posterior.posterior import Posterior

QUANTILES = (0.05, 0.5, 0.95)
MOST_JOINT = 10_000

Support = list[tuple[Value, float]]


class Ranked:
    """Numbers in ascending order, each with the probability of it and those before it."""

    def __init__(self, values: Any, cumulative: Any, whole: bool) -> None:
        self.values = values
        self.cumulative = cumulative
        self.whole = whole  # Whether they are all whole numbers.

    def __repr__(self) -> str:
        return f"<{len(self.values)} numbers>"

    def quantile(self, p: float) -> float:
        place = bisect_left(self.cumulative, p * self.cumulative[-1], hi=len(self.values) - 1)
        return float(self.values[place])

    def histogram(
        self, bins: int, bounds: tuple[float, float] | None = None
    ) -> tuple[list[float], list[float]]:
        """The edges of at most so many bins, and their probabilities. Far tails are left out."""
        low, high = bounds or (self.quantile(0.002), self.quantile(0.998))
        if not isfinite(high - low):
            return [], []
        if self.whole or low == high:
            width: float = ceil((high - low + 1) / bins)
            low, bins = low - 0.5, ceil((high - low + 1) / width)
        else:
            width = (high - low) / bins
        edges = [low + width * index for index in range(bins + 1)]
        places = [bisect_left(self.values, edge) for edge in edges[:-1]]
        places.append(bisect_right(self.values, max(high, edges[-1])))
        below = [float(self.cumulative[place - 1]) if place else 0.0 for place in places]
        return edges, [after - before for before, after in pairwise(below)]


class Summary(NamedTuple):
    """A marginal. What does not apply to it is None.

    Some results may lack the leaf, as when arrays differ in length. It is then undefined in
    `support`, and the moments and quantiles are of the `present` share that have it.
    """

    mean: float | None = None
    sd: float | None = None
    mcse: float | None = None
    ess: float | None = None
    rhat: float | None = None
    support: Support | None = None
    present: float = 1.0
    ranked: Ranked | None = None

    @property
    def quantiles(self) -> dict[float, float] | None:
        return {p: self.ranked.quantile(p) for p in QUANTILES} if self.ranked else None


def summarise(answer: Answer) -> dict[str, Summary]:
    """The marginal of each leaf, by name."""
    if isinstance(answer, Draws):
        from ppl.posterior.estimates import estimate

        return estimate(answer)
    if isinstance(answer, Factored):
        return {name: summary_of(support_of(leaf)) for name, leaf in answer.marginals.items()}
    support = support_of(answer.listed())
    probs = [prob for _, prob in support]
    columns = leaf_columns([value for value, _ in support])
    return {name: summary_of(merged(cells, probs)) for name, cells in columns.items()}


def joint_of(posterior: Posterior, limit: int = MOST_JOINT) -> Support | None:
    """The distribution of the whole result, if it is discrete and has at most `limit` values."""
    marginals = posterior.marginals
    if any(each.support is None or len(each.support) > limit for each in marginals.values()):
        return None
    if list(marginals) == [WHOLE] and marginals[WHOLE].present == 1:
        return marginals[WHOLE].support
    joint = posterior.answer.joint(limit)
    return None if joint is None else in_order(support_of(joint))


def support_of(outcomes: Outcomes) -> Support:
    return [(value, exp(log_prob)) for value, log_prob in outcomes.pairs]


def merged(values: Sequence[Value], probs: Sequence[float]) -> Support:
    """The distinct values, each with the sum of its probabilities."""
    found: dict[Any, tuple[Value, list[float]]] = {}
    for value, prob in zip(values, probs, strict=True):
        found.setdefault(outcome_key(value), (value, []))[1].append(prob)
    return [(value, fsum(shares)) for value, shares in found.values()]


def in_order(support: Support) -> Support:
    """Numbers and booleans ascending, then the rest from the most probable down."""

    def place(row: tuple[Value, float]) -> tuple[bool, float, str]:
        value, prob = row
        if type(value) in (float, bool) and value == value:
            return False, value, ""
        return True, -round(prob, 12), show(value)

    return sorted(support, key=place)


def summary_of(support: Support) -> Summary:
    """The summary of a leaf with these distinct values."""
    support = in_order(support)
    rows = [(value, prob) for value, prob in support if value is not None]
    total = fsum(prob for _, prob in rows)
    present = total if len(rows) < len(support) else 1.0
    if not total or any(type(value) not in (float, bool) for value, _ in rows):
        return Summary(support=support, present=present)
    mean = sum(value * prob for value, prob in rows if prob) / total
    variance = sum((value - mean) * (value - mean) * prob for value, prob in rows if prob) / total
    values = [float(value) for value, _ in rows]
    cumulative = list(accumulate(prob / total for _, prob in rows))
    ranked = Ranked(values, cumulative, all(map(float.is_integer, values)))
    return Summary(mean, sqrt(variance), support=support, present=present, ranked=ranked)
