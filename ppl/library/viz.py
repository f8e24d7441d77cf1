"""`viz`, which turns distributions, samples and series into charts for the host to show."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from math import isfinite
from typing import Any, NoReturn

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_number, to_string
from ppl.interpreter.values import Missing, Value, is_array, own_keys
from ppl.library.arguments import expected, is_tensor, items
from ppl.library.console import inspect
from ppl.numeric import ops
from ppl.posterior.answers import Answer, Draws, Factored, Outcomes
from ppl.posterior.chart import Chart, Plot, Series, Sheet
from ppl.posterior.charting import BINS, heat_map, marginal_chart
from ppl.posterior.leaves import leaf_columns
from ppl.posterior.sampled import posterior_of
from ppl.posterior.summary import Summary, Support, summarise, support_of
from ppl.posterior.tables import is_spread, joint_sheet, moments, shortlist
from ppl.posterior.text import figure, label, one_line

_MOST_ROWS = 100
_MOST_CHARTS = 12  # Past this many, histograms shrink to rows of a table.
_WORTH_NUMPY = 20_000  # Draws.

Options = dict[str, Value]


class _Subject:
    """A distribution, or an array of samples."""

    def __init__(self, value: Value) -> None:
        self.answer: Answer
        if isinstance(value, Distribution):
            self.answer = posterior_of(value, seed=0).answer
        elif is_array(value) or is_tensor(value):
            self.answer = Draws([item for item in items(value) if type(item) is not Missing])
        else:
            raise expected("a distribution or an array of samples", value)

    @cached_property
    def marginals(self) -> dict[str, Summary]:
        is_small = isinstance(self.answer, Draws) and self.answer.count < _WORTH_NUMPY
        return summarise(self.answer.listed() if is_small else self.answer)

    @cached_property
    def joint(self) -> Support | None:
        """None if it is too large to list."""
        answer = self.answer
        listed: Outcomes | None = (
            answer.joint(_WORTH_NUMPY) if type(answer) is Factored else answer.listed()
        )
        return None if listed is None else support_of(listed)

    def heat_map(self) -> Chart | None:
        if len(self.marginals) != 2 or self.joint is None:
            return None
        values, probs = zip(*self.joint, strict=True)
        return heat_map(leaf_columns(values), probs)


def _chart(*names: str) -> Callable[[Callable[..., Sequence[Chart]]], None]:
    """Define a built-in that shows the charts that a function makes of its arguments.

    The function gets the options first. They are the last argument, if that is an object.
    """

    def define(make: Callable[..., Sequence[Chart]]) -> None:
        def show(execution: Any, address: int, subject: Value, *more: Value) -> None:
            if not execution.effect("output"):
                return
            options = more[-1] if more and isinstance(more[-1], dict) else {}
            second = more[0] if more else None
            title = second if type(second) is str else options.get("title", "")
            for chart in make(options, subject, second):
                execution.session.host.chart(_labelled(chart, options, one_line(to_string(title))))

        show.__doc__ = make.__doc__
        builtin(*names, effectful=True)(show)

    return define


def _labelled(chart: Chart, options: Options, title: str) -> Chart:
    fields = {"x_label": "xLabel", "y_label": "yLabel"}
    labels: dict[str, Any] = {
        field: one_line(to_string(options[option]))
        for field, option in fields.items()
        if field in chart._fields and options.get(option) is not None
    }
    return chart._replace(title=title, **labels)


@_chart("viz", "viz.auto")
def _auto(options: Options, value: Value, _: Value) -> Sequence[Chart]:
    """Show a distribution, or an array of samples, in the way that suits its values."""
    subject = _Subject(value)
    spread = [is_spread(each) for each in subject.marginals.values()]
    if len(spread) != 1 and not any(spread) and subject.joint is not None:
        return [joint_sheet(subject.joint, _MOST_ROWS)]
    picture = subject.heat_map() if all(spread) else None
    return [picture] if picture else _each_marginal(subject, options)


@_chart("viz.marginals", "viz.parcoords")
def _marginals(options: Options, value: Value, _: Value) -> Sequence[Chart]:
    """Show each field or element of a distribution's values on its own."""
    return _each_marginal(_Subject(value), options)


@_chart("viz.hist", "viz.density")
def _hist(options: Options, value: Value, _: Value) -> Sequence[Chart]:
    """Show a histogram of a distribution or samples. Options: `numBins`, `bounds`, `xLabel`."""
    subject = _Subject(value)
    if len(subject.marginals) == 1 or any(map(is_spread, subject.marginals.values())):
        return _each_marginal(subject, options)
    return _listing(subject, options)


@_chart("viz.table")
def _table(options: Options, value: Value, _: Value) -> Sequence[Chart]:
    """List the values, most probable first. Options: `top` (how many), `log`."""
    return _listing(_Subject(value), options)


@_chart("viz.heatMap")
def _heat_map(options: Options, value: Value, _: Value) -> Sequence[Chart]:
    """Show the joint distribution of pairs of numbers."""
    subject = _Subject(value)
    picture = subject.heat_map()
    return [picture] if picture else _listing(subject, options)


@_chart("viz.bar")
def _bar(options: Options, first: Value, second: Value) -> Sequence[Chart]:
    """Show a bar for each of `(xs, ys)`, or of `[{x, y}, ...]`. Options: `xLabel`, `yLabel`."""
    if isinstance(first, Distribution):
        return _listing(_Subject(first), options)
    (x_name, y_name), points = _points(first, second, options)
    grouped = any(group for _, _, group in points)
    rows = [[label(x), *[group] * grouped, figure(y)] for x, y, group in points]
    headers = [x_name, *[""] * grouped, y_name]
    return [Sheet(headers, rows, 1 + grouped, [y for _, y, _ in points])]


@_chart("viz.line")
def _line(options: Options, first: Value, second: Value) -> Sequence[Chart]:
    """Join the points `(xs, ys)` or `[{x, y}, ...]`. Options: `xLabel`, `yLabel`, `groupBy`."""
    return _plot(first, second, options, joined=True)


@_chart("viz.scatter")
def _scatter(options: Options, first: Value, second: Value) -> Sequence[Chart]:
    """Show the points `(xs, ys)` or `[{x, y}, ...]`. Options: `xLabel`, `yLabel`, `groupBy`."""
    return _plot(first, second, options, joined=False)


@builtin("vizPrint", "viz.print", effectful=True)
def _viz_print(execution: Any, address: int, value: Value) -> None:
    """Show a distribution, or each one in an object; print anything else."""
    if not execution.effect("output"):
        return
    host = execution.session.host
    parts = value if isinstance(value, dict) else {"": value}
    if not all(isinstance(part, Distribution) for part in parts.values()):
        host.print(inspect(value))
        return
    for name, part in parts.items():
        for chart in _each_marginal(_Subject(part), {}):
            host.chart(chart._replace(title=one_line(name)))


@builtin("viz.gridworld")
def _gridworld() -> NoReturn:
    raise Error("`viz.gridworld` belongs to the webppl-agents package, which ppl does not have")


def _each_marginal(subject: _Subject, options: Options) -> Sequence[Chart]:
    marginals = shortlist(subject.marginals)
    spread = {name: each for name, each in marginals.items() if is_spread(each)}
    charts: list[Chart] = []
    if len(spread) > _MOST_CHARTS:
        charts.append(moments(spread))
        marginals = {name: each for name, each in marginals.items() if name not in spread}
    bins, bounds = _count(options.get("numBins"), BINS), None
    if is_array(ends := options.get("bounds")) and len(ends) == 2:
        low, high = sorted(map(to_number, ends))
        bounds = (low, high) if isfinite(high - low) else None
    return charts + [
        marginal_chart(n, each, min(bins, 60), bounds) for n, each in marginals.items()
    ]


def _listing(subject: _Subject, options: Options) -> Sequence[Chart]:
    if subject.joint is None:
        return _each_marginal(subject, options)
    most = _count(options.get("top"), _MOST_ROWS)
    sheet = joint_sheet(subject.joint, most)
    if options.get("log") is True:
        logs = [figure(ops.log(prob)) if prob else "" for prob in sheet.bars]
        rows = [[*row[:-1], log, row[-1]] for row, log in zip(sheet.rows, logs, strict=True)]
        sheet = sheet._replace(headers=[*sheet.headers[:-1], "log prob", "prob"], rows=rows)
    return [sheet]


def _count(option: Value, default: int) -> int:
    return int(option) if type(option) is float and 1 <= option < 1e9 else default


def _points(
    first: Value, second: Value, options: Options
) -> tuple[list[str], list[tuple[Value, float, str]]]:
    """The names of the axes, and each point's x, y and group."""
    names, group = ["x", "y"], options.get("groupBy")
    if isinstance(first, Distribution):
        first = [value for value, _ in posterior_of(first, seed=0).answer.listed().pairs]
    rows = list(items(first))
    groups = [""] * len(rows)
    if is_array(second) or is_tensor(second):
        pairs = list(zip(rows, items(second), strict=False))
    elif rows and all(isinstance(row, dict) for row in rows):
        keys = [key for key in own_keys(rows[0]) if key != group]
        if len(keys) < 2:
            raise expected("points with two fields", rows[0])
        names = names if set(names) <= set(keys) else keys[:2]
        pairs = [(row.get(names[0]), row.get(names[1])) for row in rows]
        groups = [label(row.get(group)) for row in rows] if type(group) is str else groups
    elif all(is_array(row) and len(row) >= 2 for row in rows):
        pairs = [(row[0], row[1]) for row in rows]
    else:
        pairs = [(float(index), y) for index, y in enumerate(rows)]
    names = [options.get(f"{axis}Label") or name for axis, name in zip("xy", names, strict=True)]
    points = [
        (x, to_number(y), group)
        for (x, y), group in zip(pairs, groups, strict=False)
        if Missing not in (type(x), type(y))
    ]
    return [one_line(to_string(name)) for name in names], points


def _plot(first: Value, second: Value, options: Options, joined: bool) -> Sequence[Chart]:
    (x_label, y_label), points = _points(first, second, options)
    places: dict[str, int] = {}
    numeric = all(isfinite(to_number(x)) or type(x) is float for x, _, _ in points)
    groups: dict[str, list[tuple[float, float]]] = {}
    for value, y, group in points:
        x = to_number(value) if numeric else places.setdefault(label(value), len(places))
        if isfinite(x) and isfinite(y):
            groups.setdefault(group, []).append((x, y))
    if not groups:
        return [Sheet([x_label, y_label], [[label(x), figure(y)] for x, y, _ in points])]
    series = [
        Series(name, *zip(*sorted(dots, key=lambda dot: dot[0]), strict=True))
        for name, dots in groups.items()
    ]
    return [Plot(series, joined, x_label, y_label, list(places))]
