from collections import Counter
from itertools import combinations
from math import exp, sqrt

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.inference.mcmc.trace import Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.interpreter.session import Host, Session, Settings
from ppl.numeric.random import ScalarRandom

# Each returns all of its choices, so that a result is a state of the chain.
TINY = {
    "length": "const n = randomInteger(3); factor(n); return '' + n + repeat(n, () => flip(0.3))",
    "support": """const wide = flip(), k = randomInteger(wide ? 3 : 1);
                  factor(k / 2); return '' + wide + k""",
    "family": "const a = flip(); return '' + a + sample(a ? Bernoulli(0.2) : Binomial(0.6, 2))",
    "constraint": "const a = flip(0.7), b = flip(); condition(a == b); return '' + a + b",
    "weights": """const a = flip(), b = categorical(a ? [1, 3, 0] : [0, 1, 1], ['x', 'y', 'z']);
                  return a + b""",
    "drift": "return sample(Binomial(0.5, 2), {driftKernel: (k) => Discrete([1, 2, 1 + 5 * k])})",
}


def kernel_for(body):
    session = Session(Settings(engine="interpreter"), Host(), {})
    model = runtime.run(Source("test.ppl", f"() => {{ {body} }}"), session)
    problem = runtime.problem_of(model, runtime.root_execution(session))
    kernel = Kernel(Tracer(problem, ScalarRandom(1)))
    kernel.reach, kernel.wide_share = 0.8, 0.3  # So that every kind of move is common.
    return kernel


@pytest.mark.parametrize("name", TINY)
def test_the_transition_matrix_is_in_detailed_balance(evaluate, name):
    exact = {v: exp(s) for v, s in evaluate(TINY[name], engine="interpreter").outcomes()}
    kernel, steps = kernel_for(TINY[name]), 4000
    states = {trace.value: trace for trace in (kernel.tracer.trace([]) for _ in range(500))}
    moves = {a: Counter(kernel.step(states[a]).value for _ in range(steps)) for a in exact}
    for a, b in combinations(exact, 2):
        there, back = exact[a] * moves[a][b], exact[b] * moves[b][a]
        assert abs(there - back) <= 4.5 * sqrt((exact[a] + exact[b]) * max(there, back)), (a, b)
    assert all(len(reached) > 1 and set(reached) <= set(exact) for reached in moves.values())


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("const x = gaussian(0, 1); condition(x > 6); return x", 6.158483),
        ("const x = sample(Flat()); observe(Gaussian(x, 2), 30); return x", 30),
        ("const r = gamma(3, 4); observe(Poisson(r), [4, 5]); return r", 12 / 2.25),
        (
            "const p = dirichlet([1, 1, 1]); observe(Discrete(p), [0, 0]); return p[0]",
            0.6,
        ),
        ("const p = beta(1, 1); repeat(25, () => condition(flip(p / 4))); return p > 0", 1),
        ("const k = poisson(4); observe(Gaussian(k, 1), 30); return k", 28.035682),
        ("const xs = [{}, {}], x = uniformDraw(xs); flip(); return x == xs[0]", 0.5),
        ("const xs = gaussian([0, 0], 1); observe(Gaussian(sum(xs), 1), 3); return xs[0]", 1),
        ("const x = flip(); factor(x && forward(flip) ? -Infinity : 0); return x", 1 / 3),
    ],
)
def test_chains_reach_the_posterior(evaluate, text, mean):
    marginal = evaluate(text, method="mh", engine="interpreter", samples=3000, lag=3)
    error = marginal.answer.table.mixing["value"].mcse
    assert marginal.mean() == pytest.approx(mean, abs=4.5 * error if error == error else 0)


def test_evidence_that_never_holds_is_named(evaluate):
    with pytest.raises(Error, match="impossible") as caught:
        evaluate(
            "const x = flip(); condition(x); condition(!x); return x",
            method="mh",
            engine="interpreter",
        )
    assert caught.value.at.text == "condition(!x)"
