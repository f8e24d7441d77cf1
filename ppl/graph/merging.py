"""One value that stands for several: the result of a random branch, index or table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod

import numpy as np

from ppl.graph.builder import Builder
from ppl.graph.contents import KNOWN, SCALARS, Contents, forced, parts_of
from ppl.graph.model import Finite
from ppl.interpreter.values import Value, is_array
from ppl.numeric.node import Node, Term, Unstageable, ancestors

NOTHING = object()  # In place of the value of an option that cannot happen, or that fails.

# Up to this many arrays or objects stay whole as outcomes. Past it they are merged item by item.
_MOST_WHOLE = 64
_SMALL_TABLE = 4096
_MOST_PARENTS = 2
_MOST_NODES = 2_000_000

# One sum over all the rows would tie those choices together, which a loop written out does not.
_TANGLED = "each row of data picks a different random choice"


class TooLarge(Unstageable):
    """Staging has spent its budget, under that many guards."""

    def __init__(self, guards: int) -> None:
        super().__init__("the graph would be too large")
        self.guards = guards


class Unreachable(Exception):
    """Every way through this code ends in an error, and those errors have been recorded."""


def sameness(value: Value) -> Hashable:
    """Equal for two values only if no program can tell them apart."""
    if type(value) is str or (type(value) is float and value != 0.0 and value == value):
        return value
    return repr(value).encode() if type(value) is float else (id(value),)


def distinct(values: Sequence[Value]) -> tuple[list[int], list[Value]]:
    """Each value's number among the different values, and those values."""
    keys = list(map(sameness, values))
    firsts = dict(zip(keys, values, strict=True))
    numbers = dict(zip(firsts, range(len(firsts)), strict=True))
    return list(map(numbers.__getitem__, keys)), list(firsts.values())


def shape_of(value: Value) -> Hashable:
    """Equal for values that can be merged item by item."""
    if is_array(value):
        return list, len(value)
    return (dict, *value) if isinstance(value, dict) else sameness(value)


def is_container(value: Value) -> bool:
    return is_array(value) or isinstance(value, dict)


def is_number(value: Value) -> bool:
    if type(value) is Finite:
        return {float}.issuperset(map(type, value.outcomes))
    return type(value) is float or type(value) is Node


class Merger:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.price = 1  # What one unit of work now takes from the budget.
        self.guards = 0
        self.graph = Builder()
        self.contents = Contents()
        self.finite_choices = 0

    def spend(self, work: int) -> None:
        self.budget -= work * self.price
        if self.budget < 0 or len(self.graph.nodes) > _MOST_NODES:
            raise TooLarge(self.guards)

    def term(self, value: Value) -> Term:
        """A number or boolean, maybe a Finite of them, as a term."""
        if type(value) is not Finite:
            return value if type(value) is Node else float(value)
        if Node in map(type, value.outcomes):
            return self.graph.select(value.index, value.outcomes)
        return self.graph.lookup(value.outcomes, [value.index])

    def holds(self, index: Node, mask: Sequence[bool]) -> Term:
        """The truth of the index's being one of those marked."""
        return self.graph.lookup(mask, [index], 2)

    def boolean(self, truth: Term) -> Value:
        return Finite(truth, [False, True]) if type(truth) is Node else bool(truth)

    def compact(self, value: Finite) -> Value:
        """The same value, over an index with one position for each different outcome."""
        codes, outcomes = distinct(value.outcomes)
        if len(outcomes) == len(codes):
            return value
        return self._finite(self.graph.lookup(codes, [value.index], len(outcomes)), outcomes)

    def _finite(self, index: Term, outcomes: list[Value]) -> Value:
        return Finite(index, outcomes) if type(index) is Node else outcomes[int(float(index))]

    def table(self, indexes: Sequence[Node], cells: Sequence[Value]) -> Value:
        """The cell at the indexes, in a table that is listed row by row."""
        if len(indexes) == 1:
            return self.choose(indexes[0], cells)
        codes, outcomes = distinct(_filled(cells))
        table = np.reshape(codes, [index.size for index in indexes])
        return self._thinned(
            self.choose(self.graph.lookup(table, indexes, len(outcomes)), outcomes)
        )

    def choose(self, index: Term, options: Sequence[Value]) -> Value:
        """`options[index]`, where the options may be symbolic themselves."""
        if type(index) is not Node:
            return _filled([options[int(float(index))]])[0]
        kinds = set(map(type, options))
        if not kinds <= SCALARS:
            self.spend(1 if index.row is not None else 1 + len(options) // 4)
            options = _filled(options)
            if all(option is options[0] for option in options):
                return options[0]
            options = [
                option.outcomes[i] if type(option) is Finite and option.index is index else option
                for i, option in enumerate(map(forced, options))
            ]
            kinds = set(map(type, options))
        first = options[0]
        if kinds <= SCALARS:
            is_constant = options.count(first) == len(options) and len(distinct(options)[1]) == 1
            return first if is_constant else Finite(index, list(options))
        if Node in kinds and all(map(is_number, options)):
            return self._select(index, options)
        if Finite in kinds:
            return self._flatten(index, options)
        if self.contents.inside(options) is KNOWN:
            return Finite(index, list(options))
        return self._by_shape(index, options)

    def _select(self, index: Node, options: Sequence[Value]) -> Term:
        if index.row is None:
            return self.graph.select(index, [self.term(option) for option in options])
        codes, different = distinct(options)
        coarse = self.graph.lookup(codes, [index], len(different))
        terms = [self.term(option) for option in different]
        if self.finite_choices > _MOST_PARENTS:
            sources = [node for node in ancestors(terms) if node.kind == "variable" and node.size]
            if len(sources) > _MOST_PARENTS:
                raise Unstageable(_TANGLED)
        return self.graph.select(coarse, terms)

    def _by_shape(self, index: Node, options: Sequence[Value]) -> Value:
        shapes = list(map(shape_of, options))
        merged = dict(zip(shapes, options, strict=True))
        for shape, example in merged.items():
            if is_container(example):
                alike = [o if s == shape else example for o, s in zip(options, shapes, strict=True)]
                merged[shape] = self.itemwise(index, alike)
        if len(merged) == 1:
            return merged[shapes[0]]
        return Finite(index, [merged[shape] for shape in shapes])

    def itemwise(self, index: Node, options: Sequence[Value]) -> Value:
        """Containers of one shape, as one container of chosen items."""
        if all(option is options[0] for option in options):
            return options[0]
        columns = zip(*map(parts_of, options), strict=True)
        return self.contents.blurred(options[0], [self.choose(index, column) for column in columns])

    def _flatten(self, index: Node, options: Sequence[Value]) -> Value:
        """Choose among options of which some are Finites, by way of a new index."""
        codes, options = distinct(options)
        coarse = self.graph.lookup(codes, [index], len(options))
        assert type(coarse) is Node
        parents = list(dict.fromkeys(o.index for o in options if type(o) is Finite))
        if len(parents) > _MOST_PARENTS:
            if index.row is not None:
                raise Unstageable(_TANGLED)
            # One step at a time, so that no variable has more than three parents.
            merged = options[0]
            for code, option in enumerate(options[1:], 1):
                is_this = self.holds(coarse, [each == code for each in range(len(options))])
                merged = self.choose(is_this, [merged, option])
            return merged
        listed = [option.outcomes if type(option) is Finite else [option] for option in options]
        numbers, outcomes = distinct([outcome for each in listed for outcome in each])
        ends = np.cumsum([len(each) for each in listed])
        maps = np.split(np.array(numbers), ends[:-1])
        sources = [[option.index] if type(option) is Finite else [] for option in options]
        sizes = [parent.size for parent in parents]
        if len(options) * prod(sizes) <= _SMALL_TABLE:
            table = np.empty((len(options), *sizes))
            for row, mapping, source in zip(table, maps, sources, strict=True):
                row[...] = mapping.reshape([-1 if p in source else 1 for p in parents])
            new = self.graph.lookup(table, [coarse, *parents], len(outcomes))
        else:
            renumbered = [
                self.graph.lookup(mapping, source, len(outcomes)) if source else mapping[0]
                for mapping, source in zip(maps, sources, strict=True)
            ]
            new = self.graph.select(coarse, renumbered, len(outcomes))
        return self._thinned(self.choose(new, outcomes))

    def _thinned(self, value: Value) -> Value:
        """Keeps the number of outcomes from doubling at each step of building a structure."""
        if type(value) is not Finite or len(value.outcomes) <= _MOST_WHOLE:
            return value
        if not any(map(is_container, value.outcomes)):
            return value
        return self._by_shape(value.index, value.outcomes)


def _filled(options: Sequence[Value]) -> Sequence[Value]:
    """The options, with one that can happen in place of each that cannot."""
    for possible in options:
        if possible is not NOTHING:
            return [possible if option is NOTHING else option for option in options]
    raise Unreachable
