"""Distributions, choices and evidence, as a program uses them."""

import math

import pytest
from scipy import stats

from ppl import runtime
from ppl.errors import Error, Source
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.values import NULL, Missing

each_engine = pytest.mark.parametrize("engine", ["auto", "interpreter"])


def exact(body):
    return f"Infer({{method: 'enumerate'}}, function() {{ {body} }})"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Normal(1, 2).score(0)", stats.norm(1, 2).logpdf(0)),
        ("Gaussian({sigma: 2, mu: 1}).cdf([0, 1])", [stats.norm(1, 2).cdf(0), 0.5]),
        ("Gaussian([0, 1], 2).score([1, 1])", stats.norm([0, 1], 2).logpdf(1).sum()),
        ("Gaussian([0, 1], 2).cdf(1)", [stats.norm(0, 2).cdf(1), 0.5]),
        ("Bernoulli(0.3).score(1)", -math.inf),
        ("Categorical([2, 5, 3], ['r', 'b', 'r']).score('r')", math.log(0.5)),
        ("Categorical({vs: [{a: 1, b: 2}, 1]}).score({b: 2, a: 1})", math.log(0.5)),
        ("Categorical({vs: [1, true, '1']}).score(true)", math.log(1 / 3)),
        ("Categorical({vs: [0.5, 2, 7]}).cdf(2)", 2 / 3),
        ("Delta([1]).score([1])", 0),
        ("entropy(Discrete([1, 0, 1]))", math.log(2)),
        ("expectation(Bernoulli(0.3))", 0.3),
        ("expectation(Bernoulli([0.3, 0.6]))", [0.3, 0.6]),
        ("expectation(Categorical([1, 0], [2, Infinity]))", 2),
        ("expectation(Binomial(0.3, 4), (x) => x * x)", stats.binom(4, 0.3).moment(2)),
        ("deserializeDist(serializeDist(Delta(Infinity))).score(Infinity)", 0),
        ("Bernoulli(0.3).getDist()['true'].prob", 0.3),
        ("Truncated(Gaussian([0, 1], 1), 0, Infinity).score([-1, 1])", -math.inf),
        ("NegativeBinomial({mean: 3, dispersion: 2}).params.mean", 3),
    ],
)
def test_numbers(evaluate, text, expected):
    assert evaluate(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bernoulli(0.3).support()", [True, False]),
        ("Categorical({vs: ['a', 3, 1, 'a', -1]}).support()", [1, 3, "a", -1]),
        ("Multinomial([0.5, 0.5], 2).support()", [[2, 0], [1, 1], [0, 2]]),
        ("MultivariateBernoulli([0.5, 0.5]).support()", [[0, 0], [1, 0], [0, 1], [1, 1]]),
        ("MAP(Discrete([0, 1, 0]))", {"val": 1, "score": 0}),
        ("[Poisson(1).support, Poisson(1).isContinuous]", [None, False]),
        ("JSON.stringify(Delta('a'))", '{"probs":[1],"support":["a"]}'),
        ("'' + Gaussian(0, 1)", "Gaussian({ mu: 0, sigma: 1 })"),
        ("[uniformDraw([]), uniformDraw({vs: ['a']})]", [None, "a"]),
        ("[dirichlet([1]), dirichlet(Vector([1, 1])).dims]", [[1], [2, 1]]),
        ("[flip([0, 1]), [1, 1].map(bernoulli)]", [[False, True], [True, True]]),
        ("[isMissing(null), isMissing(0)]", [True, False]),
        ("lkjCholesky(1, 2)", [[1]]),
        ("let vs = [1]; let d = Categorical({vs}); vs.push(2); d.support()", [1]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text) == expected


@each_engine
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let p = uniformDraw([0.2, 0.8]); observe(Bernoulli(p), [1, true, 0]); return p", 0.68),
        ("let p = uniformDraw([0.2, 0.8]); observe(Bernoulli(p), [1, null]); return p", 0.68),
        ("let p = uniformDraw([0.2, 0.8]); observe(Bernoulli([p, 0.5]), [1, 0]); return p", 0.68),
        ("let p = uniformDraw([0.2, 0.8]); observe(true == Bernoulli(p)); return p", 0.68),
        ("let p = uniformDraw([0, 0.5, 1]); factor(Beta(1, 1).score(p)); return p * p", 0.25),
        ("let k = randomInteger(4); observe(k == 2); return k", 2),
        ("let k = randomInteger(4); observe(k > 1); return k", 2.5),
        ("let k = randomInteger(2); observe(Categorical({vs: [k, 2]}), [1, 2]); return k", 1),
        ("let k = randomInteger(2); observe(Delta([k]), [1]); return k", 1),
        ("return observe(Binomial(0.3, 2), 1)", 1),
        ("return observe(Binomial(0.3, 2), null)", 0.6),
        ("return observe(Binomial(0.3, 2))", 0.6),
        ("k := Binomial(0.3, 2); j := k + 1; return j", 1.6),
        ("return uniformDraw([1, 1, 4])", 2),
        ("return Binomial(0.3, 2).sample()", 0.6),
        ("return sampleWithFactor(Bernoulli(0.5), (x) => x ? Math.log(3) : 0)", 0.75),
        ("let coin = makeBetaBernoulli([1, 2]); condition(coin()); return coin()", 0.5),
        ("let urn = makeDirichletDiscrete([1, 1, 1]); condition(urn() == 2); return urn()", 1.25),
    ],
)
def test_exact_means(evaluate, engine, body, expected):
    assert evaluate(f"expectation({exact(body)})", engine=engine) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("choice", "mean", "sd"),
    [
        ("gaussianDrift({mu: 3, sigma: 1})", 3, 1),
        ("uniformDrift({a: 0, b: 1, width: 0.5})", 0.5, 12**-0.5),
        ("dirichletDrift({alpha: Vector([4, 4])}).data[0]", 0.5, 1 / 6),
        ("dirichletDrift({alpha: [4, 4]})[0]", 0.5, 1 / 6),
    ],
)
def test_drift_keeps_the_prior(evaluate, choice, mean, sd):
    text = f"expectation(Infer({{method: 'MCMC', kernel: 'MH', samples: 4000}}, () => {choice}))"
    # Random walks with these steps give more than one effective draw in forty.
    assert evaluate(text, engine="interpreter") == pytest.approx(mean, abs=4.5 * sd / 10)


def test_kde_of_a_sampled_marginal(evaluate):
    text = "kde(Infer({method: 'forward', samples: 3}, () => 2), 0.5).score(1)"
    assert evaluate(text) == pytest.approx(stats.norm(2, 0.5).logpdf(1))


@pytest.mark.parametrize(
    ("text", "words", "place"),
    [
        ("Gaussian(0, -1)", "`sigma` of Gaussian must be positive", "-1"),
        ("gaussian({mu: 0, sgima: 1})", "did you mean `sigma`", "{mu: 0, sgima: 1}"),
        ("Categorical({vs: [1], pz: [1]})", "no parameter `pz`", None),
        ("Gaussian({mu: 0})", "`sigma` of Gaussian is missing", None),
        ("Gaussian(0, 1, 2)", "too many arguments", "2"),
        ("Gaussian(0 / 0, 1)", "finite number", "0 / 0"),
        ("Gaussian(0, [1, -2])", "an element is -2", "[1, -2]"),
        ("Gaussian([0, 1], [1, 2, 3])", "differ in length", None),
        ("flip(true)", "between 0 and 1", "true"),
        ("binomial(0.5, 2.5)", "whole number", "2.5"),
        ("uniform(2, 1)", "`a` to be less than `b`", None),
        ("uniform([0, 2], 1)", "`a` to be less than `b`", None),
        ("discrete([0, 0])", "weights", "[0, 0]"),
        ("categorical([1], ['a', 'b'])", "same length", None),
        ("multinomial([0.5, 0.6], 2)", "add up to 1", None),
        ("MultivariateGaussian([0, 0], [[1, 2], [2, 1]])", "positive definite", None),
        ("MultivariateGaussian([0, 0], [[1, 0.5], [0, 1]])", "symmetric", None),
        ("MultivariateGaussian([0, 0], [[1]])", "2 by 2", None),
        ("Mixture([Poisson(1), Gaussian(0, 1)], [1, 1])", "all discrete", None),
        ("Truncated(Gamma(1, 1), -2, -1)", "values from", None),
        ("KDE([1, 1])", "no spread", None),
        ("KDE([])", "`data`", None),
        ("tensorGaussian(0, 1, [1e9, 1e9])", "too large", None),
        ("flat()", "improper", None),
        ("JSON.stringify(Poisson(1))", "too many", None),
        ("sample(gaussian(0, 1))", "in capitals", "gaussian(0, 1)"),
        ("sample(Poisson(1), {driftKernal: 1})", "driftKernel", "{driftKernal: 1}"),
        (exact("factor(0 / 0)"), "not a number", "0 / 0"),
        (exact("factor(true)"), "not a number", "true"),
        (exact("factor(Infinity)"), "infinite", "Infinity"),
        (exact("observe(Gaussian(0, 1), '1')"), "gives a number", "'1'"),
        (exact("observe(Gaussian(0, 1), 0 / 0)"), "gives a number", "0 / 0"),
        (exact("observe(Bernoulli(0.5), 2)"), "true or false", "2"),
        (exact("observe(Gaussian([0, 0], 1), [1])"), "lengths differ", "[1]"),
        (exact("observe(Dirichlet([1, 1]), [1])"), "2 numbers", "[1]"),
        (exact("observe(Gamma(0.5, 1), 0)"), "not finite", "0"),
    ],
)
def test_errors(evaluate, text, words, place):
    with pytest.raises(Error) as caught:
        evaluate(text)
    assert words in str(caught.value)
    assert place in (None, caught.value.at.text)


@each_engine
@pytest.mark.parametrize("form", ["observe(d, data)", "map((y) => observe(d, y), data)"])
def test_missing_values_are_counted_once(engine, form):
    data = [1.0, NULL, Missing("d.csv", 3, "y"), NULL]
    session = Session(Settings(engine=engine), Host(), {"data": data})
    text = f"let p = uniformDraw([0.2, 0.8]); let d = Bernoulli(p); {form}; return p"
    assert runtime.run(Source("test.ppl", text), session).mean() == pytest.approx(0.68)
    assert len(session.missing) == 3


@each_engine
@pytest.mark.parametrize("method", ["enumerate", "smc", "mcmc"])
@pytest.mark.parametrize("dist", ["Bernoulli(p)", "Bernoulli(p + 0 * _.range(40))"])
def test_the_gaps_of_an_observed_array_are_drawn(evaluate, engine, method, dist):
    data = [NULL, *[True, False] * 18, True, True, NULL]
    text = f"""let p = uniformDraw([0.2, 0.8]); const ys = observe({dist}, data);
               return ys[0] && ys[1] && ys[39]"""
    mean = evaluate(text, data=data, engine=engine, method=method, samples=500).mean()
    error = 1e-9 if method == "enumerate" else 5 * 0.5 / 250**0.5
    assert mean == pytest.approx((0.8**4 + 0.2**4) / (0.8**2 + 0.2**2), abs=error)


def test_an_empty_cell_is_no_parameter(evaluate):
    with pytest.raises(Error, match="row 3, column `y`"):
        evaluate("Gaussian(data, 1)", data=[1.0, Missing("d.csv", 3, "y")])


def test_a_distribution_in_place_of_a_number_is_told_to_be_sampled(evaluate):
    with pytest.raises(Error, match="`mu` of Gaussian") as caught:
        evaluate("let x = Normal(0, 1); Normal(x, 1)")
    assert "sample" in caught.value.help
