"""Metropolis-Hastings over traces (Wingate, Stuhlmüller and Goodman, 2011).

A step proposes a new value for one choice and keeps the later ones. Now and then it also redraws
a run of them, or those in its named block, so that a hard constraint cannot freeze the chain.
"""

from __future__ import annotations

from math import exp, inf, log, sqrt
from sys import maxsize

from ppl.distributions.base import Distribution
from ppl.distributions.domains import REAL, Integers
from ppl.errors import Error
from ppl.inference.mcmc.trace import NOTHING, Choice, Drift, TooLong, Trace, Tracer
from ppl.inference.mcmc.trace_tree import Tree
from ppl.interpreter.convert import show
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.intrinsics import require_function
from ppl.interpreter.values import Value

TARGET_ACCEPTANCE = 0.44
FIRST_REACH = 30.0
DISCRETE_WALKS = 0.1  # The share of a discrete choice's proposals that ignore its prior.


class Rate:
    """How often one kind of proposal is accepted."""

    __slots__ = ("accepted", "tried")

    def __init__(self) -> None:
        self.accepted, self.tried = 0.5, 1

    def add(self, accepted: bool) -> None:
        self.accepted += accepted
        self.tried += 1

    @property
    def value(self) -> float:
        return self.accepted / self.tried


class Walk:
    """The random walk of one continuous choice, and how often it gives way to the prior."""

    __slots__ = ("prior", "scale", "steps")

    def __init__(self) -> None:
        self.scale, self.steps, self.prior = 1.0, 0, Rate()

    def learn(self, accepted: bool) -> None:
        self.steps += 1
        change = exp(3 * (accepted - TARGET_ACCEPTANCE) / sqrt(self.steps))
        self.scale = min(max(self.scale * change, 1e-12), 1e12)


_UNTUNED = Walk()


class Kernel:
    """Leaves invariant the prior times the likelihood to the power `heat`, unless `is_tuning`."""

    def __init__(self, tracer: Tracer, tree: Tree | None = None) -> None:
        self.tracer = tracer
        self.random = tracer.random
        self.vary = tree.vary if tree else _vary
        self.heat = 1.0
        self.is_tuning = False
        self.walks: dict[int, Walk] = {}
        self.narrow, self.wide = Rate(), Rate()
        self.wide_share = 0.1
        self.reach, self.jumps = FIRST_REACH, 1  # The mean change in length, of those accepted.
        self.walk: Walk | None = None  # The walk that the last proposal took.
        self.block: str | None = None  # The block that it redrew.
        self.accepted = 0

    def step(self, trace: Trace) -> Trace:
        if not trace.choices:
            return trace
        new, log_ratio = self.propose(trace)
        if new is trace:
            self.accepted += log_ratio > -inf
            return trace
        log_ratio += self.heat * (new.log_weight - trace.log_weight)
        accepted = log_ratio >= 0 or self.random.uniform() < exp(log_ratio)
        if self.is_tuning:
            self.learn(accepted)
            if accepted and (jump := abs(len(new.choices) - len(trace.choices))):
                self.jumps += 1
                self.reach += (jump - self.reach) / self.jumps
        self.accepted += accepted
        return new if accepted else trace

    def propose(self, trace: Trace) -> tuple[Trace, float]:
        """Another trace, and the log of the acceptance ratio but for the likelihoods."""
        uniform, choices = self.random.uniform, trace.choices
        site = int(uniform() * len(choices))
        old = self.old = choices[site]
        family = old.distribution
        self.loose = loose = self.loosen(site) if uniform() < self.wide_share else NOTHING
        named = old.extra if type(old.extra) is str else None
        self.block = block = named if named and uniform() < 0.5 else None
        self.walk = None
        drift = old.extra if type(old.extra) is Drift else None
        if drift:
            value, log_ratio = self.drift(old)
        elif family.is_continuous:
            value, log_ratio = self.move_continuous(old)
        elif family.is_scalar and uniform() < DISCRETE_WALKS:
            value = self.move_discrete(old)
            log_ratio = family.score(value) - old.score
        else:
            value, log_ratio = family.draw(self.random), 0.0
        if not log_ratio > -inf:
            if self.is_tuning:
                self.learn(False)
            return trace, -inf
        stays = family.is_scalar and value == old.value
        if stays and not (loose or block):
            return trace, 0.0
        choice = old.siblings and old.siblings.get(value)
        if not choice:
            choice = Choice(old.address, family, value, family.score(value), drift or named)
        # Executions far longer than this one cost the most and are seldom accepted. A bound on
        # the change in length reads the same from both ends, so it biases nothing.
        tracer, count = self.tracer, len(choices)
        reach = maxsize if self.is_tuning else int(self.reach / (1 - uniform()))
        tracer.most_choices, tracer.block = count + reach, block
        try:
            new = self.vary(tracer, trace, site, choice, loose)
        except TooLong:
            return trace, -inf
        finally:
            tracer.most_choices, tracer.block = maxsize, None
        if len(new.choices) < count - reach:
            return trace, -inf
        if stays and _is_same(new, trace):
            return trace, 0.0
        return new, log_ratio + tracer.log_ratio + log(count / len(new.choices))

    def loosen(self, site: int) -> range:
        """Which later places to redraw. It must not depend on the trace, or it could not return."""
        uniform = self.random.uniform
        if uniform() < 0.3:
            return range(site + 1, maxsize)
        start = site + int(1 / (1 - uniform()))
        return range(start, start + int(1 / (1 - uniform())))

    def move_discrete(self, old: Choice) -> Value:
        if not isinstance(old.distribution.support, Integers):
            return not old.value if type(old.value) is bool else old.value
        uniform = self.random.uniform
        distance = 1 / (1 - uniform()) // 1
        return old.value + (distance if uniform() < 0.5 else -distance)

    def move_continuous(self, old: Choice) -> tuple[Value, float]:
        family, random = old.distribution, self.random
        support, walk = family.support, self.walks.get(old.address)
        if walk is None:
            walk = self.walks.setdefault(old.address, Walk()) if self.is_tuning else _UNTUNED
        prior_share = min(0.1 + 1.2 * walk.prior.value, 0.9) if support.free else 1.0
        if family.is_proper and random.uniform() < prior_share:
            return family.draw(random), 0.0
        self.walk, scale = walk, walk.scale / (0.4 + 1.2 * random.uniform())
        if support is REAL:
            value = old.value + scale * random.normal()
            return value, family.score(value) - old.score
        free = support.unconstrain(support.unpack(old.value))
        before = support.constrain(free)[1]
        if len(free) > 1 and random.uniform() < 0.5:
            free[int(random.integer(len(free)))] += scale * random.normal()
        else:
            free = [x + scale / sqrt(len(free)) * random.normal() for x in free]
        numbers, after = support.constrain(free)
        value = support.pack(numbers)
        score = family.score(value)
        return value, (score + after - old.score - before if score < inf else -inf)

    def drift(self, old: Choice) -> tuple[Value, float]:
        forth = self.drift_from(old, old.value)
        value = forth.draw(self.random)
        score = old.distribution.score(value)
        if score == -inf:
            return value, -inf
        back = self.drift_from(old, value)
        return value, score - old.score + back.score(old.value) - forth.score(value)

    def drift_from(self, old: Choice, value: Value) -> Distribution:
        kernel, store = old.extra
        require_function(kernel)
        caller = _Deterministic(self.tracer.session, None, self.tracer.parent)
        caller.store = store.copy()
        proposal = kernel(caller, UNADDRESSED, value)
        if not isinstance(proposal, Distribution):
            raise Error(f"a `driftKernel` must return a distribution, not {show(proposal)}")
        return proposal

    def learn(self, accepted: bool) -> None:
        if self.block:
            return
        (self.wide if self.loose else self.narrow).add(accepted)
        wide, narrow = self.wide.value, self.narrow.value
        self.wide_share = min(max(wide / (wide + 8 * narrow), 0.03), 0.6)
        if not self.loose and self.walk:
            self.walk.learn(accepted)
        elif not self.loose and (walk := self.walks.get(self.old.address)):
            walk.prior.add(accepted)


class _Deterministic(Execution):
    def sample(self, *_: Value, **__: Value) -> Value:
        raise Error("a `driftKernel` may not make random choices or weigh the execution")

    factor = once = sample


def _vary(tracer: Tracer, old: Trace, site: int, new: Choice, loose: range) -> Trace:
    return tracer.trace([*old.choices[:site], new], old, loose)


def _is_same(new: Trace, old: Trace) -> bool:
    return len(new.choices) == len(old.choices) and all(
        a.distribution.is_scalar and a.value == b.value
        for a, b in zip(new.choices, old.choices, strict=True)
    )
