"""Every engine and every sampler gives the same answer on generated programs, errors included."""

import math

import numpy as np
import pytest
from generated import PRIORS, ROUNDS, Writer, on_problem, seeds, showing
from scipy import stats

from ppl.errors import Error
from ppl.graph.evaluate import evaluate
from ppl.inference.exact import enumeration, graph
from ppl.inference.handler import Handler, Impossible
from ppl.inference.mcmc.target import Target
from ppl.inference.methods import solve as solve_as_asked
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.walk import Walker
from ppl.native.compile import compile_density
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Factored, Outcomes
from ppl.posterior.leaves import leaf_columns


def solve(text, engine):
    def task(problem):
        if engine == "interpreter":
            return enumeration.run(problem)
        return graph.run(problem, staged) if (staged := problem.graph()) else None

    return on_problem(text, task, method="enumerate", engine=engine)


def probabilities(outcomes):
    return {outcome_key(value): math.exp(score) for value, score in outcomes.pairs}


def agrees(text):
    """Whether it was staged; if so the answers must be the same."""
    found = solve(text, "auto")
    if found is None:
        return False
    expected = solve(text, "interpreter")
    if isinstance(expected, Error) or isinstance(found, Error):
        # Where several errors can be reached, each engine may meet a different one first.
        assert isinstance(expected, Error), found
        assert isinstance(found, Error), expected
        assert ("is impossible" in found.message) == ("is impossible" in expected.message)
        return True
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)
    listed, answer = expected.answer, found.answer
    assert probabilities(answer.listed()) == pytest.approx(probabilities(listed), abs=1e-9)
    if isinstance(answer, Factored):
        columns = leaf_columns(listed.values)
        assert answer.marginals.keys() == columns.keys()
        for name, column in columns.items():
            marginal = probabilities(Outcomes.tally(column, map(math.exp, listed.log_probs)))
            assert probabilities(answer.marginals[name]) == pytest.approx(marginal, abs=1e-9)
    return True


@pytest.mark.parametrize("few", [256, 0], ids=["listed", "factored"])
def test_the_graph_agrees_with_the_interpreter(few, monkeypatch):
    monkeypatch.setattr("ppl.inference.exact.answer._FEW", few)
    if not few:  # The forms for large programs, too.
        monkeypatch.setattr("ppl.graph.sparse._FEW_LENGTHS", 1)
        monkeypatch.setattr("ppl.graph.texts._MOST_LISTED", 1)
    staged = 0
    for seed in seeds(60, few):
        with showing(seed, text := Writer(seed).program()):
            staged += agrees(text)
    assert staged >= 0.8 * len(seeds(60))


def test_passing_continuations_agrees_with_replaying(monkeypatch):
    def answer(text, threshold):
        monkeypatch.setattr(enumeration, "WORTH_PASSING", threshold)
        found = solve(text, "interpreter")
        if isinstance(found, Error):
            return found.message, found.at.start
        return [(outcome_key(x), score) for x, score in found.answer.pairs], found.log_evidence

    for seed in seeds(60, 500):
        with showing(seed, text := Writer(seed).program()):
            assert answer(text, 0) == answer(text, math.inf)


def test_the_walk_agrees_with_translated_code():
    def execute(problem, seed, is_walked):
        handler = Handler(problem, ScalarRandom(seed))
        try:
            value = (
                Walker(handler).start(problem.model, 0) if is_walked else problem.model(handler, 0)
            )
        except Impossible:
            return handler.factors
        return outcome_key(value), handler.log_weight

    for seed in seeds(30):
        with showing(seed, text := PRIORS + Writer(seed, reals=True, drawn_reals=True).program()):
            walked, translated = (
                on_problem(text, lambda problem, how=(seed, way): execute(problem, *how))
                for way in (True, False)
            )
            if isinstance(walked, Error):
                assert (walked.message, walked.at.start) == (
                    translated.message,
                    translated.at.start,
                )
            else:
                assert walked == translated


def density_of(problem):
    """The log density of (a, b, log s), with every other choice summed out: in NumPy and native."""
    target = problem.graph() and Target(problem.graph(), reshape=True)
    if not target or len(target.inputs) != 3:
        return None
    inputs, term = [part.coordinates[0] for part in target.freed], target.log_density

    def in_numpy(points):
        (values,) = evaluate([term], dict(zip(inputs, np.transpose(points), strict=True)))
        return np.broadcast_to(values, len(points))

    return in_numpy, compile_density(term, inputs)


def test_densities_and_gradients_agree(monkeypatch):
    monkeypatch.setattr("ppl.graph.nested._MOST_KINDS", 20)
    compared = 0
    for seed in seeds(20):
        text = Writer(seed, reals=True, errors=False).program()
        point = np.random.default_rng(seed).normal(size=3)
        a, b, log_s = point.tolist()
        with showing(seed, text):
            if not (densities := on_problem(PRIORS + text, density_of)):
                continue
            exact = solve(f"const a = {a}, b = {b}, s = Math.exp({log_s});{text}", "interpreter")
            in_numpy, native = densities
            value, gradient = native(point)
            if isinstance(exact, Error):
                assert not value > -math.inf, exact
                continue
            expected = exact.log_evidence + stats.norm.logpdf(point).sum()
            assert [in_numpy([point])[0], value] == pytest.approx([expected] * 2, rel=1e-9)
            steps = 1e-6 * np.eye(3)
            slopes = (in_numpy(point + steps) - in_numpy(point - steps)) / 2e-6
            assert gradient == pytest.approx(slopes, rel=1e-4, abs=1e-5)
            compared += 1
    assert compared >= 0.6 * len(seeds(20))


def estimate(text, method, engine, seed):
    """The mean and its standard error; None if it is refused or marked as unreliable."""
    lag = 7 if (method, engine) == ("mh", "interpreter") else None
    found = on_problem(
        text, solve_as_asked, method=method, engine=engine, seed=seed, samples=2000, lag=lag
    )
    if isinstance(found, Error):
        return None
    if found.exact:
        return found.answer.mean(), 0.0
    leaf = found.marginals["value"]
    return None if found.problems else (leaf.mean, leaf.mcse)


@pytest.mark.parametrize("reals", [False, True], ids=["discrete", "continuous"])
@pytest.mark.parametrize(
    "sampler",
    [
        *("rejection", "importance", "smc", "mcmc", "gibbs", "mh"),
        *("smc interpreter", "mh interpreter"),
    ],
)
def test_samplers_agree_with_the_reference(sampler, reals):
    """That is enumeration where it can be, or else importance sampling, on the interpreter."""
    method, engine = [*sampler.split(), "auto"][:2]
    compared = 0
    for seed in seeds(5, 5 * sum(sampler.encode())):
        text = PRIORS * reals + Writer(seed, reals, reals, errors=False).program(is_numeric=True)
        with showing(seed, text):
            expected = estimate(text, "importance" if reals else "enumerate", "interpreter", 0)
            found = expected and estimate(text, method, engine, seed)
            if found:
                assert abs(found[0] - expected[0]) <= 4.5 * math.hypot(found[1], expected[1])
                compared += 1
        if compared == ROUNDS:
            return
    pytest.fail("too few answers were reliable")
