"""Programs that invite a silently wrong answer. Each gets the true one, or is refused."""

from math import e, exp, sqrt

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.distributions.vectors import Multinomial

NORMAL = stats.norm
# Sharp evidence that bears on nothing else, so that `auto` samples the program on its graph.
STAGED = "const z = normal(0, 1); observe(Normal(z, 0.01), 0);"


def mean_on(points, density, function=lambda x: x):
    weights = density(points)
    return (weights * function(points)).sum() / weights.sum()


def line(low, high, count=100_000):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def share(weight, other):
    return weight / (weight + other)


def poisson(count, mean):
    return stats.poisson.pmf(count, mean)


COUNTS = np.arange(400.0)

# The program, its posterior mean, and the methods that must find it.
TRUE_MEANS = {
    "great weight far out in the prior's tail": (
        "const x = normal(0, 1); factor(x > 4.5 ? 14 : 0); return x > 4.5",
        share(NORMAL.sf(4.5) * exp(14), NORMAL.cdf(4.5)),
        "auto",
    ),
    "mem reads the store at its first call": (
        STAGED
        + """const f = mem(() => globalStore.x);
        globalStore.x = 1; if (flip()) f(); globalStore.x = 2; return f()""",
        1.5,
        "importance",
    ),
    "an Infer sees whether mem was called": (
        "const c = mem(flip); if (flip()) c(); return expectation(Infer(c)) == 0.5",
        0.5,
        "importance",
    ),
    "mem is called between two equal Infers": (
        STAGED
        + """const c = mem(flip), m = () => { factor(z); return c(); };
        Infer(m); const v = c(); return sample(Infer(m)) == v""",
        1,
        "auto",
    ),
    "mem in a branch has evidence": (
        """const f = mem(() => factor(flip() ? 1 : 0)), a = flip(); if (a) f(); return a""",
        (e + 1) / (e + 3),
        "importance",
    ),
    "the likeliest execution does not call mem": (
        "const f = mem(flip), k = flip(0.4); if (!k) f(); return k",
        1,
        "map",
    ),
    "a remembered model's array grows": (
        "const xs = [1], m = () => uniformDraw(xs); Infer(m); xs.push(3); return sample(Infer(m))",
        2,
        "auto",
    ),
    "evidence only in a rare branch": (
        "const x = normal(0, 1); if (x > 3.3) factor(9); return x > 3.3",
        share(NORMAL.sf(3.3) * e**9, NORMAL.cdf(3.3)),
        "auto",
    ),
    "a count of zero trials": (
        "const n = poisson(2); condition(binomial(0.5, n) == 1); return n",
        2,
        "auto mcmc",
    ),
    "an unknown number of trials": (
        "const n = poisson(40); observe(Binomial(beta(2, 2), n), 30); return n",
        mean_on(COUNTS, lambda n: poisson(n, 40) * stats.betabinom.pmf(30, n, 2, 2)),
        "auto gibbs",
    ),
    "spike and slab": (
        "const k = flip(); observe(Normal(k ? normal(0, 2) : 0, 0.3), [0.4, 0.6, 0.2]); return k",
        share(NORMAL.pdf(0.4, 0, sqrt(4.03)), NORMAL.pdf(0.4, 0, sqrt(0.03))),
        "auto gibbs smc",
    ),
    "two islands": (
        """const x = normal(1, 3);
        condition(Math.abs(x - 6) < 0.05 || Math.abs(x + 4) < 0.02); return x > 0""",
        5 / 7,
        "auto smc",
    ),
    "mirror images": (
        "const x = normal(0.5, 2); observe(Normal(Math.abs(x), 0.01), 3); return x > 0",
        1 / (1 + exp(-0.75)),
        "auto mh",
    ),
    "a random truncation": (
        """const a = normal(0, 1);
        observe(Normal(sample(Truncated(Normal(0, 1), a, Infinity)), 0.2), 1); return a""",
        mean_on(
            line(-7, 4),
            lambda a: NORMAL.pdf(a) / NORMAL.sf(a) * NORMAL.sf(a, 1 / 1.04, sqrt(0.04 / 1.04)),
        ),
        "nuts",
    ),
    "a vague precision": (
        "const t = gamma(0.001, 1000); observe(Normal(0, t ** -0.5), [1, -2, 0.5, 1.5]); return t",
        2.001 / 3.751,
        "auto smc",
    ),
    "a tiny scale": (
        "const m = normal(0, 1e-9); observe(Normal(m, 1e-12), 1e-9); return m * 1e9",
        1 / (1 + 1e-6),
        "auto gibbs",
    ),
    "a sigmoid that saturates": (
        "const x = normal(0, 100); observe(Bernoulli(1 / (1 + Math.exp(-x))), true); return x",
        mean_on(line(-100, 900), lambda x: NORMAL.pdf(x, 0, 100) * special.expit(x)),
        "nuts",
    ),
}


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, method) for name, case in TRUE_MEANS.items() for method in case[2].split()],
)
def test_the_answer_is_right(name, method):
    text, expected, _ = TRUE_MEANS[name]
    result = ppl.infer(text, method=method, seed=1, jobs=1)
    found = result.marginals["value"]
    assert result.reliable
    assert found.mean == pytest.approx(expected, abs=4.5 * (found.mcse or 0) + 1e-9)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
@pytest.mark.parametrize(
    ("test", "what"),
    [
        ("Bernoulli(w)", "a distribution"),
        ("() => w > 0.5", "a function"),
        ("[w > 0.5]", "an array"),
    ],
)
def test_a_condition_that_tests_nothing_is_refused(test, what, engine):
    with pytest.raises(ppl.Error, match=f"this condition is {what}"):
        ppl.infer(f"w ~ Beta(1, 1); condition({test});", method="mcmc", engine=engine)


@pytest.mark.parametrize("method", ["importance", "rejection", "smc"])
def test_weight_that_the_draws_missed_is_reported(method):
    text = "const x = normal(0, 1); factor(x > 5.5 ? 19 : 0); return x"
    with pytest.warns(UserWarning, match="draws have missed"):
        assert not ppl.infer(text, method=method, samples=2000, seed=1).reliable


def test_a_misspelt_observation_is_reported():
    with pytest.warns(UserWarning, match="1 observation was missing"):
        ppl.infer("w ~ Normal(0, 1); observe(Normal(w, 1), {height: 2}.hieght);", samples=10)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_forward_says_that_it_ignores_evidence(engine):
    with pytest.warns(UserWarning, match="ignores the evidence"):
        ppl.infer("X := Bernoulli(0.5); condition(X);", method="forward", engine=engine)


def test_the_outcomes_of_a_vector_are_listed_once(evaluate, monkeypatch):
    listings, outcomes = [], Multinomial.outcomes
    monkeypatch.setattr(Multinomial, "outcomes", lambda self: listings.append(0) or outcomes(self))
    answer = evaluate("return multinomial([0.2, 0.3, 0.5], 10)[0]", engine="interpreter")
    assert (answer.mean(), len(listings)) == (pytest.approx(2), 1)


def test_a_graph_with_no_exact_answer_is_still_sampled():
    text = f"const xs = repeat(30, flip); condition(sum(xs) == 15); {STAGED} return xs[0]"
    assert ppl.infer(text, seed=1).method == "nuts"


def test_tempering_ends_where_there_is_no_posterior():
    with pytest.raises(ppl.Error, match="improper"):
        ppl.infer("x ~ Normal(0, 1); factor(x * x);", method="smc", samples=200, seed=1)


def test_a_filter_gives_up_on_a_handful_of_survivors():
    text = "const xs = repeat(30, () => randomInteger(7)); condition(sum(xs) == 135); return xs[0]"
    with pytest.warns(UserWarning, match="particles are worth"):
        assert not ppl.infer(text, method="smc", samples=100, seed=1).reliable


def test_a_while_loop_with_a_bound_is_staged(evaluate):
    text = """const streak = () => { let t = 0; while (t < 2 && flip()) t++; return t; };
              return sum(repeat(40, streak))"""
    assert evaluate(text, method="enumerate").mean() == pytest.approx(30)
