import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from ppl.native.kernels.chain import Chain, accepts, fill_normal, uniform


class PlainChain:
    """The kernels are plain Python too."""

    seed = 1234567


def test_the_generator_is_splitmix64():
    # The reference implementation's first outputs for this seed.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    chain = PlainChain()
    assert [uniform(chain) for _ in expected] == [((x >> 12) + 0.5) / 2**52 for x in expected]


def test_normal_draws_fill_an_odd_length():
    draws = np.full(4002, np.nan)
    fill_normal(PlainChain(), 4001, draws)
    assert np.isnan(draws[-1])
    assert stats.kstest(draws[:-1], "norm").pvalue > 1e-4


@pytest.mark.parametrize("log_ratio", [0.5, 0.0, -0.2, -1.0, -3.0])
def test_the_metropolis_test_has_the_right_rate(log_ratio):
    chain, count, p = PlainChain(), 4000, min(1, np.exp(log_ratio))
    rate = sum(accepts(chain, log_ratio) for _ in range(count)) / count
    assert abs(rate - p) <= 4.5 * np.sqrt(p * (1 - p) / count)


@pytest.mark.parametrize("log_ratio", [np.nan, np.inf, -np.inf])
def test_the_metropolis_test_refuses_what_is_not_finite(log_ratio):
    assert not accepts(PlainChain(), log_ratio)


def test_a_record_shares_its_arrays_with_the_structure():
    state = np.arange(3.0)
    chain = Chain(size=3, state=state)
    assert chain.state is state
    assert (chain.structure.state, chain.structure.size) == (state.ctypes.data, 3)


def test_a_second_run_neither_compiles_nor_needs_scipy():
    script = """
import sys, ppl
ppl.infer("let x = gaussian(0, 1); factor(x); return x", method="nuts")
print("ppl.native.subset.module" in sys.modules or "scipy" in sys.modules)
"""
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ)
    assert done.stdout.strip() == b"False", done.stderr
