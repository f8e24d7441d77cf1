"""What `viz` makes of its arguments, and that every chart can be drawn."""

from io import StringIO

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.interpreter.session import Session, Settings
from ppl.job import Recorder
from ppl.posterior.chart import HeatMap, Histogram, Plot, Sheet
from ppl.terminal.charts import draw

PAIRS = "repeat(200, () => ({a: gaussian(0, 1), b: gaussian(0, 1)}))"
CALLS = {
    "viz(Bernoulli(0.3))": [Sheet],
    "viz(Gaussian(0, 1))": [Histogram],
    "viz([[1, 2], [1], []])": [Sheet],
    "viz(repeat(50, () => gaussian(0, 1)).concat([Infinity, NaN]))": [Sheet],
    f"viz({PAIRS})": [HeatMap],
    f"viz.heatMap({PAIRS})": [HeatMap],
    f"viz.marginals({PAIRS})": [Histogram, Histogram],
    "viz.marginals(repeat(50, () => repeat(20, () => gaussian(0, 1))))": [Sheet],
    f"viz.scatter({PAIRS})": [Plot],
    "viz.density(Beta(2, 2), {bounds: [0, 1], numBins: 5})": [Histogram],
    "viz.table(Infer(() => ({a: flip(), f: Math.exp})), {top: 1, log: true})": [Sheet],
    "viz.bar(['a', 'b', 'c'], [-1, Infinity, 0])": [Sheet],
    "viz.line(['a', 'b'], Vector([1, 1]))": [Plot],
    "viz.line([1, 2, 3], [-1e308, NaN, 1e308])": [Plot],
    "viz([])": [Sheet],
    "viz.line([], [])": [Sheet],
    "vizPrint({a: Bernoulli(0.3), b: Gaussian(0, 1)})": [Sheet, Histogram],
}


def charts(text):
    host = Recorder(keeps_lines=True)
    runtime.run(Source("test.ppl", text), Session(Settings(), host, {}))
    return host.shown


@pytest.mark.parametrize("call", CALLS)
def test_the_chart_suits_the_values_and_fits_the_terminal(call):
    shown = charts(call)
    assert [type(chart) for chart in shown] == CALLS[call]
    assert 0 < max(map(len, draw(shown, StringIO()).splitlines())) <= 80


def test_samples_are_counted():
    (sheet,) = charts("viz.hist(['b', 'a', 'b', 'b'], 'letters')")
    assert (sheet.title, sheet.rows) == ("letters", [["b", "0.7500"], ["a", "0.2500"]])


def test_points_are_grouped_and_ordered():
    points = "[{g: 'p', t: 2, v: 4}, {g: 'q', t: 1, v: 0}, {g: 'p', t: 1, v: 3}]"
    (plot,) = charts(f"viz.line({points}, {{groupBy: 'g', yLabel: 'value'}})")
    assert plot.series == [("p", (1, 2), (3, 4)), ("q", (1,), (0,))]
    assert (plot.x_label, plot.y_label) == ("t", "value")


def test_showing_a_distribution_leaves_the_random_stream_alone(evaluate):
    assert evaluate("viz(Gaussian(0, 1)); gaussian(0, 1)") == evaluate("gaussian(0, 1)")


def test_a_number_is_no_distribution():
    with pytest.raises(Error, match="expected a distribution or an array"):
        charts("viz(3)")
