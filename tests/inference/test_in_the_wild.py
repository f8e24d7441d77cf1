"""Habits of published WebPPL programs: their answers, and that they take no needless work."""

from io import StringIO
from math import exp, log, sqrt

import pytest

from ppl.errors import Error
from ppl.graph import staging
from ppl.inference.exact import survey
from ppl.interpreter.walk import Walker
from ppl.posterior.chart import Sheet
from ppl.terminal.charts import draw


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ("var a = [1, 2]; [Object.defineProperty(_.clone(a), 1, {value: 5}), a]", [[1, 5], [1, 2]]),
        ("[Math.sum([1, 2]), Math.sum(1, 2, true), Math.sum()]", [3, 4, 0]),
        ("1 <!-- a comment\n+ 2", 3),
        ("[(255).toString(16), (-255).toString(16), (0.5).toString(16)]", ["ff", "-ff", "0.8"]),
        ("map2((a, b) => a == b, [1, 1, NaN, 'a'], [true, '1', NaN, 'b'])", [1, 1, 0, 0]),
        ("map2((a, b) => a === b, [1, true, NaN, 'a'], [true, true, NaN, 'a'])", [0, 1, 0, 1]),
        ("var f = s => { util.seedRNG(s); uniform(0, 1) }; [f(1) == f(1), f(1) == f(2)]", [1, 0]),
    ],
)
def test_what_javascript_gives(evaluate, program, answer):
    assert evaluate(program) == answer


@pytest.mark.parametrize(
    "program",
    [
        "Infer(() => util.seedRNG(1))",
        "Dirichlet(Vector([1, 0]))",
        "Discrete(Vector([1, -1]))",
        "Discrete(ones([2, 2]))",
        "DiagCovGaussian(Vector([0, NaN]), ones([2, 1]))",
    ],
)
def test_refusals(evaluate, program):
    with pytest.raises(Error):
        evaluate(program)


def test_a_scripts_random_functions_are_not_walked(evaluate, monkeypatch):
    entered, enter = [], Walker.enter
    monkeypatch.setattr(Walker, "enter", lambda *given: entered.append(1) or enter(*given))
    assert evaluate("sum(repeat(500, () => flip(1)))") == 500
    assert len(entered) < 50


def test_mcmc_on_a_small_finite_model_draws_independently(evaluate):
    model = "() => { var a = flip(0.2), b = flip(); factor(a == b ? 1 : 0); return a && b }"
    found = evaluate(f"Infer({{method: 'MCMC', samples: 4000}}, {model})")
    p = 0.1 * exp(1) / (0.5 * exp(1) + 0.5)
    assert found.posterior.notes == ["independent draws"]
    assert abs(found.mean() - p) < 4 * sqrt(p * (1 - p) / 4000)
    scores = sorted({round(each["score"], 9) for each in found.member("samples")})
    assert scores == pytest.approx(sorted(log(p) + k for p in (0.1, 0.4) for k in (0, 1)))


def test_a_small_job_that_asks_for_hmc_gets_gradients(evaluate):
    found = evaluate("""Infer({method: 'MCMC', kernel: 'HMC', samples: 1000}, () => {
        var a = gaussian(0, 10), b = gaussian(0, 10)
        observe(Gaussian(a + b, 0.1), 4)
        return a
    })""")
    summary = found.posterior.marginals["value"]
    assert summary.ess > 200
    assert abs(summary.mean - 4 * 100 / 200.01) < 4 * summary.mcse


def test_a_model_that_prints_keeps_its_chain(printed):
    lines = printed("Infer({method: 'MCMC', samples: 10}, () => print(flip() + flip(0)))")
    assert len(lines) > 2


def test_staging_gives_way_where_it_would_repeat_every_nested_call(evaluate, monkeypatch):
    staged, stage = [], staging.stage
    monkeypatch.setattr(staging, "stage", lambda *given: staged.append(stage(*given)))
    monkeypatch.setattr(survey, "WORTH_A_GRAPH", 1000)
    mean = evaluate("""expectation(Infer(() => {
        var a = randomInteger(10), b = randomInteger(10), c = randomInteger(10)
        return expectation(Infer(() => a + b + c + flip()))
    }))""")
    assert mean == pytest.approx(14)
    assert not staged


def test_labels_are_folded_and_numbers_kept_whole():
    lines = draw([Sheet(["value", "prob"], [["word " * 40, "0.1234"]], 1, [1.0])], StringIO())
    assert max(map(len, lines.splitlines())) <= 80
    assert lines.count("word") == 40 and "0.1234" in lines
