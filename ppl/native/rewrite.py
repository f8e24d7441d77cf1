"""Puts a density in forms that are equal in exact arithmetic, but quicker or more accurate.

Afterwards a `select` is left only where data picks among stored nodes, and no `logsumexp` is wide.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from ppl.graph.builder import Builder, column, varies
from ppl.graph.totals import shortened_total
from ppl.native.logarithms import Logarithms, inside, narrow_logsumexp, pairs, summands
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors


def rewrite(term: Term) -> Term:
    if not isinstance(term, Node):
        return term
    graph = cast(Builder, term.graph)
    rules = _rules(Logarithms())
    changed: dict[Term, Term] = {}
    for node in ancestors([term]):
        new: Any = node
        if not changed.keys().isdisjoint(node.operands):
            new = graph.rebuild(node, [changed.get(x, x) for x in node.operands])
        if type(new) is Node and (rule := rules.get(new.kind)):
            better = rule(new, *new.operands)
            new = new if better is None else better
        if new is not node:
            changed[node] = new
    return changed.get(term, term)


def _weighed(logarithm: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda node, x, y: None if (log := logarithm(y)) is None else ops.weigh(x, log)


def _add_all(logarithms: Logarithms, node: Node, *terms: Any) -> Any:
    """Probabilities that plainly add up to one: the steps of a cdf, or shares of their own sum."""
    rest = terms[0]
    for term in terms[1:]:
        if inside(term, "subtract") is None or term.operands[1] is not rest:
            break
        rest = term.operands[0]
    else:
        return rest
    numerators = [inside(term, "divide") for term in terms]
    if None not in numerators and len(wholes := {term.operands[1] for term in terms}) == 1:
        whole = wholes.pop()
        if summands(whole) == numerators and logarithms.log_of_sum(whole) is not None:
            return 1.0
    return None


def _divide(node: Node, x: Any, y: Any) -> Any:
    """Recognises the logistic function written out."""
    for one, power in pairs(y, "add"):
        if one == 1.0 and (exponent := inside(power, "exp")) is not None:
            return ops.sigmoid(exponent) if x is power else x * ops.sigmoid(-exponent)
    return None


def _multiply(node: Node, x: Any, y: Any) -> Any:
    """A variance that passes through its root, as in a recurrence of volatilities."""
    if x is y and (square := inside(x, "sqrt")) is not None:
        return ops.where(square < 0.0, np.nan, square)
    return None


def _where(node: Node, test: Node, x: Any, y: Any) -> Any:
    """The two outcomes of a logistic regression need one softplus between them."""
    left, right = (inside(inside(arm, "negate"), "softplus") for arm in (x, y))
    if left is None or right is None:
        return None
    if inside(left, "negate") is right or inside(right, "negate") is left:
        return -ops.softplus(left * ops.where(test, 1.0, -1.0))
    return -ops.softplus(ops.where(test, left, right))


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
        twos = zip(branches[::2], branches[1::2], strict=False)
        merged = [
            (start, ops.where(index >= float(middle), high, low))
            for (start, low), (middle, high) in twos
        ]
        branches = merged + branches[2 * len(merged) :]
    return branches[0][1]


def _rules(logarithms: Logarithms) -> dict[str, Callable[..., Any]]:
    return {
        "log": lambda node, x: logarithms.log(x),
        "log1p": lambda node, x: logarithms.log1p(x),
        "xlogy": _weighed(logarithms.log),
        "xlog1py": _weighed(logarithms.log1p),
        "add_all": partial(_add_all, logarithms),
        "multiply": _multiply,
        "divide": _divide,
        "where": _where,
        "logsumexp": lambda node, *terms: narrow_logsumexp(*terms),
        "select": _select,
        "total": lambda node, term: shortened_total(term, node.data),
    }
