"""Programs whose structure is random, against sums over their structures of Gaussian evidence."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import ppl

X = np.linspace(-1, 1, 30)
Y = 0.5 + X + 0.25 * X**2 + 0.3 * np.sin(40 * X)


def log_evidence(columns, y=Y, noise=0.3):
    """Of a regression with standard normal coefficients."""
    covariance = columns @ columns.T + noise**2 * np.eye(len(y))
    return stats.multivariate_normal.logpdf(y, cov=covariance)


def check(text, expected, data=None, method="mcmc"):
    result = ppl.infer(text, method=method, data=data, seed=1, jobs=1)
    found = result.marginals["value"]
    assert result.reliable, result.warnings
    assert abs(found.mean - expected) < 4.5 * found.mcse
    return result


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [("randomInteger(4)", np.zeros(4)), ("poisson(2)", stats.poisson.logpmf(np.arange(20), 2))],
)
def test_the_order_of_a_polynomial(prior, log_prior):
    text = f"""const order = {prior};
        const terms = repeat(order + 1, () => normal(0, 1));
        const curve = (x) => sum(mapIndexed((k, term) => term * x ** k, terms));
        map2((x, y) => observe(Normal(curve(x), 0.3), y), data.x, data.y);
        return order"""
    orders = np.arange(len(log_prior))
    scores = log_prior + [log_evidence(np.vander(X, order + 1)) for order in orders]
    result = check(text, special.softmax(scores) @ orders, {"x": X, "y": Y})
    assert result.method == "nuts"


@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize("term", ["flip() ? normal(0, 1) : 0", "flip() * normal(0, 1)"])
def test_which_predictors_are_used(count, term):
    columns = np.random.default_rng(0).normal(size=(30, count))
    y = columns[:, 0] + 0.15 * columns[:, 1] + 0.3 * np.sin(40 * X)
    text = f"""const slopes = repeat({count}, () => {term});
        const predicted = (row) => sum(map2((x, slope) => x * slope, row, slopes));
        map2((row, y) => observe(Normal(predicted(row), 0.3), y), data.rows, data.y);
        return filter((slope) => slope != 0, slopes).length"""
    subsets = np.array(list(product([False, True], repeat=count)))
    shares = special.softmax([log_evidence(columns[:, used], y) for used in subsets])
    check(text, shares @ subsets.sum(axis=1), {"rows": columns, "y": y})


def test_hamiltonian_moves_in_an_unbounded_recursion(evaluate):
    text = """const walk = () => flip(0.6) ? 0 : normal(0, 1) + walk();
        const model = () => { const x = walk(); observe(Normal(x, 0.2), 1.5); return x; };
        expectation(Infer({method: 'MCMC', kernel: 'HMC', samples: 20000}, model))"""
    steps = np.arange(60)
    weights = 0.4**steps * stats.norm.pdf(1.5, 0, np.sqrt(steps + 0.04))
    expected = np.average(1.5 * steps / (steps + 0.04), weights=weights)
    assert evaluate(text, seed=1) == pytest.approx(expected, abs=4.5 * 0.2 / np.sqrt(400))
