"""Probabilities written the obvious way keep their logarithms far into the tails."""

import numpy as np
import pytest
from scipy import special

from ppl.graph.builder import Builder
from ppl.native.compile import compile_density
from ppl.numeric import ops

# How a program writes it, and its logarithm.
FORMS = {
    "logistic": (lambda x: 1 / (1 + ops.exp(-x)), special.log_expit),
    "its complement": (lambda x: 1 - ops.sigmoid(x), lambda x: special.log_expit(-x)),
    "probit": (lambda x: 1 - ops.exp(ops.log_ndtr(x)), lambda x: special.log_ndtr(-x)),
    "ordinal": (
        lambda x: ops.sigmoid(x + 1.0) - ops.sigmoid(x),
        lambda x: np.log(np.expm1(1)) + special.log_expit(x) + special.log_expit(-x - 1),
    ),
    "softmax": (
        lambda x: ops.exp(2.0 * x) / (ops.exp(2.0 * x) + ops.exp(3.0 * x) + ops.exp(-x)),
        lambda x: special.log_softmax([2 * x, 3 * x, -x])[0],
    ),
}


@pytest.mark.parametrize("point", [-800.0, -40.0, -0.3, 2.0, 40.0, 800.0])
@pytest.mark.parametrize("name", FORMS)
def test_the_value_and_the_slope(name, point):
    written, true = FORMS[name]
    x = Builder().variable()
    value, (slope,) = compile_density(ops.log(written(x)), [x])([point])
    assert value == pytest.approx(true(point), rel=1e-9, abs=1e-12)
    assert slope == pytest.approx((true(point + 1e-4) - true(point - 1e-4)) / 2e-4, 1e-5, 1e-7)
