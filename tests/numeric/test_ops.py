"""Floats and arrays agree with each other, with SciPy and with JavaScript."""

import subprocess
import sys
from itertools import product
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from ppl.numeric import ops
from ppl.numeric.operations import OPERATIONS

EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -3.0,
    2.5,
    -2.5,
    800.0,
    -800.0,
    1e300,
    inf,
    -inf,
    nan,
]
ORDINARY = np.concatenate([np.linspace(-45.3, 45.3, 182), np.geomspace(1e-12, 1e12, 49)])


def arity(name):
    if name in ("where", "add_all", "logsumexp"):
        return 3
    if name in ("less", "less_equal", "equal", "both", "either"):
        return 2
    return len(OPERATIONS[name].partials) or 1


@pytest.mark.parametrize("name", OPERATIONS)
def test_floats_and_arrays_agree_at_the_edges(name):
    cases = list(product(EDGES, repeat=arity(name)))
    singly = [OPERATIONS[name].on_any(case) for case in cases]
    assert {type(result) for result in singly} == {bool if OPERATIONS[name].truth else float}
    together = OPERATIONS[name].on_any(np.array(cases).T)
    assert_allclose(np.array(singly, float), np.array(together, float), rtol=1e-14)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ops.sigmoid, special.expit),
        (ops.softplus, lambda x: np.logaddexp(0, x)),
        (ops.lgamma, special.gammaln),
        (ops.digamma, special.digamma),
        (ops.log_ndtr, special.log_ndtr),
        (lambda x: ops.logaddexp(x, 3.0), lambda x: np.logaddexp(x, 3.0)),
        (lambda x: ops.xlogy(0.0, x), lambda x: special.xlogy(0.0, x)),
    ],
)
def test_special_functions_match_scipy(ours, theirs):
    assert_allclose([ours(x) for x in ORDINARY.tolist()], theirs(ORDINARY), rtol=1e-12, atol=1e-300)
    assert_allclose(ours(ORDINARY), theirs(ORDINARY), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("divide", (1.0, -0.0), -inf),
        ("divide", (0.0, 0.0), nan),
        ("remainder", (-7.0, 3.0), -1.0),
        ("remainder", (1.0, 0.0), nan),
        ("power", (1.0, inf), nan),
        ("power", (nan, 0.0), 1.0),
        ("power", (-8.0, 1 / 3), nan),
        ("power", (-0.0, -3.0), -inf),
        ("round", (-2.5,), -2.0),
        ("round", (-0.2,), -0.0),
        ("round", (0.49999999999999994,), 0.0),
        ("ceil", (-0.5,), -0.0),
        ("maximum", (1.0, nan), nan),
        ("add", (True, 2), 3.0),
    ],
)
def test_results_are_javascripts(name, operands, expected):
    assert repr(getattr(ops, name)(*operands)) == repr(expected)


def test_select_broadcasts_and_stays_in_range():
    options = [np.array([1.0, 2.0, 3.0, 4.0]), 10.0]
    assert ops.select(np.array([0, 1, nan, 7]), options).tolist() == [1, 10, 3, 10]


def test_floats_need_no_numpy():
    code = "import sys; from ppl.numeric import ops; ops.log_ndtr(ops.log(0)); print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", code], text=True)
