"""The moves of `metropolis.py`, on the interpreter's traces."""

from __future__ import annotations

from math import inf
from sys import maxsize
from typing import Any

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.inference.mcmc.metropolis import DRIFTING, Metropolis, Rate, Walk, way_of
from ppl.inference.mcmc.trace import Choice, Drift, TooLong, Trace, Tracer
from ppl.interpreter.convert import show
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.intrinsics import require_function
from ppl.interpreter.values import Value

_UNTUNED = Walk(Rate())


class Kernel(Metropolis[Trace]):
    old: Choice
    value: Value  # The one that is proposed for it.

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer.random, Rate(), Rate())
        self.tracer = tracer
        self.walks: dict[int, Walk] = {}

    def select(self, trace: Trace, site: int) -> tuple[int, bool]:
        self.old = old = trace.choices[site]
        way = DRIFTING if type(old.extra) is Drift else way_of(old.distribution)
        return way, type(old.extra) is str

    def is_proper(self) -> bool:
        return self.old.distribution.is_proper

    def walk_here(self) -> Walk:
        if self.is_tuning and self.old.address not in self.walks:
            self.walks[self.old.address] = Walk(Rate())
        return self.walks.get(self.old.address, _UNTUNED)

    def redraw(self) -> float:
        self.value = self.old.distribution.draw(self.random)
        return 0.0

    def offer(self, value: Value) -> float:
        self.value = value
        return self.old.distribution.score(value) - self.old.score  # type: ignore[no-any-return]

    def toggle(self) -> float:
        value = self.old.value
        return self.offer(not value if type(value) is bool else value)

    def shift(self, distance: float) -> float:
        return self.offer(self.old.value + distance)

    def unconstrain(self) -> int:
        self.free, self.log_slope = unconstrained(self.old.distribution, self.old.value)
        return len(self.free)

    def nudge(self, place: int, distance: float) -> None:
        self.free[place] += distance

    def constrain(self) -> float:
        value, log_slope = constrained(self.old.distribution, self.free)
        change = self.offer(value)
        return change + log_slope - self.log_slope if change < inf else -inf

    def drift(self) -> float:
        forth = self.drift_from(self.old.value)
        change = self.offer(value := forth.draw(self.random))
        if change == -inf:
            return -inf
        return change + self.drift_from(value).score(self.old.value) - forth.score(value)  # type: ignore[no-any-return]

    def drift_from(self, value: Value) -> Distribution:
        kernel, store = self.old.extra
        require_function(kernel)
        caller = _Deterministic(self.tracer.session, None, self.tracer.parent)
        caller.store = store.copy()
        proposal = kernel(caller, UNADDRESSED, value)
        if not isinstance(proposal, Distribution):
            raise Error(f"a `driftKernel` must return a distribution, not {show(proposal)}")
        return proposal

    def stays(self) -> bool:
        return self.old.distribution.is_scalar and self.value == self.old.value

    def vary(self, trace: Trace, site: int, most: int) -> tuple[Trace, float]:
        tracer, old, value = self.tracer, self.old, self.value
        family, extra = old.distribution, None if type(old.extra) is list else old.extra
        choice = Choice(old.address, family, value, family.score(value), extra)
        loose = range(self.loose_start, self.loose_stop)
        tracer.most_choices, tracer.block = most, old.extra if self.is_block else None
        try:
            return tracer.trace([*trace.choices[:site], choice], trace, loose), tracer.log_ratio
        except TooLong:
            return trace, -inf
        finally:
            tracer.most_choices, tracer.block = maxsize, None

    def is_same(self, new: Trace, old: Trace) -> bool:
        return new.count == old.count and all(
            a.distribution.is_scalar and a.value == b.value
            for a, b in zip(new.choices, old.choices, strict=True)
        )


def unconstrained(family: Distribution, value: Value) -> list[Any]:
    """The value's free numbers, and the log of the Jacobian of the map from them."""
    free = family.support.unconstrain(family.support.unpack(value))
    return [free, family.support.constrain(free)[1]]


def constrained(family: Distribution, free: list[Any]) -> list[Any]:
    """The value that free numbers stand for, and that same logarithm."""
    numbers, log_slope = family.support.constrain(free)
    return [family.support.pack(numbers), log_slope]


class _Deterministic(Execution):
    def sample(self, *_: Value, **__: Value) -> Value:
        raise Error("a `driftKernel` may not make random choices or weigh the execution")

    factor = once = sample
