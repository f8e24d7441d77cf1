"""Charts and posteriors, drawn by matplotlib."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl.errors import Error
from ppl.files.access import suffix, whole_file
from ppl.files.draws import arrays
from ppl.posterior.answers import Draws
from ppl.posterior.chart import Chart, HeatMap, Histogram, Plot, Sheet
from ppl.posterior.charting import marginal_chart
from ppl.posterior.leaves import WHOLE
from ppl.posterior.posterior import Posterior
from ppl.posterior.predictive import Check, Predictive
from ppl.posterior.summary import QUANTILES, Ranked
from ppl.posterior.tables import is_spread
from ppl.posterior.text import one_line

Panel = Callable[[Axes], None]

_MOST_PANELS, _MOST_MARGINALS, _MOST_PAIRED, _MOST_BARS, _MOST_POINTS = 36, 12, 4, 30, 1000
_MOST_CHECKS, _REPLICATES = 6, 30
_BAND_FROM = 6  # Elements of an array.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a label is the user's own.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.hashsalt": "ppl",  # With no date either, one seed gives the same bytes.
}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def overview(
    posterior: Posterior | None, predictive: Predictive | None, shown: Sequence[str | Chart]
) -> Figure:
    """The charts that a program asked for, its predictive checks, and then its posterior."""
    panels: list[Panel] = [partial(draw, item) for item in shown if not isinstance(item, str)]
    if predictive is not None:
        panels += predictive_panels(predictive)
    if posterior is not None:
        panels += posterior_panels(posterior)
    if not panels:
        raise Error("there is nothing to plot", help="return a value, or call `viz`")
    return figure_of(
        panels, "UNRELIABLE: the diagnostics failed" * bool(posterior and posterior.problems)
    )


def figure_of(panels: Sequence[Panel], title: str = "", widest: int = 4) -> Figure:
    if len(panels) > _MOST_PANELS:
        title = f"{title} (the first {_MOST_PANELS} of {len(panels)} charts)"
        panels = panels[:_MOST_PANELS]
    across = min(len(panels), 2 if len(panels) <= 10 else widest)
    down = ceil(len(panels) / across)
    with styled():
        figure = Figure(figsize=(4.6 * across, 2.7 * down), layout="constrained")
        for index, panel in enumerate(panels, 1):
            panel(figure.add_subplot(down, across, index))
        if title:
            figure.suptitle(title)
    return figure


def encoded(figure: Figure, kind: str) -> bytes:
    content = BytesIO()
    with styled():
        figure.savefig(content, format=kind, dpi=130, metadata=_UNDATED[kind])
    return content.getvalue()


def save(path: str, figure: Figure) -> None:
    with whole_file(path) as draft, open(draft, "wb") as file:
        file.write(encoded(figure, suffix(path)[1:]))


@contextmanager
def styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of glyphs that the font lacks, and of crowded labels.
        yield


def posterior_panels(posterior: Posterior) -> list[Panel]:
    """Marginals beside their traces, a band for each long array, and pairs."""
    marginals = dict(posterior.marginals)
    elements: dict[str, dict[str, Ranked]] = defaultdict(dict)
    for name, summary in marginals.items():
        if summary.ranked and (match := re.fullmatch(r"(.*)\[\d+\]", name)):
            elements[match[1] or WHOLE][name] = summary.ranked
    bands = {name: each for name, each in elements.items() if len(each) >= _BAND_FROM}
    banded = {name for each in bands.values() for name in each}
    names = [name for name in marginals if name not in banded][:_MOST_MARGINALS]
    answer = posterior.answer
    draws = arrays(answer.table) if isinstance(answer, Draws) else {}
    spread = [name for name in names if name in draws and is_spread(marginals[name])]
    panels: list[Panel] = []
    for name in sorted(names, key=lambda name: name not in spread):
        panels.append(partial(draw, marginal_chart(name, marginals[name])))
        if name in spread and isinstance(answer, Draws) and answer.chains:
            panels.append(partial(_trace, name, draws[name]))
    panels += [partial(_band, name, list(each.values())) for name, each in bands.items()]
    pairs = combinations(spread[:_MOST_PAIRED], 2)
    return panels + [partial(_pair, {x: draws[x], y: draws[y]}) for x, y in pairs]


def predictive_panels(predictive: Predictive) -> list[Panel]:
    return [
        partial(panel, f"{predictive.kind} predictive, line {check.line}", check)
        for check in predictive.checks[:_MOST_CHECKS]
        for panel in ([_shares] if check.labels else [_cumulative, _intervals])
    ]


def _shares(title: str, check: Check, axes: Axes) -> None:
    observed, low, middle, high, _ = np.transpose(list(check.statistics.values()))
    names = list(check.statistics)
    axes.errorbar(middle, names, xerr=(middle - low, high - middle), fmt="o", label="replicated")
    axes.plot(observed, names, "kx", label="observed", zorder=3)
    axes.set(title=title, xlabel="median, and 5% to 95%", ylim=(-0.5, len(names) + 0.2))
    axes.legend(frameon=False, ncols=2, loc="upper center")


def _cumulative(title: str, check: Check, axes: Axes) -> None:
    """A line for each of some replicates of the whole data set, under that of the data."""
    step = ceil(len(check.replicated) / _REPLICATES)
    for numbers in check.replicated[::step]:
        replicated = axes.ecdf(numbers, color="C0", alpha=0.3, linewidth=0.7)
    observed = axes.ecdf(check.observed[0], color="black")
    axes.legend([observed, replicated], ["observed", "replicated"], frameon=False)
    axes.set(title=title, xlabel="value", ylabel="share up to it")


def _intervals(title: str, check: Check, axes: Axes) -> None:
    step = ceil(check.observed.shape[1] / _MOST_POINTS)
    observed = check.observed[:, ::step].mean(axis=0)
    low, middle, high = np.quantile(check.replicated[:, ::step], QUANTILES, axis=0)
    axes.errorbar(
        observed, middle, (middle - low, high - middle), fmt=".", alpha=0.6, linewidth=0.7
    )
    axes.axline((observed[0], observed[0]), slope=1, color="black", linewidth=0.7)
    axes.set(title=title, xlabel="observed", ylabel="replicated (median, and 5% to 95%)")


def draw(chart: Chart, axes: Axes) -> None:
    axes.set_title(chart.title)
    if isinstance(chart, Sheet):
        _bars(chart, axes)
        return
    axes.set_xlabel(chart.x_label)
    if isinstance(chart, Histogram):
        axes.stairs(np.divide(chart.probs, np.diff(chart.edges)), chart.edges, fill=True)
        axes.set_ylabel("density")
    elif isinstance(chart, HeatMap):
        extent = (*chart.x_range, *chart.y_range)
        axes.imshow(chart.probs, "Blues", origin="lower", aspect="auto", extent=extent)
        axes.set_ylabel(chart.y_label)
    else:
        _plot(chart, axes)


def _bars(sheet: Sheet, axes: Axes) -> None:
    rows = sheet.rows[:_MOST_BARS]
    if not sheet.bars:
        axes.set_axis_off()
        if rows:
            axes.table(rows, colLabels=sheet.headers, loc="center", edges="open")
        return
    names = [", ".join(filter(None, row[: sheet.labels])) for row in rows]
    names = [name if len(name) <= 30 else name[:29] + "…" for name in names]
    axes.barh(range(len(rows)), sheet.bars[:_MOST_BARS])
    axes.set_yticks(range(len(rows)), names, fontsize=min(9, 150 / len(rows)))
    axes.invert_yaxis()
    axes.set(
        xlabel=sheet.headers[-1], ylabel=", ".join(filter(None, sheet.headers[: sheet.labels]))
    )


def _plot(chart: Plot, axes: Axes) -> None:
    style = "-" if chart.joined else "."
    lines = [axes.plot(series.xs, series.ys, style)[0] for series in chart.series]
    if len(lines) > 1:
        axes.legend(lines, [series.name for series in chart.series], frameon=False)
    if chart.x_names:
        axes.set_xticks(range(len(chart.x_names)), chart.x_names, rotation=30, ha="right")
    axes.set_ylabel(chart.y_label)


def _trace(name: str, chains: Any, axes: Axes) -> None:
    steps = np.arange(0, chains.shape[1], ceil(chains.shape[1] / _MOST_POINTS))
    axes.plot(steps, chains[:, steps].T, linewidth=0.4, alpha=0.7)
    axes.set(xlabel="draw", ylabel=one_line(name))


def _band(name: str, elements: Sequence[Ranked], axes: Axes) -> None:
    low, middle, high = ([each.quantile(p) for each in elements] for p in QUANTILES)
    axes.fill_between(range(len(elements)), low, high, alpha=0.3, linewidth=0)
    axes.plot(middle, ".-" if len(elements) < 60 else "-")
    axes.set(xlabel="index (median, and 5% to 95%)", ylabel=one_line(name))


def _pair(columns: dict[str, Any], axes: Axes) -> None:
    xs, ys = (draws.ravel()[:: ceil(draws.size / _MOST_POINTS)] for draws in columns.values())
    axes.plot(xs, ys, ".", markersize=3, alpha=0.4)
    x_name, y_name = map(one_line, columns)
    axes.set(xlabel=x_name, ylabel=y_name)
