"""Arrays of random length, as all the items that they may have and a test of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ppl.graph.contents import Lazy, forced
from ppl.graph.merging import NOTHING
from ppl.graph.model import Finite
from ppl.graph.path import Path
from ppl.interpreter.values import Value, is_array

_FEW_LENGTHS = 4  # With no more, each length is staged by itself.


class Filtered(Lazy):
    """The items that pass their tests. How many they are is known without listing the subsets.

    An item means nothing where its test fails.
    """

    def __init__(self, path: Path, items: Value, tests: Value) -> None:
        super().__init__(self._subsets)
        self.workspace = path.workspace
        self.items = items
        self.tests = tests

    def _subsets(self) -> Value:
        workspace = self.workspace
        kept: Value = []
        for item, test in zip(forced(self.items), forced(self.tests), strict=True):
            if type(kept) is Finite:
                longer = workspace.choose(kept.index, [[*each, item] for each in kept.outcomes])
            else:
                longer = [*kept, item]
            if type(test) is Finite:
                kept = workspace.choose(test.index, [longer if t else kept for t in test.outcomes])
            elif test:
                kept = longer
        return kept


def is_sparse(value: Value) -> bool:
    """Whether it is Filtered, and not as a loop over data."""
    return type(value) is Filtered and is_array(value.items) and is_array(value.tests)


def aligned(path: Path, arrays: Sequence[Value]) -> list[Filtered] | None:
    """The arrays with one list of tests, if they are sure to have one random length."""
    first = arrays[0]
    if all(is_sparse(each) and each.tests is first.tests for each in arrays):
        return list(arrays)
    if not all(type(each) is Finite and all(map(is_array, each.outcomes)) for each in arrays):
        return None
    index, lengths = first.index, list(map(len, first.outcomes))
    if len(set(lengths)) <= _FEW_LENGTHS or index.row is not None:
        return None
    if any(each.index is not index or list(map(len, each.outcomes)) != lengths for each in arrays):
        return None
    choose, places = path.workspace.choose, range(max(lengths))
    tests = [choose(index, [place < length for length in lengths]) for place in places]

    def item(array: Finite, place: int) -> Value:
        return choose(index, [xs[place] if place < len(xs) else NOTHING for xs in array.outcomes])

    return [Filtered(path, [item(array, place) for place in places], tests) for array in arrays]


def mapped(path: Path, function: Callable[..., Value], arrays: Sequence[Filtered]) -> Filtered:
    """Each call is staged once, under the test of its items."""
    tests, rows = arrays[0].tests, zip(*[each.items for each in arrays], strict=True)
    results = [_if(path, test, function, row) for test, row in zip(tests, rows, strict=True)]
    return Filtered(path, results, tests)


def _if(path: Path, test: Value, function: Callable[..., Value], row: Sequence[Value]) -> Value:
    made: list[Value] = [None]

    def arm(holds: bool) -> Sequence[Value]:
        if holds:
            made[0] = function(*map(path.narrowed, row))
        return ()

    test = path.narrowed(test)
    path.split(test, arm) if type(test) is Finite else arm(test)
    return made[0]


def padded(path: Path, array: Filtered, filler: Value) -> list[Value]:
    """Every item, with the filler in place of those that are left out."""
    pairs = zip(array.items, array.tests, strict=True)
    return [either(path, test, item, filler) for item, test in pairs]


def either(path: Path, test: Value, then: Value, otherwise: Value) -> Value:
    if type(test) is not Finite:
        return then if test else otherwise
    return path.workspace.choose(test.index, [then if t else otherwise for t in test.outcomes])
