"""Each sampler on the machine, against closed forms."""

import math

import numpy as np
import pytest
from scipy import special, stats

GEOMETRIC = "const count = (p) => flip(p) ? 0 : 1 + count(p);\n"
COUNTS = np.arange(200)


def weighted_mean(values, weights):
    return float(values @ weights / weights.sum())


# Each model, and its posterior mean.
MODELS = {
    "a count": (
        GEOMETRIC + "const n = count(0.3); observe(Gaussian(n, 2), 5); return n",
        weighted_mean(COUNTS, 0.7**COUNTS * stats.norm.pdf(5, COUNTS, 2)),
    ),
    "a simplex": (
        """const ps = dirichlet(Vector([1, 2, 3]));
        map((v) => observe(Categorical({ps, vs: ['a', 'b', 'c']}), v), ['a', 'a', 'b']);
        return T.get(ps, 0)""",
        3 / 9,
    ),
    "a drift kernel": (
        "const p = uniformDrift({a: 0, b: 1, width: 0.4}); observe(Binomial(p, 4), 4); return p",
        5 / 6,
    ),
    "arrays of choices": (
        "const xs = gaussian([0, 0], 1); observe(Gaussian(sum(xs), 1), 3); return xs[0]",
        1.0,
    ),
    "objects from a marginal": (
        """const items = [{n: 1}, {n: 2}], d = Infer(() => uniformDraw(items));
        const bias = flip(), item = sample(d); factor(item === items[1] && bias ? -1 : 0);
        return item.n""",
        (2 + 2 * (1 + math.exp(-1))) / (3 + math.exp(-1)),
    ),
    # The chance of one cluster is 1/2, and with it two unit Gaussians share their mean.
    "broken sticks": (
        """const stick = mem((k) => beta(1, 1)), mean = mem((k) => gaussian(0, 1));
        const pick = (k) => flip(stick(k)) ? k : pick(k + 1);
        const place = (x) => { const k = pick(0); observe(Gaussian(mean(k), 1), x); return k; };
        const ks = map(place, [-1, 2]);
        return ks[0] == ks[1] ? 1 : 0""",
        special.expit(
            stats.multivariate_normal([0, 0], [[2, 1], [1, 2]]).logpdf([-1, 2])
            - stats.norm(0, 2**0.5).logpdf([-1, 2]).sum()
        ),
    ),
}


@pytest.mark.parametrize(("text", "mean"), MODELS.values(), ids=MODELS)
@pytest.mark.parametrize(
    ("method", "entry"),
    [("mh", "run_chain"), ("importance", "weigh"), ("rejection", "weigh"), ("smc", "particles")],
)
def test_the_mean(evaluate, entered, method, entry, text, mean):
    posterior = evaluate(text, method=method, samples=4000, lag=10).posterior
    leaf = posterior.marginals["value"]
    assert abs(leaf.mean - mean) < 4.5 * leaf.mcse
    assert entry in entered[-1]


@pytest.mark.parametrize("moves", [0, 3])
def test_a_filter_and_its_evidence(evaluate, entered, moves):
    """A random walk seen with noise is jointly Gaussian."""
    ys = [0.5, 2.0, 1.0, 4.0, 3.0]
    text = f"""const d = Infer({{method: 'SMC', particles: 8000, rejuvSteps: {moves}}}, () =>
        reduce((y, x) => {{ const z = gaussian(x, 1); observe(Gaussian(z, 1), y); return z; }},
          0, {ys[::-1]}));
        [expectation(d), d.normalizationConstant]"""
    steps = np.arange(1, 6)
    covariance = np.minimum.outer(steps, steps) + np.eye(5)
    expected = steps @ np.linalg.solve(covariance, ys)
    log_evidence = stats.multivariate_normal(np.zeros(5), covariance).logpdf(ys)
    assert evaluate(text) == pytest.approx([expected, log_evidence], abs=0.12)
    assert entered[-1] == ("move_particles" if moves else "advance_particles")


def test_a_memoised_call_inside_itself_is_left_to_the_interpreter(evaluate, entered):
    text = "const f = mem(() => flip(0.6) ? 0 : 1 + f()); const n = f(); factor(-n); return n"
    leaf = evaluate(text, method="mh", samples=4000).posterior.marginals["value"]
    ratio = 0.4 / math.e
    assert abs(leaf.mean - ratio / (1 - ratio)) < 4.5 * leaf.mcse
    assert entered[-1] == "declined"


def test_the_command_line_amends_no_nested_call(evaluate, entered):
    text = "const p = uniform(0, 1); return expectation(Infer(() => flip(p))) - p"
    values = evaluate(text, method="forward", samples=1000).answer.values
    assert values == pytest.approx([0] * 1000)
    assert entered[-1] == "weigh"


@pytest.mark.parametrize("method", ["mh", "rejection"])
def test_the_draws_are_the_same_on_any_number_of_cores(evaluate, entered, monkeypatch, method):
    monkeypatch.setattr("ppl.inference.parallel.WORTH_FORKING", 0)
    text = MODELS["broken sticks"][0].replace("? 1 : 0", "? {at: mean(ks[0])} : 'apart'")
    one, two = (evaluate(text, method=method, samples=400, jobs=jobs).answer for jobs in (1, 2))
    assert list(one.each(one.values)) == list(two.each(two.values))
    assert "declined" not in entered


def test_a_late_refusal_changes_no_draw(evaluate, entered):
    text = "const x = uniform(0, 1); if (x > 0.999) { Date.now(); } return x"
    draws = [
        evaluate(text, method="forward", samples=5000, engine=engine, seed=1).answer.values
        for engine in ("auto", "interpreter")
    ]
    assert draws[0] == pytest.approx(draws[1])
    assert "declined" in entered
