from math import exp, log, pi, sqrt

import pytest

from ppl.errors import Error
from ppl.inference.particles import stepper
from ppl.interpreter.walk import Walker

DRAWS = 2000

CHAIN = """
const step = (t, x) => {
  observe(Bernoulli(x ? 0.9 : 0.2), t % 3 > 0);
  // effect
  return t == 4 || flip(0.1) ? x : step(t + 1, flip(x ? 0.8 : 0.3));
};
const seen = {};
const model = () => step(0, sample(Bernoulli(0.5), {guide: () => Bernoulli(0.3)}));
"""


def assert_close(marginal, mean, sd, effective):
    assert marginal.mean() == pytest.approx(mean, abs=4.5 * sd / sqrt(effective))


@pytest.mark.parametrize(
    ("options", "effect"),
    [
        ("method: 'rejection'", ""),
        ("method: 'importance'", ""),
        ("method: 'SMC'", ""),
        ("method: 'SMC', importance: 'ignoreGuide', rejuvSteps: 1", ""),
        ("method: 'SMC', rejuvSteps: 1", ""),
        ("method: 'SMC'", "_.assign(seen, {t});"),
    ],
)
def test_a_chain_of_uneven_length(evaluate, options, effect):
    exact = evaluate(CHAIN + "Infer(model)")
    draws = DRAWS // 4 if "rejection" in options else DRAWS
    text = CHAIN.replace("// effect", effect) + f"Infer({{{options}, samples: {draws}}}, model)"
    marginal = evaluate(text, engine="interpreter")
    effective = DRAWS / 4  # Less than the weights' ESS at any step.
    assert_close(marginal, exact.mean(), 0.5, effective)
    if "rejection" not in options:
        assert marginal.posterior.log_evidence == pytest.approx(
            exact.posterior.log_evidence, abs=4.5 / sqrt(effective)
        )


def test_tempering_finds_a_narrow_posterior_and_its_evidence(evaluate):
    text = "const x = gaussian(0, 10); observe(Gaussian(x, 0.01), 3); return x"
    marginal = evaluate(text, method="smc", samples=DRAWS, engine="interpreter")
    assert_close(marginal, 3, 0.01, DRAWS / 4)
    stages = 7  # Each adds a variance of about one over the number of particles.
    assert marginal.posterior.log_evidence == pytest.approx(
        -0.045 - log(10 * sqrt(2 * pi)), abs=4.5 * sqrt(2 * stages / DRAWS)
    )


def test_translating_the_calls_that_only_choose_changes_no_draw(evaluate, monkeypatch):
    text = """const kick = () => { const x = gaussian(0, 1); if (x > 2) { factor(-1) } return x };
              Infer({method: 'SMC', particles: 50, rejuvSteps: 1}, () =>
                sum(repeat(5, () => { factor(-Math.abs(kick())); return kick() })))"""
    quick = evaluate(text, engine="interpreter")
    monkeypatch.setattr(stepper, "_DrawingWalker", Walker)
    walked = evaluate(text, engine="interpreter")
    assert quick.answer.values == walked.answer.values


def test_a_collapse_of_ancestry_is_flagged(evaluate):
    text = """const first = gaussian(0, 1);
              repeat(60, () => observe(Gaussian(gaussian(0, 1), 0.3), 1));
              return first"""
    assert evaluate(text, method="smc", samples=200, engine="interpreter").posterior.problems


def test_memoised_values_survive_many_pauses(evaluate):
    text = """const x = mem((t) => uniform(0, 1));
              const xs = mapN((t) => { const v = x(t); factor(v); return v }, 150);
              return _.isEqual(xs, mapN(x, 150))"""
    assert evaluate(text, method="smc", samples=5, engine="interpreter").mean() == 1


def test_rejection_raises_a_bound_that_is_too_low(evaluate):
    text = "const x = flip(); factor(x ? 2 : 0.5); return x"
    marginal = evaluate(text, method="rejection", samples=DRAWS, engine="interpreter")
    assert_close(marginal, 1 / (1 + exp(-1.5)), 0.39, DRAWS)


def test_uneven_weights_are_flagged(evaluate):
    text = "const x = gaussian(0, 1); observe(Gaussian(x, 0.01), 3); return x"
    assert evaluate(
        text, method="importance", samples=DRAWS, engine="interpreter"
    ).posterior.problems


def test_forward_ignores_evidence(evaluate):
    text = "const x = flip(0.2); condition(x); return x"
    assert_close(
        evaluate(text, method="forward", samples=DRAWS, engine="interpreter"), 0.2, 0.4, DRAWS
    )


@pytest.mark.parametrize("method", ["rejection", "importance", "smc"])
def test_impossible_evidence(evaluate, method):
    with pytest.raises(Error, match=r"impossible|no execution") as caught:
        evaluate("condition(flip(0)); return 1", method=method, engine="interpreter")
    assert caught.value.at.text == "condition(flip(0))"
