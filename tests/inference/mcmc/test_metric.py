import numpy as np
import pytest

from ppl.inference.mcmc import metric


def covariance(found):
    whitening = np.eye(len(found.scales)) + found.axes.T * found.stretches @ found.axes
    root = found.scales[:, None] * whitening
    return root @ root.T


def fitted(true, draws, previous=None):
    """The draws need not come from the Gaussian: only their gradients do."""
    previous = previous or metric.diagonal(np.ones(len(true)))
    return metric.fit(draws, -draws @ np.linalg.inv(true), previous, 1000)


@pytest.mark.parametrize("size", [2, 5, 12])
def test_a_correlated_gaussian_is_recovered_to_rounding_error(size):
    random = np.random.default_rng(size)
    root = np.tril(random.normal(size=(size, size))) + 3 * np.eye(size)
    scales = 10.0 ** random.uniform(-3, 3, size)
    true = np.outer(scales, scales) * (root @ root.T)
    found = covariance(fitted(true, scales * (5 + random.uniform(size=(4, 30, size)))))
    assert np.abs((found - true) / np.sqrt(np.outer(true.diagonal(), true.diagonal()))).max() < 1e-9


def test_a_long_axis_is_found_in_many_dimensions():
    random, size = np.random.default_rng(0), 200
    true = np.eye(size) + 50.0
    first, second = random.multivariate_normal(np.zeros(size), true, (2, 4, 140))
    found = fitted(true, second, fitted(true, first))
    assert 1 <= len(found.axes) <= 5
    assert np.linalg.cond(true) > 1e4
    spectrum = np.linalg.eigvals(np.linalg.solve(covariance(found), true)).real
    assert spectrum.max() / spectrum.min() < 10


def test_no_correlation_is_invented_from_few_draws():
    draws = np.random.default_rng(0).logistic(size=(4, 70, 300))
    assert (
        len(metric.fit(draws, -np.tanh(draws / 2), metric.diagonal(np.ones(300)), 1000).axes) <= 3
    )


def test_a_chain_that_did_not_move_keeps_its_scales():
    with np.errstate(all="ignore"):
        found = metric.fit(
            np.ones((4, 20, 3)), np.ones((4, 20, 3)), metric.diagonal(np.array([1.0, 2, 3])), 1000
        )
    assert found.scales.tolist() == [1, 2, 3]
    assert len(found.axes) == 0
