"""The exact transition matrices of MH and Gibbs, found by following every random outcome."""

from collections import defaultdict
from math import exp, floor

import numpy as np
import pytest

from ppl import runtime
from ppl.errors import Source
from ppl.inference.mcmc import metropolis, trace_kernel
from ppl.inference.mcmc.chains import Plan, Runner, Sampler
from ppl.inference.mcmc.target import Target
from ppl.inference.mcmc.trace import Tracer
from ppl.interpreter.session import Host, Session, Settings
from ppl.native.kernels import sweep
from ppl.numeric.random import ScalarRandom

FARTHEST = 3  # In these models, every longer distance does what this one does.


class Forks:
    """Runs a task once for each way in which its tests of random numbers can come out."""

    def outcomes(self, task):
        found, self.waiting = defaultdict(float), [[]]
        while self.waiting:
            self.path, self.depth, self.chance = self.waiting.pop(), 0, 1.0
            outcome = task()
            found[outcome] += self.chance
        return found

    def happens(self, chance):
        if not 1e-14 < chance < 1 - 1e-14:
            return chance > 0.5
        if self.depth == len(self.path):
            self.waiting.append([*self.path, False])
            self.path.append(True)
        self.depth += 1
        self.chance *= chance if self.path[self.depth - 1] else 1 - chance
        return self.path[self.depth - 1]

    def uniform(self, *_):
        return Uniform(self, 0.0, 1.0)


class Uniform:
    """A number of which only a range is known. Each comparison narrows it."""

    def __init__(self, forks, *ends):
        self.forks, (self.low, self.high) = forks, sorted(ends)

    def __mul__(self, x):
        return Uniform(self.forks, self.low * x, self.high * x)

    def __sub__(self, x):
        return Uniform(self.forks, self.low - x, self.high - x)

    def __rsub__(self, x):
        return (self - x) * -1

    def __lt__(self, x):
        is_less = self.forks.happens((x - self.low) / (self.high - self.low))
        self.low, self.high = (
            (self.low, min(x, self.high)) if is_less else (max(x, self.low), self.high)
        )
        return is_less

    __le__ = __lt__

    def __int__(self):
        whole = floor(self.low)
        while not self < whole + 1:
            whole += 1
        return whole

    def __floordiv__(self, x):
        return float(int(self * (1 / x)))

    def __rtruediv__(self, x):
        """Only the whole part of such a quotient is ever used."""
        whole = 0
        while whole < FARTHEST and self < x / (whole + 1):
            whole += 1
        return float(whole)


def problem_for(body):
    session = Session(Settings(), Host(), {})
    model = runtime.run(Source("test.ppl", f"() => {{ {body} }}"), session)
    return runtime.problem_of(model, runtime.root_execution(session))


def matrix_of(states, step):
    rows = list(map(step, states))
    return np.array([[row.pop(state, 0.0) for state in states] for row in rows])


def converges(matrix, weights):
    """From every state: so the chain is neither biased, stuck nor periodic."""
    limit = np.linalg.matrix_power(matrix, 2**16)
    return np.allclose(limit, np.divide(weights, sum(weights)), rtol=0, atol=1e-9)


# Each returns all of its choices. With it are the weights of its results.
TRACES = {
    "length": (
        "const a = flip(0.3); factor(a ? 1 : 0); return a ? '' + flip(0.2) : 'none'",
        {"none": 0.7, "true": 0.06 * exp(1), "false": 0.24 * exp(1)},
    ),
    "support": (
        "const a = flip(), k = randomInteger(a ? 2 : 1); factor(k); return '' + a + k",
        {"false0": 2, "true0": 1, "true1": exp(1)},
    ),
    "family": (
        "const a = flip(); return '' + sample(a ? Bernoulli(0.2) : RandomInteger(2))",
        {"true": 0.2, "false": 0.8, "0": 0.5, "1": 0.5},
    ),
    "constraint": (
        "const a = flip(0.7), b = flip(0.6); condition(a == b); return a",
        {True: 0.42, False: 0.12},
    ),
    "drift": (
        "return sample(Discrete([1, 2, 1]), {driftKernel: (k) => Discrete([1, 2, 1 + 5 * k])})",
        {0: 1, 1: 2, 2: 1},
    ),
}


def matrix_of_mh(body, states):
    random, forks = ScalarRandom(1), Forks()
    kernel = trace_kernel.Kernel(Tracer(problem_for(body), random))
    kernel.reach = 0.8  # So that a change of length is sometimes too great.
    traces = {trace.value: trace for trace in (kernel.tracer.trace([]) for _ in range(200))}
    random.uniform = forks.uniform
    return matrix_of(states, lambda state: forks.outcomes(lambda: kernel.step(traces[state]).value))


@pytest.mark.parametrize("name", TRACES)
def test_mh_is_in_detailed_balance_and_converges(name):
    body, weights = TRACES[name]
    matrix, weights = matrix_of_mh(body, list(weights)), list(weights.values())
    flows = np.array(weights)[:, None] * matrix
    assert flows == pytest.approx(flows.T, abs=1e-12)
    assert converges(matrix, weights)


def test_a_dropped_dimension_correction_is_caught(monkeypatch):
    monkeypatch.setattr(metropolis, "log", lambda ratio_of_lengths: 0.0)
    body, weights = TRACES["length"]
    assert not converges(matrix_of_mh(body, list(weights)), list(weights.values()))


# The sizes of the choices, and the weight of each setting.
SWEEPS = {
    "fair coins": (
        "factor(0.1 * randomInteger(2) * randomInteger(2))",
        (2, 2),
        lambda a, b: exp(0.1 * a * b),
    ),
    "a chain": (
        "const a = discrete([1, 3]), b = discrete([1, 1 + a, 2]); factor(b * randomInteger(2) / 2)",
        (2, 3, 2),
        lambda a, b, c: [1, 3][a] * [1, 1 + a, 2][b] / (4 + a) * exp(b * c / 2),
    ),
    "a fixed sum": (
        "condition(discrete([5, 1, 2]) + randomInteger(3) == 2)",
        (3, 3),
        lambda a, b: [5, 1, 2][a] * (a + b == 2),
    ),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_of_gibbs_converges(name, monkeypatch):
    """The kernel runs here as the Python that it is compiled from."""
    body, sizes, weight = SWEEPS[name]
    problem, forks = problem_for(body), Forks()
    sampler = Sampler(Target(problem.graph(), reshape=False), problem, seed=1)
    runner = Runner(sampler, Plan(nuts=0, swept=0), np.zeros(len(sizes)))
    monkeypatch.setattr(sweep, "uniform", forks.uniform)

    def step(state):
        runner.move_to(state)
        sweep.refresh(runner.chain, runner.sweep)
        sweep.update(runner.chain, runner.sweep)
        return tuple(runner.point)

    states = [state for state in np.ndindex(sizes) if weight(*state)]
    matrix = matrix_of(states, lambda state: forks.outcomes(lambda: step(state)))
    assert converges(matrix, [weight(*state) for state in states])
