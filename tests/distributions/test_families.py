"""Every family against SciPy or a closed form, from one table of cases."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import integrate, special, stats

from ppl.distributions.base import Distribution
from ppl.distributions.index import ALIASES, NAMES, family_named
from ppl.distributions.tensor import Tensor
from ppl.graph.builder import Builder
from ppl.graph.evaluate import evaluate
from ppl.graph.gradient import gradients
from ppl.numeric.random import ArrayRandom, ScalarRandom

INF = math.inf


def value(x):
    """As the language holds it."""
    if isinstance(x, (list, np.ndarray)):
        return [value(item) for item in x]
    return float(x) if type(x) is int or isinstance(x, np.number) else x


def make(name, *arguments):
    return family_named(name).constructor()(*map(value, arguments))


class Warped:
    """An increasing function of a SciPy variable, given its inverse and that inverse's slope."""

    def __init__(self, base, forward, inverse, slope):
        self.ppf = lambda q: forward(base.ppf(q))
        self.logpdf = lambda x: base.logpdf(inverse(np.array(x))) + np.log(slope(np.array(x)))
        self.cdf = lambda x: base.cdf(inverse(np.array(x)))
        self.sf = lambda x: base.sf(inverse(np.array(x)))


class Blend:
    def __init__(self, parts, shares):
        def mix(method):
            return lambda x: np.dot(shares, [getattr(part, method)(x) for part in parts])

        self.ppf, self.cdf, self.sf = parts[0].ppf, mix("cdf"), mix("sf")
        self.logpdf = lambda x: np.log(mix("pdf")(x))


def cut(base, low, high):
    """Truncation by SciPy's upper tail."""
    mass = base.sf(low) - base.sf(high)
    return SimpleNamespace(
        ppf=lambda q: base.isf(base.sf(low) - q * mass),
        logpdf=lambda x: base.logpdf(x) - np.log(mass),
        cdf=lambda x: (base.sf(low) - base.sf(x)) / mass,
        sf=lambda x: (base.sf(x) - base.sf(high)) / mass,
    )


def table(values, weights):
    return stats.rv_discrete(values=(values, np.divide(weights, np.sum(weights))))


def cut_counts(base, low, high):
    return table(np.arange(low, high + 1), base.pmf(np.arange(low, high + 1)))


class Case(NamedTuple):
    """A family of single numbers. The parameters at `smooth` places have gradients."""

    name: str
    arguments: list
    reference: Any
    smooth: tuple = (0, 1)


POINTS = [-1.0, 0.5, 2.0, 2.5]
SILVERMAN = 1.06 * np.std(POINTS) * 4**-0.2

SCALARS = [
    Case("Bernoulli", [0.3], stats.bernoulli(0.3), (0,)),
    Case("BernoulliLogit", [-0.8], stats.bernoulli(special.expit(-0.8)), (0,)),
    Case("Beta", [2.5, 0.7], stats.beta(2.5, 0.7)),
    Case("BetaBinomial", [50, 2.5, 1.5], stats.betabinom(50, 2.5, 1.5), (1, 2)),
    Case("Binomial", [0.3, 12], stats.binom(12, 0.3), (0,)),
    Case("Binomial", [0.8, 900], stats.binom(900, 0.8), (0,)),
    Case("Cauchy", [1, 2], stats.cauchy(1, 2)),
    Case("Discrete", [[1, 0, 3, 2]], table([0, 2, 3], [1, 3, 2]), ()),
    Case("Exponential", [2.5], stats.expon(scale=0.4), (0,)),
    Case("Gamma", [3.5, 2], stats.gamma(3.5, scale=2)),
    Case("Gamma", [0.2, 2], stats.gamma(0.2, scale=2)),
    Case("Gaussian", [1, 2], stats.norm(1, 2)),
    Case("Geometric", [0.05], stats.geom(0.05, loc=-1), (0,)),
    Case("HalfCauchy", [2], stats.halfcauchy(scale=2), (0,)),
    Case("HalfNormal", [2], stats.halfnorm(scale=2), (0,)),
    Case("InverseGamma", [3, 2], stats.invgamma(3, scale=2)),
    Case(
        "IspNormal",
        [0.5, 2],
        Warped(
            stats.norm(0.5, 2),
            lambda y: np.logaddexp(0, y),
            lambda x: np.log(np.expm1(x)),
            lambda x: -1 / np.expm1(-x),
        ),
    ),
    Case("KDE", [POINTS, 0.4], Blend([stats.norm(x, 0.4) for x in POINTS], [0.25] * 4), (1,)),
    Case("KDE", [POINTS], Blend([stats.norm(x, SILVERMAN) for x in POINTS], [0.25] * 4), ()),
    Case("Laplace", [1, 2], stats.laplace(1, 2)),
    Case("Logistic", [1, 2], stats.logistic(1, 2)),
    Case(
        "LogitNormal",
        [0.5, 1.2, -1, 3],
        Warped(
            stats.norm(0.5, 1.2),
            lambda y: 4 * special.expit(y) - 1,
            lambda x: np.log((x + 1) / (3 - x)),
            lambda x: 4 / ((x + 1) * (3 - x)),
        ),
        (0, 1, 2, 3),
    ),
    Case("LogNormal", [0.5, 0.8], stats.lognorm(0.8, scale=math.exp(0.5))),
    Case(
        "Mixture",
        [[make("Gaussian", 0, 1), make("Gamma", 2, 3)], [1, 3]],
        Blend([stats.norm(), stats.gamma(2, scale=3)], [0.25, 0.75]),
        (),
    ),
    Case(
        "Mixture",
        [[make("Delta", 0), make("Poisson", 4)], [1, 3]],
        table(range(60), 3 * stats.poisson(4).pmf(range(60)) + np.eye(60)[0]),
        (),
    ),
    Case("NegativeBinomial", [20, 2.5], stats.nbinom(2.5, 2.5 / 22.5)),
    Case("Poisson", [3.5], stats.poisson(3.5), (0,)),
    Case("Poisson", [400], stats.poisson(400), (0,)),
    Case("RandomInteger", [70], stats.randint(0, 70), ()),
    Case("StudentT", [3.5, 1, 2], stats.t(3.5, 1, 2), (0, 1, 2)),
    Case("Truncated", [make("Gaussian", 1, 2), -1, 2], stats.truncnorm(-1, 0.5, 1, 2), (1, 2)),
    Case("Truncated", [make("Gaussian", 0, 1), 50, INF], stats.truncnorm(50, INF), (1,)),
    Case("Truncated", [make("Gaussian", 0, 1), -41, -40], stats.truncnorm(-41, -40), (2,)),
    Case("Truncated", [make("Cauchy", 0, 1), 100, INF], cut(stats.cauchy(), 100, INF), (1,)),
    Case("Truncated", [make("Gamma", 3, 1), 80, 90], cut(stats.gamma(3), 80, 90), ()),
    Case("Truncated", [make("Poisson", 2), 0.5, INF], cut_counts(stats.poisson(2), 1, 60), ()),
    Case("Truncated", [make("Poisson", 20), 90, 99], cut_counts(stats.poisson(20), 90, 99), ()),
    Case("Uniform", [-1, 3], stats.uniform(-1, 4)),
    Case("Weibull", [1.5, 2], stats.weibull_min(1.5, scale=2)),
]


class Joint(NamedTuple):
    """A family of arrays, with its density as a function of the flat numbers, and their means."""

    name: str
    arguments: list
    log_density: Any
    means: Any


def independent(base):
    return lambda xs: (base.logpdf if hasattr(base, "pdf") else base.logpmf)(xs).sum()


def logistic_normal(xs):
    return stats.norm(0.5, 1.5).logpdf(math.log(xs[0] / xs[1])) - np.log(xs).sum()


def lkj_of_three(xs):
    """With eta 2 the density of the matrix is its determinant over 3π²/16."""
    factor = np.reshape(xs, (3, 3))
    return math.log(np.linalg.det(factor @ factor.T) / (3 * math.pi**2 / 16) * factor[1, 1])


def half_sphere(dimensions, power):
    """The mean of the last coordinate `z` of a row whose density is in proportion to z^power."""
    squared = stats.beta(power / 2 + 1, dimensions / 2)
    return squared.expect(np.sqrt)


COV = [[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]]
SHARE = stats.norm(0.5, 1.5).expect(special.expit)
ROOT = 3 / (2 * math.sqrt(math.pi))

JOINTS = [
    Joint("DiagCovGaussian", [[1, 2], [3, 4]], independent(stats.norm([1, 2], [3, 4])), [1, 2]),
    Joint("Dirichlet", [[0.5, 1.5, 3]], stats.dirichlet([0.5, 1.5, 3]).logpdf, [0.1, 0.3, 0.6]),
    Joint("Gamma", [[1, 2], 3], independent(stats.gamma([1, 2], scale=3)), [3, 6]),
    Joint(
        "KDE",
        [[[0, 1], [2, 5]], [1, 2]],
        lambda xs: np.log(np.mean(stats.norm([[0, 1], [2, 5]], [1, 2]).pdf(xs).prod(axis=1))),
        [1, 3],
    ),
    Joint(
        "LKJCholesky",
        [3, 2],
        lkj_of_three,
        [1, 0, 0, 0, half_sphere(1, 3), 0, 0, 0, half_sphere(2, 2)],
    ),
    Joint("LogisticNormal", [[0.5], [1.5]], logistic_normal, [SHARE, 1 - SHARE]),
    Joint(
        "Multinomial",
        [[0.2, 0.3, 0.5], 6],
        stats.multinomial(6, [0.2, 0.3, 0.5]).logpmf,
        [1.2, 1.8, 3],
    ),
    Joint(
        "MultivariateBernoulli", [[0.2, 0.7]], independent(stats.bernoulli([0.2, 0.7])), [0.2, 0.7]
    ),
    Joint(
        "MultivariateGaussian",
        [[1, 2, 3], COV],
        stats.multivariate_normal([1, 2, 3], COV).logpdf,
        [1, 2, 3],
    ),
    Joint(
        "Ordered",
        [make("Gaussian", 0, 1), 3],
        lambda xs: stats.norm.logpdf(xs).sum() + math.log(6),
        [-ROOT, 0, ROOT],
    ),
    Joint("Ordered", [make("Uniform", 0, 3), 2], lambda xs: math.log(2 / 9), [1, 2]),
    Joint("TensorGaussian", [1, 2, [2, 2]], independent(stats.norm(1, 2)), [1] * 4),
    Joint("TensorLaplace", [1, 2, [3, 1]], independent(stats.laplace(1, 2)), [1] * 3),
]

each_scalar = pytest.mark.parametrize("case", SCALARS, ids=lambda case: case.name)
each_joint = pytest.mark.parametrize("case", JOINTS, ids=lambda case: case.name)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def built(case):
    return make(case.name, *case.arguments)


def probes(case):
    return [float(case.reference.ppf(q)) for q in (1e-4, 0.1, 0.37, 0.8, 0.9999)]


def test_the_tables_cover_every_family():
    elsewhere = {"Categorical", "Delta", "Flat"}
    assert {case.name for case in SCALARS + JOINTS} | elsewhere == set(NAMES) - set(ALIASES)


@each_scalar
def test_density_on_floats_arrays_and_nodes(case):
    dist, xs = built(case), probes(case)
    expected = (case.reference.logpdf if dist.is_continuous else case.reference.logpmf)(xs)
    assert [dist.log_likelihood(x) for x in xs] == pytest.approx(expected, rel=1e-9, abs=1e-11)
    assert dist.score(np.array(xs)) == pytest.approx(expected, rel=1e-9, abs=1e-11)
    node = Builder().variable()
    (computed,) = evaluate([dist.score(node)], {node: np.array(xs)})
    assert computed == pytest.approx(expected, rel=1e-9, abs=1e-11)


@each_scalar
def test_both_tails(case):
    dist, xs = built(case), probes(case)
    assert [dist.cdf(x) for x in xs] == pytest.approx(case.reference.cdf(xs), rel=1e-7)
    assert dist.cdf(np.array(xs)) == pytest.approx(case.reference.cdf(xs), rel=1e-7)
    assert (dist.cdf(-INF), dist.cdf(INF)) == pytest.approx((0, 1))
    above = [math.exp(dist.log_survival(x)) for x in xs]
    assert above == pytest.approx(case.reference.sf(xs), rel=1e-7, abs=1e-13)


@each_scalar
def test_nothing_off_the_support(case):
    dist = built(case)
    outside = [INF, -INF, math.nan, "1", None, [1.0]]
    outside += [] if dist.is_continuous else [0.5, -1.0]
    if hasattr(dist.support, "low"):
        outside += [dist.support.low - 1.0, dist.support.high + 1.0, True]
    assert [dist.score(x) for x in outside] == [-INF] * len(outside)


@each_scalar
@pytest.mark.parametrize("batched", [False, True])
def test_draws_follow_the_cdf(case, batched):
    dist, count, random = built(case), 1500, ScalarRandom(1)
    if batched:
        draws = dist.draw(ArrayRandom(1, count))
    else:
        draws = [dist.draw(random) for _ in range(count)]
        assert {type(x) for x in draws} in ({float}, {bool})
    assert np.isfinite(dist.score(np.asarray(draws, float))).all()
    for x in probes(case)[1:4]:
        share = case.reference.cdf(x)
        error = math.sqrt(max(share * (1 - share), 0) / count)
        assert np.mean(np.less_equal(draws, x)) == pytest.approx(share, abs=4.5 * error + 1e-12)


@each_joint
@pytest.mark.parametrize("batched", [False, True])
def test_joint_density_and_means(case, batched):
    dist, count, random = built(case), 1500, ScalarRandom(2)
    if batched:
        draws = dist.draw(ArrayRandom(2, count))
        numbers = np.transpose(np.broadcast_arrays(*dist.support.unpack(draws)))
        scores = np.broadcast_to(dist.score(draws), count)[:5]
    else:
        draws = [dist.draw(random) for _ in range(count)]
        numbers = np.array([dist.support.unpack(x) for x in draws])
        scores = [dist.log_likelihood(x) for x in draws[:5]]
    assert scores == pytest.approx([float(case.log_density(xs)) for xs in numbers[:5]])
    errors = numbers.std(axis=0) / math.sqrt(count)
    assert (abs(numbers.mean(axis=0) - case.means) <= 4.5 * errors + 1e-12).all()
    assert [dist.score(x) for x in (1.0, "a", [], [0.1] * 17)] == [-INF] * 4


@pytest.mark.parametrize("case", SCALARS + JOINTS, ids=lambda case: case.name)
def test_listed_outcomes_are_the_whole_support(case):
    dist = built(case)
    outcomes = dist.outcomes()
    assert (outcomes is None) == (dist.outcome_count() == INF)
    if outcomes is not None:
        assert len(outcomes) == dist.outcome_count()
        assert sum(math.exp(score) for _, score in outcomes) == pytest.approx(1)
        assert [dist.score(x) for x, _ in outcomes] == pytest.approx([s for _, s in outcomes])


def slopes(function, point):
    """By central differences."""
    point = np.array(point, float)
    steps = np.diag(1e-6 * np.maximum(abs(point), 1e-3))
    return np.transpose(
        [
            np.subtract(function(value(point + step)), function(value(point - step)))
            / (2 * step.sum())
            for step in steps
        ]
    )


def assert_gradient(function, point):
    graph = Builder()
    nodes = [graph.variable() for _ in point]
    term = function(nodes)
    height, *found = evaluate([term, *gradients(term, nodes)], dict(zip(nodes, point, strict=True)))
    assert height == pytest.approx(function(point))
    assert found == pytest.approx(slopes(function, point), rel=2e-4, abs=2e-5)


@each_scalar
def test_gradient_of_a_scalar_density(case):
    x, continuous = probes(case)[2], built(case).is_continuous

    def score(numbers):
        changed = dict(zip(case.smooth, numbers, strict=False))
        arguments = [changed.get(place, given) for place, given in enumerate(case.arguments)]
        return make(case.name, *arguments).score(numbers[-1] if continuous else observed)

    observed = bool(x) if case.name.startswith("Bernoulli") else x
    assert_gradient(score, [*[float(case.arguments[place]) for place in case.smooth], x])


@each_joint
def test_gradient_of_a_joint_density(case):
    dist = built(case)
    x, scalable = dist.draw(ScalarRandom(3)), case.name != "Multinomial"

    def scaled(parameter, factor):
        if isinstance(parameter, list):
            return [scaled(item, factor) for item in parameter]
        fractional = not isinstance(parameter, Distribution) and parameter % 1
        return parameter * factor if scalable and fractional else value(parameter)

    def score(numbers):
        changed = make(case.name, *scaled(case.arguments, numbers[0]))
        free = numbers[1:]
        return changed.score(dist.support.pack(dist.support.constrain(free)[0]) if free else x)

    free = dist.support.unconstrain(dist.support.unpack(x)) if dist.is_continuous else []
    assert_gradient(score, [1.0, *free])


@pytest.mark.parametrize(
    "case",
    [case for case in SCALARS + JOINTS if built(case).is_continuous],
    ids=lambda case: case.name,
)
def test_transform_inverts_and_has_the_right_jacobian(case):
    domain = built(case).support
    free = value(np.random.default_rng(0).normal(size=domain.free))
    numbers, log_jacobian = domain.constrain(free)
    assert len(numbers) == domain.count == math.prod(domain.shape)
    assert domain.contains(domain.pack(numbers))
    assert domain.unconstrain(numbers) == pytest.approx(free)
    chart = [3, 6, 7] if case.name == "LKJCholesky" else range(domain.free)
    matrix = slopes(lambda ys: np.take(domain.constrain(ys)[0], chart), free)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "arguments", "x", "expected"),
    [
        ("Bernoulli", [0], False, 0),
        ("Bernoulli", [0], True, -INF),
        ("Bernoulli", [1], True, 0),
        ("BernoulliLogit", [-800], True, -800),
        ("Beta", [1, 2], 0, -INF),
        ("Beta", [0.5, 0.5], 1, -INF),
        ("Binomial", [0, 4], 0, 0),
        ("Binomial", [1, 4], 4, 0),
        ("Binomial", [1, 4], 3, -INF),
        ("Dirichlet", [[1, 2]], [0, 1], math.log(2)),
        ("Dirichlet", [[1, 2]], [0.5, 0.6], -INF),
        ("Flat", [], 1e300, 0),
        ("Gamma", [1, 2], 0, -math.log(2)),
        ("Geometric", [1], 0, 0),
        ("InverseGamma", [2, 2], 0, -INF),
        ("LogNormal", [0, 1], 0, -INF),
        ("LogitNormal", [0, 1, 0, 1], 1, -INF),
        ("Multinomial", [[0, 1], 3], [0, 3], 0),
        ("Multinomial", [[0.5, 0.5], 3], [1, 1], -INF),
        ("NegativeBinomial", [0, 2], 0, 0),
        ("NegativeBinomial", [3, 1e18], 2, stats.poisson(3).logpmf(2)),
        ("Ordered", [make("Gaussian", 0, 1), 2], [1, 0], -INF),
        ("Poisson", [0], 0, 0),
        ("StudentT", [1e18, 0, 1], 1, stats.norm.logpdf(1)),
        ("Truncated", [make("Flat"), 0, INF], 5, 0),
        ("Truncated", [make("Flat"), 0, INF], -5, -INF),
        ("Weibull", [1, 2], 0, -math.log(2)),
    ],
)
def test_boundaries(name, arguments, x, expected):
    assert make(name, *arguments).score(value(x)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments", "statistic", "mean"),
    [
        ("Beta", [0.0005, 0.0015], lambda x: x, 0.25),
        ("Binomial", [0.3, 3e9], lambda x: (x - 9e8) ** 2, 6.3e8),
        ("Binomial", [1e-20, 3e20], lambda x: x, 3),
        ("Binomial", [1, 5], lambda x: x, 5),
        ("Dirichlet", [[0.0004, 0.0004, 0.0012]], lambda x: x[2], 0.6),
        ("Gamma", [0.002, 1], lambda x: x > 1e-100, stats.gamma(0.002).sf(1e-100)),
        ("Geometric", [1], lambda x: x, 0),
        ("LKJCholesky", [2, 0.001], lambda x: x[1][0] ** 2, 1 / 1.002),
        ("Multinomial", [[0, 1, 0], 4], lambda x: x[1], 4),
        ("MultivariateGaussian", [[0, 0, 0], COV], lambda x: x[0] * x[2], -0.3),
        ("Poisson", [2e9], lambda x: (x - 2e9) ** 2, 2e9),
        ("Poisson", [1e20], lambda x: (x - 1e20) ** 2, 1e20),
    ],
)
def test_extreme_draws(name, arguments, statistic, mean):
    dist, random = make(name, *arguments), ScalarRandom(4)
    draws = [dist.draw(random) for _ in range(4000)]
    assert all(math.isfinite(dist.score(x)) for x in draws[:300])
    for sample in ([statistic(x) for x in draws], statistic(dist.draw(ArrayRandom(4, 4000)))):
        assert np.mean(sample) == pytest.approx(mean, abs=4.5 * np.std(sample) / 4000**0.5)


def test_parameters_may_be_a_batch_with_invalid_members():
    scales = np.array([1.0, -1.0, math.nan, 2.0])
    dist = make("Gamma", 2, 1).with_parts([scales, scales])
    assert np.all(dist.requirements(), axis=0).tolist() == [True, False, False, True]
    assert dist.draw(ArrayRandom(0, 4)).shape == (4,)
    assert dist.score(1.5)[3] == pytest.approx(stats.gamma(2, scale=2).logpdf(1.5))


def test_requirements_of_nodes_are_the_parameter_checks():
    node = Builder().variable()
    for dist, bad, good in [
        (make("Gaussian", 0, node), 0.0, 0.1),
        (make("Gaussian", [0, node], 1), math.nan, 0.1),
        (make("Uniform", 1, node), 0.5, 2.0),
        (make("Discrete", [0, node]), 0.0, 2.0),
        (make("MultivariateGaussian", [0, 0], [[1, node], [node, 1]]), 1.5, 0.5),
    ]:
        truths = evaluate(dist.requirements(), {node: np.array([bad, good])})
        assert np.all(truths, axis=0).tolist() == [False, True]


def test_listed_values_may_hold_nodes():
    node = Builder().variable()
    dist = make("Categorical", [1, 3], [{"x": node}, {"x": 2.0}])
    (scores,) = evaluate([dist.score({"x": 2.0})], {node: np.array([2.0, 5.0])})
    assert np.exp(scores) == pytest.approx([1, 0.75])


def test_a_truncated_draw_is_reparameterised():
    class Fixed:
        def uniform(self):
            return 0.3

    def draw(numbers):
        return make("Truncated", make("Gaussian", *numbers[:2]), numbers[2], INF).draw(Fixed())

    assert draw([1.0, 2.0, 2.0]) == pytest.approx(stats.truncnorm(0.5, INF, 1, 2).ppf(0.3))
    assert_gradient(draw, [1.0, 2.0, 2.0])


def test_a_large_covariance_matrix():
    root = np.random.default_rng(0).normal(size=(30, 30))
    cov, x = root @ root.T + np.eye(30), root[0]
    dist = make("MultivariateGaussian", np.zeros(30), Tensor((30, 30), cov.ravel().tolist()))
    assert dist.score(value(x)) == pytest.approx(stats.multivariate_normal(cov=cov).logpdf(x))


def test_a_mixture_of_vectors_is_normalised():
    dist = make("Mixture", [make("Dirichlet", [1, 3]), make("Dirichlet", [4, 2])], [1, 2])
    assert integrate.quad(lambda x: math.exp(dist.score([x, 1 - x])), 0, 1)[0] == pytest.approx(1)
    assert dist.support.free == 1
