"""Building, evaluating and differentiating graphs."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppl.graph.builder import Builder, column
from ppl.graph.evaluate import evaluate
from ppl.graph.gradient import gradients
from ppl.numeric import ops
from ppl.numeric.operations import OPERATIONS


@pytest.fixture
def graph():
    return Builder()


def test_what_changes_nothing_makes_no_node(graph):
    x, truth = graph.variable(), graph.variable(2)
    assert x * 1 is x / 1 is 0 + x is ops.power(x, True) is ops.negate(-x) is x
    assert ops.power(x, 2) is x * x
    assert ops.where(truth, x, x) is ops.where(1.0, x, 2.0) is ops.logsumexp([x, -inf]) is x
    assert ops.both(truth, True) is ops.either(0, truth) is ops.where(truth, 1, 0) is truth
    assert ops.both(truth, ops.negation(truth)) == 0


def test_what_infinity_or_a_signed_zero_would_change_is_kept(graph):
    x = graph.variable()
    results = evaluate([x * 0, x - x, x / 0.0, x / -0.0], {x: inf})
    assert_allclose(results, [nan, nan, inf, -inf])


def test_lookups_fold_constant_repeated_and_composed_indexes(graph):
    i = graph.variable(3)
    cube = np.arange(27.0).reshape(3, 3, 3)
    assert graph.lookup(cube, [i, 1, i]) is graph.select(i, [3, 13, 23])
    backwards = graph.lookup([2, 1, 0], [i], 3)
    assert graph.lookup([5, 6, 9], [backwards]) is graph.lookup([9, 6, 5], [i])
    assert graph.lookup([4, 4, 4], [i]) == 4


def test_work_on_data_alone_is_done_at_once(graph):
    row = graph.row(3)
    data = graph.lookup([1, 4, 9], [row])
    assert column(ops.sqrt(data) + row).tolist() == [1, 3, 5]
    assert graph.total(data, row) == 14
    assert ops.less(0.0, data) == 1


def test_substitution_simplifies_and_does_not_recurse(graph):
    x, y = graph.variable(), graph.variable()
    deep = x
    for _ in range(5000):
        deep = deep * y + 1
    assert graph.substitute([deep, y, 2.0], {x: 0, y: 1}) == [5000, 1, 2]
    assert graph.substitution([deep], [x])([x]) == [deep]
    assert evaluate(gradients(deep, [x]), {x: 0.0, y: 1.0}) == [1]


def test_a_total_is_evaluated_over_a_batch_in_chunks(graph):
    random = np.random.default_rng(0)
    data, groups = random.normal(size=500), random.integers(2, size=500)
    a, b = random.normal(size=(2, 400))
    x, y, row = graph.variable(), graph.variable(), graph.row(500)
    mean = graph.select(graph.lookup(groups, [row], 2), [x, y])
    total = graph.total(ops.power(graph.lookup(data, [row]) - mean, 2), row)
    value, slope = evaluate([total, *gradients(total, [y])], {x: a, y: b})
    residuals = data[:, None] - np.array([a, b])[groups]
    assert_allclose(value, (residuals**2).sum(axis=0))
    assert_allclose(slope, -2 * residuals[groups == 1].sum(axis=0))


def test_any_node_may_be_given_a_value(graph):
    inner = ops.exp(graph.variable())
    assert_allclose(evaluate([inner + 1, 7.0], {inner: np.array([1.0, 2.0])}), [[2, 3], [7, 7]])


@pytest.mark.parametrize("name", [name for name, row in OPERATIONS.items() if row.partials])
def test_derivatives_match_finite_differences(graph, name):
    operation = OPERATIONS[name]
    point = [1.3] if name == "acosh" else [0.7, 0.3, 0.45][: len(operation.partials)]
    if name in ("add_all", "logsumexp"):
        point = [0.7, 0.3, 0.45]
    if name == "log_complement":
        point = [-0.7]
    variables = [graph.variable() for _ in point]
    term = operation.on_any(variables)
    for place in [] if name == "digamma" else range(len(point)):
        step = 1e-6 * np.eye(len(point))[place]
        rise = operation.on_floats(*(point + step)) - operation.on_floats(*(point - step))
        slope = evaluate(
            gradients(term, [variables[place]]), dict(zip(variables, point, strict=True))
        )
        assert slope[0] == pytest.approx(rise / 2e-6, rel=1e-7)


def test_what_counts_for_nothing_has_no_gradient(graph):
    x = graph.variable()
    terms = [
        ops.where(x > 0, ops.sqrt(x), 1.0),
        ops.logsumexp([ops.log(x + 1), 2 * ops.log(x + 1)]),
        ops.stop_gradient(x),
    ]
    assert evaluate([gradients(term, [x])[0] for term in terms], {x: -1.0}) == [0, 0, 0]


def test_substituting_a_row_leaves_a_total_over_it_alone(graph):
    x, row = graph.variable(), graph.row(3)
    item = x * graph.lookup([1, 2, 5], [row])
    (share,) = graph.substitute([item / graph.total(item, row)], {row: 1})
    assert evaluate([share], {x: 3.0}) == [0.25]
