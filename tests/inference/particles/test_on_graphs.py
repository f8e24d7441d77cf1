"""The particle methods against closed forms, on the graph and, where cheap, on the interpreter."""

from math import exp, log, pi, sqrt

import numpy as np
import pytest
from scipy import special, stats

from ppl.errors import Error
from ppl.graph import evaluate as evaluation
from ppl.inference import methods
from ppl.inference.particles import graph_executions
from ppl.inference.particles.graph_lineage import Lineage

Z = 4.5  # Standard errors.


@pytest.fixture
def infer(evaluate, monkeypatch):
    """A model's posterior. Unless the interpreter is asked for, it may not be used."""

    def run(text, method, samples=None, engine="auto", **settings):
        with monkeypatch.context() as patch:
            if engine == "auto":
                row = methods.SAMPLERS[method]._replace(on_traces="none:none")
                patch.setitem(methods.SAMPLERS, method, row)
            return evaluate(
                text, method=method, samples=samples, engine=engine, **settings
            ).posterior

    return run


def assert_mean(posterior, name, mean, sd, effective):
    assert posterior.marginals[name].mean == pytest.approx(mean, abs=Z * sd / sqrt(effective))


def kalman(ys, drift, noise):
    """Log Z, and the last state's mean and variance, for a walk that starts at zero."""
    log_z = mean = variance = 0.0
    for y in ys:
        variance = variance + drift**2
        spread = variance + noise**2
        log_z = log_z + stats.norm.logpdf(y, mean, np.sqrt(spread))
        mean, variance = mean + variance / spread * (y - mean), variance * noise**2 / spread
    return log_z, mean, variance


def walk(steps, drift="0.5", result="{x}"):
    return f"""const drift = {drift}; let x = 0, xs = [];
        for (const t of _.range({steps})) {{
          x = gaussian(x, drift); xs.push(x); observe(Gaussian(x, 1), 2 * Math.sin(t / 3));
        }}
        return {result}"""


def readings(steps):
    return 2 * np.sin(np.arange(steps) / 3)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
@pytest.mark.parametrize("method", ["rejection", "importance", "smc"])
def test_every_kind_of_choice_and_evidence(infer, method, engine):
    text = """const p = beta(2, 2), wide = flip(p);
              condition(flip(p) || flip(p));
              const x = wide ? gaussian(0, 2) : gaussian(0, 1);
              observe(Gaussian(x, 1), 1);
              return {x, wide}"""
    # The integrals of 6p(1 - p)(2p - p^2) times p, and times 1 - p.
    joint = np.array([0.4, 0.3]) * stats.norm.pdf(1, 0, np.sqrt([5, 2]))
    count = 20_000 if engine == "auto" else 2000
    posterior, shares = infer(text, method, count, engine), joint / joint.sum()
    assert_mean(posterior, "wide", shares[0], 0.5, count / 4)
    assert_mean(posterior, "x", shares @ [4 / 5, 1 / 2], 0.85, count / 4)
    if method != "rejection":
        assert posterior.log_evidence == pytest.approx(log(joint.sum()), abs=Z * sqrt(2 / count))


def test_forward_ignores_evidence_and_builds_any_result(infer):
    text = """const ps = dirichlet([1, 2, 5]), k = discrete(ps);
              condition(k == 0);
              return k == 2 ? {n: poisson(3)} : ['a', 'b'][k]"""
    values = infer(text, "forward", 8000).answer.values
    counts = [value["n"] for value in values if isinstance(value, dict)]
    assert values.count("b") / 8000 == pytest.approx(0.25, abs=Z * sqrt(0.1875 / 8000))
    assert np.mean(counts) == pytest.approx(3, abs=Z * sqrt(3 / len(counts)))


def test_a_wide_choice_is_drawn_in_parts(infer, monkeypatch):
    monkeypatch.setattr(graph_executions, "_MOST_CELLS", 1000)
    posterior = infer(
        "const p = uniform(0, 1); return {d: binomial(p, 30) - 30 * p}", "forward", 4000
    )
    assert_mean(posterior, "d", 0, sqrt(5), 4000)
    assert posterior.marginals["d"].sd == pytest.approx(sqrt(5), rel=Z * sqrt(1 / 4000))


def test_rejection_raises_a_bound_that_is_too_low(infer):
    text = "const x = flip(0.0002); factor(x ? 8 : 0); return {x}"
    exact = 0.0002 * exp(8) / (0.0002 * exp(8) + 0.9998)
    assert_mean(infer(text, "rejection", 1000), "x", exact, 0.5, 1000)


@pytest.mark.parametrize("method", ["rejection", "importance", "smc"])
def test_an_error_counts_only_where_there_is_weight(infer, method):
    text = "const s = gaussian(1, 1); condition(s > LEAST); observe(Gaussian(0, s), 1); return {s}"
    assert infer(text.replace("LEAST", "0"), method, 500).marginals["s"].mean > 0
    with pytest.raises(Error, match="`sigma` of Gaussian must be positive") as caught:
        infer(text.replace("LEAST", "-1"), method, 500)
    assert caught.value.at.text == "s"


@pytest.mark.parametrize("method", ["rejection", "importance"])
def test_evidence_that_never_holds_is_named(infer, method):
    with pytest.raises(Error, match="no execution") as caught:
        infer("const x = uniform(0, 1); condition(x > 0.5); condition(x < 0.4); return x", method)
    assert caught.value.at.text == "condition(x < 0.4)"


def test_a_guide_is_left_to_the_interpreter(evaluate):
    text = """const x = sample(Gaussian(0, 1), {guide: () => Gaussian(6, 1)});
              condition(x > 6); return x"""
    posterior = evaluate(text, method="importance", samples=4000).posterior
    assert posterior.log_evidence == pytest.approx(stats.norm.logsf(6), abs=Z * sqrt(7 / 4000))


def test_a_filter_agrees_with_kalman(infer):
    log_z, mean, variance = kalman(readings(60), 0.5, 1)
    posterior = infer(walk(60), "smc", 20_000)
    assert not posterior.problems
    assert_mean(posterior, "x", mean, sqrt(variance), 5000)
    assert posterior.log_evidence == pytest.approx(log_z, abs=Z * sqrt(60 / 20_000))


def test_a_history_is_traced_through_every_resampling(infer):
    times = np.arange(1, 41)
    prior = 0.25 * np.minimum.outer(times, times)
    smoothed = prior @ np.linalg.solve(prior + np.eye(40), readings(40))
    posterior = infer(walk(40, result="xs"), "smc", 50_000)
    for t, mean in enumerate(smoothed):
        assert_mean(posterior, f"[{t}]", mean, 0.6, posterior.answer.effective)


def test_the_work_is_linear_in_the_steps(infer, monkeypatch):
    computed, compute = [], evaluation._compute
    monkeypatch.setattr(evaluation, "_compute", lambda n, k: computed.append(n) or compute(n, k))
    text = (
        "let x = 0; for (const t of _.range(50)) { x += gaussian(0, 1); factor(-x * x); } return x"
    )
    infer(text, "smc", 1000)
    assert 100 <= len(computed) == len(set(computed))


def test_a_lineage_keeps_few_resamplings_and_loses_nothing():
    generator, lineage, expected = np.random.default_rng(0), Lineage(), {}
    for step in range(300):
        expected[step] = lineage.arrays[step] = generator.random(50)
        parents = generator.permutation(50)
        lineage.descend(parents)
        expected = {key: array[parents] for key, array in expected.items()}
        assert np.array_equal(lineage.read(step // 3), expected[step // 3])
    assert len(lineage.parents) <= 2 * log(300, 2)
    assert all(np.array_equal(lineage.read(key), array) for key, array in expected.items())


def test_a_collapse_of_ancestry_is_flagged_or_cured(infer):
    text = walk(150, result="xs[0]")
    assert infer(text, "smc", 200).problems
    assert not infer(text, "smc").problems


def test_a_collapse_of_weights_is_flagged_on_the_interpreter(infer):
    text = "observe(Gaussian(gaussian(0, 1), 0.01), 4); const x = flip(); factor(0); return x"
    assert infer(text, "smc", 2000, "interpreter").problems


def test_a_filter_tempers_the_step_that_would_collapse(infer):
    text = """const x = gaussian(0, 1); observe(Gaussian(x, 0.01), 4);
              observe(Gaussian(gaussian(x, 1), 1), 4); return {x}"""
    posterior = infer(text, "smc", 4000)
    exact = stats.norm.logpdf(4, 0, sqrt(1.0001)) - log(4 * pi) / 2
    assert posterior.log_evidence == pytest.approx(exact, abs=Z * sqrt(2 * 10 / 4000))


def test_tempering_gives_a_regression_its_evidence(infer):
    xs = 10 + 2 * np.sin(np.arange(100))
    ys = 3 + 2 * xs + np.cos(np.arange(100) ** 2)
    text = """a ~ Normal(0, 20); b ~ Normal(0, 20);
              observe(Normal(a + b * data.xs, 0.7), data.ys); return {b, next: gaussian(b, 1)}"""
    posterior = infer(text, "smc", data={"xs": xs.tolist(), "ys": ys.tolist()})
    covariance = 400 * (1 + np.outer(xs, xs)) + 0.49 * np.eye(100)
    log_z = stats.multivariate_normal(cov=covariance).logpdf(ys)
    assert not posterior.problems
    assert posterior.log_evidence == pytest.approx(log_z, abs=Z * sqrt(2 * 15 / 4000))
    slope = 400 * xs @ np.linalg.solve(covariance, ys)
    assert_mean(posterior, "b", slope, 0.05, 1000)
    assert_mean(posterior, "next", slope, 1, 1000)


def test_tempering_weighs_distant_modes(infer):
    text = """const x = gaussian(0, 5);
              observe(Gaussian(x, 5), 4); observe(Gaussian(x * x, 1), 36); return {up: x > 0}"""
    xs = np.linspace(-8, 8, 16_000)
    density = stats.norm.pdf(xs, 0, 5) * stats.norm.pdf(4, xs, 5) * stats.norm.pdf(36, xs * xs)
    assert_mean(infer(text, "smc", 8000), "up", density[xs > 0].sum() / density.sum(), 0.34, 1500)


def test_tempering_moves_counts_and_finite_choices(infer):
    text = """const n = poisson(5), k = randomInteger(20);
              observe(Gaussian(n + k, 1), 35); return {n}"""
    n, k = np.ogrid[:60, :20]
    joint = stats.poisson.pmf(n, 5) * stats.norm.pdf(35, n + k) / 20
    posterior = infer(text, "smc", 8000)
    assert_mean(posterior, "n", (joint * n).sum() / joint.sum(), 1.2, 1000)
    assert posterior.log_evidence == pytest.approx(log(joint.sum()), abs=Z * sqrt(3 * 10 / 8000))


def test_a_static_parameter_is_moved(infer):
    drifts = np.linspace(0.1, 2, 400)
    log_zs = kalman(readings(30), drifts, 1)[0]
    posterior = infer(walk(30, "uniform(0.1, 2)", "{drift}"), "smc", 4000)
    assert len(set(posterior.answer.table.columns["drift"])) > 1000
    assert_mean(posterior, "drift", special.softmax(log_zs) @ drifts, 0.2, 300)
    log_z = special.logsumexp(log_zs) - log(400)
    assert posterior.log_evidence == pytest.approx(log_z, abs=Z * sqrt(2 * 30 / 4000))


def test_rejuvenation_gives_infer_a_draw_for_each_step(infer, evaluate, monkeypatch):
    monkeypatch.delattr("ppl.inference.particles.smc.run")
    model = f"() => {{ {walk(8, result='x')} }}"
    marginal = evaluate(f"Infer({{method: 'SMC', particles: 2000, rejuvSteps: 3}}, {model})")
    _, mean, variance = kalman(readings(8), 0.5, 1)
    assert marginal.answer.count == 6000
    assert marginal.mean() == pytest.approx(mean, abs=Z * sqrt(variance / 1000))


@pytest.mark.parametrize(
    ("options", "p", "is_staged"),
    [
        ("method: 'forward', samples: 1000", 0.5, False),
        ("method: 'forward', samples: 100000", 0.5, True),
        ("method: 'rejection', samples: 100", 0.5, False),
        ("method: 'rejection', samples: 100", 0.0001, True),
        ("method: 'SMC', particles: 100", 0.5, False),
    ],
)
def test_only_large_jobs_are_staged(evaluate, options, p, is_staged):
    marginal = evaluate(f"Infer({{{options}}}, () => {{ condition(flip({p})); return flip() }})")
    assert (type(marginal.answer).__name__ == "ColumnDraws") is is_staged


def test_the_stated_error_of_log_z_is_its_spread(infer):
    runs = [infer(walk(30), "smc", 1000, seed=seed) for seed in range(30)]
    stated = np.mean([float(run.notes[0].split()[-1]) for run in runs])
    spread = np.std([run.log_evidence for run in runs])
    assert abs(log(stated / spread)) < Z / sqrt(2 * 30)


def test_auto_leaves_rejection_when_a_weight_exceeds_one(evaluate):
    posterior = evaluate("const x = uniform(0, 1); factor(x < 0.002 ? 1 : -1); return x").posterior
    assert posterior.method != "rejection"


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_auto_heeds_evidence_that_its_trial_runs_missed(evaluate, engine):
    text = "const x = uniform(0, 1); if (x < 0.0005) condition(false); return x"
    assert min(evaluate(text, samples=30_000, engine=engine).answer.values) >= 0.0005
