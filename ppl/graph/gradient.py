"""Reverse-mode differentiation, from nodes to nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast

from ppl.graph.builder import Builder
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors
from ppl.numeric.operations import OPERATIONS

_VARIADIC = ("add_all", "logsumexp")


def gradients(term: Term, variables: Sequence[Node]) -> list[Term]:
    """The derivative of `term` by each of `variables`, which may be any nodes."""
    return pull_back({term: 1.0} if type(term) is Node else {}, variables)


def pull_back(seeds: Mapping[Node, Term], variables: Sequence[Node]) -> list[Term]:
    """The adjoints of `variables`, given those of the nodes in `seeds`.

    An adjoint of zero passes on exactly zero, so an arm that is not selected counts for nothing
    even where it is NaN or infinite.
    """
    leaves = set(variables)
    nodes = ancestors(seeds, leaves)
    active = depending_on(leaves, nodes)
    parts: dict[Node, list[Term]] = {node: [seed] for node, seed in seeds.items()}
    for node in reversed(nodes):
        if node in leaves or node not in active or node not in parts:
            continue
        adjoint = ops.add_all(parts.pop(node))
        for operand, part in _contributions(node, adjoint, active.__contains__):
            if node.row is not None and operand.row is None:
                part = cast(Builder, node.graph).total(part, node.row)
            parts.setdefault(operand, []).append(part)
    return [ops.add_all(parts.get(variable, [])) for variable in variables]


def depending_on(variables: Iterable[Node], nodes: Iterable[Node]) -> set[Node]:
    """The continuous `variables`, and those of the ordered `nodes` that vary smoothly with them."""
    active = {variable for variable in variables if not variable.size}
    for node in nodes:
        if not active.isdisjoint(node.operands) and is_smooth(node):
            active.add(node)
    return active


def is_smooth(term: Term) -> bool:
    """Whether the term passes gradients on to its operands."""
    return type(term) is Node and not term.size and term.kind not in _FLAT


def _contributions(
    node: Node, adjoint: Term, is_active: Callable[[Term], bool]
) -> Iterator[tuple[Node, Term]]:
    kind, operands = node.kind, node.operands
    for place, operand in enumerate(operands):
        if not is_active(operand):
            continue
        if kind == "total":
            yield operand, adjoint
        elif kind == "where":
            if place:
                arms = (adjoint, 0.0) if place == 1 else (0.0, adjoint)
                yield operand, ops.where(operands[0], *arms)
        elif kind == "select":
            yield operand, ops.where(ops.equal(operands[0], place - 1.0), adjoint, 0.0)
        elif kind in _VARIADIC:
            if partial := OPERATIONS[kind].partials[0]:
                yield operand, ops.weigh(adjoint, partial(node, operand))
        elif partial := OPERATIONS[kind].partials[place]:
            slope = partial(node, *operands)
            if type(slope) is Node and slope.size == 2:
                yield operand, ops.where(slope, adjoint, 0.0)
            else:
                yield operand, ops.weigh(adjoint, slope)


_FLAT = {"lookup", *(name for name, row in OPERATIONS.items() if not row.partials)} - {"where"}
