"""Choosing the charts that show a distribution."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from ppl.interpreter.values import Value
from ppl.posterior.chart import Chart, HeatMap, Histogram
from ppl.posterior.leaves import WHOLE
from ppl.posterior.summary import Summary, merged, summary_of
from ppl.posterior.tables import is_spread, probabilities
from ppl.posterior.text import one_line

BINS = 30
_HEAT_ROWS = 15


def marginal_chart(
    name: str, summary: Summary, bins: int = BINS, bounds: tuple[float, float] | None = None
) -> Chart:
    """A histogram of numbers that are many, and otherwise a bar for each value."""
    if summary.ranked is not None and is_spread(summary):
        edges, probs = summary.ranked.histogram(bins, bounds)
        if probs:
            return Histogram(edges, probs, one_line(name))
    sheet = probabilities({WHOLE: summary.support or [(summary.mean, 1.0)]})
    return sheet._replace(headers=[one_line(name), *sheet.headers[1:]])


def heat_map(columns: dict[str, Sequence[Value]], probs: Sequence[float]) -> HeatMap | None:
    """The joint distribution of two columns, if both hold numbers with a finite range."""
    ranges = []
    for cells in columns.values():
        ranked = summary_of(merged(cells, probs)).ranked
        if ranked is None or None in cells or not (edges := ranked.histogram(BINS)[0]):
            return None
        ranges.append((edges[0], edges[-1]))
    (left, right), (bottom, top) = ranges
    grid = [[0.0] * BINS for _ in range(_HEAT_ROWS)]
    for x, y, prob in zip(*columns.values(), probs, strict=True):
        if left <= x <= right and bottom <= y <= top and isfinite(x + y):
            row, column = _bin(y, bottom, top, _HEAT_ROWS), _bin(x, left, right, BINS)
            grid[row][column] += prob
    x_label, y_label = map(one_line, columns)
    return HeatMap(grid, (left, right), (bottom, top), x_label, y_label)


def _bin(number: float, low: float, high: float, bins: int) -> int:
    return min(bins - 1, int((number - low) / (high - low or 1) * bins))
