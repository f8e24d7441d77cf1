"""The diagnostics agree with ArviZ's, pass good chains and fail bad ones."""

import numpy as np
import pytest
from scipy.signal import lfilter

from ppl.posterior.diagnostics import assess, judge, judge_weights, pareto_k, weighted_ess


def autoregressive(correlation, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 200))
    return lfilter([1], [1, -correlation], noise)[..., 200:]


CHAINS = {
    "independent": autoregressive(0, (4, 1000)),
    "sticky": autoregressive(0.95, (4, 1000)),
    "antithetic": autoregressive(-0.5, (4, 500)),
    "odd length": autoregressive(0.6, (3, 333)),
    "apart": autoregressive(0.3, (4, 200)) + np.arange(4)[:, None],
    "unequal spread": autoregressive(0.3, (4, 500)) * np.array([1, 1, 1, 4])[:, None],
    "heavy tails": np.exp(3 * autoregressive(0.5, (4, 1000))),
    "ties": autoregressive(0.8, (4, 1000)).round(),
    "binary": (autoregressive(0.8, (4, 1000)) > 1).astype(float),
    "far from zero": 1e9 + autoregressive(0.7, (4, 1000)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains_agree_with_arviz(name):
    arviz = pytest.importorskip("arviz")
    draws = CHAINS[name]
    found = assess(np.stack([draws, autoregressive(0.9, draws.shape, seed=1)]))
    assert found.rhat[0] == pytest.approx(arviz.rhat(draws), rel=1e-5)
    assert found.ess[0] == pytest.approx(arviz.ess(draws), rel=1e-3)
    assert found.tail_ess[0] == pytest.approx(arviz.ess(draws, method="tail"), rel=1e-2)
    centred = draws - draws.mean()  # ArviZ loses the variance of large numbers to cancellation.
    assert found.mcse[0] == pytest.approx(arviz.mcse(centred), rel=1e-3)


@pytest.mark.parametrize("spread", [0.3, 1, 4])
def test_pareto_k_agrees_with_arviz(spread):
    arviz = pytest.importorskip("arviz")
    log_weights = spread * np.random.default_rng(0).normal(size=5000)
    assert pareto_k(log_weights) == pytest.approx(float(arviz.psislw(log_weights)[1]), abs=1e-6)


def test_a_thousand_sound_quantities_pass():
    draws = autoregressive(0.5, (1000, 4, 1000))
    assert judge({f"x{i}": column for i, column in enumerate(draws)}) == []


@pytest.mark.parametrize(
    ("draws", "complaint"),
    [
        (CHAINS["apart"], "disagree on `x`"),
        (CHAINS["unequal spread"], "disagree on `x`"),
        (np.arange(4.0)[:, None] * np.ones(1000), "disagree on `x`"),
        (np.linspace(0, 3, 2000)[None] + autoregressive(0, (1, 2000)), "disagree on `x`"),
        (autoregressive(0, (4, 50)), "too few effective draws"),
        (autoregressive(0, (4, 3)), "too few to check"),
    ],
)
def test_bad_chains_fail(draws, complaint):
    assert complaint in judge({"constant": np.ones_like(draws), "x": draws})[0]


def test_infinite_draws_are_ranked():
    draws = np.where(CHAINS["independent"] > 1, np.inf, CHAINS["independent"])
    assert judge({"x": draws}) == []


def test_weights():
    assert weighted_ess(np.log([1, 1, 2])) == pytest.approx(16 / 6)
    random = np.random.default_rng(0)
    assert judge_weights(np.zeros(1000)) == []
    assert judge_weights(np.where(random.random(10_000) < 0.1, 0.0, -np.inf)) == []
    assert "effective draws" in judge_weights(10 * random.normal(size=10_000))[0]
    assert "Pareto k" in judge_weights(random.exponential(size=100_000), min_ess=1)[0]
