"""Shortens a sum over rows of data, by doing once what does not depend on the parameters.

Terms that are linear in the data are summed in advance. The square of such a term, as in a
Gaussian likelihood, needs only the triangle of a QR factorisation: sufficient statistics, but
with no cancellation. Rows that the data sends different ways are parted, and equal rows merged.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from ppl.graph.builder import Builder, column, split_by_row, varies
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors

_FEWEST_ROWS = 16  # A shorter loop is left alone.
_MOST_PARTINGS = 8  # Each makes more code.


def shortened_total(term: Node, row: Node) -> Term:
    graph = cast(Builder, row.graph)
    return _Shortener(graph).total(term, row)


def with_short_totals(graph: Builder, terms: Sequence[Term]) -> list[Term]:
    totals = [node for node in ancestors(terms) if node.kind == "total"]
    short = {total: shortened_total(total.operands[0], total.data) for total in totals}
    return graph.substitute(terms, short) if short else list(terms)


def _varying(term: Term) -> list[Node]:
    return split_by_row([term])[0]


def _columns(nodes: Iterable[Node]) -> list[Node]:
    """The nodes that read the row: the data, and the row itself where it is used as a number."""
    found = {x: None for node in nodes if column(node) is None for x in node.operands}
    return [x for x in found if varies(x) and column(x) is not None]


def _linear_form(term: Term, varying: set[Node]) -> dict[Term, Any]:
    """The term as a sum of coefficients times nodes that are `varying`, or times 1.0.

    No coefficient is among `varying`.
    """
    coefficients: dict[Term, Any] = {}

    def add(operand: Term, coefficient: Any) -> None:
        if operand not in varying:
            operand, coefficient = 1.0, ops.multiply(coefficient, operand)
        coefficients[operand] = ops.add(coefficients.get(operand, 0.0), coefficient)

    add(term, 1.0)
    for node in sorted(varying, key=lambda node: -node.order):
        if node not in coefficients:
            continue
        x, y = (*node.operands, 0.0, 0.0)[:2]
        if node.kind in ("add", "add_all"):
            scaled = [(operand, 1.0) for operand in node.operands]
        elif node.kind in ("subtract", "negate"):
            scaled = [(x, 1.0), (y, -1.0)] if node.kind == "subtract" else [(x, -1.0)]
        elif node.kind == "multiply" and not (x in varying and y in varying):
            scaled = [(x, y) if x in varying else (y, x)]
        elif node.kind == "divide" and y not in varying:
            scaled = [(x, ops.divide(1.0, y))]
        else:
            continue
        outer = coefficients.pop(node)
        for operand, inner in scaled:
            add(operand, ops.multiply(outer, inner))
    return coefficients


def _classes(columns: Sequence[Any], size: int) -> tuple[Any, Any]:
    """The first row of each class of equal rows, and each row's class."""
    bits = [values.view(np.int64) for values in columns]
    firsts, classes = np.zeros(1, np.intp), np.zeros(size, np.intp)
    if all(2 * np.count_nonzero(np.diff(np.sort(values))) < size for values in bits):
        for values in bits:
            distinct, codes = np.unique(values, return_inverse=True)
            keys = classes * len(distinct) + codes
            _, firsts, classes = np.unique(keys, return_index=True, return_inverse=True)
        if 2 * len(firsts) <= size:
            return firsts, classes
    return np.arange(size), np.arange(size)  # Too few are equal to be worth merging.


class _Shortener:
    def __init__(self, graph: Builder) -> None:
        self.graph = graph
        self.partings = 0

    def total(self, term: Term, row: Node) -> Term:
        if row.size < _FEWEST_ROWS or not varies(term):
            return self.graph.total(term, row)
        sums: list[Term] = []
        rest: list[Term] = []
        for part, coefficient in _linear_form(term, set(_varying(term))).items():
            if not isinstance(part, Node) or column(part) is not None:
                short: Term | None = self.graph.total(part, row)
            elif part.kind == "where":
                short = self._parted(part, row)
            else:
                short = self._squares(part, row)
            if short is None:
                rest.append(ops.multiply(coefficient, part))
            else:
                sums.append(ops.multiply(coefficient, short))
        return cast(Term, ops.add_all([*sums, self._merged(ops.add_all(rest), row)]))

    def _on_rows(self, terms: Sequence[Term], rows: Any) -> tuple[Node, list[Term]]:
        """A loop over just these rows, and the terms in it."""
        row = self.graph.row(len(rows))
        replacements = {
            old: self.graph.lookup(values[rows], [row], old.size)
            for old in split_by_row(terms)[0]
            if (values := column(old)) is not None
        }
        return row, self.graph.substitute(terms, replacements)

    def _parted(self, choice: Node, row: Node) -> Term | None:
        test, *arms = choice.operands
        picks = column(test)
        if self.partings == _MOST_PARTINGS or (picks is None and varies(test)):
            return None
        self.partings += 1
        if picks is None:
            return cast(Term, ops.where(test, *[self.total(arm, row) for arm in arms]))
        sums = []
        for arm, rows in zip(arms, (picks != 0, picks == 0), strict=True):
            subset, (term,) = self._on_rows([arm], np.flatnonzero(rows))
            sums.append(self.total(term, subset))
        return cast(Term, ops.add_all(sums))

    def _squares(self, square: Node, row: Node) -> Term | None:
        """One triangle stands for all the rows that pick the same parameters."""
        if square.kind != "multiply" or square.operands[0] is not square.operands[1]:
            return None
        nodes = _varying(square.operands[0])
        numeric: set[Node] = set()  # What varies even among such rows.
        for node in nodes:
            reads = column(node) is not None or not numeric.isdisjoint(node.operands)
            if reads and node.kind != "select":
                numeric.add(node)
        form = _linear_form(square.operands[0], numeric)
        columns = [column(x) if x in numeric else np.ones(row.size) for x in form]
        if any(values is None or not np.isfinite(values).all() for values in columns):
            return None
        picks = [column(node.operands[0]) for node in nodes if node.kind == "select"]
        firsts, classes = _classes(picks, row.size)
        counts = np.bincount(classes)
        kept = np.minimum(counts, len(columns))
        if 2 * kept.sum() > row.size:
            return None
        data = np.array(columns).T[np.argsort(classes, kind="stable")]
        blocks = np.split(data, np.cumsum(counts)[:-1])
        triangles = np.concatenate([np.linalg.qr(block, mode="r") for block in blocks])
        short, coefficients = self._on_rows(list(form.values()), np.repeat(firsts, kept))
        entries = [self.graph.lookup(values, [short]) for values in triangles.T]
        root = ops.add_all(list(map(ops.multiply, coefficients, entries)))
        return self.graph.total(root * root, short)

    def _merged(self, term: Term, row: Node) -> Term:
        firsts, classes = _classes([column(x) for x in _columns(_varying(term))], row.size)
        if len(firsts) == row.size or not varies(term):
            return self.graph.total(term, row)
        short, (term,) = self._on_rows([term], firsts)
        counts = self.graph.lookup(np.bincount(classes), [short])
        return self.graph.total(ops.multiply(counts, term), short)
