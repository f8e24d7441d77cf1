"""Plans an elimination: a good order, and its cost, before any table is made."""

from __future__ import annotations

from collections.abc import Callable, Collection
from heapq import heapify, heappop, heappush
from math import log2
from typing import NamedTuple

from ppl import limits
from ppl.inference.exact.factors import Factor, FactorGraph, Rule, Scope, TooWide, count_text

# Searching for a better order takes about as long as this many cells for each variable.
_SEARCH_CELLS = 3_000
# Up to this size a bucket is quicker with its rules written out as factors.
_DENSE_CELLS = 512
# An order is not followed past this many cells, even to say how bad it is.
_HOPELESS = 2**100

Score = Callable[[int, int, int], float]
_SCORES: tuple[Score, ...] = (
    lambda fill, size, bits: fill / size,  # Weighted min-fill, for each state that it removes.
    lambda fill, size, bits: fill,
    lambda fill, size, bits: bits if fill else 0,  # The smallest message.
)


class Cost(NamedTuple):
    width: int  # The most variables in a message.
    largest: int  # The cells of the largest table.
    cells: int  # The cells of all tables.

    def check(self) -> None:
        if self.cells >= _HOPELESS:
            raise TooWide(f"its width is at least {self.width}")
        if self.cells > limits.TABLE.value:
            needs = f"its tables need {count_text(self.cells)} cells"
            raise TooWide(f"its width is {self.width}, so {needs}")


class Bucket:
    """One step: all that mentions `variable` becomes one message over `separator`."""

    __slots__ = ("factors", "parent", "rules", "separator", "variable")

    def __init__(self, variable: int) -> None:
        self.variable = variable
        self.factors: list[Factor] = []
        self.rules: list[Rule] = []
        self.separator: Scope = ()  # In the order of elimination.
        self.parent: Bucket | None = None  # Where the message goes.


class Plan(NamedTuple):
    buckets: dict[int, Bucket]  # By variable, in the order of elimination.
    cost: Cost


def plan(graph: FactorGraph, last: Collection[int] = ()) -> Plan:
    """The cheapest of a few orders that end with the variables in `last`.

    The program's own order is the best on chains and grids, and takes no search.
    """
    best = _follow(graph, sorted(sorted(graph.sizes), key=last.__contains__))
    bound, worth = _HOPELESS, _SEARCH_CELLS * len(graph.sizes)
    for score in _SCORES:
        if best.cost.cells <= worth:
            break
        if order := _greedy(graph, last, score, min(best.cost.cells, bound)):
            best = min(best, _follow(graph, order), key=lambda each: each.cost.cells)
        # The first search has shown how wide it is, and the others seldom gain much.
        bound, worth = limits.TABLE.value, 10 * _SEARCH_CELLS * len(graph.sizes)
    return best


def _follow(graph: FactorGraph, order: list[int]) -> Plan:
    position = {variable: place for place, variable in enumerate(order)}.__getitem__
    buckets = {variable: Bucket(variable) for variable in order}
    scopes: dict[int, set[int]] = {variable: {variable} for variable in order}
    for factor in graph.factors:
        if factor.scope:
            first = min(factor.scope, key=position)
            buckets[first].factors.append(factor)
            scopes[first].update(factor.scope)
    for rule in sorted(graph.rules, key=lambda rule: rule.target):
        first = min((*rule.scope, rule.target), key=position)
        buckets[first].rules.append(rule)
        scopes[first].update(rule.scope, (rule.target,))
    width = largest = total = 0
    for variable, bucket in buckets.items():
        scope = scopes.pop(variable)
        bucket.separator = separator = tuple(sorted(scope, key=position)[1:])
        if separator:
            bucket.parent = buckets[separator[0]]
            scopes[separator[0]].update(separator)
        cells = graph.cells(scope)
        if bucket.rules and cells > _DENSE_CELLS:
            targets = graph.cells(rule.target for rule in bucket.rules)
            cells = max(cells // targets, graph.cells(separator))
        width, largest, total = max(width, len(separator)), max(largest, cells), total + cells
        if total >= _HOPELESS:
            break
    return Plan(buckets, Cost(width, largest, total))


def keeps_rules(graph: FactorGraph, bucket: Bucket) -> bool:
    return graph.cells((bucket.variable, *bucket.separator)) > _DENSE_CELLS


def _greedy(graph: FactorGraph, last: Collection[int], score: Score, bound: int) -> list[int]:
    """Each time, the variable of least score. No order if a message would pass `bound` cells."""
    links, most_bits, bound_bits = _Links(graph), _bits(limits.TABLE.value + 1), _bits(bound + 1)

    def rank(variable: int) -> tuple[bool, bool, float, int, int]:
        bits = links.bits[variable]
        own = score(links.fill[variable], graph.sizes[variable], bits)
        return variable in last, bits > most_bits, own, bits, variable

    ranks = {variable: rank(variable) for variable in graph.sizes}
    heap = list(ranks.values())
    heapify(heap)
    order = []
    while ranks:
        entry = heappop(heap)
        variable = entry[-1]
        if ranks.get(variable) is not entry:
            continue
        if links.bits[variable] > bound_bits:
            return []
        del ranks[variable]
        order.append(variable)
        for changed in links.eliminate(variable):
            ranks[changed] = rank(changed)
            heappush(heap, ranks[changed])
    return order


class _Links:
    """Which variables share a table, with each one's score kept up to date link by link."""

    def __init__(self, graph: FactorGraph) -> None:
        self.sizes = graph.sizes
        self.own_bits = {variable: _bits(size) for variable, size in graph.sizes.items()}
        self.neighbours: dict[int, set[int]] = {variable: set() for variable in graph.sizes}
        # The sum of size times size over the pairs of neighbours that are not linked.
        self.fill = dict.fromkeys(graph.sizes, 0)
        self.weight = dict.fromkeys(graph.sizes, 0)  # The sum of the neighbours' sizes.
        self.bits = dict.fromkeys(graph.sizes, 0)  # The logarithm of their product.
        for scope in graph.scopes():
            self._link_all(set(scope))

    def eliminate(self, variable: int) -> set[int]:
        """Link its neighbours and remove it. Gives the variables whose scores changed."""
        around = self.neighbours[variable]
        changed = self._link_all(around) if self.fill[variable] else set()
        size, weight = self.sizes[variable], self.weight[variable]
        for other in around:
            self.neighbours[other].remove(variable)
            self.weight[other] -= size
            self.bits[other] -= self.own_bits[variable]
            self.fill[other] -= size * (self.weight[other] - weight + self.sizes[other])
        return (changed | around) - {variable}

    def _link_all(self, variables: set[int]) -> set[int]:
        sizes, neighbours, fill, weight = self.sizes, self.neighbours, self.fill, self.weight
        changed: set[int] = set()
        for one in variables:
            for other in variables - neighbours[one] - {one}:
                common = neighbours[one] & neighbours[other]
                changed |= common
                link, shared = sizes[one] * sizes[other], 0
                for third in common:
                    fill[third] -= link
                    shared += sizes[third]
                for near, far in ((one, other), (other, one)):
                    fill[near] += sizes[far] * (weight[near] - shared)
                    weight[near] += sizes[far]
                    self.bits[near] += self.own_bits[far]
                    neighbours[near].add(far)
        return changed


def _bits(size: int) -> int:
    """A logarithm as an integer, so that sums of them are exact in any order."""
    return round(1024 * log2(size))
