"""Each kernel and each rewrite, against a closed form, quadrature or brute force."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, special, stats

import ppl

KERNELS = ["mcmc", "nuts", "gibbs", "mh"]


def check(text, method="mcmc", data=None, **means):
    result = ppl.infer(text, method=method, data=data, seed=1, jobs=1)
    assert result.reliable, result.warnings
    for name, expected in means.items():
        found = result.marginals[name]
        assert abs(found.mean - expected) < 4.5 * found.mcse, name
    return result


def expectation(f, density, low, high):
    mass = integrate.quad(density, low, high)[0]
    return integrate.quad(lambda x: f(x) * density(x), low, high)[0] / mass


@pytest.mark.parametrize("method", KERNELS)
def test_correlated_gaussians(method):
    text = """x ~ Normal(0, 1); y ~ Normal(0.8 * x, 0.6); observe(Normal(y, 1), 2);
        return {x, y, xx: x * x, xy: x * y};"""
    check(text, method, x=0.8, y=1, xx=0.68 + 0.64, xy=0.4 + 0.8)


def test_a_regression_with_a_distant_predictor_needs_few_steps():
    x = 2000 + np.arange(50.0)
    y = 0.1 * x + np.sin(x * x)
    text = """a ~ Flat(); b ~ Flat(); observe(Normal(a + b * data.x, 1), data.y); return {a, b};"""
    b, a = np.polyfit(x, y, 1)
    result = check(text, data={"x": x, "y": y}, a=a, b=b)
    assert result.method == "nuts"
    assert result.marginals["a"].ess > 2000


@pytest.mark.parametrize("method", ["nuts", "mh"])
def test_a_bound_that_depends_on_another_choice(method):
    text = """outer ~ Uniform(0, 4); inner ~ Uniform(0, outer);
        observe(Normal(inner, 0.8), 0.6); return {outer};"""
    likelihood = stats.norm(0.6, 0.8)

    def density(outer):
        return (likelihood.cdf(outer) - likelihood.cdf(0)) / outer

    check(text, method, outer=expectation(lambda x: x, density, 0, 4))


@pytest.mark.parametrize("method", ["nuts", "gibbs"])
def test_a_simplex(method):
    text = """p ~ Dirichlet([1, 2, 3]); observe(Discrete(p), [0, 0, 0, 2]);
        return {first: p[0], last: p[2]};"""
    check(text, method, first=0.4, last=0.4)


@pytest.mark.parametrize("method", KERNELS)
def test_a_count_with_a_rate(method):
    text = """rate ~ Gamma(3, 2); n ~ Poisson(rate); observe(Normal(n, 2), 9); return {n, rate};"""
    n = np.arange(100)
    weights = stats.nbinom(3, 1 / 3).pmf(n) * stats.norm(9, 2).pdf(n)
    mean = n @ weights / weights.sum()
    check(text, method, n=mean, rate=(3 + mean) / 1.5)


@pytest.mark.parametrize("method", KERNELS)
def test_a_mixture_with_its_assignments(method):
    ys = np.array([0.2, 2.5, 3.1])
    text = """mu ~ Normal(2, 1);
        let far = map(y => flip(0.4), data);
        map2((z, y) => observe(Normal(z ? mu : 0, 1), y), far, data);
        return {mu, first: far[0]};"""

    def parts(mu):
        return 0.4 * stats.norm.pdf(ys, mu), 0.6 * stats.norm.pdf(ys)

    def density(mu):
        return stats.norm.pdf(mu, 2) * sum(parts(mu)).prod()

    first = expectation(lambda mu: (parts(mu)[0] / sum(parts(mu)))[0], density, -5, 9)
    check(text, method, data=ys, mu=expectation(lambda mu: mu, density, -5, 9), first=first)


@pytest.mark.parametrize("method", ["gibbs", "mh", "mcmc"])
def test_finite_choices_that_only_move_together(method):
    text = """let dice = repeat(5, () => discrete([3, 1, 1, 1, 1, 2]));
        condition(sum(dice) === 11); return {first: dice[0] ** 2};"""
    rolls = np.array([roll for roll in product(range(6), repeat=5) if sum(roll) == 11])
    weights = np.array([3, 1, 1, 1, 1, 2])[rolls].prod(axis=1)
    check(text, method, first=np.average(rolls[:, 0] ** 2, weights=weights))


def test_a_long_chain_of_equal_coins():
    text = """let coins = repeat(30, () => flip(0.51));
        mapN(i => condition(coins[i] === coins[i + 1]), 29); return {first: coins[0]};"""
    check(text, "gibbs", first=special.expit(30 * special.logit(0.51)))


@pytest.mark.parametrize("method", KERNELS)
def test_an_inequality(method):
    text = "x ~ Normal(0, 1); y ~ Normal(0, 1); condition(x > y + 1); return {x};"
    check(text, method, x=stats.truncnorm(0.5**0.5, np.inf).mean() * 0.5**0.5)


@pytest.mark.parametrize(
    ("test", "low", "high"), [("x > 7", 7, np.inf), ("Math.abs(x + 30) < 0.01", -30.01, -29.99)]
)
def test_rare_evidence(test, low, high):
    check(
        f"x ~ Normal(0, 1); condition({test}); return {{x}};", x=stats.truncnorm(low, high).mean()
    )


def test_a_density_with_steps():
    ys = np.array([0.1, -0.4, 0.9, 1.4, 0.7, 2.2, 1.9, 2.4])
    text = """t ~ Uniform(0, 8); level ~ Normal(0, 3);
        mapIndexed((i, y) => observe(Normal(i < t ? 0 : level, 0.5), y), data); return {t};"""
    covariances = [0.25 * np.eye(8) + 9 * np.outer(a, a) for a in np.triu(np.ones((8, 8)), 1)]
    weights = [stats.multivariate_normal(cov=cov).pdf(ys) for cov in covariances]
    check(text, data=ys, t=np.average(np.arange(8) + 0.5, weights=weights))


@pytest.mark.parametrize("error", [10, 1, 0.05])
def test_a_hierarchy_whether_the_data_are_weak_or_strong(error):
    ys = np.array([2.1, 0.5, -0.6, 0.9, -0.2, 0.3, 1.6, 1.0])
    text = f"""mu ~ Normal(0, 5); tau ~ HalfCauchy(2);
        map(y => observe(Normal(normal(mu, tau), {error}), y), data);
        return {{logTau: Math.log(tau)}};"""

    def density(u):
        cov = 25 + (np.exp(2 * u) + error**2) * np.eye(8)
        return (
            np.exp(u)
            * stats.cauchy(0, 2).pdf(np.exp(u))
            * stats.multivariate_normal.pdf(ys, cov=cov)
        )

    result = check(text, data=ys, logTau=expectation(lambda u: u, density, -14, 6))
    assert result.marginals["logTau"].ess > 800


@pytest.mark.parametrize(
    "choice",
    [
        "sample(Normal(0, s))",
        "sample(Laplace(0, s))",
        "sample(StudentT(5, 0, s))",
        "Math.log(sample(LogNormal(0, s)))",
        "sample(MultivariateGaussian([0, 0], [[s * s, s * s], [s * s, 2 * s * s]]))[1]",
        "sample(DiagCovGaussian([0, 0], [s, 2 * s]))[1]",
    ],
)
def test_a_funnel_keeps_its_neck(choice):
    text = f"""v ~ Normal(0, 2); let s = Math.exp(v); let xs = repeat(4, () => {choice});
        factor(1e-12 * Math.atan(sum(xs))); return {{v, neck: v < -3}};"""
    check(text, v=0, neck=stats.norm.cdf(-1.5))


@pytest.mark.parametrize("method", KERNELS)
def test_distant_modes_get_their_weights(method):
    text = """x ~ Normal(0, 5); observe(Normal(x, 5), 4); observe(Normal(x * x, 1), 36);
        return {positive: x > 0};"""
    x = np.linspace(-8, 8, 20_000)
    weights = stats.norm.pdf(x, 0, 5) * stats.norm.pdf(x, 4, 5) * stats.norm.pdf(x * x, 36)
    check(text, method, positive=np.average(x > 0, weights=weights))


def test_a_narrow_mode_beside_a_wide_one():
    text = """x ~ Uniform(-30, 30);
        let bump = (at, width) => Math.exp(Normal(at, width).score(x));
        factor(Math.log(0.3 * bump(-10, 0.03) + 0.7 * bump(10, 2))); return {left: x < 0};"""
    check(text, left=0.3)


def test_regions_that_no_single_move_connects():
    text = """x ~ Uniform(0, 2); y ~ Uniform(0, 2); const upper = x > 1.2 && y > 1.2;
        condition(upper || (x < 1.2 && y < 0.32)); return {upper};"""
    check(text, "gibbs", upper=0.625)


@pytest.mark.parametrize(
    "evidence",
    [
        "observe(Binomial(p, 10), k)",
        "observe(Bernoulli(p), mapN(i => i < k, 10))",
        "mapN(i => observe(Discrete([p, 1 - p]), i < k ? 0 : 1), 10)",
        "factor(Math.log(p ** k * (1 - p) ** (10 - k)))",
    ],
)
def test_betas_with_a_random_concentration(evidence):
    ks = np.array([1, 5, 8, 3])
    text = f"""a ~ Uniform(1, 6);
        let ps = map(k => {{ let p = beta(a, 2); {evidence}; return p; }}, data);
        return {{a, first: ps[0]}};"""

    def density(a):
        return stats.betabinom(10, a, 2).pmf(ks).prod()

    first = expectation(lambda a: (a + 1) / (a + 12), density, 1, 6)
    check(text, data=ks, a=expectation(lambda a: a, density, 1, 6), first=first)


def test_sparse_dirichlets_behind_finite_choices():
    colours = [0, 0, 1, 2]
    text = """let bags = repeat(2, () => dirichlet([0.02, 0.03, 0.05]));
        let picks = map(c => randomInteger(2), data);
        map2((k, c) => observe(Discrete(bags[k]), c), picks, data);
        return {same: picks[0] === picks[2], share: bags[picks[0]][0]};"""
    alpha, picks = np.array([0.02, 0.03, 0.05]), np.array(list(product(range(2), repeat=4)))
    after = alpha + np.einsum("spb,pc->sbc", np.eye(2)[picks], np.eye(3)[colours])
    weights = (special.gamma(after).prod(axis=2) / special.gamma(after.sum(axis=2))).prod(axis=1)
    own = after[np.arange(16), picks[:, 0]]
    same, share = picks[:, 0] == picks[:, 2], own[:, 0] / own.sum(axis=1)
    expected = np.average([same, share], axis=1, weights=weights)
    check(text, data=colours, same=expected[0], share=expected[1])


def test_a_beta_that_is_not_conjugate_is_still_sampled():
    text = """p ~ Beta(0.4, 2); observe(Bernoulli(p), true); observe(Normal(p, 0.2), 0.5);
        return {p};"""

    def density(p):
        return stats.beta(1.4, 2).pdf(p) * stats.norm(0.5, 0.2).pdf(p)

    check(text, p=expectation(lambda p: p, density, 0, 1))


def test_predictions_are_drawn_given_each_draw():
    text = """rate ~ Gamma(2, 1); observe(Poisson(rate), 4); let next = poisson(rate);
        let kind = categorical([rate, 3], [1, 0]); return {next, both: next * rate, kind};"""
    posterior = stats.gamma(6, scale=0.5)
    kind = posterior.expect(lambda rate: rate / (rate + 3))
    check(text, next=3, both=posterior.moment(2), kind=kind)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x ~ Gamma(3, 2); observe(Poisson(x), 4); return x;", 6 / 1.5),
        ("x ~ Beta(2, 2); observe(Binomial(x, 20), 14); return x;", 15 / 22),
        ("x ~ Normal(0, 1); condition(x > 2); return x;", 2),
        ("x ~ Normal(0.1, 5); observe(Normal(Math.abs(x), 0.01), 6); return x;", 6),
    ],
)
def test_the_most_probable_value_has_no_jacobian(text, expected):
    result = ppl.infer(text, method="map", seed=1)
    assert result.reliable
    assert result.marginals["value"].mean == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore:10 observations were missing")
@pytest.mark.parametrize(
    "loop",
    [
        "const ys = data.y.map((y, i) => observe(Normal(b * data.x[i], 1), y))",
        "const ys = map2((mean, y) => observe(Normal(mean, 1), y), b * data.x, data.y)",
        """const ys = map2((x, y) => isMissing(y) ? normal(b * x, 1) : observe(Normal(b * x, 1), y),
            data.x, data.y)""",
    ],
)
def test_empty_cells_leave_the_other_rows_one_loop(loop, monkeypatch):
    x = np.linspace(-1, 2, 5000)
    y = np.where(np.arange(5000) % 500 == 499, np.nan, x + np.sin(x * 999))
    seen = ~np.isnan(y)
    b = x[seen] @ y[seen] / (1 + x[seen] @ x[seen])
    monkeypatch.setattr("ppl.graph.merging._MOST_NODES", 2000)
    text = (
        f"b ~ Normal(0, 1); {loop}; return {{b, gap: ys[4999], sum: ys[498] + ys[499] + ys[500]}}"
    )
    means = {"b": b, "gap": 2 * b, "sum": y[498] + b * x[499] + y[500]}
    assert check(text, data={"x": x, "y": y}, **means).method == "nuts"


@pytest.mark.parametrize(
    "loop",
    [
        """let score = 0;
        for (let i = 0; i < data.x.length; i++) {
          if (data.y[i]) score += b * data.x[i];
          score = score - Math.log(1 + Math.exp(b * data.x[i]));
        }
        factor(score)""",
        """const logits = [];
        for (const x of data.x) logits.push(b * x);
        observe(BernoulliLogit(logits), data.y)""",
        """const choose = (x) => Infer(() => { const on = flip(); factor(on * b * x); return on });
        map2((x, y) => observe(choose(x), y), data.x, data.y)""",
    ],
)
def test_each_wording_of_a_regression_is_one_loop(loop, monkeypatch):
    x = np.linspace(-1, 2, 3000)
    y = np.random.default_rng(0).random(3000) < special.expit(x)
    grid = np.linspace(0.5, 1.5, 501)
    scores = special.log_expit(np.outer(grid, np.where(y, x, -x))).sum(axis=1) - grid**2 / 2
    monkeypatch.setattr("ppl.graph.merging._MOST_NODES", 2000)
    text = f"b ~ Normal(0, 1); {loop}; return {{b}}"
    assert check(text, data={"x": x, "y": y}, b=special.softmax(scores) @ grid).method == "nuts"


def test_a_likelihood_in_one_factor_is_seen_to_be_costly(evaluate):
    text = """const ys = mapN((i) => i % 2, 5000);
        Infer({method: 'MCMC', samples: 500}, () => {
          const mean = normal(0, 1);
          factor(sum(map((y) => Normal(mean, 1).score(y), ys)));
          return mean; })"""
    answer = evaluate(text, seed=1)
    assert answer.posterior.method == "nuts"
    assert answer.mean() == pytest.approx(2500 / 5001, abs=4.5 / np.sqrt(5001 * 100))


def test_labels_may_switch_where_the_result_cannot_see_them():
    text = """const sorted = sort(repeat(5, () => normal(0, 10)));
        observe(Normal(sorted, 0.1), [-8, -4, 0, 4, 8]); return {least: sorted[0]}"""
    check(text, least=-8 / (1 + 1e-4))


def test_a_change_point_among_hundreds():
    counts = np.random.default_rng(0).poisson(np.where(np.arange(300) < 120, 3, 2))
    text = """const k = randomInteger(300); a ~ Gamma(2, 1); b ~ Gamma(2, 1);
        data.forEach((count, i) => observe(Poisson(i < k ? a : b), count)); return {k}"""
    places, early = np.arange(300), np.cumsum([0, *counts[:-1]])
    sides = [(early + 2, places + 1), (counts.sum() - early + 2, 301 - places)]
    scores = sum(special.gammaln(shape) - shape * np.log(rate) for shape, rate in sides)
    check(text, data=counts, k=special.softmax(scores) @ places)
