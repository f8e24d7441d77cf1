"""Cuts a density into factors, so that an update evaluates only those that it touches.

A small factor of finite coordinates is a table. Other small ones share machine code with all of
their shape, and read their constants from the end of the chain's state. The rest form one factor.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ppl.graph.builder import Builder
from ppl.graph.evaluate import Array, evaluate
from ppl.inference.mcmc.target import forbids
from ppl.native.compile import Compiled, compile_density
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors

_SMALL = 150  # Nodes.
_MOST_SHAPES = 10
_MOST_CELLS = 1 << 14
_CALL_COST = 8


class Factor(NamedTuple):
    arguments: list[int]  # Places in the state.
    code: Compiled | Array
    cost: int
    forbids: bool = False  # Whether compiled code holds a hard constraint.


def cost_of(terms: Sequence[Term]) -> int:
    """About the nanoseconds that one evaluation takes. Loops over rows are vectorised."""
    work = sum(
        1 + len(n.operands) // 4 + (n.row.size / 8 if n.row is not None else 0)
        for n in ancestors(terms)
    )
    return _CALL_COST + int(work)


class Factors:
    """The state that they read is the `inputs`, then the `constants`."""

    def __init__(self, graph: Builder, terms: Sequence[Term], inputs: Sequence[Node]) -> None:
        self.list: list[Factor] = []
        self.constants: list[float] = []
        self._graph = graph
        self._places = {node: place for place, node in enumerate(inputs)}
        shaped: list[tuple[Term, Any, list[Any]]] = []
        large = []
        for term in terms:
            nodes = _small_ancestors(term)
            if nodes is None:
                large.append(term)
                continue
            variables = [node for node in nodes if node.kind == "variable"]
            if 0 < prod(variable.size for variable in variables) <= _MOST_CELLS:
                self._add_table(term, variables)
            else:
                shaped.append((term, *_shape(nodes[-1])))
        common = Counter(shape for _, shape, _ in shaped).most_common(_MOST_SHAPES)
        code: dict[Any, Any] = dict.fromkeys(shape for shape, _ in common)
        for term, shape, leaves in shaped:
            if shape in code:
                code[shape] = code[shape] or self._compile_shape(shape)
                self.list.append(Factor(list(map(self._place, leaves)), *code[shape]))
            else:
                large.append(term)
        if large:
            variables = [node for node in ancestors(large) if node.kind == "variable"]
            compiled = _compile(ops.add_all(large), variables)
            self.list.append(Factor(list(map(self._place, variables)), *compiled))

    def _add_table(self, term: Term, variables: list[Node]) -> None:
        axes = np.ix_(*[np.arange(variable.size) for variable in variables])
        (table,) = evaluate([term], dict(zip(variables, axes, strict=True)))
        self.list.append(Factor(list(map(self._place, variables)), table, _CALL_COST))

    def _place(self, leaf: Term) -> int:
        if isinstance(leaf, Node):
            return self._places[leaf]
        self.constants.append(leaf)
        return len(self._places) + len(self.constants) - 1

    def _compile_shape(self, shape: Any) -> tuple[Compiled, int, bool]:
        built: list[Term] = []
        leaves = []
        for kind, size, table, operands, *_ in shape:
            if kind == "variable":
                leaves.append(self._graph.variable(size))
                built.append(leaves[-1])
            else:
                data = table and np.frombuffer(table[1]).reshape(table[0])
                parts = tuple(built[k] if type(k) is int else k for k in operands)
                built.append(self._graph.intern(kind, parts, data, size, table))
        return _compile(built[-1], leaves)


def _compile(term: Term, variables: list[Node]) -> tuple[Compiled, int, bool]:
    compiled = compile_density(term, variables, gradient=False)
    return compiled, cost_of([term]), any(map(forbids, ancestors([term])))


def _small_ancestors(term: Term) -> list[Node] | None:
    """`ancestors`, or None if there are many or one is a loop over data."""
    found = [term] if isinstance(term, Node) else []
    seen = set(found)
    for node in found:
        if node.kind == "total" or len(found) > _SMALL:
            return None
        new = [x for x in dict.fromkeys(node.operands) if type(x) is Node and x not in seen]
        seen.update(new)
        found += new
    return sorted(found, key=lambda node: node.order)


def _shape(root: Node) -> tuple[Any, list[Term]]:
    """The term as lines that name no variable or datum, and the leaves that were left out.

    Constants that LLVM or the rewrites can make use of stay in the shape.
    """
    lines: list[Any] = []
    leaves: list[Term] = []
    numbers: dict[Node, int] = {}

    def visit(term: Any) -> int | float:
        if type(term) is not Node and (term in (0.0, 1.0) or not abs(term) < np.inf):
            return float(term)
        if type(term) is Node and term in numbers:
            return numbers[term]
        if type(term) is not Node or term.kind == "variable":
            leaves.append(term)
            lines.append(("variable", term.size if type(term) is Node else 0, None, ()))
        else:
            table = (term.data.shape, term.data.tobytes()) if term.kind == "lookup" else None
            operands = tuple(map(visit, term.operands))
            # As keys, the line 1 and the constant 1.0 would be equal.
            lines.append((term.kind, term.size, table, operands, tuple(map(type, operands))))
        if type(term) is Node:
            numbers[term] = len(lines) - 1
        return len(lines) - 1

    visit(root)
    return tuple(lines), leaves
