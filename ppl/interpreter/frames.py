"""The continuation of a walk: an immutable chain of frames, which copies therefore share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ppl.interpreter.values import Value
from ppl.syntax.core import Block, Step, Variable

Bindings = dict[Variable, Value]


class Site:
    """A call or a turn of a loop in progress: the step that began it, and its address."""

    __slots__ = ("address", "caller", "depth", "step")

    def __init__(self, step: Step | None, address: int, caller: Site | None) -> None:
        self.step = step
        self.address = address
        self.caller = caller
        self.depth: int = caller.depth + 1 if caller else 0

    def steps(self) -> Iterator[Step]:
        """The steps that led here, innermost first."""
        site: Site | None = self
        while site is not None:
            if site.step is not None:
                yield site.step
            site = site.caller


class BlockFrame:
    """Gives its values to `block.steps[index - 1]`, and goes on from there.

    Only the walk of the same `epoch` may add to `bindings`; after a fork, each copy takes its own.
    """

    __slots__ = ("bindings", "block", "epoch", "index", "next", "site")

    def __init__(
        self, block: Block, index: int, bindings: Bindings, epoch: object, site: Site, next: Frame
    ) -> None:
        self.block = block
        self.index = index
        self.bindings = bindings
        self.epoch = epoch
        self.site = site
        self.next = next


class LoopFrame:
    """Takes what turn `turn - 1` of the loop at `step` gave, and starts the next or ends."""

    __slots__ = ("bindings", "epoch", "next", "site", "step", "turn")

    def __init__(
        self, step: Step, turn: int, bindings: Bindings, epoch: object, site: Site, next: Frame
    ) -> None:
        self.step = step
        self.turn = turn
        self.bindings = bindings
        self.epoch = epoch
        self.site = site
        self.next = next


class MapFrame:
    """Takes the result for item `index - 1`. `results` links the earlier ones, last first."""

    __slots__ = ("columns", "function", "index", "next", "results", "site")

    def __init__(
        self,
        function: Value,
        columns: Sequence[Sequence[Value]],
        index: int,
        results: Any,
        site: Site,
        next: Frame,
    ) -> None:
        self.function = function
        self.columns = columns
        self.index = index
        self.results = results
        self.site = site
        self.next = next


class ValueFrame:
    """Gives `value`, whatever it is given."""

    __slots__ = ("next", "value")

    def __init__(self, value: Value, next: Frame) -> None:
        self.value = value
        self.next = next


Frame = BlockFrame | LoopFrame | MapFrame | ValueFrame | None

# A frame, and the values that it is about to be given.
State = tuple[Frame, Sequence[Value]]
