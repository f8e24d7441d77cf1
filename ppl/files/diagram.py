"""A model's factor graph as a picture, with each variable below those that it depends on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from textwrap import TextWrapper
from typing import Any

from matplotlib.figure import Figure

from ppl.files.figures import styled
from ppl.posterior.chart import Vertex

_MOST_VERTICES = 150
_ACROSS, _DOWN = 1.7, 1.15  # Inches from one vertex to the next.
_RISE = 0.4  # Of a variable's own factor above it, in layers.
_BOX = {"boxstyle": "round,pad=0.5,rounding_size=1", "facecolor": "#e3eefa", "edgecolor": "#1f77b4"}
_LINE: dict[str, Any] = {"arrowstyle": "-", "color": "0.55", "shrinkA": 0, "shrinkB": 0}
_wrapped = TextWrapper(22, break_long_words=False).fill


def factor_graph(vertices: Sequence[Vertex]) -> Figure:
    shown = vertices[:_MOST_VERTICES]
    places = _layout(shown)
    xs, ys = zip(*places.values(), strict=True)
    half, depth = max(1.2, max(xs) + 0.6), max(ys)
    with styled():
        figure = Figure(figsize=(2 * half * _ACROSS, (depth + 1.4) * _DOWN))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-half, half), ylim=(depth + 0.6, -0.8))
        axes.set_axis_off()

        def join(start: tuple[float, float], end: tuple[float, float], bend: float) -> None:
            line = _LINE | {"connectionstyle": f"arc3,rad={bend}"}
            axes.annotate("", end, start, arrowprops=line, zorder=1)

        for number, (label, is_variable, parents) in enumerate(shown):
            x, y = places[number]
            factor = x, y - _RISE
            for parent in (places[parent] for parent in parents if parent in places):
                # A line that skips a layer goes around it, as does one back to a repeated choice.
                join(parent, factor, 1.5 if parent == (x, y) else 0.25 * (parent[1] != y - 1))
            axes.plot(*factor, "s", color="black" if is_variable else "#c62828", markersize=7)
            if is_variable:
                join(factor, (x, y), 0)
                axes.text(x, y, _wrapped(label), ha="center", va="center", bbox=_BOX)
            else:
                axes.text(x, y - _RISE + 0.1, _wrapped(label), ha="center", va="top", fontsize=8)
        if len(shown) < len(vertices):
            figure.suptitle(f"the first {len(shown)} of {len(vertices):,} statements")
    return figure


def _layout(vertices: Sequence[Vertex]) -> dict[int, tuple[float, float]]:
    """Each vertex's position and layer. A layer is in the order of its members' parents."""
    depths: list[int] = []
    layers = defaultdict(list)
    for number, vertex in enumerate(vertices):
        depths.append(max((depths[p] + 1 for p in vertex.parents if p < number), default=0))
        layers[depths[-1]].append(number)
    places: dict[int, tuple[float, float]] = {}
    for depth, layer in sorted(layers.items()):
        layer.sort(key=lambda n: fmean([places[p][0] for p in vertices[n].parents if p < n] or [0]))
        places |= {n: (rank - (len(layer) - 1) / 2, depth) for rank, n in enumerate(layer)}
    return places
