"""What is to be shown, described once for the terminal, for figures and for pages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Sheet(NamedTuple):
    """A table. Its first `labels` columns are text, and the rest numbers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    bars: Sequence[float] = ()  # A length to draw beside each row.
    title: str = ""


class Histogram(NamedTuple):
    edges: Sequence[float]
    probs: Sequence[float]
    x_label: str
    title: str = ""


class Series(NamedTuple):
    name: str
    xs: Sequence[float]
    ys: Sequence[float]


class Plot(NamedTuple):
    """Points, or lines if `joined`. Where x is a category, it is an index into `x_names`."""

    series: Sequence[Series]
    joined: bool
    x_label: str
    y_label: str
    x_names: Sequence[str] = ()
    title: str = ""


class HeatMap(NamedTuple):
    """`probs[row][column]` on an even grid, from the lowest y up."""

    probs: Sequence[Sequence[float]]
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    x_label: str
    y_label: str
    title: str = ""


class Vertex(NamedTuple):
    """A variable of a factor graph, with its prior; or else a factor of evidence."""

    label: str
    is_variable: bool
    parents: Sequence[int]  # The places of the variables that its factor reads.


Chart = Sheet | Histogram | Plot | HeatMap
