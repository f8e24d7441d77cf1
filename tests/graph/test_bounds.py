"""A test is settled only if it comes out that way wherever it is evaluated."""

import random
from math import inf

import numpy as np

from ppl.graph.bounds import Range, fold
from ppl.graph.builder import Builder
from ppl.graph.evaluate import evaluate
from ppl.numeric import ops


def test_the_usual_checks_are_settled():
    graph = Builder()
    x, y, row = graph.variable(), graph.variable(), graph.row(3)
    mean = x + y * graph.lookup([-1, 0, 2], [row])
    chance = 1 / (1 + ops.exp(-mean))
    tests = [
        ops.sqrt(ops.exp(x) + y * y) > 0,
        2 + ops.exp(x) > 2,
        abs(mean) < inf,
        (chance > 0) & (chance < 1),
        graph.total(ops.negation(chance <= 1), row) < 1,
    ]
    assert fold(tests) == [1] * len(tests)
    assert fold([x > 0], {x: Range(0.0, 1.0)}) == [1]


def test_what_may_go_either_way_is_left():
    graph = Builder()
    x, k = graph.variable(), graph.variable(3)
    tests = [x * x > 0, ops.sqrt(x) >= 0, ops.exp(x) * k > 0, 1 / k < inf, ops.is_nan(ops.log(x))]
    assert fold(tests) == tests


def test_random_expressions_keep_their_truth():
    pick = random.Random(0).choice
    unary = [ops.exp, ops.log, ops.sqrt, ops.sigmoid, ops.negate, ops.absolute, ops.floor, ops.sin]
    binary = [ops.add, ops.subtract, ops.multiply, ops.divide, ops.power, ops.maximum, ops.minimum]
    graph = Builder()
    x, k = graph.variable(), graph.variable(3)

    def expression(depth):
        if depth == 0:
            return pick([x, x, k, k, 0.0, 1.0, -1.0, 0.5, inf])
        if pick([True, False]):
            return pick(unary)(expression(depth - 1))
        return pick([*binary, ops.logaddexp])(expression(depth - 1), expression(pick(range(depth))))

    comparisons = [ops.less, ops.less_equal, ops.equal, lambda a, b: ops.is_nan(a)]
    tests = [pick(comparisons)(expression(2), pick([0.0, 1.0, inf])) for _ in range(5000)]
    folded = fold(tests)
    assert sum(new is not old for new, old in zip(folded, tests, strict=True)) > 500
    grid = {x: np.array([[-1.5], [-1], [0], [0.5], [1]]), k: np.arange(3.0)}
    assert np.array_equal(evaluate(folded, grid), evaluate(tests, grid))
