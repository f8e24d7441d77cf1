"""On generated programs the machine gives the interpreter's answers, and from a seed its draws."""

import math
import re

import pytest
from generated import PRIORS, ROUNDS, Writer, on_problem, seeds, showing

from ppl.errors import Error
from ppl.inference.exact import enumeration
from ppl.inference.exact.agenda import STRATEGIES
from ppl.inference.machine import finishing, particles
from ppl.inference.machine.gate import Declined
from ppl.inference.machine.sampling import Sampler
from ppl.inference.mcmc.trace_chains import Chain
from ppl.inference.methods import solve
from ppl.inference.particles.independent import Stream
from ppl.inference.particles.population import Population
from ppl.inference.particles.sprinter import Sprinter
from ppl.interpreter.convert import show


def agrees(text, on_machine, on_interpreter):
    """Whether the machine took the job. Each task gives a list of numbers, or of their lists."""
    try:
        found = on_problem(text, on_machine)
    except Declined:
        return False
    expected = on_problem(text, on_interpreter, engine="interpreter")
    assert isinstance(found, Error) == isinstance(expected, Error)
    for ours, theirs in [] if isinstance(found, Error) else zip(found, expected, strict=True):
        assert ours == (theirs if type(ours) is str else pytest.approx(theirs, rel=1e-8, abs=1e-10))
    return not isinstance(found, Error)


@pytest.mark.parametrize(
    "options",
    [{}, {"maxExecutions": 7}, *({"maxExecutions": 9, "strategy": name} for name in STRATEGIES)],
    ids=str,
)
def test_enumeration(options):
    def ordered(problem):
        problem.request = problem.request._replace(method="enumerate", options=options)
        return problem

    def listed(posterior):
        values, scores = zip(*posterior.answer.pairs, strict=True)
        return [show(list(values), 10**6), scores, posterior.log_evidence, posterior.exact]

    def on_machine(problem):
        return listed(finishing.enumerate_model(ordered(problem), 1e7, 0))

    taken = 0
    for seed in seeds(40, len(str(options))):
        with showing(seed, text := Writer(seed).program()):
            taken += agrees(
                text, on_machine, lambda problem: listed(enumeration.run(ordered(problem)))
            )
    assert taken > 0.6 * len(seeds(40))


def weighed(problem, is_native):
    stream = Stream(problem, 0)
    if is_native:
        return stream.on_machine(Sampler(problem, 1e7), 100, -math.inf)[:2]
    return stream([100], -math.inf)[:2]


def chained(problem, is_native):
    chain = Chain(problem, 0)
    if is_native:
        chain = Sampler(problem, 1e7).chain(0, chain.trace, chain.kernel.random)
    chain([100], 1, True)
    stretch = chain([100], 2, False)
    columns = stretch.values, stretch.scores, stretch.log_weights
    each = [[x for x, n in zip(c, stretch.repeats, strict=True) for _ in range(n)] for c in columns]
    return [*each, stretch.accepted]


def filtered(problem, is_native):
    population = Population(problem, 250)
    sampler, random = Sampler(problem, 1e7), population.random
    population.sprint(
        particles.Sprinter(sampler, random) if is_native else Sprinter(problem, random)
    )
    if not population.narrowest:
        return [0]
    return [population.draws().values, population.total_log_evidence()]


@pytest.mark.parametrize("sampler", [weighed, chained, filtered])
@pytest.mark.parametrize("reals", [False, True], ids=["discrete", "continuous"])
def test_a_seed_gives_the_same_draws(sampler, reals):
    taken = 0
    for seed in seeds(25):
        writer = Writer(seed, reals, reals, errors=False)
        text = PRIORS * reals + writer.program(is_numeric=True)
        # A chain on the machine knows a memoised choice by its key, so it keeps more of them.
        memoises = re.search(
            r"coin|die|peek|level|biased", text.removeprefix(PRIORS)[len(writer.opening) :]
        )
        with showing(seed, text):
            if not (memoises and sampler is chained):
                taken += agrees(text, lambda p: sampler(p, True), lambda p: sampler(p, False))
    assert taken > 0.25 * len(seeds(25))


def test_chains_with_memoised_choices_agree_with_enumeration(monkeypatch):
    monkeypatch.setattr("ppl.inference.methods._graph_allowance", lambda problem: 0)
    compared = 0
    for seed in seeds(40, 100):
        writer = Writer(seed, errors=False)
        text = writer.program(is_numeric=True)
        if re.search(r"coin|die|peek", text[len(writer.opening) :]) and compared < 6 * ROUNDS:
            with showing(seed, text):
                exact = on_problem(text, solve, method="enumerate", engine="interpreter")
                if not isinstance(exact, Error):
                    found = on_problem(text, solve, method="mh", samples=8000, lag=9, seed=seed)
                    leaf, compared = found.marginals["value"], compared + (not found.problems)
                    assert (
                        found.problems
                        or abs(leaf.mean - exact.answer.mean()) <= 4.5 * leaf.mcse + 1e-9
                    )
    assert compared == 6 * ROUNDS
