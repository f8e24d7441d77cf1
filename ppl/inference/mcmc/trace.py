"""The record of one execution's choices, and how to make a new one that resembles it."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from math import inf
from sys import maxsize
from typing import Any, NamedTuple, TypeVar

from ppl.distributions.base import Distribution
from ppl.distributions.finite import Listed
from ppl.distributions.independent import Independent
from ppl.inference.handler import FAILED, PLAIN, Handler, Impossible
from ppl.inference.problem import Problem
from ppl.interpreter.execution import ROOT, Effect
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom
from ppl.posterior.marginal import Marginal

T = TypeVar("T")

STEP_WORK = 4  # Work is counted in choices and factors, and a step costs this much besides.
NOTHING = range(0)
UNFINISHED: Value = object()  # The result of an execution that was stopped at a factor.


class Drift(NamedTuple):
    """A choice's `driftKernel`, and the store that it sees."""

    kernel: Value
    store: dict[str, Value]


class Choice:
    """A choice among listed values is recorded as a choice of position.

    `extra` is its Drift, the name of its block or, for a seed, a list of the result that it gave.
    """

    __slots__ = ("address", "distribution", "extra", "score", "value")

    def __init__(
        self, address: int, distribution: Distribution, value: Value, score: float, extra: Any
    ) -> None:
        self.address = address
        self.distribution = distribution
        self.value = value
        self.score = score
        self.extra = extra


class Trace:
    """`log_weight` is the sum of the factors, and -inf if `value` is FAILED."""

    __slots__ = ("choices", "count", "factors", "log_weight", "places", "value", "work")

    def __init__(
        self, choices: list[Choice], value: Value, log_weight: float, factors: int, work: int = 0
    ) -> None:
        self.count = len(choices)
        self.work = work + self.count + factors
        self.choices = choices
        self.value = value
        self.log_weight = log_weight
        self.factors = factors
        self.places: dict[int, int] | None = None

    def index(self) -> dict[int, int]:
        """Where each address is in `choices`."""
        self.places = {choice.address: place for place, choice in enumerate(self.choices)}
        return self.places

    def addresses(self) -> tuple[int, ...]:
        return tuple([choice.address for choice in self.choices])

    def log_prior(self) -> float:
        return sum([choice.score for choice in self.choices], 0.0)


class Stretch(NamedTuple):
    """Consecutive draws of one chain, with each run of equal ones held once."""

    values: list[Value]
    repeats: array[int]
    scores: array[float]
    log_weights: array[float]
    accepted: int
    work: int


class _Seed(Distribution):
    """The randomness of a nested sampler, which a chain treats as one more choice."""

    def draw(self, random: Any) -> Value:
        return float(random.spawn_seed() >> 10)

    def score(self, value: Value) -> float:
        return 0.0


_SEED = _Seed()
EMPTY = Trace([], None, 0.0, 0)


class Stopped(Exception):
    """The execution has reached the factor at which it was to stop."""


class TooLong(Exception):
    """The execution would make more choices than it may."""


class Tracer(Handler):
    """Runs the model from given first choices, then keeps an old trace's values where it can.

    A value is kept if its address is in both traces, under the same family, and in neither is its
    place `loose` or its block that which is being redrawn. That test reads the same from either
    trace, so the move can be reversed.
    `log_ratio` adds up how the scores of the kept values changed.
    """

    def __init__(self, problem: Problem, random: ScalarRandom) -> None:
        super().__init__(problem, random)
        self.last_factor = inf  # Where executions stop.
        self.most_choices = maxsize
        self.is_starting = False  # Whether any value will do for an improper prior.
        self.block: str | None = None
        self.prepare([], EMPTY, NOTHING)

    def prepare(self, given: list[Choice], old: Trace, loose: range) -> None:
        self.choices, self.given, self.place = given, len(given), 0
        self.old, self.places, self.loose = old.choices, old.places or old.index(), loose
        self.muted = bool(given)

    def trace(self, given: list[Choice], old: Trace = EMPTY, loose: range = NOTHING) -> Trace:
        """A new trace, which takes over the list `given`."""
        self.prepare(given, old, loose)
        self.log_ratio, self.work = 0.0, self.problem.plain_work
        try:
            value = self.run(ROOT)
        except Stopped:
            value = UNFINISHED
        log_weight = -inf if value is FAILED else self.log_weight
        return Trace(given, value, log_weight, self.factors, self.work)

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if options:
            kernel = options.get("driftKernel")
            extra = options.get("block") if kernel is None else Drift(kernel, self.store.copy())
            return own(distribution, self.choose(address, distribution, options, extra))
        if distribution.is_scalar:
            return self.choose(address, distribution, None, None)
        if isinstance(distribution, Listed):
            return distribution.vs[int(self.choose(address, distribution.positions(), None, None))]
        if isinstance(distribution, Independent):
            elements = enumerate(distribution.elements)
            return [Tracer.sample(self, hash((address, i)), each, None) for i, each in elements]
        self.work += distribution.support.count - 1  # Scoring a vector costs by its length.
        return own(distribution, self.choose(address, distribution, None, None))

    def choose(self, address: int, distribution: Value, options: Value, extra: Any) -> Value:
        place = self.place
        self.place = place + 1
        if place < self.given:
            self.muted = place + 1 < self.given
            return self.choices[place].value
        if place >= self.most_choices:
            raise TooLong
        earlier = self.places.get(address)
        old = None if earlier is None else self.old[earlier]
        if (
            old is None
            or type(old.distribution) is not type(distribution)
            or (self.loose and (place in self.loose or earlier in self.loose) and _can_draw(old))
            or (self.block and self.block in (extra, old.extra) and _can_draw(old))
        ):
            value = self.draw(distribution, options)
            score = distribution.log_density(value)
        elif old.distribution is distribution:
            value, score = old.value, old.score
        elif (score := distribution.score(value := old.value)) == -inf:
            value = self.draw(distribution, options)
            score = distribution.score(value)
            # The way back would keep the new value, if it could, and so never reach the old.
            if old.distribution.score(value) != -inf:
                self.log_ratio = -inf
        elif score != old.score:
            self.log_ratio += score - old.score
        self.choices.append(Choice(address, distribution, value, score, extra))
        return value

    def draw(self, distribution: Value, options: Value) -> Value:
        if self.is_starting and not distribution.is_proper:
            support = distribution.support
            free = [4 * self.random.uniform() - 2 for _ in range(support.free)]
            return support.pack(support.constrain(free)[0])
        return distribution.draw(self.random)

    def factor(self, address: int, score: float) -> None:
        self.log_weight += score
        if self.log_weight == -inf:
            raise Impossible
        self.factors += 1
        if self.factors == self.last_factor:
            raise Stopped

    def effect(self, kind: Effect) -> bool:
        """A model that has a graph did its printing while it was staged."""
        return not (kind == "output" and self.problem.is_staged) and super().effect(kind)

    def once(self, address: int, compute: Callable[[int], T]) -> T:
        seed = self.choose(address, _SEED, None, None)
        choice = self.choices[self.place - 1]
        if choice.extra is None:
            self.effect("noise")
            choice.extra = [compute(int(seed))]
        return choice.extra[0]  # type: ignore[no-any-return]


def _can_draw(choice: Choice) -> bool:
    return choice.distribution.is_proper


def own(distribution: Distribution, value: Value) -> Value:
    """The recorded value as this execution must see it, where `==` is identity."""
    if type(value) in PLAIN:
        return value
    if isinstance(distribution, Listed):
        return distribution.table.get(outcome_key(value), (value,))[0]
    if not isinstance(distribution, Marginal):
        return value.copy() if type(value) is list else value  # The program may mutate it.
    listed = getattr(distribution.answer, "values", ())
    if any(item is value for item in listed):
        return value
    key = outcome_key(value)
    return next((item for item in listed if outcome_key(item) == key), value)
