"""Cuts a graph into small pieces, so that pieces of one shape can share their machine code.

A node is computed inside the piece that uses it, if only one does. Every other node is the
result of a piece, and is stored.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from ppl.graph.builder import column, split_by_row
from ppl.numeric.node import Node, Term

# Where an operand of a piece comes from: the data, or a stored node without or with a gradient.
CONSTANT, PASSIVE, ACTIVE = range(3)

_PIECE_SIZE = 64  # Nodes in one piece.
_CODE_SIZE = 1200  # Lines and operands in all shapes together.
_LONG_SUM = 24  # A sum of more terms is a loop over them.
_SHORT_SUM = 3  # The same, where shapes are too many.
_WHOLE_TERM = 8  # A sum of no more terms stays whole inside such a loop.
_WIDE = 4  # The operands of a logsumexp with more are pieces of their own.

_SUMS = frozenset(["add", "add_all", "subtract", "negate"])


class Shape(NamedTuple):
    """A computation with its operands left open.

    A line of `code` is a node's kind and its operands: line `i` as `i`, and the shape's own
    operand `i` as `~i`. The last line is the result. A lookup's operands are its table's
    position, then each index and its axis's length.
    """

    sources: tuple[int, ...]
    code: tuple[tuple[Any, ...], ...]


class Piece(NamedTuple):
    """An operand is a float, a stored node or, in a total, a column of either."""

    shape: Shape
    operands: list[Term]


class Task(NamedTuple):
    """A stored node: one piece's result, or the sum of many, or of one over the rows of a total."""

    node: Node
    pieces: list[Piece]
    adds: bool


class Tables:
    """The tables of lookups that are not known in advance, laid end to end."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.size = 0
        self._positions: dict[int, float] = {}

    def position(self, table: Any) -> float:
        if id(table) not in self._positions:
            self._positions[id(table)] = float(self.size)
            self.arrays.append(table)
            self.size += table.size
        return self._positions[id(table)]


def _is_column(node: Node) -> bool:
    """Whether each row's value is data, or a stored node that the data picks."""
    return node.kind == "select" or column(node) is not None


class _Draft:
    """A piece while its nodes are being gathered, last first."""

    __slots__ = ("members", "result", "weight")

    def __init__(self, result: Term, weight: float = 1.0) -> None:
        self.result = result
        self.weight = weight
        self.members: list[Node] = []


class Cutter:
    """Cuts the graph of `root`, whose `nodes` are in order. Only `active` ones have a gradient."""

    def __init__(self, root: Node, nodes: list[Node], active: Container[Node]) -> None:
        self.root = root
        self.nodes = nodes
        self.active = active
        self.tables = Tables()
        self.uses = Counter(operand for node in nodes for operand in node.operands)
        self.looped: set[Node] = set()  # Among these even a short sum is a loop.
        self.apart: set[Node] = set()  # Each of these is a piece by itself.
        self.lengths: dict[Term, int] = {}  # Of each sum, with the sums that only it uses.
        for node in nodes if len(nodes) > _PIECE_SIZE else ():
            if node.kind in _SUMS:
                self.lengths[node] = sum(map(self._length, node.operands))

    def tasks(self) -> list[Task]:
        """Each task comes after those that it needs."""
        drafts = self._cut()
        tasks = self._finish(drafts)
        # While the code would be too long, the pieces of the rarest shapes are cut finer.
        for finer in (self.looped, self.apart):
            if rare := _rare_shapes(tasks):
                for task in tasks:
                    for piece, draft in zip(task.pieces, drafts[task.node], strict=True):
                        finer.update(draft.members if piece.shape in rare else ())
                drafts = self._cut()
                tasks = self._finish(drafts)
        return tasks

    def _length(self, term: Term) -> int:
        return self.lengths.get(term, 1) if self.uses[term] == 1 else 1

    def _adds(self, node: Node) -> bool:
        longest = _SHORT_SUM if node in self.looped else _LONG_SUM
        return node.kind == "total" or node is self.root or self.lengths.get(node, 0) > longest

    def _cut(self) -> dict[Node, list[_Draft]]:
        drafts: dict[Node, list[_Draft]] = {}
        users: dict[Term, _Draft | None] = {self.root: None}  # None if the node must be stored.

        def use(operands: Iterable[Term], user: _Draft | None) -> None:
            for operand in operands:
                if users.setdefault(operand, user) is not user:
                    users[operand] = None

        for node in reversed(self.nodes):
            if node not in users or node.kind == "variable":
                continue
            if node.row is not None:
                use(node.operands, None)
            elif node.kind == "total":
                drafts[node] = [_total_draft(node)]
                use(node.operands, None)
            elif node.kind in _SUMS and self._adds(node):
                drafts[node] = [_Draft(*weighted) for weighted in self._terms(node).items()]
                for term in drafts[node]:
                    use([term.result], term)
            else:
                draft = users[node]
                if draft is None or len(draft.members) >= _PIECE_SIZE or node in self.apart:
                    draft = _Draft(node)
                    drafts[node] = [draft]
                draft.members.append(node)
                wide = node.kind == "logsumexp" and len(node.operands) > _WIDE
                use(node.operands, None if wide else draft)
        return drafts

    def _terms(self, head: Node) -> dict[Term, float]:
        """The terms of a long sum, in order, each with the number of times that it is added."""
        weights: dict[Term, float] = {}
        pending: list[tuple[Any, float]] = [(head, 1.0)]
        while pending:
            term, sign = pending.pop()
            whole = _SHORT_SUM if term in self.looped else _WHOLE_TERM
            if term is head or self._length(term) > whole:
                last = -sign if term.kind in ("subtract", "negate") else sign
                pending.append((term.operands[-1], last))
                pending.extend((operand, sign) for operand in term.operands[-2::-1])
            else:
                weights[term] = weights.get(term, 0.0) + sign
        return weights

    def _finish(self, drafts: dict[Node, list[_Draft]]) -> list[Task]:
        tasks = []
        for node in reversed(drafts):
            adds = self._adds(node)
            tasks.append(Task(node, [self._piece(draft, adds) for draft in drafts[node]], adds))
        return tasks

    def _piece(self, draft: _Draft, weighted: bool) -> Piece:
        references: dict[Term, int] = {}
        operands: list[Term] = []
        sources: list[int] = []
        code: list[tuple[Any, ...]] = []

        def refer(term: Term) -> int:
            if term in references:
                return references[term]
            reference = ~len(operands)
            operands.append(term)
            if type(term) is Node:
                references[term] = reference
                is_data = term.row is not None and term.kind != "select"
                sources.append(ACTIVE if term in self.active else CONSTANT if is_data else PASSIVE)
            else:
                sources.append(CONSTANT)
            return reference

        for node in reversed(draft.members):
            given = self._lookup_operands(node) if node.kind == "lookup" else node.operands
            code.append((node.kind, *map(refer, given)))
            references[node] = len(code) - 1
        if weighted:
            code.append(("multiply", refer(draft.result), refer(draft.weight)))
        return Piece(Shape(tuple(sources), tuple(code)), operands)

    def _lookup_operands(self, node: Node) -> Sequence[Term]:
        axes = zip(node.operands, map(float, node.data.shape), strict=True)
        return [self.tables.position(node.data), *[x for axis in axes for x in axis]]


def _rare_shapes(tasks: list[Task]) -> set[Shape]:
    """Those that there is no room for once the commoner ones have their code."""
    counts = Counter(p.shape for task in tasks if task.node.kind != "total" for p in task.pieces)
    shapes = [shape for shape, _ in counts.most_common()]
    sizes = accumulate(len(shape.code) + len(shape.sources) for shape in shapes)
    return {shape for shape, size in zip(shapes, sizes, strict=True) if size > _CODE_SIZE}


def _total_draft(total: Node) -> _Draft:
    draft = _Draft(total.operands[0])
    inside, _ = split_by_row(total.operands)
    draft.members = [node for node in reversed(inside) if not _is_column(node)]
    return draft
