"""Puts a density in forms that are equal in exact arithmetic, but quicker or more accurate.

Afterwards a `select` is left only where data picks among stored nodes, and no `logsumexp` is wide.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ppl.graph.builder import Builder, column, varies
from ppl.native.totals import shortened_total
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors

_WIDEST_LOGSUMEXP = 12


def rewrite(term: Term) -> Term:
    if not isinstance(term, Node):
        return term
    graph = cast(Builder, term.graph)
    changed: dict[Term, Term] = {}
    for node in ancestors([term]):
        new: Any = node
        if not changed.keys().isdisjoint(node.operands):
            new = graph.rebuild(node, [changed.get(x, x) for x in node.operands])
        if type(new) is Node and (rule := _RULES.get(new.kind)):
            better = rule(new, *new.operands)
            new = new if better is None else better
        if new is not node:
            changed[node] = new
    return changed.get(term, term)


def _inside(term: Any, kind: str) -> Any:
    """The operand of a node of that kind, or else None."""
    return term.operands[0] if type(term) is Node and term.kind == kind else None


def _pairs(term: Any, kind: str) -> list[tuple[Any, ...]]:
    """The operands of a commutative node of that kind, in both orders."""
    return [term.operands, term.operands[::-1]] if _inside(term, kind) is not None else []


def _log_of(x: Any) -> Term | None:
    """log(x), if it can be had without computing `x`."""
    if (exponent := _inside(x, "exp")) is not None:
        return cast(Term, exponent)
    if (logit := _inside(x, "sigmoid")) is not None:
        return cast(Term, -ops.softplus(-logit))
    if (square := _inside(x, "sqrt")) is not None:
        return cast(Term, 0.5 * ops.log(square))
    if _inside(x, "subtract") == 1.0:
        return _log1p_of(-x.operands[1])
    for one, other in _pairs(x, "add"):
        if one == 1.0:
            return _log1p_of(other)
    for scale, other in _pairs(x, "multiply"):
        known = scale if type(scale) is float else column(scale)
        if known is not None and np.all(known > 0) and _inside(other, "exp") is not None:
            return cast(Term, ops.log(scale) + other.operands[0])
    return None


def _log1p_of(x: Any) -> Term | None:
    if (exponent := _inside(x, "exp")) is not None:
        return cast(Term, ops.softplus(exponent))
    if (logit := _inside(_inside(x, "negate"), "sigmoid")) is not None:
        return cast(Term, -ops.softplus(logit))
    return None


def _weighed(logarithm: Callable[[Any], Term | None]) -> Callable[..., Any]:
    return lambda node, x, y: None if (log := logarithm(y)) is None else ops.weigh(x, log)


def _divide(node: Node, x: Any, y: Any) -> Any:
    """Recognises the logistic function written out."""
    for one, power in _pairs(y, "add"):
        if one == 1.0 and (exponent := _inside(power, "exp")) is not None:
            return ops.sigmoid(exponent) if x is power else x * ops.sigmoid(-exponent)
    return None


def _multiply(node: Node, x: Any, y: Any) -> Any:
    """A variance that passes through its root, as in a recurrence of volatilities."""
    if x is y and (square := _inside(x, "sqrt")) is not None:
        return ops.where(square < 0.0, np.nan, square)
    return None


def _where(node: Node, test: Node, x: Any, y: Any) -> Any:
    """The two outcomes of a logistic regression need one softplus between them."""
    left, right = (_inside(_inside(arm, "negate"), "softplus") for arm in (x, y))
    if left is None or right is None:
        return None
    if _inside(left, "negate") is right or _inside(right, "negate") is left:
        return -ops.softplus(left * ops.where(test, 1.0, -1.0))
    return -ops.softplus(ops.where(test, left, right))


def _logsumexp(node: Node, *terms: Term) -> Any:
    while len(terms) > _WIDEST_LOGSUMEXP:
        terms = tuple(ops.logsumexp(terms[start : start + 8]) for start in range(0, len(terms), 8))
    return ops.logsumexp(terms)


def _select(node: Node, index: Node, *options: Any) -> Any:
    picks = column(index)
    varying = [option for option in options if varies(option)]
    if picks is None or any(option.kind != "select" for option in varying):
        return _decision_tree(index, options)
    graph = cast(Builder, node.graph)
    if varying:  # An array of arrays, each indexed by data, is one longer array.
        picks = ops.positions(picks, len(options))
        places = np.zeros(len(picks))
        flat: list[Term] = []
        for number, option in enumerate(options):
            inner, *entries = option.operands if varies(option) else (None, option)
            within = (
                0 if inner is None else ops.positions(column(inner)[picks == number], len(entries))
            )
            places[picks == number] = len(flat) + within
            flat += entries
        return _gather(graph, graph.lookup(places, [node.row], len(flat)), flat)
    return _gather(graph, index, options)


def _gather(graph: Builder, index: Term, options: Sequence[Term]) -> Term:
    """A constant needs a slot to be picked from, and an index one that no gradient reaches."""
    stored = [
        x if type(x) is Node and not x.size else graph.intern("stop_gradient", (x,))
        for x in options
    ]
    return graph.select(index, stored)


def _decision_tree(index: Node, options: Sequence[Term]) -> Term:
    """`select` by comparisons, which no index can take out of range."""
    branches = list(enumerate(options))
    while len(branches) > 1:
        pairs = zip(branches[::2], branches[1::2], strict=False)
        merged = [
            (start, ops.where(index >= float(middle), high, low))
            for (start, low), (middle, high) in pairs
        ]
        branches = merged + branches[2 * len(merged) :]
    return branches[0][1]


_RULES: dict[str, Callable[..., Any]] = {
    "log": lambda node, x: _log_of(x),
    "log1p": lambda node, x: _log1p_of(x),
    "xlogy": _weighed(_log_of),
    "xlog1py": _weighed(_log1p_of),
    "multiply": _multiply,
    "divide": _divide,
    "where": _where,
    "logsumexp": _logsumexp,
    "select": _select,
    "total": lambda node, term: shortened_total(term, node.data),
}
