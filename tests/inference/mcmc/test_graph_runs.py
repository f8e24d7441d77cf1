"""What a run on the graph promises besides the right answer: counts, seeds, errors, warnings."""

import numpy as np
import pytest
from scipy import stats

import ppl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODEL = """mu ~ Normal(0, 2); s ~ Gamma(2, 1); n ~ Poisson(3);
    observe(Normal(mu + n, s), [1.5, 2.5, 4]); return {mu, s, n};"""


@pytest.mark.parametrize("method", ["mcmc", "mh", "gibbs"])
def test_a_seed_gives_the_same_draws_whatever_the_jobs(method):
    one, three, other = (
        ppl.infer(MODEL, method=method, samples=4000, seed=seed, jobs=jobs).draws["mu"]
        for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    )
    assert np.array_equal(one, three)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(("samples", "chains"), [(1, 4), (3, 4), (1001, 4), (5003, 1), (900, 7)])
def test_samples_are_the_total_over_chains(evaluate, samples, chains):
    answer = evaluate(MODEL, method="mcmc", samples=samples, chains=chains).answer
    assert answer.count == len(answer.values) == samples
    assert len(answer.chains) == chains
    assert max(answer.chains) - min(answer.chains) <= 1


def test_infer_gives_as_many_samples_as_asked_each_with_its_score(evaluate):
    text = """let d = Infer({method: 'MCMC', samples: 200001}, () => {
          let s = gamma(2, 1), z = flip(0.3), later = gaussian(s, 1);
          observe(Gaussian(z ? 1 : 0, s), 0.7);
          return [s, z ? 1 : 0, later];
        });
        [d.samples.length, map(i => d.samples[i], [0, 77777, 200000])]"""
    count, samples = evaluate(text)
    assert count == 200001
    for sample in samples:
        s, z, later = sample["value"]
        expected = stats.gamma(2).logpdf(s) + stats.bernoulli(0.3).logpmf(z)
        expected += stats.norm(s, 1).logpdf(later) + stats.norm(z, s).logpdf(0.7)
        assert sample["score"] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["mcmc", "mh"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s ~ Normal(0, 1);\nobserve(Normal(0, s), 0.5); return s;", "must be positive"),
        (
            "s ~ Normal(9, 3); observe(Normal(s, 0.1), 0);\nobserve(Normal(0, s), 0); return s;",
            "must be positive",
        ),
        ("x ~ Normal(0, 1); factor(x);\nreturn gaussian(0, x);", "must be positive"),
        (
            "x ~ Normal(0, 1); let k = uniformDraw([-1, 2]);\nobserve(Normal(x, k), 1); return x;",
            "must be positive",
        ),
        ("x ~ Normal(0, 1);\nfactor(Math.log(x)); return x;", "not a number"),
        ("x ~ Normal(0, 1); condition(x > 0);\ncondition(x === 1.4); return x;", "no execution"),
        (
            "x ~ Normal(0, 1); let d = randomInteger(6);\ncondition(d > 7 + x * x); return x;",
            "no execution",
        ),
    ],
)
def test_the_statement_at_fault_is_named(method, text, message):
    with pytest.raises(ppl.Error, match=message) as caught:
        ppl.infer(text, method=method, seed=1)
    assert caught.value.at.line == 2


@pytest.mark.parametrize(
    "text",
    [
        "s ~ Normal(0, 1); condition(s > 0); observe(Normal(0, s), 0.5); return s;",
        "b ~ Normal(0, 1000); observe(Poisson(Math.exp(b * [10, 20])), [3, 8]); return b;",
        "t ~ Gamma(0.001, 1000); observe(Normal(0, 1 / Math.sqrt(t)), [1, -2, 0.5]); return t;",
    ],
)
def test_an_overflow_or_an_excluded_value_is_no_error(text):
    assert ppl.infer(text, method="mcmc", seed=1).reliable


@pytest.mark.parametrize(
    "text",
    [
        "a ~ Flat(); b ~ Flat(); observe(Normal(a + b, 1), 2.5); return {a, b};",
        "a ~ Flat(); b ~ Flat(); observe(Normal(a + b, 1), 2.5); return a + b;",
        "a ~ Flat(); return a > 0;",
        "a ~ Truncated(Flat(), 0, Infinity); observe(Normal(0, a), 1); return a > 1;",
        "b ~ Flat(); observe(BernoulliLogit(b * [-1, 2]), [false, true]); return b > 0;",
    ],
)
def test_an_improper_posterior_is_flagged(text):
    result = ppl.infer(text, method="nuts", samples=2000, seed=1)
    assert not result.reliable
    assert any("improper" in warning for warning in result.warnings)


def test_a_density_with_no_highest_point_is_flagged():
    text = "s ~ Exponential(1); m ~ Normal(0, 1); observe(Normal(m, s), 0); return s;"
    assert not ppl.infer(text, method="map", seed=1).reliable


def test_a_timeout_gives_what_there_is():
    result = ppl.infer(MODEL, method="mh", samples=40_000, lag=100_000, timeout=1.5, seed=1)
    assert 0 < result.draws["mu"].size < 40_000


def test_more_separate_regions_than_can_be_found_are_flagged():
    text = """x ~ Uniform(0, 40); y ~ Uniform(0, 40);
        factor(-200 * (Math.sin(x * y) ** 2 + Math.sin(x - y) ** 2)); return {x, y};"""
    assert not ppl.infer(text, method="nuts", samples=4000, seed=1).reliable
