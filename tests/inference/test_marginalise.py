"""Finite choices summed out of a density with continuous ones, against SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from ppl import runtime
from ppl.errors import Source
from ppl.graph.evaluate import evaluate
from ppl.graph.staging import stage
from ppl.inference.exact.marginalise import Marginalised
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.translate import maker_of
from ppl.numeric.node import Unstageable

YS = np.sin(np.arange(100.0)) * 2


def summed_out(text):
    """Of a program whose one continuous choice is `mu`, without its prior; and that choice."""
    session = Session(Settings(), Host(), {"ys": YS.tolist()})
    program = runtime.load(Source("test.ppl", f"mu ~ Normal(0, 1); {text}; return mu"), session)
    function = maker_of(program.main, session)()
    model = runtime.guarded(lambda: stage(function, runtime.root_execution(session)))
    mu, *finite = model.choices
    terms = [step.log_weight for step in model.evidence]
    return Marginalised(model.graph, finite, terms), mu.variables[0]


def mixture(mu):
    return np.log([[0.7], [0.3]]) + stats.norm.logpdf(YS, [[-mu], [mu]])


def chain(mu):
    forward = np.array([1.0, 0.0])
    for y in YS:
        forward = forward @ [[0.9, 0.1], [0.4, 0.6]] * stats.norm.pdf(y, [0, mu])
    return np.log(forward.sum())


def change_point(mu):
    means = np.where(np.arange(100) < np.arange(100)[:, None], mu, 0)
    return logsumexp(stats.norm.logpdf(YS, means).sum(1)) - np.log(100)


def count_of_heads(mu):
    heads = np.arange(41)
    return logsumexp(
        stats.binom.logpmf(heads, 40, stats.norm.cdf(mu)) + stats.norm.logpdf(heads, 25)
    )


MIXTURE = "for (const y of ys) { observe(Normal([-mu, mu][discrete([7, 3])], 1), y); }"
CASES = {
    MIXTURE: lambda mu: logsumexp(mixture(mu), 0).sum(),
    """const z = repeat(100, () => flip(0.3) ? mu : -mu);
       mapIndexed((i, y) => observe(Normal(z[i], 1), y), ys)""": (
        lambda mu: logsumexp(mixture(mu), 0).sum()
    ),
    """const z = repeat(100, () => discrete([0.7, 0.3]));
       observe(Normal(map((k) => [-mu, mu][k], z), 1), ys)""": (
        lambda mu: logsumexp(mixture(mu), 0).sum()
    ),
    """let s = 0; for (const y of ys) {
       s = discrete([[0.9, 0.1], [0.4, 0.6]][s]); observe(Normal([0, mu][s], 1), y); }""": chain,
    """const t = randomInteger(100);
       mapIndexed((i, y) => observe(Normal(i < t ? mu : 0, 1), y), ys)""": change_point,
    """const n = sum(repeat(40, () => flip(Normal(0, 1).cdf(mu)) ? 1 : 0));
       observe(Normal(n, 1), 25)""": count_of_heads,
}


@pytest.mark.parametrize("text", CASES, ids=range(len(CASES)))
def test_the_density_has_no_finite_choice_left(text):
    density, mu = summed_out(text)
    points = np.array([-0.4, 1.3])
    (found,) = evaluate([density.log_density], {mu: points})
    assert found == pytest.approx([CASES[text](point) for point in points], abs=1e-9)


def test_each_draw_follows_its_own_continuous_values(monkeypatch):
    monkeypatch.setattr("ppl.inference.exact.marginalise._BATCH_CELLS", 300_000)
    density, mu = summed_out(MIXTURE + "discrete(mu > 0 ? [0, 1] : [1, 0])")
    points, count = [-0.4, 0.8], 2000
    drawn = density.draw({mu: np.tile(points, count)}, 2 * count, np.random.default_rng(1))
    *labels, unobserved = (column.reshape(count, 2) for column in drawn.values())
    for place, point in enumerate(points):
        p = np.exp(mixture(point)[1] - logsumexp(mixture(point), 0))
        shares = np.mean(labels, 1)[:, place]
        assert np.all(abs(shares - p) < 5 * np.sqrt(p * (1 - p) / count))
        assert set(unobserved[:, place]) == {float(point > 0)}


def test_choices_that_all_meet_are_refused():
    with pytest.raises(Unstageable):
        summed_out("observe(Normal(sum(map((y) => flip() ? mu * y : 0, ys)), 1), 0)")
