"""Each operation's native form, on single numbers and on vectors, against its scalar form."""

import ctypes
from itertools import product
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppl.graph.builder import Builder
from ppl.native import jit
from ppl.native.instructions import Writer
from ppl.numeric.operations import OPERATIONS

EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    2.0,
    -3.0,
    7.3,
    800.0,
    -800.0,
    1e300,
    5e-324,
    inf,
    -inf,
    nan,
]


def natively(name, operands, width):
    """The operation on columns whose length is a multiple of `width`."""
    graph, writer = Builder(), Writer(width, ())
    variables = [graph.variable() for _ in operands]
    for place, variable in enumerate(variables):
        writer.numbers[variable] = writer.load(
            writer.real, writer.at("double", "%p", place * width)
        )
    writer.store(writer.real, writer.number(graph.apply(name, *variables)), "%p")
    lines = [
        *sorted(writer.declarations),
        "define void @f(ptr %p) {\nentry:",
        *writer.lines,
        "ret void }",
    ]
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        jit.load(jit.object_code("\n".join(lines)), "f")
    )
    turns = np.array(operands).reshape(len(operands), -1, width).transpose(1, 0, 2).copy()
    for turn in turns:
        function(turn.ctypes.data)
    return turns[:, 0].ravel()


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("name", OPERATIONS)
def test_edges(name, width):
    arity = len(OPERATIONS[name].partials) or 1
    if name in ("less", "less_equal", "equal", "both", "either", "logsumexp"):
        arity = 2
    cases = list(product(EDGES, repeat=3 if name in ("where", "add_all") else arity))
    expected = [float(OPERATIONS[name].on_floats(*case)) for case in cases]
    near_roots = 1e-14 if name == "lgamma" else 0
    assert_allclose(natively(name, np.array(cases).T, width), expected, 1e-14, near_roots)


WIDE = np.concatenate([np.geomspace(5e-324, 1e308, 4000), np.linspace(0.5, 2, 4000)])
SIGNED = np.concatenate([np.linspace(-750, 709.7, 4000), np.linspace(-2, 2, 4000)])


@pytest.mark.parametrize(
    ("name", "points", "ulps"),
    [
        ("exp", SIGNED, 2),
        ("expm1", SIGNED, 4),
        ("log", WIDE, 2),
        ("log1p", np.concatenate([WIDE, -WIDE[WIDE < 1][-4000:]]), 2),
        ("softplus", SIGNED, 4),
        ("sigmoid", SIGNED, 4),
    ],
)
def test_vector_forms_are_within_a_few_ulp(name, points, ulps):
    points = points[: len(points) // 8 * 8]
    expected = np.array([OPERATIONS[name].on_floats(x) for x in points.tolist()])
    errors = abs(natively(name, [points], 8) - expected) / np.spacing(abs(expected))
    assert errors.max() <= ulps


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_gamma_functions(name):
    points = np.concatenate([np.geomspace(1e-300, 1e300, 400), np.linspace(-20.03, 30, 800)])
    expected = [OPERATIONS[name].on_floats(x) for x in points.tolist()]
    assert_allclose(natively(name, [points], 8), expected, rtol=1e-12, atol=2e-14)
