"""A model's result: its leaves, and its values once the choices are known."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl.graph.contents import KNOWN, Contents, parts_of, with_parts
from ppl.graph.evaluate import evaluate
from ppl.graph.model import Finite
from ppl.interpreter.values import Value
from ppl.numeric.node import Node
from ppl.posterior import leaves as naming


def leaves(result: Value) -> list[tuple[str, Value]] | None:
    """Each leaf, which is a constant, a node or a Finite of constants, with its name.

    None if the result's shape is itself random, or a leaf is none of those.
    """
    contents = Contents()
    found: list[tuple[str, Value]] = []
    pending = [("", result)]
    while pending:
        name, value = pending.pop()
        if type(value) is Finite:
            if contents.inside(value.outcomes) is not KNOWN:
                return None
            listings = [naming.leaves(outcome, name) for outcome in value.outcomes]
            names = [leaf_name for leaf_name, _ in listings[0]]
            if any({leaf_name for leaf_name, _ in each} != set(names) for each in listings):
                return None
            tables = list(map(dict, listings))
            found += [(n, Finite(value.index, [table[n] for table in tables])) for n in names]
        elif (children := naming.children(name, value)) is not None:
            pending += reversed(children)
        elif type(value) is Node or contents.of(value) is KNOWN:
            found.append((name or naming.WHOLE, value))
        else:
            return None
    return found


def nodes_in(value: Value) -> list[Node]:
    """The numbers and indexes that the value is made from."""
    contents = Contents()
    found: dict[Node, None] = {}

    def note(part: Any) -> Value:
        found[part.index if type(part) is Finite else part] = None
        if type(part) is Finite:
            contents.replace(part.outcomes, note)
        return part

    contents.replace(value, note)
    return list(found)


def realise(value: Value, given: Mapping[Node, Any], count: int) -> list[Value]:
    """The value in each of `count` executions, given arrays for the nodes that it depends on."""
    contents, nodes = Contents(), nodes_in(value)
    columns = dict(zip(nodes, evaluate(nodes, given), strict=True))

    def column(part: Value) -> list[Value]:
        if contents.of(part) is KNOWN:
            return [part] * count
        if type(part) is Node:
            return np.broadcast_to(columns[part], count).tolist()  # type: ignore[no-any-return]
        if type(part) is not Finite:
            rows = zip(*map(column, parts_of(part)), strict=True)
            return [with_parts(part, list(row)) for row in rows]
        picks = np.broadcast_to(columns[part.index], count).astype(int).tolist()
        if contents.inside(part.outcomes) is KNOWN:
            return [part.outcomes[pick] for pick in picks]
        # An outcome is made only where it is picked: elsewhere it may be invalid.
        options = {}
        for pick in set(picks):
            turns = np.equal(picks, pick)
            there = {node: np.broadcast_to(each, count)[turns] for node, each in columns.items()}
            options[pick] = iter(realise(part.outcomes[pick], there, int(turns.sum())))
        return [next(options[pick]) for pick in picks]

    return column(value)
