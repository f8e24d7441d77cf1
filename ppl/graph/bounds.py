"""Settles the tests that the ranges of their operands decide, such as `exp(x) > 0`.

Ranges are those of exact arithmetic: a variable is finite, and nothing overflows or underflows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import inf, isnan
from typing import Any, NamedTuple, cast

from ppl.graph.builder import Builder
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors


class Range(NamedTuple):
    """The numbers between two ends. What may be NaN has no range."""

    low: float
    high: float
    reaches_low: bool = False
    reaches_high: bool = False

    def ends(self) -> tuple[End, End]:
        return (self.low, self.reaches_low), (self.high, self.reaches_high)

    def holds(self, x: float) -> bool:
        return self.low < x < self.high or (x, True) in self.ends()


End = tuple[float, bool]  # A limit, and whether it is reached.

_REAL = Range(-inf, inf)


def fold(terms: Sequence[Term], known: Mapping[Node, Range] | None = None) -> list[Term]:
    """The terms with each settled test replaced by 0 or 1. `known` gives ranges of variables."""
    ranges: dict[Node, Range | None] = dict((known or {}).items())
    changed: dict[Term, Term] = {}

    for node in ancestors(terms):
        new: Term = node
        if not changed.keys().isdisjoint(node.operands):
            operands = [changed.get(x, x) for x in node.operands]
            new = cast(Builder, node.graph).rebuild(node, operands)
        if isinstance(new, Node) and new.kind in _TESTS:
            given = [range_of(x, ranges) for x in new.operands]
            if None not in given and (verdict := _TESTS[new.kind](*given)) is not None:
                new = float(verdict)
        if new is not node:
            changed[node] = new
    return [changed.get(term, term) for term in terms]


def range_of(term: Term, ranges: dict[Node, Range | None]) -> Range | None:
    """The term's range. `ranges` has those already known, and gains the rest."""
    if not isinstance(term, Node):
        return None if isnan(term) else Range(term, term, True, True)
    if term not in ranges:
        for node in ancestors([term], ranges):
            if node not in ranges:
                ranges[node] = _range(node, [range_of(x, ranges) for x in node.operands])
    return ranges[term]


def _range(node: Node, operands: list[Any]) -> Range | None:
    kind = node.kind
    if kind == "lookup":
        return _hull((float(node.data.min()), True), (float(node.data.max()), True))
    if node.size:
        return Range(0.0, node.size - 1.0, True, True)
    if kind == "variable":
        return _REAL
    if kind in ("where", "select"):
        operands = operands[1:]
    if None in operands:
        return None
    if kind == "multiply" and node.operands[0] is node.operands[1]:
        operands = [_absolute(operands[0])] * 2
    if kind == "total":
        count = float(node.data.size)
        mixed = operands[0].holds(inf) and operands[0].holds(-inf)
        return None if mixed else _multiply(operands[0], Range(count, count, True, True))
    if kind in _INCREASING:
        return _increasing(getattr(ops, kind), operands[0])
    if kind in ("floor", "ceil", "round", "trunc"):
        return _stepping(getattr(ops, kind), operands[0])
    return cast(Range | None, _RULES[kind](*operands)) if kind in _RULES else None


def _hull(*ends: End) -> Range | None:
    values = [value for value, _ in ends]
    if any(map(isnan, values)):
        return None
    low, high = min(values), max(values)
    if low == high:  # Distinct ends may have been rounded together.
        return Range(low, high, True, True)
    return Range(low, high, (low, True) in ends, (high, True) in ends)


def _union(*ranges: Range) -> Range | None:
    return _hull(*[end for x in ranges for end in x.ends()])


def _increasing(function: Callable[[float], float], x: Range) -> Range | None:
    return _hull(*[(function(value), reached) for value, reached in x.ends()])


def _stepping(function: Callable[[float], float], x: Range) -> Range | None:
    return _hull(*[(function(v), reached or abs(v) < inf) for v, reached in x.ends()])


def _negate(x: Range) -> Range:
    return Range(-x.high, -x.low, x.reaches_high, x.reaches_low)


def _absolute(x: Range) -> Range | None:
    ends = [(abs(value), reached) for value, reached in x.ends()]
    return _hull(*ends, *[(0.0, True)] * x.holds(0.0))


def _add(x: Range | None, y: Range) -> Range | None:
    if x is None or (x.holds(inf) and y.holds(-inf)) or (x.holds(-inf) and y.holds(inf)):
        return None
    return _hull(
        *[
            (a + b, (p and q) or (p and abs(a) == inf) or (q and abs(b) == inf))
            for (a, p), (b, q) in zip(x.ends(), y.ends(), strict=True)
        ]
    )


def _is_finite(x: Range) -> bool:
    return not (x.holds(inf) or x.holds(-inf))


def _multiply(x: Range | None, y: Range | None) -> Range | None:
    if x is None or y is None:
        return None
    if (x.holds(0.0) and not _is_finite(y)) or (y.holds(0.0) and not _is_finite(x)):
        return None

    def decides(value: float, reached: bool) -> bool:
        return reached and abs(value) in (0.0, inf)

    return _hull(
        *[
            (a * b if a and b else 0.0, (p and q) or decides(a, p) or decides(b, q))
            for a, p in x.ends()
            for b, q in y.ends()
        ]
    )


def _reciprocal(x: Range) -> Range | None:
    if x.holds(0.0):
        return None
    at_zero = inf if x.high > 0 else -inf
    return _hull(*[(1 / value if value else at_zero, reached) for value, reached in x.ends()])


def _power(x: Range, y: Range) -> Range | None:
    if x.low == 0 and x.reaches_low and _less(Range(0.0, 0.0, True, True), y):
        return Range(0.0, inf, True, x.holds(inf)) if _is_finite(y) else None
    exponent = _multiply(_increasing(ops.log, x), y)
    return exponent and _increasing(ops.exp, exponent)


def _maximum(x: Range, y: Range) -> Range:
    low, misses_low = max((r.low, not r.reaches_low) for r in (x, y))
    high, reaches_high = max((r.high, r.reaches_high) for r in (x, y))
    return Range(low, high, not misses_low, reaches_high)


def _logsumexp(*terms: Range) -> Range:
    top = reduce(_maximum, terms)
    return Range(top.low, inf, top.reaches_low, top.holds(inf))


def _wave(x: Range) -> Range | None:
    return Range(-1.0, 1.0, True, True) if _is_finite(x) else None


def _less(x: Range, y: Range) -> bool | None:
    if x.high < y.low or (x.high == y.low and not (x.reaches_high and y.reaches_low)):
        return True
    return False if y.high <= x.low else None


_INCREASING = {
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "cbrt", "sigmoid", "softplus"),
    *("tanh", "atan", "sinh", "asinh", "atanh", "erf", "log_ndtr", "stop_gradient"),
}

_RULES: dict[str, Any] = {
    "add": _add,
    "add_all": lambda *terms: reduce(_add, terms),
    "subtract": lambda x, y: _add(x, _negate(y)),
    "negate": _negate,
    "absolute": _absolute,
    "multiply": _multiply,
    "weigh": _multiply,
    "divide": lambda x, y: _multiply(x, _reciprocal(y)),
    "power": _power,
    "maximum": _maximum,
    "minimum": lambda x, y: _negate(_maximum(_negate(x), _negate(y))),
    "logsumexp": _logsumexp,
    "erfc": lambda x: _increasing(lambda value: ops.erfc(-value), _negate(x)),
    "log_complement": lambda x: _increasing(lambda value: ops.log_complement(-value), _negate(x)),
    "where": _union,
    "select": _union,
    "sin": _wave,
    "cos": _wave,
}

_TESTS: dict[str, Callable[..., bool | None]] = {
    "less": _less,
    "less_equal": lambda x, y: None if (above := _less(y, x)) is None else not above,
    "equal": lambda x, y: False if _less(x, y) or _less(y, x) else None,
    "is_nan": lambda x: False,
}
