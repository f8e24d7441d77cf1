"""Predictive checks, log-likelihoods and comparisons, against SciPy and closed forms."""

import numpy as np
import pytest
from scipy import special, stats

import ppl

pytestmark = pytest.mark.filterwarnings("ignore:.*missing")
each_engine = pytest.mark.parametrize("engine", ["auto", "interpreter"])

X = np.linspace(-1, 1, 40)
Y = X + np.random.default_rng(0).normal(size=40)
GAPS = [3, 17]
DATA = {"x": X, "y": np.where(np.isin(range(40), GAPS), np.nan, Y)}
SEEN_X, SEEN_Y = np.delete(X, GAPS), np.delete(Y, GAPS)
PRECISION = 1 + SEEN_X @ SEEN_X  # Of the slope's posterior.
SLOPE = SEEN_X @ SEEN_Y / PRECISION

FORMS = {
    "array": "observe(Normal(b * data.x, 1), data.y)",
    "equation": "observe(data.y == Normal(b * data.x, 1))",
    "loop": "for (const r of rows(data)) observe(Normal(b * r.x, 1), r.y)",
    "branches": """for (const r of rows(data)) {
        if (isMissing(r.y)) {} else if (r.y > 0) observe(Normal(b * r.x, 1), r.y);
        else observe(Normal(r.x * b, 1), r.y) }""",
}


def line(form):
    return f"b ~ Normal(0, 1);\n{FORMS[form]};\nreturn {{b}}"


def scored(text, **options):
    result = ppl.infer(text, log_likelihood=True, seed=1, **options)
    return result.draws, result.to_arviz().log_likelihood.y.values


@pytest.mark.filterwarnings("ignore")  # These runs are too short to pass their diagnostics.
@each_engine
@pytest.mark.parametrize(
    ("form", "method"),
    [*((form, "mcmc") for form in FORMS), *(("array", m) for m in ("importance", "smc", "vi"))],
)
def test_log_likelihoods_belong_to_their_draws(engine, form, method):
    if (engine, method) == ("interpreter", "vi"):
        method = "map"
    draws, scores = scored(line(form), data=DATA, method=method, samples=40, engine=engine)
    assert scores == pytest.approx(stats.norm.logpdf(SEEN_Y, draws["b"][..., None] * SEEN_X))


@pytest.mark.filterwarnings("ignore")
@each_engine
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            """a ~ Bernoulli(0.5);
            for (const y of [1, 3])
              { if (a) observe(Poisson(2), y); else observe(Normal(0, 1), y) }""",
            lambda a: np.where(a, stats.poisson.logpmf([1, 3], 2), stats.norm.logpdf([1, 3])),
        ),
        (
            "a ~ Beta(2, 2); observe(Categorical([a, 1 - a], ['u', 'v']), ['v', 'u'])",
            lambda a: np.log(np.concatenate([1 - a, a], axis=-1)),
        ),
        (
            """a ~ Beta(2, 2);
            const d = Infer(() => { const c = flip(a);
                                    observe(Bernoulli(c ? 1 : 0.5), true); return c });
            observe(d, true)""",
            lambda a: np.log(a / (a + (1 - a) / 2)),
        ),
        (
            "a ~ Normal(0, 1); observe(MultivariateGaussian([a, 0], [[1, 0], [0, 1]]), [1, 2])",
            lambda a: stats.norm.logpdf(1, a) + stats.norm.logpdf(2),
        ),
        (
            "a ~ Beta(2, 2); observe(Multinomial([a, 1 - a], 5), [2, 3])",
            lambda a: stats.binom.logpmf(2, 5, a),
        ),
        (
            "a ~ Normal(0, 1); observe(Normal(0, 1), 2 - a)",
            lambda a: stats.norm.logpdf(2 - a),
        ),
    ],
    ids=["branch", "strings", "nested", "vector", "counts", "residual"],
)
def test_observations_of_every_kind(engine, text, expected):
    draws, scores = scored(f"{text}; return {{a}}", samples=40, engine=engine)
    assert scores == pytest.approx(expected(draws["a"][..., None]))


def test_a_large_exact_answer_is_scored_in_its_own_draws():
    text = """const zs = repeat(30, () => flip());
              map2((z, y) => observe(Normal(z ? 1 : 0, 1), y), zs, data.y.slice(0, 30));
              return zs"""
    draws, scores = scored(text, data={"y": Y}, samples=50)
    assert scores == pytest.approx(stats.norm.logpdf(Y[:30], np.stack(list(draws.values()), -1)))


@pytest.mark.parametrize(("engine", "samples"), [("auto", 4000), ("interpreter", 1000)])
@pytest.mark.parametrize("kind", ["posterior", "prior"])
def test_replicates_and_predictions(engine, samples, kind):
    options = {"predictive": kind, "engine": engine, "samples": samples, "seed": 2}
    result = ppl.infer(line("array"), data=DATA, **options)
    mean, variance = (SLOPE, 1 / PRECISION) if kind == "posterior" else (0, 1)
    error = 5 / np.sqrt(result.marginals["b"].ess)
    for gap in GAPS:
        prediction = result.predictive.predictions[f"y, row {gap + 1}"]
        sd = np.sqrt(1 + variance * X[gap] ** 2)
        assert prediction.mean == pytest.approx(mean * X[gap], abs=error * sd)
        assert prediction.sd == pytest.approx(sd, rel=error)
    (check,) = result.predictive.checks
    found, centre = check.statistics["mean"], SEEN_X.mean()
    above = stats.norm.sf(SEEN_Y.mean(), mean * centre, np.sqrt(1 / 38 + variance * centre**2))
    assert (check.line, found.observed) == (2, pytest.approx(SEEN_Y.mean()))
    assert found.above == pytest.approx(above, abs=error / 2)


def test_the_prior_keeps_conditions_and_nested_evidence():
    text = """const n = randomInteger(3); condition(n > 0);
              const d = Infer(() => { const c = flip();
                                      observe(Bernoulli(c ? 0.9 : 0.1), true); return c });
              observe(Poisson(n), 9); observe(d, false); return n"""
    result = ppl.infer(text, predictive="prior", seed=1)
    assert result.exact and result.marginals["value"].mean == pytest.approx(1.5)
    replicated = result.predictive.checks[1].replicated
    assert replicated.mean() == pytest.approx(0.9, abs=5 * 0.3 / np.sqrt(replicated.size))


def test_watching_changes_no_draw():
    plain, watched = (
        ppl.infer(line("array"), data=DATA, seed=4, predictive=kind) for kind in (None, "posterior")
    )
    assert (plain.draws["b"] == watched.draws["b"]).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x ~ Bernoulli(0.5); return x", "observes nothing"),
        ("Infer(flip)", "needs a model"),
        ("x ~ Bernoulli(0.5); if (x) observe(Normal(0, 1), 0); return x", "differs|nothing"),
    ],
)
def test_what_cannot_be_checked(text, message):
    with pytest.raises(ppl.Error, match=message):
        _ = ppl.infer(text, predictive="posterior", seed=1).predictive


def saved(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.ppl").write_text(text)
    return [folder / f"{name}.ppl" for name in texts]


def test_a_comparison_matches_closed_forms(tmp_path):
    def log_z(keep):
        x, y = SEEN_X[keep], SEEN_Y[keep]
        return stats.multivariate_normal.logpdf(y, cov=np.eye(len(x)) + np.outer(x, x))

    coin = "m ~ Categorical([1, 1], [0, 0.3]); observe(Normal(m, 1), data.y); return m"
    comparison = ppl.compare(*saved(tmp_path, coin=coin, line=line("loop")), data=DATA, seed=1)
    best, worst = comparison.standings
    rows = np.arange(38)
    assert comparison.reliable and best.model.endswith("line.ppl")
    # Monte Carlo errors here are about 0.03.
    assert best.log_evidence == pytest.approx(log_z(rows), abs=0.15)
    assert best.elpd == pytest.approx(sum(log_z(rows) - log_z(rows != k) for k in rows), abs=0.15)
    each = stats.norm.logpdf(SEEN_Y[:, None], [0, 0.3])
    whole, without = special.logsumexp(each.sum(0)), special.logsumexp(each.sum(0) - each, axis=1)
    assert worst.log_evidence == pytest.approx(whole - np.log(2), abs=0.15)
    assert worst.elpd == pytest.approx(sum(whole - without), abs=0.15)
    assert worst.difference == pytest.approx(worst.elpd - best.elpd)
    assert best.probability == pytest.approx(special.expit(best.log_evidence - worst.log_evidence))


def test_a_comparison_says_what_it_cannot_compare(tmp_path):
    flat = "m ~ Flat(); observe(Normal(m, 1), data.y); return m"
    halved = "m ~ Normal(0, 1); observe(Normal(m, 1), data.y / 2); return m"
    with pytest.warns(UserWarning):
        comparison = ppl.compare(*saved(tmp_path, a=flat, b=halved), data={"y": Y}, seed=1)
    no_evidence, other_data = comparison.warnings
    assert "a.ppl has no log Z" in no_evidence and "the same values" in other_data
    assert not comparison.reliable
