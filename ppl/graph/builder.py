"""Makes nodes, computing at once whatever is known and dropping what changes nothing.

A simplification never changes a value, but for the sign of a zero and the order of a sum.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, isfinite
from typing import Any

from ppl.numeric import ops
from ppl.numeric.node import Graph, Node, Term, ancestors
from ppl.numeric.operations import OPERATIONS


class Builder(Graph):
    def apply(self, name: str, *operands: Any) -> Term:
        symbolic = constant = False
        row = None
        for operand in operands:
            if type(operand) is Node:
                symbolic = True
                row = operand.row
            elif type(operand) is float:
                constant = True
            else:
                return self.apply(name, *map(_term, operands))
        operation = OPERATIONS[name]
        if not symbolic:
            return float(operation.on_floats(*operands))
        if constant or name not in _PLAIN_ON_NODES:
            rule = _RULES.get(name)
            if rule and (simpler := rule(self, *operands)) is not None:
                return simpler
        size = 2 if operation.truth else _size_of_either(*operands[1:]) if name == "where" else 0
        if row is not None and (columns := _columns(operands, row)):
            return self.lookup(operation.on_any(columns), [row], size)
        return self.intern(name, operands, None, size)

    def variable(self, size: int = 0) -> Node:
        """A new unknown number or, given a size, index."""
        return self.intern("variable", (), len(self.nodes), size)

    def row(self, size: int) -> Node:
        """A new index of a loop over `size` rows."""
        return self.intern("row", (), len(self.nodes), size)

    def lookup(self, table: Any, indexes: Sequence[Any], size: int = 0) -> Term:
        """`table[indexes]`. Give `size` if the entries are themselves indexes."""
        import numpy as np

        table = np.asarray(table, float)
        places = [
            slice(None) if type(index) is Node else ops.select(float(index), range(length))
            for index, length in zip(indexes, table.shape, strict=True)
        ]
        table = table[tuple(places)]
        nodes = [index for index in indexes if type(index) is Node]
        if not nodes:
            return float(table)
        distinct = list(dict.fromkeys(nodes))
        if len(distinct) < len(nodes):
            table = np.einsum(
                table, [distinct.index(node) for node in nodes], [*range(len(distinct))]
            )
        if (composed := _compose(table, distinct)) is not None:
            table, distinct = composed
        content = table.tobytes()
        if content and content[8:] == content[:-8]:
            return float(table.flat[0])
        may_be_identity = len(distinct) == 1 and size == distinct[0].size
        if may_be_identity and content == np.arange(size, dtype=float).tobytes():
            return distinct[0]
        frozen = np.frombuffer(content).reshape(table.shape)
        return self.intern("lookup", tuple(distinct), frozen, size, (table.shape, content))

    def select(self, index: Any, options: Sequence[Any], size: int = 0) -> Term:
        """`options[index]`. Give `size` if the options are themselves indexes."""
        if type(index) is not Node:
            return _term(ops.select(float(index), options))
        terms = [_term(option) for option in options]
        if not any(type(term) is Node for term in terms):
            return self.lookup(terms, [index], size)
        first = terms[0]
        if type(first) is Node and size in (0, first.size) and terms.count(first) == len(terms):
            return first
        if index.row is not None and (columns := _columns([index, *terms], index.row)):
            return self.lookup(ops.select(columns[0], columns[1:]), [index.row], size)
        return self.intern("select", (index, *terms), None, size)

    def total(self, term: Any, row: Node) -> Term:
        """The sum of `term` over the values of `row`."""
        if row.size == 0:
            return 0.0
        if type(term) is not Node or term.row is not row:
            return self.apply("multiply", term, float(row.size))
        if columns := _columns([term], row):
            import numpy as np

            with np.errstate(all="ignore"):
                return float(columns[0].sum())
        return self.intern("total", (term,), row)

    def rebuild(self, node: Node, operands: Sequence[Any]) -> Term:
        """A node like this one, but of other operands."""
        kind = node.kind
        if kind in OPERATIONS:
            return self.apply(kind, *operands)
        if kind == "lookup":
            return self.lookup(node.data, operands, node.size)
        if kind == "select":
            return self.select(operands[0], operands[1:], node.size)
        return self.total(operands[0], node.data) if kind == "total" else node

    def substitute(self, terms: Sequence[Term], replacements: Mapping[Node, Any]) -> list[Term]:
        """The terms with some nodes replaced.

        If all of those vary with a row, a total is left as it is: its row is its own.
        """
        return self.substitution(terms, replacements)(list(replacements.values()))

    def substitution(
        self, terms: Sequence[Term], nodes: Iterable[Node]
    ) -> Callable[[Sequence[Any]], list[Term]]:
        """`substitute` as a function of the replacements for `nodes`, to be called many times."""
        replaced = list(nodes)
        changing = set(replaced)
        affected = []
        by_row = all(map(varies, replaced))
        for node in split_by_row(terms)[0] if by_row else ancestors(terms, changing):
            if node not in changing and not changing.isdisjoint(node.operands):
                changing.add(node)
                affected.append(node)

        def substitute(replacements: Sequence[Any]) -> list[Term]:
            new: dict[Any, Term] = dict(zip(replaced, map(_term, replacements), strict=True))
            for node in affected:
                new[node] = self.rebuild(node, [new.get(old, old) for old in node.operands])
            return [new.get(term, term) for term in terms]

        return substitute


def varies(term: Term) -> bool:
    """Whether the term varies with a row."""
    return type(term) is Node and term.row is not None


def split_by_row(terms: Iterable[Term]) -> tuple[list[Node], list[Node]]:
    """The nodes of the terms that vary with a row, and their other operands, each in order."""
    found = list({term for term in terms if type(term) is Node})
    seen = set(found)
    for node in found:
        if node.row is not None:
            for operand in node.operands:
                if type(operand) is Node and operand not in seen:
                    seen.add(operand)
                    found.append(operand)
    found.sort(key=lambda node: node.order)
    return [n for n in found if n.row is not None], [n for n in found if n.row is None]


def column(term: Term) -> Any:
    """The term's value in each row, if it depends on the row alone; otherwise None."""
    if type(term) is not Node:
        return None
    if term.kind == "row":
        import numpy as np

        return np.arange(term.size, dtype=float)
    if term.kind == "lookup" and term.operands == (term.row,):
        return term.data
    return None


def _term(value: Any) -> Term:
    return value if type(value) is Node else float(value)


def _columns(operands: Sequence[Any], row: Node) -> list[Any] | None:
    """The values of the operands, if each is a constant or a column of data over `row`."""
    values = []
    for operand in operands:
        if type(operand) is Node and (
            operand.row is not row or (operand := column(operand)) is None
        ):
            return None
        values.append(operand)
    return values


def _compose(table: Any, indexes: list[Node]) -> tuple[Any, list[Node]] | None:
    """One table for a lookup whose indexes are all functions of a single other index."""
    sources = [
        index.operands[0] if index.kind == "lookup" and len(index.operands) == 1 else index
        for index in indexes
    ]
    if sources == indexes or len(set(sources)) > 1:
        return None
    source = sources[0]
    places = [
        ops.positions(range(source.size) if index is source else index.data, length)
        for index, length in zip(indexes, table.shape, strict=True)
    ]
    return table[tuple(places)], [source]


def _size_of_either(x: Term, y: Term) -> int:
    sizes = [arm.size if type(arm) is Node else 2 if arm in (0.0, 1.0) else 0 for arm in (x, y)]
    return max(sizes) if all(sizes) else 0


def _is_truth(x: Term) -> bool:
    return type(x) is Node and x.size == 2


# Each rule has at least one node among its operands, and gives None if it finds nothing simpler.


def _add(graph: Builder, x: Term, y: Term) -> Term | None:
    return y if x == 0.0 else x if y == 0.0 else None


def _subtract(graph: Builder, x: Term, y: Term) -> Term | None:
    return x if y == 0.0 else graph.apply("negate", y) if x == 0.0 else None


def _multiply(graph: Builder, x: Term, y: Term) -> Term | None:
    if type(x) is float:
        x, y = y, x
    return x if y == 1.0 else graph.apply("negate", x) if y == -1.0 else None


def _divide(graph: Builder, x: Term, y: Term) -> Term | None:
    return x if y == 1.0 else None


def _negate(graph: Builder, x: Node) -> Term | None:
    return x.operands[0] if x.kind == "negate" else None


def _absolute(graph: Builder, x: Node) -> Term | None:
    return graph.apply("absolute", *x.operands) if x.kind in ("negate", "absolute") else None


def _power(graph: Builder, x: Term, y: Term) -> Term | None:
    if y == 2.0:
        return graph.apply("multiply", x, x)
    return 1.0 if y == 0.0 else x if y == 1.0 else None


def _weigh(graph: Builder, x: Term, y: Term) -> Term | None:
    if x == 0.0:
        return 0.0
    if type(x) is float or (type(y) is float and isfinite(y)):
        return graph.apply("multiply", x, y)
    return None


def _weighed(logarithm: str) -> Callable[[Builder, Term, Term], Term | None]:
    def rule(graph: Builder, x: Term, y: Term) -> Term | None:
        if type(x) is float or type(y) is float or column(y) is not None:
            return graph.apply("weigh", x, graph.apply(logarithm, y))
        return None

    return rule


def _where(graph: Builder, test: Term, x: Term, y: Term) -> Term | None:
    if type(test) is not Node:
        return x if test else y
    if x is y or (x == y and repr(x) == repr(y)):
        return x
    if test.kind == "negation":
        return graph.apply("where", test.operands[0], y, x)
    if x == 1.0 and y == 0.0 and _is_truth(test):
        return test
    if type(x) is Node and x.kind == "where" and x.operands[0] is test:
        return graph.apply("where", test, x.operands[1], y)
    if type(y) is Node and y.kind == "where" and y.operands[0] is test:
        return graph.apply("where", test, x, y.operands[2])
    return None


def _connective(decisive: bool) -> Callable[[Builder, Any, Any], Term | None]:
    """The rule of `either` if one true operand decides the result, or of `both` if a false one."""

    def rule(graph: Builder, x: Any, y: Any) -> Term | None:
        if type(x) is float:
            x, y = y, x
        if type(y) is float and bool(y) is decisive:
            return float(decisive)
        if type(y) is float or x is y:
            return x if _is_truth(x) else None
        for one, other in ((x, y), (y, x)):
            if one.kind == "negation" and one.operands[0] is other:
                return float(decisive)
        return None

    return rule


def _negation(graph: Builder, x: Node) -> Term | None:
    return x.operands[0] if x.kind == "negation" and _is_truth(x.operands[0]) else None


def _is_nan(graph: Builder, x: Node) -> Term | None:
    return 0.0 if x.size else None


def _add_all(graph: Builder, *terms: Term) -> Term | None:
    nodes = [term for term in terms if type(term) is Node]
    constants = [term for term in terms if type(term) is float]
    if len(constants) > 1 or 0.0 in constants:
        constant = sum(constants)
        return graph.apply("add_all", *nodes, *([constant] if constant else []))
    return terms[0] if len(terms) == 1 else graph.apply("add", *terms) if len(terms) == 2 else None


def _logsumexp(graph: Builder, *terms: Term) -> Term | None:
    if -inf in terms:
        return graph.apply("logsumexp", *[term for term in terms if term != -inf])
    return terms[0] if len(terms) == 1 else None


_RULES: dict[str, Callable[..., Term | None]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "negate": _negate,
    "absolute": _absolute,
    "power": _power,
    "weigh": _weigh,
    "xlogy": _weighed("log"),
    "xlog1py": _weighed("log1p"),
    "where": _where,
    "both": _connective(False),
    "either": _connective(True),
    "negation": _negation,
    "is_nan": _is_nan,
    "add_all": _add_all,
    "logsumexp": _logsumexp,
}

# Their rules need a constant operand.
_PLAIN_ON_NODES = frozenset(["add", "subtract", "multiply", "divide"])
