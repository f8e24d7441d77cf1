"""Metropolis-Hastings over traces (Wingate, Stuhlmüller and Goodman, 2011).

A step proposes a new value for one choice and keeps the later ones. Now and then it also redraws
a run of them, or those in its named block, so that a hard constraint cannot freeze the chain.

This is both run as Python and compiled for the machine, so it keeps to `native/subset`. Each
engine has a subclass that knows its traces and values.
"""

from __future__ import annotations

from math import exp, inf, log, sqrt
from sys import maxsize
from typing import Generic, Protocol, TypeVar

from ppl.distributions.base import Distribution
from ppl.distributions.domains import REAL, Integers
from ppl.numeric.random import ScalarRandom

TARGET_ACCEPTANCE = 0.44
FIRST_REACH = 30.0
DISCRETE_WALKS = 0.1  # The share of a discrete choice's proposals that ignore its prior.

# The ways in which a choice can move.
REDRAWN, BOOLEAN, WHOLE, UNBOUNDED, BOUNDED, FIXED, DRIFTING = range(7)


def way_of(family: Distribution) -> int:
    support = family.support
    if family.is_continuous:
        return UNBOUNDED if support is REAL else BOUNDED if support.free else FIXED
    if not family.is_scalar:
        return REDRAWN
    return WHOLE if isinstance(support, Integers) else BOOLEAN


class Measured(Protocol):
    count: int  # Of its choices.
    log_weight: float


T = TypeVar("T", bound=Measured)


class Rate:
    """How often one kind of proposal is accepted."""

    accepted: float
    tried: int

    def __init__(self) -> None:
        self.accepted, self.tried = 0.5, 1

    def add(self, accepted: bool) -> None:
        self.accepted += accepted
        self.tried += 1

    def value(self) -> float:
        return self.accepted / self.tried


class Walk:
    """The random walk of one continuous choice, and how often it gives way to the prior."""

    scale: float
    steps: int
    prior: Rate

    def __init__(self, prior: Rate) -> None:
        self.scale, self.steps, self.prior = 1.0, 0, prior

    def learn(self, accepted: bool) -> None:
        self.steps += 1
        change = exp(3 * (accepted - TARGET_ACCEPTANCE) / sqrt(self.steps))
        self.scale = min(max(self.scale * change, 1e-12), 1e12)


class Metropolis(Generic[T]):
    """Leaves invariant the prior times the likelihood to the power `heat`, unless `is_tuning`."""

    random: ScalarRandom
    heat: float
    is_tuning: bool
    accepted: int
    narrow: Rate
    wide: Rate
    wide_share: float
    reach: float  # The mean change in length, of the `jumps` that were accepted.
    jumps: int

    # Of the latest proposal.
    way: int
    walk: Walk
    is_walking: bool
    is_block: bool  # Whether it redraws the choice's named block.
    loose_start: int  # The later places that it redraws.
    loose_stop: int

    def __init__(self, random: ScalarRandom, narrow: Rate, wide: Rate) -> None:
        self.random, self.heat, self.is_tuning, self.accepted = random, 1.0, False, 0
        self.narrow, self.wide, self.wide_share = narrow, wide, 0.1
        self.reach, self.jumps = FIRST_REACH, 1

    def step(self, trace: T) -> T:
        if not trace.count:
            return trace
        new, log_ratio = self.propose(trace)
        if new is trace:
            self.accepted += log_ratio > -inf
            return trace
        log_ratio += self.heat * (new.log_weight - trace.log_weight)
        accepted = log_ratio >= 0 or self.random.uniform() < exp(log_ratio)
        if self.is_tuning:
            self.learn(accepted)
            if accepted and new.count != trace.count:
                self.jumps += 1
                self.reach += (abs(new.count - trace.count) - self.reach) / self.jumps
        self.accepted += accepted
        return new if accepted else trace

    def propose(self, trace: T) -> tuple[T, float]:
        """Another trace, and the log of the acceptance ratio but for the likelihoods."""
        uniform = self.random.uniform
        site = int(uniform() * trace.count)
        self.way, is_named = self.select(trace, site)
        self.loose_start = self.loose_stop = 0
        if uniform() < self.wide_share:
            self.loosen(site)
        self.is_block, self.is_walking = is_named and uniform() < 0.5, False
        log_ratio = self.move()
        if not log_ratio > -inf:
            if self.is_tuning:
                self.learn(False)
            return trace, -inf
        stays = self.stays()
        if stays and not (self.loose_stop or self.is_block):
            return trace, 0.0
        # Executions far longer than this one cost the most and are seldom accepted. A bound on
        # the change in length reads the same from both ends, so it biases nothing.
        reach = maxsize // 2 if self.is_tuning else int(self.reach / (1 - uniform()))
        new, change = self.vary(trace, site, trace.count + reach)
        if (new is trace and change == -inf) or new.count < trace.count - reach:
            return trace, -inf
        if stays and self.is_same(new, trace):
            return trace, 0.0
        return new, log_ratio + change + log(trace.count / new.count)

    def loosen(self, site: int) -> None:
        """Which later places to redraw. It must not depend on the trace, or it could not return."""
        uniform = self.random.uniform
        if uniform() < 0.3:
            self.loose_start, self.loose_stop = site + 1, maxsize
        else:
            self.loose_start = site + int(1 / (1 - uniform()))
            self.loose_stop = self.loose_start + int(1 / (1 - uniform()))

    def move(self) -> float:
        """Propose a value, and give its part of the log of the acceptance ratio."""
        uniform = self.random.uniform
        if self.way == DRIFTING:
            return self.drift()
        if self.way >= UNBOUNDED:
            return self.move_continuous()
        if self.way == REDRAWN or not uniform() < DISCRETE_WALKS:
            return self.redraw()
        if self.way == BOOLEAN:
            return self.toggle()
        distance = 1 / (1 - uniform()) // 1
        return self.shift(distance if uniform() < 0.5 else -distance)

    def move_continuous(self) -> float:
        random = self.random
        self.walk = walk = self.walk_here()
        prior_share = 1.0 if self.way == FIXED else min(0.1 + 1.2 * walk.prior.value(), 0.9)
        if self.is_proper() and random.uniform() < prior_share:
            return self.redraw()
        self.is_walking, scale = True, walk.scale / (0.4 + 1.2 * random.uniform())
        if self.way == UNBOUNDED:
            return self.shift(scale * random.normal())
        count = self.unconstrain()
        if count > 1 and random.uniform() < 0.5:
            place = int(random.integer(count))
            self.nudge(place, scale * random.normal())
        else:
            for place in range(count):
                self.nudge(place, scale / sqrt(count) * random.normal())
        return self.constrain()

    def learn(self, accepted: bool) -> None:
        if self.is_block:
            return
        (self.wide if self.loose_stop else self.narrow).add(accepted)
        wide, narrow = self.wide.value(), self.narrow.value()
        self.wide_share = min(max(wide / (wide + 8 * narrow), 0.03), 0.6)
        if not self.loose_stop and self.is_walking:
            self.walk.learn(accepted)
        elif not self.loose_stop and UNBOUNDED <= self.way < DRIFTING:
            self.walk.prior.add(accepted)

    # What an engine supplies. Those that propose a value give what `move` does.

    def select(self, trace: T, site: int) -> tuple[int, bool]:
        """Make that the choice to move. Gives its way, and whether it is in a named block."""
        raise NotImplementedError

    def is_proper(self) -> bool:
        raise NotImplementedError

    def walk_here(self) -> Walk:
        """That of the choice's address. One is made only while tuning."""
        raise NotImplementedError

    def redraw(self) -> float:
        raise NotImplementedError

    def toggle(self) -> float:
        raise NotImplementedError

    def shift(self, distance: float) -> float:
        raise NotImplementedError

    def drift(self) -> float:
        raise NotImplementedError

    def unconstrain(self) -> int:
        """Take the value apart into free numbers, and count them."""
        raise NotImplementedError

    def nudge(self, place: int, distance: float) -> None:
        raise NotImplementedError

    def constrain(self) -> float:
        raise NotImplementedError

    def stays(self) -> bool:
        """Whether the proposed value is a number or boolean that equals the old."""
        raise NotImplementedError

    def vary(self, trace: T, site: int, most: int) -> tuple[T, float]:
        """The trace with that value, and how the scores of the choices that it kept have changed.

        If it would have more than `most` choices, the same trace and -inf.
        """
        raise NotImplementedError

    def is_same(self, new: T, old: T) -> bool:
        raise NotImplementedError
