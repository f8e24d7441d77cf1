"""A string that is made of many random pieces, and so has too many outcomes to list."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import product

from ppl.graph.contents import Lazy, forced
from ppl.graph.lifting import MOST_CELLS, across, cells
from ppl.graph.model import Finite
from ppl.graph.path import Path, Workspace
from ppl.interpreter.convert import to_string
from ppl.interpreter.values import Value
from ppl.numeric.node import Unstageable

_MOST_LISTED = 256


class Text(Lazy):
    """Each part is a string, a Finite of strings or a Text. `pieces` has no Text."""

    def __init__(self, workspace: Workspace, parts: Sequence[Value]) -> None:
        super().__init__(lambda: reduce(partial(_listed, workspace), map(forced, parts)))
        self.pieces: list[Value] = [
            piece for part in parts for piece in (part.pieces if type(part) is Text else [part])
        ]


def _listed(workspace: Workspace, left: Value, right: Value) -> Value:
    """Under no guard, since the result is kept."""
    finites = [each for each in (left, right) if type(each) is Finite]
    if cells(finites) > MOST_CELLS // 8:
        raise Unstageable("this string has too many possible values")
    workspace.spend(cells(finites) // 8)
    sides = [each.outcomes if type(each) is Finite else [each] for each in (left, right)]
    indexes = list(dict.fromkeys(each.index for each in finites))
    pairs = zip(*sides, strict=True) if len(indexes) < len(finites) else product(*sides)
    texts = [a + b for a, b in pairs]
    return workspace.table(indexes, texts) if indexes else texts[0]


def kinds_of(value: Value) -> set[type]:
    if type(value) is Text:
        return {str}
    return set(map(type, value.outcomes)) if type(value) is Finite else {type(value)}


def is_primitive(value: Value) -> bool:
    return kinds_of(value) <= {str, float, bool}


def joined(path: Path, parts: Sequence[Value]) -> Value:
    """The parts as one Text; NotImplemented unless they are primitive and too varied to list."""
    finites = [each for each in parts if type(each) is Finite]
    is_large = Text in map(type, parts) or cells(finites) > _MOST_LISTED
    is_plain = all(map(is_primitive, parts)) and all(each.index.row is None for each in finites)
    if not (is_large and is_plain and (len(finites) > 1 or Text in map(type, parts))):
        return NotImplemented
    texts = [each if type(each) is Text else across(path, to_string, [each]) for each in parts]
    return Text(path.workspace, texts)


def equals(path: Path, text: Text, known: str) -> Value:
    """A chain that counts how much has matched, and stays at -1 once a piece does not."""

    def advance(matched: float, piece: str) -> float:
        is_next = matched >= 0 and known.startswith(piece, int(matched))
        return matched + len(piece) if is_next else -1.0

    matched = reduce(lambda so_far, piece: across(path, advance, [so_far, piece]), text.pieces, 0.0)
    return across(path, lambda count: count == len(known), [matched])
