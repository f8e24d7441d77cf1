"""The incomplete beta and gamma functions, and their gradients, against SciPy."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ppl.distributions.counts import NegativeBinomial
from ppl.distributions.positive import Beta, Gamma
from ppl.distributions.real import StudentT
from ppl.graph.builder import Builder
from ppl.native.compile import compile_density

SHAPES = [0.05, 0.5, 1.0, 3.0, 17.3, 400.0, 1e5]
SHARES = np.array([1e-30, 1e-6, 0.02, 0.3, 0.49, 0.6, 0.9, 0.999, 1 - 1e-9])
FAMILIES = [
    (Gamma, lambda a, b: stats.gamma(a, scale=b)),
    (Beta, stats.beta),
    (lambda a, b: StudentT(a, 0.3, b), lambda a, b: stats.t(a, 0.3, b)),
    (NegativeBinomial, lambda a, b: stats.nbinom(b, b / (a + b))),
]


@pytest.mark.filterwarnings("ignore:.*Root finding")
@pytest.mark.parametrize(("ours", "theirs"), FAMILIES)
def test_both_tails_on_floats_and_arrays(ours, theirs):
    for a, b in product(SHAPES, repeat=2):
        dist, reference = ours(a, b), theirs(a, b)
        xs = reference.ppf(SHARES)
        xs = xs[(abs(xs) > 1e-100) & (abs(xs) < 1e100) & (xs != 1)]
        for tail, expected in ((dist.log_cdf, reference.cdf), (dist.log_survival, reference.sf)):
            with np.errstate(all="ignore"):
                assert_allclose(np.exp(tail(xs)), expected(xs), rtol=1e-7)
            assert_allclose(np.exp([tail(x) for x in xs.tolist()]), expected(xs), rtol=1e-7)


@pytest.mark.parametrize(("ours", "theirs"), FAMILIES)
def test_native_tails_have_a_gradient_in_every_parameter(ours, theirs):
    graph, point = Builder(), np.array([2.7, 1.4])
    xs = theirs(*point).ppf(SHARES[1:])
    variables, row = [graph.variable(), graph.variable()], graph.row(len(xs))
    dist = ours(*variables)
    term = graph.total(dist.log_survival(graph.lookup(xs, [row])), row) + dist.log_cdf(float(xs[3]))

    def expected(at):
        return theirs(*at).logsf(xs).sum() + theirs(*at).logcdf(xs[3])

    slopes = [(expected(point + h) - expected(point - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    value, gradient = compile_density(term, variables)(point)
    assert_allclose(value, expected(point), rtol=1e-10)
    assert_allclose(gradient, slopes, rtol=1e-5)
