"""Computes terms with NumPy, for a whole batch of particles or draws at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl.graph.builder import split_by_row
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors
from ppl.numeric.operations import OPERATIONS

Array = NDArray[np.float64]

# A total takes as many rows at a time as keep its arrays near this size, which a cache holds.
_CHUNK_CELLS = 1 << 16


def evaluate(terms: Sequence[Term], values: Mapping[Node, Any]) -> list[Array]:
    """The terms, given `values` for their variables or for any nodes on the way to them.

    The values broadcast together, and every result has their common shape. A result may be a
    read-only view.
    """
    return Evaluator(terms, values.keys())(values)


class Evaluator:
    """`evaluate` with the order of work settled, to be called many times."""

    def __init__(self, terms: Sequence[Term], given: Iterable[Node]) -> None:
        self.terms = terms
        given = set(given)
        nodes = ancestors(terms, given)
        self.given = [node for node in nodes if node in given]
        # A node that varies with a row is computed by its total, unless the row is given.
        outside = [n for n in nodes if n not in given and (n.row is None or n.row in given)]
        self.bodies = {node: _Body(node) for node in outside if node.kind == "total"}
        needs = [self.bodies[n].inputs if n in self.bodies else n.operands for n in outside]
        self.steps = _with_last_uses(outside, needs, terms)

    def __call__(self, values: Mapping[Node, Any]) -> list[Array]:
        shape = np.broadcast_shapes(*{np.shape(value) for value in values.values()})
        known: dict[Any, Any] = {node: np.asarray(values[node], float) for node in self.given}
        with np.errstate(all="ignore"):
            for node, finished in self.steps:
                body = self.bodies.get(node)
                known[node] = body.total(known) if body else _compute(node, known)
                for operand in finished:
                    del known[operand]
        results = [np.asarray(known[t] if type(t) is Node else t, float) for t in self.terms]
        return [r if r.shape == shape else np.broadcast_to(r, shape) for r in results]


class _Body:
    """The part of a total that varies with its row."""

    def __init__(self, total: Node) -> None:
        self.row: Node = total.data
        self.term: Node = total.operands[0]
        inside, self.inputs = split_by_row([self.term])
        inside.remove(self.row)
        self.steps = _with_last_uses(inside, [node.operands for node in inside], [self.term])

    def total(self, outer: Mapping[Node, Any]) -> Any:
        inputs = {node: outer[node] for node in self.inputs}
        shape = np.broadcast_shapes(*{np.shape(value) for value in inputs.values()})
        step = max(1, _CHUNK_CELLS // max(1, prod(shape)))
        rows = np.arange(self.row.size, dtype=float).reshape(-1, *[1] * len(shape))
        total = 0.0
        for start in range(0, len(rows), step):
            known = {**inputs, self.row: rows[start : start + step]}
            for node, finished in self.steps:
                known[node] = _compute(node, known)
                for operand in finished:
                    del known[operand]
            total = total + known[self.term].sum(axis=0)
        return total


def _with_last_uses(
    nodes: list[Node], needs: Sequence[Sequence[Any]], kept: Sequence[Term]
) -> list[tuple[Node, list[Node]]]:
    """Each node, with the operands that nothing later needs."""
    needed_later = set(kept)
    steps = []
    for node, operands in zip(reversed(nodes), reversed(needs), strict=True):
        last = list({x for x in operands if type(x) is Node and x not in needed_later})
        needed_later.update(last)
        steps.append((node, last))
    return steps[::-1]


def _compute(node: Node, known: Mapping[Node, Any]) -> Any:
    operands = [known[x] if type(x) is Node else x for x in node.operands]
    if operation := OPERATIONS.get(node.kind):
        return np.asarray(operation.on_arrays(*operands), float)
    if node.kind == "lookup":
        return np.asarray(node.data[tuple(map(ops.positions, operands, node.data.shape))])
    if node.kind == "select":
        return np.asarray(ops.select(operands[0], operands[1:]), float)
    raise KeyError(f"no value was given for {node}")
