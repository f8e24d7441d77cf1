"""The moves of `metropolis.py`, on the machine's traces."""

from __future__ import annotations

from math import inf
from typing import cast

from ppl.inference.machine.core import running
from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.distributions import draw, score
from ppl.inference.machine.core.families import SCALAR, WAY
from ppl.inference.machine.core.heap import copy, holding, new, trade_spaces
from ppl.inference.machine.core.outcomes import find, put
from ppl.inference.machine.core.state import (
    ASK_CONSTRAINED,
    ASK_UNCONSTRAINED,
    PLAIN,
    TRACING,
    Machine,
    require,
)
from ppl.inference.machine.core.tallies import numbers_in
from ppl.inference.machine.core.tracing import (
    MOST_CHOICES,
    Choice,
    Tracer,
    choice_of,
    compare_with,
    new_choice,
)
from ppl.inference.machine.core.twister import Twister
from ppl.inference.machine.core.words import (
    ABSENT,
    DISTRIBUTION,
    FAILED,
    FALSE,
    INNER,
    RAW,
    TRUE,
    UNDEFINED,
    Word,
    cell_of,
    is_a,
    word_of,
)
from ppl.inference.mcmc.metropolis import DRIFTING, Metropolis, Rate, Walk
from ppl.native.subset.primitives import bits_of, number_of, own_fields


class Trace:
    count: int
    log_weight: float
    choices: Word
    value: Word
    work: int


class Chain(Metropolis[Trace]):
    """Cells are collected only between its steps, so it may point into them within one."""

    random: Twister
    machine: Machine
    model: Word
    store: Word  # That with which each execution starts.
    trace: Trace
    spare: Trace
    walks: Word
    untuned: Walk

    old: Choice
    value: Word
    score: float
    free: Word
    log_slope: float

    def start(self) -> None:
        Metropolis.__init__(self, self.machine.random, self.new_rate(), self.new_rate())
        self.untuned, self.walks = self.new_walk(), UNDEFINED

    def replay(self, values: Word) -> None:
        """Make the trace that of the execution with those choices."""
        m, tracer = self.machine, cast(Tracer, self.machine.tracer)
        tracer.script, tracer.given, tracer.most = values, 0, cell_of(values).count + 1
        self.execute(self.trace)
        tracer.script = UNDEFINED
        require(m, self.trace.count == cell_of(values).count and self.trace.log_weight > -inf)

    def extend(self) -> None:
        """Run the trace's choices again, and draw whatever follows them."""
        m, tracer, trace = self.machine, cast(Tracer, self.machine.tracer), self.trace
        compare_with(m, tracer, holding(m, INNER, 0, tracer.choices, 0))
        if trace.count:
            copy(cell_of(trace.choices).items, tracer.choices, trace.count)
        tracer.given, tracer.most = trace.count, MOST_CHOICES + 1
        self.execute(trace)

    def advance(self) -> bool:
        """Take one step, and say whether the trace is another."""
        if self.step(self.trace) is self.trace:
            return False
        self.trace, self.spare = self.spare, self.trace
        return True

    def execute(self, trace: Trace) -> None:
        m, tracer = self.machine, cast(Tracer, self.machine.tracer)
        tracer.run, tracer.place, tracer.log_ratio = tracer.run + 1, 0, 0.0
        m.mode, m.log_weight, m.factors, m.store, m.memo = TRACING, 0.0, 0, self.store, UNDEFINED
        tracer.is_too_long = False
        trace.value = running.call(m, self.model, ABSENT)
        trace.count, trace.work = min(tracer.place, tracer.most), tracer.place + m.factors
        trace.choices = holding(m, INNER, 0, tracer.choices, trace.count)
        trace.log_weight = -inf if trace.value == FAILED else m.log_weight

    def new_rate(self) -> Rate:
        rate = cast(Rate, self.fixed_room(own_fields(Rate)))
        Rate.__init__(rate)
        return rate

    def new_walk(self) -> Walk:
        walk = cast(Walk, self.fixed_room(own_fields(Walk)))
        Walk.__init__(walk, self.new_rate())
        return walk

    def fixed_room(self, words: int) -> int:
        trade_spaces(self.machine)
        room = new(self.machine, RAW, 0, words).items
        trade_spaces(self.machine)
        return cast(int, room)

    def select(self, trace: Trace, site: int) -> tuple[int, bool]:
        self.old = old = choice_of(cell_of(trace.choices).items[site])
        return cell_of(old.distribution).tag & WAY if old.kernel == UNDEFINED else DRIFTING, False

    def is_proper(self) -> bool:
        return True

    def walk_here(self) -> Walk:
        known = find(self.machine, self.walks, self.old.address, 0)
        if known == ABSENT and self.is_tuning:
            known = cast(int, self.new_walk())
            self.walks = put(self.machine, self.walks, self.old.address, 0, known, 0)
        return self.untuned if known == ABSENT else cast(Walk, known)

    def redraw(self) -> float:
        self.offer(draw(self.machine, self.old.distribution))
        return 0.0

    def offer(self, value: Word) -> float:
        self.value, self.score = value, score(self.machine, self.old.distribution, value)
        return self.score - self.old.score

    def toggle(self) -> float:
        value = self.old.value
        return self.offer(TRUE + FALSE - value if value in (TRUE, FALSE) else value)

    def shift(self, distance: float) -> float:
        return self.offer(bits_of(number_of(self.old.value) + distance))

    def unconstrain(self) -> int:
        old = self.old
        both = cell_of(ask_helper(self.machine, ASK_UNCONSTRAINED, old.distribution, old.value))
        self.free, self.log_slope = both.items[0], number_of(both.items[1])
        return cell_of(self.free).count

    def nudge(self, place: int, distance: float) -> None:
        numbers_in(self.free)[place] += distance

    def constrain(self) -> float:
        both = cell_of(ask_helper(self.machine, ASK_CONSTRAINED, self.old.distribution, self.free))
        change = self.offer(both.items[0])
        return change + number_of(both.items[1]) - self.log_slope if change < inf else -inf

    def drift(self) -> float:
        m, forth = self.machine, self.drift_from(self.old.value)
        change = self.offer(draw(m, forth))
        if change == -inf:
            return -inf
        back = score(m, self.drift_from(self.value), self.old.value)
        return change + back - score(m, forth, self.value)

    def drift_from(self, value: Word) -> Word:
        m, store_uses = self.machine, self.machine.store_uses
        m.mode, m.memo = PLAIN, UNDEFINED
        proposal = running.call(m, self.old.kernel, value)
        require(m, is_a(proposal, DISTRIBUTION) and m.store_uses == store_uses)
        return proposal

    def stays(self) -> bool:
        return _is_equal(self.old, self.value)

    def vary(self, trace: Trace, site: int, most: int) -> tuple[Trace, float]:
        m, old, tracer = self.machine, self.old, cast(Tracer, self.machine.tracer)
        compare_with(m, tracer, trace.choices)
        copy(cell_of(trace.choices).items, tracer.choices, site)
        choice = new_choice(m, old.address, old.distribution, old.kernel)
        choice.value, choice.score, tracer.choices[site] = self.value, self.score, word_of(choice)
        tracer.given, tracer.most = site + 1, most
        tracer.loose_start, tracer.loose_stop = self.loose_start, self.loose_stop
        self.execute(self.spare)
        return (trace, -inf) if tracer.is_too_long else (self.spare, tracer.log_ratio)

    def is_same(self, new: Trace, old: Trace) -> bool:
        for k in range(min(new.count, old.count)):
            choice = choice_of(cell_of(new.choices).items[k])
            if not _is_equal(choice, choice_of(cell_of(old.choices).items[k]).value):
                return False
        return new.count == old.count


def _is_equal(choice: Choice, value: Word) -> bool:
    is_equal = choice.value == value or number_of(choice.value) == number_of(value)
    return is_equal and cell_of(choice.distribution).tag & SCALAR != 0


def log_prior(trace: Trace) -> float:
    total = 0.0
    for k in range(trace.count):
        total += choice_of(cell_of(trace.choices).items[k]).score
    return total
