"""Symbolic numbers: the nodes of a graph, and the graph that keeps each one unique.

Every node is one real number; truth is 1 or 0. An operand is a node or a float. Besides the
arithmetic of `ops.py` there are five structural kinds:

    variable   a random choice or a parameter, told apart by `data`
    row        the index of a loop over `size` rows of data
    lookup     `data[operands]`, where `data` is a float64 array with one axis per operand
    select     `operands[1 + operands[0]]`; the options that are not selected count for nothing
    total      the sum of `operands[0]` over the rows of the `row` node in `data`

An index, such as a finite choice, takes the values 0 to `size - 1`, and only an index may be an
operand of `lookup` or the first of `select`. A node varies with at most one `row`.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from operator import attrgetter
from typing import Any, NoReturn


class Symbolic:
    """A value that is not known while a model is being staged."""

    __slots__ = ()


class Unstageable(Exception):
    """The model cannot be a graph, for the reason given; the interpreter runs it instead."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.at: Any = None  # The span of the step that prevented it.


class Node(Symbolic):
    """Compared by identity: use `ops.equal` for the number's own equality."""

    __slots__ = ("data", "graph", "kind", "operands", "order", "row", "size")
    __array_ufunc__ = None

    def __init__(
        self, graph: Graph, kind: str, operands: tuple[Any, ...], data: Any, size: int
    ) -> None:
        self.graph = graph
        self.kind = kind
        self.operands = operands
        self.data = data
        self.size = size  # Zero unless the node is an index.
        self.order: int = len(graph.nodes)  # Operands come earlier.
        self.row: Node | None = self if kind == "row" else None
        if kind != "total":
            for operand in operands:
                if type(operand) is Node and operand.row is not None:
                    if self.row is not None and self.row is not operand.row:
                        raise Unstageable("a value varies with two loops over data")
                    self.row = operand.row

    def __bool__(self) -> NoReturn:
        raise Unstageable("a built-in needs the value of a random number")

    def __float__(self) -> NoReturn:
        self.__bool__()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.order}>"

    def __add__(self, other: Any) -> Any:
        return self.graph.apply("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self.graph.apply("add", other, self)

    def __sub__(self, other: Any) -> Any:
        return self.graph.apply("subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self.graph.apply("subtract", other, self)

    def __mul__(self, other: Any) -> Any:
        return self.graph.apply("multiply", self, other)

    def __rmul__(self, other: Any) -> Any:
        return self.graph.apply("multiply", other, self)

    def __truediv__(self, other: Any) -> Any:
        return self.graph.apply("divide", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self.graph.apply("divide", other, self)

    def __neg__(self) -> Any:
        return self.graph.apply("negate", self)

    def __abs__(self) -> Any:
        return self.graph.apply("absolute", self)

    def __lt__(self, other: Any) -> Any:
        return self.graph.apply("less", self, other)

    def __le__(self, other: Any) -> Any:
        return self.graph.apply("less_equal", self, other)

    def __gt__(self, other: Any) -> Any:
        return self.graph.apply("less", other, self)

    def __ge__(self, other: Any) -> Any:
        return self.graph.apply("less_equal", other, self)

    def __and__(self, other: Any) -> Any:
        return self.graph.apply("both", self, other)

    def __or__(self, other: Any) -> Any:
        return self.graph.apply("either", self, other)

    __rand__ = __and__
    __ror__ = __or__


Term = Node | float


class Graph:
    """Makes nodes. The same kind, operands and data always give the same node."""

    def __init__(self) -> None:
        self.nodes: dict[Any, Node] = {}

    def intern(
        self, kind: str, operands: tuple[Any, ...], data: Any = None, size: int = 0, key: Any = None
    ) -> Node:
        """The node as described, unsimplified. `key` stands in for unhashable `data`."""
        # 0.0 and -0.0 are equal as keys but divide differently.
        exact = tuple(map(repr, operands)) if 0.0 in operands else operands
        identity = (kind, exact, data if key is None else key, size)
        node = self.nodes.get(identity)
        if node is None:
            node = self.nodes[identity] = Node(self, kind, operands, data, size)
        return node

    def apply(self, name: str, *operands: Any) -> Term:
        """The operation of that name, simplified. `graph/builder.py` supplies this."""
        raise NotImplementedError

    def select(self, index: Any, options: Sequence[Any], size: int = 0) -> Term:
        """`options[index]`, simplified. `graph/builder.py` supplies this."""
        raise NotImplementedError


def ancestors(roots: Iterable[Any], leaves: Container[Node] = ()) -> list[Node]:
    """The nodes among `roots` and all that they depend on, operands first.

    The search does not go on past `leaves`.
    """
    found = {root for root in roots if type(root) is Node}
    pending = list(found)
    while pending:
        node = pending.pop()
        if node in leaves:
            continue
        for operand in node.operands:
            if type(operand) is Node and operand not in found:
                found.add(operand)
                pending.append(operand)
    return sorted(found, key=attrgetter("order"))
