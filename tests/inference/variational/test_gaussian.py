"""`vi` against closed-form posteriors and log Z."""

from math import log, sqrt

import numpy as np
import pytest
from scipy import integrate, special, stats

from ppl.terminal.main import run_command

XS, YS = np.array([1.0, 2, 3, 4, 5]), np.array([2.1, 3.9, 6.2, 8.1, 9.7])
LINE = f"""
const a = gaussian(0, 3), b = gaussian(0, 3);
observe(Gaussian(a + b * {XS.tolist()}, 0.5), {YS.tolist()});
return {{a, b}};
"""
DESIGN = np.column_stack([XS**0, XS])
PRECISION = DESIGN.T @ DESIGN / 0.25 + np.eye(2) / 9
LINE_MEAN = np.linalg.solve(PRECISION, DESIGN.T @ YS / 0.25)


def check(posterior, name, mean, log_z):
    summary = posterior.marginals[name]
    assert not posterior.problems
    assert summary.mean == pytest.approx(mean, abs=5 * summary.mcse)
    assert posterior.log_evidence == pytest.approx(log_z, abs=5 / sqrt(summary.ess))


def test_full_rank_recovers_a_correlated_gaussian(evaluate):
    posterior = evaluate(LINE, method="vi").posterior
    log_z = stats.multivariate_normal(cov=9 * DESIGN @ DESIGN.T + 0.25 * np.eye(5)).logpdf(YS)
    check(posterior, "b", LINE_MEAN[1], log_z)
    assert posterior.log_evidence == pytest.approx(log_z, abs=0.005)  # The weights are even.
    assert f"full-rank ELBO {log_z:.3f}"[:-1] in posterior.notes[0]


def test_mean_field_has_the_elbo_that_theory_gives(evaluate):
    program = f"Infer({{method: 'vi', family: 'meanField', samples: 4000}}, () => {{{LINE}}})"
    posterior = evaluate(program).posterior
    log_z = stats.multivariate_normal(cov=9 * DESIGN @ DESIGN.T + 0.25 * np.eye(5)).logpdf(YS)
    loss = 0.5 * log(PRECISION.diagonal().prod() / np.linalg.det(PRECISION))
    assert float(posterior.notes[0].removeprefix("mean-field ELBO")) == pytest.approx(
        log_z - loss, abs=0.01
    )


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_a_bounded_choice(evaluate, engine):
    program = "const p = beta(2, 3); observe(Binomial(p, 20), 14); return {p}"
    posterior = evaluate(program, method="vi", engine=engine).posterior
    check(posterior, "p", 16 / 25, stats.betabinom(20, 2, 3).logpmf(14))


def test_finite_choices_are_summed_out(evaluate):
    program = """const mu = gaussian(0, 1), shifted = flip(0.3);
        observe(Gaussian(mu + (shifted ? 1 : 0), 1), 1.5); return {shifted}"""
    parts = np.array([0.7, 0.3]) * stats.norm([0, 1], sqrt(2)).pdf(1.5)
    posterior = evaluate(program, method="vi").posterior
    check(posterior, "shifted", parts[1] / parts.sum(), log(parts.sum()))


def test_a_count_is_fitted_by_its_guide(evaluate):
    program = "const n = poisson(4); observe(Gaussian(n, 2), 7); return {n}"
    counts = np.arange(60)
    scores = stats.poisson(4).logpmf(counts) + stats.norm(counts, 2).logpdf(7)
    posterior = evaluate(program, method="vi").posterior
    check(posterior, "n", special.softmax(scores) @ counts, special.logsumexp(scores))


def test_a_hierarchical_scale(evaluate):
    ys = [0.3, -0.8, 1.1, 0.2]
    program = f"""const tau = logNormal(-1, 0.5);
        map((y) => observe(Gaussian(gaussian(0, tau), 2), y), {ys}); return {{tau}}"""

    def joint(tau):
        likelihood = stats.norm(0, sqrt(4 + tau**2)).pdf(ys).prod()
        return stats.lognorm(0.5, scale=np.exp(-1)).pdf(tau) * likelihood

    z = integrate.quad(joint, 0, 20)[0]
    mean = integrate.quad(lambda tau: tau * joint(tau), 0, 20)[0] / z
    check(evaluate(program, method="vi").posterior, "tau", mean, log(z))


@pytest.mark.parametrize(
    "program",
    [
        "const x = gaussian(0, 5); observe(Gaussian(x * x, 1), 36); return x",
        "const x = gaussian(0, 1); condition(x > 6); return x",
        """const x = gaussian(0, 3), y = gaussian(0, 3);
           observe(Gaussian(x * x + y * y, 0.3), 9); return x""",
    ],
)
def test_a_bad_fit_exits_with_status_3(program, tmp_path, capsys):
    file = tmp_path / "model.ppl"
    file.write_text(program)
    assert run_command(["run", str(file), "--method", "vi", "--seed", "1"]) == 3
    assert "UNRELIABLE" in "".join(capsys.readouterr())
