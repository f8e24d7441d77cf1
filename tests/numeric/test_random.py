"""The primitive draws. Those of each family are tested with the family."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from ppl.numeric.random import ArrayRandom, ScalarRandom, derive_seed


def test_derived_seeds_differ_with_the_path():
    paths = [(seed, a, b) for seed in range(20) for a in range(20) for b in range(20)]
    assert len({derive_seed(*path) for path in [*paths, (0,), (0, 0), (-1,)]}) == len(paths) + 3


def test_a_seed_fixes_the_draws():
    assert ScalarRandom(5).normal() == ScalarRandom(5).normal() != ScalarRandom(-5).normal()
    assert ArrayRandom(5, 3).normal().tolist() == ArrayRandom(5, 3).normal().tolist()


@pytest.mark.parametrize(
    ("method", "arguments", "reference"),
    [
        ("poisson", [29.0], stats.poisson(29)),
        ("poisson", [31.5], stats.poisson(31.5)),
        ("poisson", [5000.0], stats.poisson(5000)),
        ("binomial", [59.0, 0.5], stats.binom(59, 0.5)),
        ("binomial", [70.0, 0.55], stats.binom(70, 0.55)),
        ("binomial", [1e6, 0.01], stats.binom(10**6, 0.01)),
        ("gamma", [1.0], stats.gamma(1)),
    ],
)
def test_draws_on_each_side_of_a_change_of_method(method, arguments, reference):
    draw, count = getattr(ScalarRandom(0), method), 40_000
    draws = np.array([draw(*arguments) for _ in range(count)])
    points = reference.ppf([0.01, 0.2, 0.5, 0.8, 0.99])
    shares = reference.cdf(points)
    errors = np.sqrt(shares * (1 - shares) / count)
    assert (abs(np.mean(draws[:, None] <= points, axis=0) - shares) < 4.5 * errors).all()


def test_each_particle_has_its_own_weights():
    sure = np.array([1.0, 0.0, 0.0])
    assert ArrayRandom(0, 3).categorical([sure, 0.0, 1.0 - sure]).tolist() == [0, 2, 2]


def test_scalar_draws_need_no_numpy():
    script = """
import sys
from ppl.distributions.index import NAMES, family_named
from ppl.numeric.random import ScalarRandom
families = {name: family_named(name).constructor() for name in NAMES}
half = families["Truncated"](families["StudentT"](3.0, 0.0, 1.0), 0.0, float("inf"))
for dist in (half, families["Poisson"](1e6), families["Dirichlet"]([1.0, 2.0])):
    dist.score(dist.draw(ScalarRandom(0)))
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
