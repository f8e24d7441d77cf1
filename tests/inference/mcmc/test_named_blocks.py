"""Blocks that the program names, on models that single updates cannot explore."""

import numpy as np
import pytest

import ppl

# No one factor is strong enough to be found as a tie, and there are too many modes to jump between.
TIED = """
const groups = mapN((k) => {
  const bits = BITS;
  repeat(15, () => factor(bits[0] === bits[1] && bits[1] === bits[2] ? 0 : -1));
  return bits;
}, GROUPS);
return groups[0][0];
"""
NAMED = "repeat(3, () => sample(Bernoulli(0.6), {block: 'group' + k}))"
ALL_TRUE = 0.6**3 / (0.6**3 + 0.4**3)

RIDGE = """
const x = sample(Gaussian(0, 1), {block: 'ridge'}), y = sample(Gaussian(0, 1), {block: 'ridge'});
observe(Gaussian(x + 2 * y, 0.001), 1);
return x;
"""


def assert_mean(posterior, mean):
    (found,) = posterior.marginals.values()
    assert found.ess > 400
    assert abs(found.mean - mean) < 4.5 * found.mcse


def tied(bits, groups=10, **options):
    text = TIED.replace("BITS", bits).replace("GROUPS", str(groups))
    return ppl.infer(text, method="gibbs", seed=1, jobs=1, **options)


@pytest.mark.parametrize("bits", [NAMED, "sample(Bernoulli([0.6, 0.6, 0.6]), {block: `g${k}`})"])
def test_finite_choices_move_together(bits):
    assert_mean(tied(bits, samples=4000), ALL_TRUE)


def test_without_the_name_they_are_stuck():
    with pytest.warns(UserWarning, match="disagree|never moved"):
        tied("repeat(3, () => flip(0.6))", samples=4000)


def test_on_the_interpreter_a_block_is_redrawn():
    assert_mean(tied(NAMED, groups=1, engine="interpreter"), ALL_TRUE)


@pytest.mark.parametrize("method", ["gibbs", "mh"])
def test_continuous_choices_move_along_their_ridge(method):
    posterior = ppl.infer(RIDGE, method=method, samples=4000, seed=1, jobs=1)
    assert_mean(posterior, 1 / 5)
    assert posterior.marginals["value"].sd == pytest.approx(np.sqrt(4 / 5), rel=0.06)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ("repeat(20, () => sample(Bernoulli(0.5), {block: 'b'}))", "is too large"),
        ("[Bernoulli(0.5), Gaussian(0, 1)].map((d) => sample(d, {block: 'b'}))", "both finite and"),
        ("[sample(Poisson(2), {block: 'b'})]", "a count cannot be in the block"),
        ("[sample(Gaussian(0, 1), {block: 3})]", "must be a string"),
    ],
)
def test_what_cannot_be_a_block(choices, message):
    with pytest.raises(ppl.Error, match=message) as caught:
        ppl.infer(f"const xs = {choices};\nfactor(-sum(xs));\nreturn xs[0];", method="gibbs")
    assert caught.value.at.line == 1
