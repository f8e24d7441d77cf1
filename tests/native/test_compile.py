"""Native code gives the values and gradients that NumPy does, whatever the graph's structure."""

import random
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from ppl.graph.builder import Builder
from ppl.graph.evaluate import evaluate
from ppl.graph.gradient import gradients
from ppl.native import jit
from ppl.native.compile import compile_density
from ppl.numeric import ops


class Sketch(Builder):
    """A graph with shorthands for making models of random data."""

    def __init__(self, rows=203, seed=0):
        super().__init__()
        self.random = np.random.default_rng(seed)
        self.variables = []
        self.loop = self.row(rows)

    def new(self, count, size=0):
        self.variables += [self.variable(size) for _ in range(count)]
        return self.variables[-count:]

    def data(self):
        return self.lookup(self.random.normal(size=self.loop.size), [self.loop])

    def codes(self, size):
        return self.lookup(self.random.integers(size, size=self.loop.size), [self.loop], size)

    def series(self, count):
        return self.random.normal(size=count).tolist()

    def summed(self, term):
        return self.total(term, self.loop)

    def check(self, term):
        compiled = compile_density(term, self.variables)
        terms = [term, *gradients(term, self.variables)]
        for _ in range(2):
            x = [
                self.random.integers(v.size) if v.size else self.random.normal()
                for v in self.variables
            ]
            value, gradient = compiled(x)
            expected = evaluate(terms, dict(zip(self.variables, x, strict=True)))
            assert np.isfinite(expected).all()
            assert_allclose([value, *gradient], expected, rtol=1e-9, atol=1e-10)
        return compiled


def gaussian(x, mean, sd):
    z = (x - mean) / sd
    return -0.5 * (z * z) - ops.log(sd)


def bernoulli(x, p):
    return ops.where(x, ops.log(p), ops.log1p(-p))


def regression(g):
    a, b, s = g.new(3)
    x = g.data()
    return g.summed(gaussian(g.data(), a + b * x - s * (2 * x) + a * g.loop, ops.exp(s))) + s


def varying_slopes_and_scales(g):
    group = g.codes(5)
    a, b, s = (g.select(group, g.new(5)) for _ in range(3))
    return g.summed(gaussian(g.data(), a + b * g.data(), ops.exp(s)))


def logistic(g):
    a, b = g.new(2)
    return g.summed(bernoulli(g.codes(2), 1 / (1 + ops.exp(-(a + b * g.data())))))


def repeated_rows(g):
    a, b = g.new(2)
    odds = ops.exp(a + b * g.codes(3))
    return g.summed(bernoulli(g.codes(2), odds / (1 + odds)))


def crossed_effects(g):
    (scale,), (k,) = g.new(1), g.new(1, 3)
    first = g.select(g.codes(32), [0.0, k, *[scale * z for z in g.new(30)]])
    inner = g.codes(3)
    second = g.select(g.codes(4), [1.5, *[g.select(inner, g.new(3)) for _ in range(3)]])
    rate = ops.exp(g.data()) * ops.exp(first + second)
    return g.summed(ops.xlogy(g.codes(5), rate) - rate)


def censored_and_guarded(g):
    a, s = g.new(2)
    y = g.data()
    score = ops.where(g.codes(2), ops.log_ndtr(y - a), gaussian(y, a, ops.exp(s)))
    guarded = g.summed(ops.where(a * a > 100, ops.log(-1 - abs(y * a)), score))
    return ops.logaddexp(guarded, g.summed(ops.where(y < a, y * s, -1.0)))


def total_within_total(g):
    a, b = g.new(2)
    fit = ops.exp(a * g.codes(3))
    return g.summed(gaussian(g.codes(2), fit - g.summed(fit) / 200, ops.exp(b)))


def finite_variables(g):
    means, labels = g.new(3), g.new(20, 3)
    moves = g.random.normal(size=(3, 3))
    terms = [
        gaussian(y, g.select(z, means), 2.0) for y, z in zip(g.series(20), labels, strict=True)
    ]
    terms += [g.lookup(moves, labels[i : i + 2]) * means[0] for i in range(19)]
    by_row = g.lookup(g.random.normal(size=(g.loop.size, 3)), [g.loop, labels[0]])
    return ops.add_all(terms) + g.summed(
        ops.sin(by_row * g.select(g.codes(2), [g.data(), means[1]]))
    )


def gamma_with_one_shape(g):
    mean, shape = ops.exp(g.new(1)[0]), ops.exp(g.new(1)[0])
    scores = [ops.power(abs(y), shape) / mean - ops.lgamma(shape) * y for y in g.series(30)]
    return ops.add_all(scores) + ops.lgamma(mean * 3)


def garch(g):
    mean, *weights = g.new(4)
    a, b, c = map(ops.sigmoid, weights)
    sd, total = 0.5, 0.0
    for y in g.series(g.loop.size):
        total = total + gaussian(y, mean, sd)
        sd = ops.sqrt(a + b * (y - mean) * (y - mean) + c * sd * sd)
    return total


def hidden_markov(g, states=5):
    means, moves = g.new(states), [g.new(states) for _ in range(states)]
    forward = [0.0] + [-inf] * (states - 1)
    for y in g.series(40):
        forward = [
            ops.logsumexp(list(map(ops.add, forward, into))) + gaussian(y, mean, 1.0)
            for mean, into in zip(means, moves, strict=True)
        ]
    return ops.logsumexp(forward)


def change_point(g):
    before, after = g.new(2)
    gain, options = 0.0, []
    for y in g.series(150):
        gain = gain + gaussian(y, before, 1.0) - gaussian(y, after, 1.0)
        options.append(gain)
    return ops.logsumexp(options)


def cholesky(g, size=24):
    a, length, noise = map(ops.exp, g.new(3))
    x, factor = g.series(size), {}
    for i in range(size):
        for j in range(i + 1):
            rest = a * ops.exp(-((x[i] - x[j]) ** 2) / length) + (noise if i == j else 0.0)
            rest -= ops.add_all([factor[i, k] * factor[j, k] for k in range(j)])
            factor[i, j] = ops.sqrt(rest) if i == j else rest / factor[j, j]
    return ops.add_all([ops.log(factor[i, i]) for i in range(size)])


@pytest.mark.parametrize("width", [4, 8])
@pytest.mark.parametrize(
    "model",
    [
        *(regression, varying_slopes_and_scales, logistic, repeated_rows, crossed_effects),
        *(censored_and_guarded, total_within_total, finite_variables),
        *(garch, hidden_markov, change_point, cholesky, gamma_with_one_shape),
    ],
)
def test_models(model, width, monkeypatch):
    monkeypatch.setattr(jit, "vector_width", lambda: width)
    graph = Sketch()
    graph.check(model(graph))


@pytest.mark.parametrize(("seed", "size"), [*[(seed, 60) for seed in range(12)], (12, 2500)])
def test_random_graphs(seed, size):
    graph = Sketch(rows=37, seed=seed)
    pick = random.Random(seed).choice
    moves = [
        lambda a, b: a + b,
        lambda a, b: 0.5 * a - b,
        lambda a, b: ops.tanh(a * b),
        lambda a, b: a / (1 + b * b),
        lambda a, b: ops.where(a < 0.123, b, ops.sqrt(a)),
        lambda a, b: ops.logaddexp(a, b),
        lambda a, b: ops.log(ops.sigmoid(a)) * 0.3,
        lambda a, b: graph.select(graph.codes(3), [a, b, 0.25]),
        lambda a, b: a * graph.data(),
        lambda a, b: graph.summed(gaussian(graph.data(), ops.sin(a), ops.exp(ops.cos(b)))) / 400,
    ]
    pool = [*graph.new(5), *graph.new(1, 3)]
    for _ in range(size):
        pool.append(pick(moves if size < 100 else moves[:7])(pick(pool), pick(pool)))
    graph.check(ops.add_all([graph.summed(term) for term in pool[-size // 4 :]]))


@pytest.mark.parametrize("model", [regression, logistic, garch])
def test_code_depends_on_neither_the_data_nor_its_size(model):
    graphs = [Sketch(200, seed=1), Sketch(1000, seed=2)]
    assert len({compile_density(model(graph), graph.variables).ir for graph in graphs}) == 1


def test_a_gaussian_likelihood_is_summed_in_advance_without_cancellation():
    graph = Sketch(rows=5000)
    a, b = graph.new(2)
    x = 1e6 + graph.random.normal(size=5000)
    y = 3 * x + graph.random.normal(size=5000)
    columns = [graph.lookup(values, [graph.loop]) for values in (x, y)]
    compiled = compile_density(graph.summed(gaussian(columns[1], a + b * columns[0], 1.0)), [a, b])
    assert len(compiled.tape.constants) < 200
    assert compiled([0, 3])[0] == pytest.approx(-0.5 * ((y - 3 * x) ** 2).sum(), rel=1e-8)


def test_the_logistic_function_written_out_does_not_saturate():
    graph = Builder()
    x = graph.variable()
    value, gradient = compile_density(ops.log(1 - 1 / (1 + ops.exp(-x))), [x])([50.0])
    assert_allclose([value, *gradient], [special.log_expit(-50), -1])


@pytest.mark.parametrize("count", [1, 30])
def test_an_arm_not_taken_reaches_neither_value_nor_gradient(count):
    graph = Sketch()
    terms = []
    for x in graph.new(count):
        bad = ops.sqrt(x)  # Used twice, so stored.
        terms += [ops.where(x > 0, bad, x), ops.sqrt(ops.where(x > 0, bad * x, 0.0))]
        terms.append(
            ops.exp(ops.logsumexp([ops.log(x + 1), 2 * ops.log(x + 1), 3 * ops.log(x + 1)]))
        )
    value, gradient = compile_density(ops.add_all(terms), graph.variables)([-1.0] * count)
    assert [value, *gradient] == [-count] + [1] * count


@pytest.mark.parametrize(("index", "expected"), [(nan, 1), (-1e300, 1), (1, 2), (inf, 4), (9, 4)])
def test_an_index_out_of_range_reads_inside_the_table(index, expected):
    graph = Builder()
    k, x = graph.variable(3), graph.variable()
    term = graph.lookup([1, 2, 4], [k]) + graph.select(k, [x, 2 * x, 4 * x])
    value, gradient = compile_density(term, [k, x])([index, 10.0])
    assert [value, *gradient] == [11 * expected, 0, expected]


def test_constants_bare_variables_and_no_gradient():
    graph = Builder()
    x, y = graph.variable(), graph.variable()
    assert compile_density(2.5, [])([])[0] == 2.5
    assert_allclose(np.hstack(compile_density(y, [x, y])([3, 4])), [4, 0, 1])
    assert_allclose(np.hstack(compile_density(x * y, [x, y], gradient=False)([3, 4])), [12, 0, 0])
