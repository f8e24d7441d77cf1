"""The forms of an answer, their leaves' names, and their summaries."""

import math

import numpy as np
import pytest
from scipy import stats

from ppl.distributions.tensor import Tensor
from ppl.errors import Error
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.columns import Coded, ColumnDraws
from ppl.posterior.leaves import leaf_columns, leaves
from ppl.posterior.marginal import Marginal
from ppl.posterior.posterior import Posterior
from ppl.posterior.summary import joint_of, summarise


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (1.0, ["value"]),
        ([True, [1.0, "a"]], ["[0]", "[1][0]", "[1][1]"]),
        ({"skills": {"ann": 1.0}, "theta": [1.0], "none": []}, ["skills.ann", "theta[0]"]),
        ({"v": Tensor((2, 1), [1.0, 2.0])}, ["v[0]", "v[1]"]),
        (Tensor((1, 2), [1.0, 2.0]), ["[0][0]", "[0][1]"]),
        ({"sepal.length": 1.0}, ["sepal.length"]),
        ({"a.b": 1.0, "a": {"b": 2.0}}, ["['a.b']", "a.b"]),
    ],
)
def test_names(value, names):
    assert [name for name, _ in leaves(value)] == names
    assert list(leaf_columns([value, value])) == names


def test_support_is_in_order_of_discovery_after_the_indices():
    outcomes = Outcomes.tally(["b", 2.0, -1.0, True, 1.0, "never", "b"], [1, 1, 1, 1, 1, 0, 1])
    assert [repr(value) for value, _ in outcomes.pairs] == ["1.0", "2.0", "'b'", "-1.0", "True"]
    assert outcomes.score("b") == pytest.approx(math.log(1 / 3))
    assert outcomes.score("never") == -math.inf


def test_repeats_and_weights_count():
    draws = Draws([1.0, 2.0, 9.0], repeats=[3, 1, 2], log_weights=[0, math.log(2), -math.inf])
    assert draws.mean() == pytest.approx(7 / 5)
    assert draws.score(2.0) == pytest.approx(math.log(2 / 5))
    assert dict(summarise(draws)["value"].support) == pytest.approx({1.0: 0.6, 2.0: 0.4})
    random = ScalarRandom(0)
    share = sum(draws.draw(random) == 1 for _ in range(10_000)) / 10_000
    assert share == pytest.approx(0.6, abs=5 * math.sqrt(0.24 / 10_000))


def test_samples_have_values_and_scores():
    draws = Draws(["a", "b"], repeats=[2, 1], scores=lambda: [-1, -2])
    samples = Marginal(Posterior("mh", draws)).member("samples")
    assert [(each["value"], each["score"]) for each in samples] == [("a", -1), ("a", -1), ("b", -2)]


def test_a_leaf_that_some_results_lack():
    second = summarise(Outcomes.tally([[1.0], [1.0, 4.0], [1.0, 6.0]], [2, 1, 1]))["[1]"]
    assert dict(second.support) == pytest.approx({4.0: 0.25, 6.0: 0.25, None: 0.5})
    assert (second.mean, second.sd, second.present) == pytest.approx((5, 1, 0.5))


def test_weighted_draws_estimate_their_target():
    xs = np.random.default_rng(0).normal(0, 2, 50_000)
    log_weights = stats.norm.logpdf(xs, 1) - stats.norm.logpdf(xs, 0, 2)
    draws = ColumnDraws({"value": xs}, len(xs), xs.tolist, log_weights=log_weights)
    summary = summarise(draws)["value"]
    assert summary.support is None and summary.rhat is None
    assert summary.mean == pytest.approx(draws.mean())
    assert summary.mean == pytest.approx(1, abs=5 * summary.mcse)
    assert summary.mcse == pytest.approx(1 / math.sqrt(summary.ess), rel=0.3)
    assert summary.quantiles[0.95] == pytest.approx(stats.norm.ppf(0.95, 1), abs=15 * summary.mcse)
    edges, probs = summary.ranked.histogram(4, (-1, 3))
    assert probs == pytest.approx(np.diff(stats.norm.cdf(edges, 1)), abs=3 * summary.mcse)


def test_columns_and_values_give_the_same_summaries():
    random = np.random.default_rng(0)
    flags, codes, words = random.random(1001) < 0.3, random.integers(3, size=1001), ["a", "b", "a"]
    values = [
        {"flag": bool(flag), "word": words[code], "one": 1.0}
        for flag, code in zip(flags, codes, strict=True)
    ]
    columns = {"flag": flags, "word": Coded(codes, words), "one": np.ones(1001)}
    by_column = Posterior("mh", ColumnDraws(columns, 1001, lambda: values, chains=[501, 500]))
    by_value = Posterior("mh", Draws(values, chains=[501, 500]))
    for posterior in (by_column, by_value):
        flag, word, one = posterior.marginals.values()
        assert flag.mean == pytest.approx(flags.mean())
        assert dict(word.support)["b"] == pytest.approx((codes == 1).mean())
        assert word.mean is None and word.rhat < 1.02
        assert (one.mean, one.sd, one.mcse, one.ess, one.rhat) == (1, 0, None, None, None)
        joint = {(row["flag"], row["word"]): prob for row, prob in joint_of(posterior)}
        assert len(joint) == 4
        assert joint[True, "b"] == pytest.approx((flags & (codes == 1)).mean())
        assert joint_of(posterior, limit=3) is None


def test_extreme_numbers_do_not_overflow():
    xs = np.linspace(-1e300, 1e300, 2001)
    assert summarise(Draws(xs.tolist()))["value"].sd == pytest.approx((xs / 1e300).std() * 1e300)


def test_a_rare_continuous_leaf_has_no_support():
    values = [[]] * 1000 + [[0.1], [0.2], [0.6]]
    rare = summarise(Draws(values))["[0]"]
    assert (rare.support, rare.mean, rare.present) == pytest.approx((None, 0.3, 3 / 1003))


def test_a_result_that_contains_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(Error, match="contains itself"):
        summarise(Draws([value]))
