"""Staging rules for the built-ins whose plain application would make a huge table, or none."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import inf
from typing import Any

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.graph import sparse, texts
from ppl.graph.builder import column
from ppl.graph.calling import RULES, Spread, call, require_known_outcomes
from ppl.graph.contents import KNOWN, forced
from ppl.graph.lifting import across
from ppl.graph.merging import is_container, is_number
from ppl.graph.model import Finite
from ppl.graph.operating import fold, is_numeric, operate, truth
from ppl.graph.path import Path
from ppl.graph.rows import LEAST_ROWS, Mapped, OddRows, length_of, over_rows
from ppl.interpreter.builtins import Builtin, lookup
from ppl.interpreter.convert import to_string
from ppl.interpreter.execution import QUERY
from ppl.interpreter.values import MISSING_TYPES, Value, has_gaps, is_array, is_function, own_keys
from ppl.numeric import ops
from ppl.numeric.node import Node, Unstageable
from ppl.posterior.marginal import Marginal


def rule(*names: str) -> Callable[[Callable[..., Value]], None]:
    return lambda function: RULES.update(dict.fromkeys(names, function))


@rule("observe")
def _observe(path: Path, builtin: Builtin, distribution: Value, *rest: Value) -> Value:
    """Observing a long array, as a loop over data."""
    if rest and type(value := rest[0]) is Finite and value.index.row is not None:
        is_gap = path.workspace.holds(
            value.index, [type(x) in MISSING_TYPES for x in value.outcomes]
        )
        if (
            gaps := column(path.graph.apply("both", path.guard, is_gap))
        ) is not None and gaps.any():
            raise OddRows("a loop over data has observations that are missing", gaps)
    if len(rest) != 1 or (length_of(rest[0]) or 0) < LEAST_ROWS:
        return NotImplemented
    if type(distribution) is Spread:
        distribution = distribution.elements
    elif not all(
        getattr(each, "is_scalar", False)
        for each in (distribution.outcomes if type(distribution) is Finite else [distribution])
    ):
        return NotImplemented
    done = over_rows(path, lambda *pair: call(path, builtin, pair), [distribution, rest[0]])
    return done if done is NotImplemented or type(rest[0]) is Mapped else rest[0]


@rule("%observeEqual")
def _observe_equal(path: Path, builtin: Builtin, left: Value, right: Value) -> Value:
    sides = sorted([left, right], key=lambda side: not _is_distribution(side))
    if _is_distribution(sides[0]) and not (_is_distribution(sides[1]) or has_gaps(sides[1])):
        call(path, lookup("observe").builtin, sides)
        return None
    return NotImplemented


@rule("$elements")
def _elements(path: Path, builtin: Builtin, distribution: Value, values: Value) -> Value:
    if type(distribution) is Spread and length_of(distribution.elements) == length_of(values):
        return distribution.elements
    return NotImplemented


def _is_distribution(value: Value) -> bool:
    outcomes = value.outcomes if type(value) is Finite else [value]
    return all(isinstance(each, Distribution | Spread) for each in outcomes)


@rule("condition")
def _condition(path: Path, builtin: Builtin, test: Value) -> None:
    if length_of(test) is not None or is_function(test) or isinstance(test, Distribution):
        raise Unstageable("this condition is not true or false")
    holds = truth(path, test)
    path.weigh(path.workspace.term(across(path, lambda each: 0.0 if each else -inf, [holds])))


@rule("factor")
def _factor(path: Path, builtin: Builtin, score: Value) -> Value:
    if path.workspace.contents.of(score).has_nodes and is_numeric(score):
        failed = ops.negation(ops.less(path.workspace.term(score), inf))
        path.check(failed, Error("the score of `factor` is not a number, or is infinite"))
    return NotImplemented


@rule("sum", "product")
def _fold(path: Path, builtin: Builtin, array: Value) -> Value:
    operator, empty = ("+", 0.0) if builtin.name == "sum" else ("*", 1.0)
    array = array if type(array) is Mapped else _without_gaps(path, array, empty)
    if type(array) is Finite:
        return path.split(array, lambda each: [call(path, builtin, [each])])[0]
    return NotImplemented if length_of(array) is None else fold(path, operator, empty, array)


def _without_gaps(path: Path, array: Value, neutral: float) -> Value:
    """For a fold of numbers: a sparse array at its full length, and any other as it is."""
    if sparse.is_sparse(array) and all(map(is_numeric, array.items)):
        return sparse.padded(path, array, neutral)
    return forced(array)


@rule("_.sum", "_.max", "_.min")
def _lodash_fold(path: Path, builtin: Builtin, array: Value) -> Value:
    is_sum = (
        builtin.name == "_.sum" and sparse.is_sparse(array) and all(map(is_number, array.items))
    )
    items = sparse.padded(path, array, 0.0) if is_sum else forced(array)
    if not is_array(items) or len(items) <= 2 or not all(map(is_number, items)):
        return NotImplemented
    return reduce(lambda so_far, each: call(path, builtin, [[so_far, each]]), items)


@rule("$best")
def _best(path: Path, builtin: Builtin, items: Value, scores: Value, bound: float) -> Value:
    items, scores = forced(items), forced(scores)
    if not is_array(items) or not is_array(scores):
        return NotImplemented
    best: Value = [bound, bound]
    for pair in zip(items, scores, strict=True):
        is_better = truth(path, operate(path, "<" if bound > 0 else ">", [pair[1], best[1]]))
        best = [
            sparse.either(path, is_better, new, old) for new, old in zip(pair, best, strict=True)
        ]
    return best


@rule("$sortedByKeys")
def _sorted(path: Path, builtin: Builtin, items: Value, keys: Value, descending: bool) -> Value:
    """Numbers that are nodes, by exchanges that do not depend on their values."""
    if items is not keys or not is_array(items) or not all(map(is_number, items)):
        return NotImplemented
    if not path.workspace.contents.of(items).has_nodes:
        return NotImplemented
    path.spend(len(items) ** 2)
    terms = list(map(path.workspace.term, items))
    for last in range(1, len(terms)):
        for i in range(last, 0, -1):
            pair = terms[i - 1], terms[i]
            terms[i - 1], terms[i] = ops.minimum(*pair), ops.maximum(*pair)
    return terms[::-1] if descending else terms


@rule("isNaN", "Number.isNaN", "isFinite", "Number.isFinite")
def _classify(path: Path, builtin: Builtin, number: Value) -> Value:
    if type(number) is not Node:
        return NotImplemented
    holds = ops.is_nan(number) if builtin.name.endswith("NaN") else abs(number) < inf
    return path.workspace.boolean(holds)


@rule("query.add")
def _add_to_query(path: Path, builtin: Builtin, name: Value, value: Value) -> None:
    if path.depth or path.row is not None or path.is_detached:
        raise Unstageable("`query.add` is in a random branch, a loop over data or a nested `Infer`")
    path.effect("state")
    path.memo[QUERY] = {**path.memo.get(QUERY, {}), to_string(name): value}


@rule("$compress")
def _compress(path: Path, builtin: Builtin, items: Value, tests: Value) -> Value:
    if sparse.is_sparse(tests) and (pair := sparse.aligned(path, [items])):
        (own,) = pair
        if len(own.tests) == len(tests.tests):  # The tests were mapped over these items.
            passed = sparse.padded(path, tests, False)
            return sparse.Filtered(path, own.items, [truth(path, each) for each in passed])
    if type(items := items if type(items) is Mapped else forced(items)) is Finite:
        return path.split(items, lambda each: [call(path, builtin, [each, tests])])[0]
    tests = path.narrowed(tests if type(tests) is Mapped else forced(tests))
    if type(tests) is Finite:
        return path.split(tests, lambda each: [call(path, builtin, [items, each])])[0]
    truths = (
        over_rows(path, lambda test: truth(path, test), [tests])
        if type(tests) is Mapped
        else NotImplemented
    )
    if truths is NotImplemented:
        truths = [truth(path, test) for test in forced(tests)]
    if path.workspace.contents.of(truths) is KNOWN:
        return builtin.function(forced(items), truths)
    return sparse.Filtered(path, items, truths)


@rule("Math.max", "Math.min")
def _extreme(path: Path, builtin: Builtin, *numbers: Value) -> Value:
    """A pair at a time, as in `fold`."""
    if len(numbers) <= 2:
        return NotImplemented
    return reduce(lambda best, each: call(path, builtin, [best, each]), numbers)


@rule("_.isEqual")
def _is_equal(path: Path, builtin: Builtin, left: Value, right: Value) -> Value:
    """Item by item, so that comparing with the data is a factor for each item."""
    left, right = forced(left), forced(right)
    if is_number(left) and is_number(right):
        are_nan = [operate(path, "!==", [side, side]) for side in (left, right)]
        return _any_or_all(
            path, any, operate(path, "===", [left, right]), _any_or_all(path, all, *are_nan)
        )
    if is_array(left) and is_array(right) and len(left) == len(right):
        pairs = list(zip(left, right, strict=True))
    elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        pairs = [(left[key], right[key]) for key in own_keys(left)]
    else:
        return NotImplemented
    same: Value = True
    for pair in pairs:
        same = _any_or_all(path, all, same, call(path, builtin, pair))
    return same


def _any_or_all(path: Path, connective: Callable[[Any], bool], *tests: Value) -> Value:
    return across(path, lambda *each: connective(each), tests)


@rule("array#includes", "_.includes", "array#indexOf")
def _search(path: Path, builtin: Builtin, array: Value, item: Value, start: Value = None) -> Value:
    """From the last item to the first, so that the earliest match is the one kept."""
    array = forced(array)
    if start is not None or not is_array(array) or not all(map(texts.is_primitive, [item, *array])):
        return NotImplemented
    is_place = builtin.name == "array#indexOf"
    found: Value = -1.0 if is_place else False
    for place, each in reversed(list(enumerate(array))):
        matches = across(path, _matcher(builtin), [forced(each), forced(item)])
        found = sparse.either(path, matches, float(place) if is_place else True, found)
    return found


def _matcher(builtin: Builtin) -> Callable[[Value, Value], bool]:
    return lambda each, item: builtin.function([each], item) == builtin.function([0.0], 0.0)


@rule("array#join", "array#toString")
def _join(path: Path, builtin: Builtin, array: Value, separator: Value = None) -> Value:
    array, separator = forced(array), "," if separator is None else separator
    if not is_array(array) or type(separator) is not str:
        return NotImplemented
    return texts.joined(path, [part for item in array for part in (separator, item)][1:])


@rule("$stringify")
def _stringify(path: Path, builtin: Builtin, array: Value, *manner: Value) -> Value:
    array = forced(array)
    if any(each is not None for each in manner) or not is_array(array):
        return NotImplemented
    if not all(map(texts.is_primitive, array)):
        return NotImplemented
    parts = [part for item in array for part in (",", call(path, builtin, [item]))]
    return texts.joined(path, ["[", *parts[1:], "]"])


@rule("Number", "String")
def _convert(path: Path, builtin: Builtin, *given: Value) -> Value:
    """`xs.map(Number)` also passes the whole array, which would join every choice in one table."""
    return call(path, builtin, given[:1]) if len(given) > 1 else NotImplemented


@rule("dot")
def _dot(path: Path, builtin: Builtin, left: Value, right: Value) -> Value:
    """A long matrix times a vector, a row at a time."""
    is_long = is_array(left) and len(left) >= LEAST_ROWS and is_container(left[0])
    if is_long and is_array(right) and right and not is_container(right[0]):
        return over_rows(path, lambda row: call(path, builtin, [row, right]), [left])
    return NotImplemented


@rule("distribution#support", "distribution#toJSON")
def _listing(path: Path, builtin: Builtin, distribution: Value) -> Value:
    """A Marginal omits its impossible values, which the parameters must not decide."""
    for each in distribution.outcomes if type(distribution) is Finite else [distribution]:
        if type(each) is not Marginal or not path.workspace.contents.of(each).has_nodes:
            continue
        ranges = [path.workspace.range_of(score) for _, score in each.outcomes()]
        if path.workspace.contents.of(each.parts()[0]).has_nodes or any(
            r is None or r.holds(-inf) for r in ranges
        ):
            raise Unstageable("this lists the values of an `Infer` that has random parameters")
    return NotImplemented


@rule("entropy")
def _entropy(path: Path, builtin: Builtin, distribution: Value) -> Value:
    require_known_outcomes(path, distribution, ())
    return NotImplemented
