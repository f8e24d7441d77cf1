"""The orders in which enumeration takes the branches that wait."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf
from typing import Any

# A way out of a choice: (log-weight, value, index among the outcomes, the branch before it,
# what it shares with its siblings). A plain tuple, because there is one for every outcome.
Branch = tuple[float, Any, int, Any, Any]


class Queue(deque[Branch]):
    pop = deque.popleft


class Heap:
    """The likeliest first. Ties fall as in WebPPL, which `heapq` would not reproduce."""

    def __init__(self) -> None:
        self.items: list[Branch] = []

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Branch]:
        return iter(self.items)

    def extend(self, branches: list[Branch]) -> None:
        items = self.items
        for branch in branches:
            hole = len(items)
            items.append(branch)
            while hole and items[above := (hole - 1) // 2][0] < branch[0]:
                items[hole], hole = items[above], above
            items[hole] = branch

    def pop(self) -> Branch:
        items = self.items
        best, sinking, hole = items[0], items.pop(), 0
        while (child := 2 * hole + 1) < len(items):
            child += child + 1 < len(items) and items[child + 1][0] >= items[child][0]
            if items[child][0] < sinking[0]:
                break
            items[hole], hole = items[child], child
        if items:
            items[hole] = sinking
        return best


Agenda = list[Branch] | Queue | Heap
STRATEGIES: dict[str, type[Agenda]] = {
    "depthFirst": list,
    "breadthFirst": Queue,
    "likelyFirst": Heap,
}


def strategy_for(options: dict[str, Any]) -> str:
    is_whole = options.get("maxExecutions", inf) == inf
    return str(options.get("strategy", "depthFirst" if is_whole else "likelyFirst"))
