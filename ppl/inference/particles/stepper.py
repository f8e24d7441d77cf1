"""Taking a particle from one factor to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple, NoReturn, TypeVar

from ppl.inference.handler import FAILED, Handler, Impossible
from ppl.inference.mcmc.trace import EMPTY, NOTHING, UNFINISHED, Choice, Stopped, Tracer
from ppl.inference.particles.guides import (
    draw_weighted,
    first_address,
    guide_of,
    wants_defaults,
    wants_guides,
)
from ppl.inference.problem import Problem
from ppl.interpreter.execution import ROOT
from ppl.interpreter.frames import Site
from ppl.interpreter.values import Value
from ppl.interpreter.walk import Effectful, Paused, Trap, Walker
from ppl.numeric.random import ScalarRandom

T = TypeVar("T")


class Particle(NamedTuple):
    """`history` is its latest choices and the history before them, if it is needed at all."""

    value: Value
    paused: Any  # Whatever its stepper needs to resume it.
    history: Any

    def choices(self) -> list[Choice]:
        parts, history = [], self.history
        while history:
            part, history = history
            parts.append(part)
        return [choice for part in reversed(parts) for choice in part]


START = Particle(UNFINISHED, None, None)


def needs_history(problem: Problem) -> bool:
    return any(map(problem.option, ("rejuvSteps", "onlyMAP")))


class _DrawingTrap(Trap):
    """Lets a call stay in translated code for as long as its only effects are choices."""

    parent: Stepper
    has_drawn = False

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if options or self.parent.guides_all or "output" in self.parent.effects:
            self.refuse()
        self.has_drawn = True
        return self.parent.sample(address, distribution, None)

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.parent.is_spoilt |= self.has_drawn
        raise Effectful

    factor = observe = effect = once = refuse


class _DrawingWalker(Walker):
    trap: _DrawingTrap

    def __init__(self, stepper: Stepper) -> None:
        super().__init__(stepper)
        self.trap = _DrawingTrap(stepper)

    def at_once(self, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        self.trap.has_drawn = False
        return super().at_once(callee, arguments, site)


class Stepper(Tracer):
    """Resumes a paused particle; one that has no pause is run again from its history."""

    def __init__(self, problem: Problem, random: ScalarRandom, may_copy: bool) -> None:
        super().__init__(problem, random)
        self.follows_guides = wants_guides(problem)
        self.is_spoilt = False  # Whether a call drew, and then had to be walked after all.
        self.walker = _DrawingWalker(self) if may_copy else None
        self.records = not may_copy or needs_history(problem)
        self.paused: Paused | None = None
        self.root = ROOT if self.records else first_address(problem)
        self.guides_all = wants_defaults(problem)

    def advance_all(self, particles: list[Particle], passed: int) -> list[tuple[Particle, float]]:
        """Each particle at its next factor, or its end, with the log-weight that it has gained."""
        state = self.random.generator.getstate()
        advanced: list[tuple[Particle, float]] = []
        while len(advanced) < len(particles):
            particle = particles[len(advanced)]
            if particle.value is not UNFINISHED:
                advanced.append((particle, 0.0))
                continue
            advanced.append((self.advance(particle, passed + 1), self.log_weight))
            if self.is_spoilt:
                # To discard only the draws that led to an effect would bias them.
                self.random.generator.setstate(state)
                advanced, self.is_spoilt = [], False
        return advanced

    def advance(self, particle: Particle, factor: int) -> Particle:
        """The particle at that factor, its next. `log_weight` is then what it has gained."""
        walker, paused, address = self.walker, particle.paused, self.root
        self.last_factor, self.paused = factor, None
        if self.records:
            self.prepare([] if paused else particle.choices(), EMPTY, NOTHING)
        try:
            if walker and paused:
                self.factors = factor - 1
                value = self.result(walker.resume(paused, None))
            else:
                self.restart()
                self.muted = factor > 1
                model = self.problem.model
                value = self.result(
                    walker.start(model, address) if walker else model(self, address)
                )
        except Stopped:
            value = UNFINISHED
        except Impossible:
            value, self.log_weight = FAILED, -inf
        history = (self.choices, particle.history if paused else None) if self.records else None
        return Particle(value, self.paused, history)

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if not self.records:
            self.address = address
            return self.draw(distribution, options)
        if options and self.place < self.given:
            guide_of(self, address, distribution, options)  # For what it writes to the store.
        value = super().sample(address, distribution, options)
        self.muted = self.factors + 1 < self.last_factor
        return value

    def choose(self, address: int, distribution: Value, options: Value, extra: Any) -> Value:
        self.address = address
        return super().choose(address, distribution, options, extra)

    def draw(self, distribution: Value, options: Value) -> Value:
        if options or self.guides_all:
            return draw_weighted(self, self.address, distribution, options)
        return distribution.draw(self.random)

    def once(self, address: int, compute: Callable[[int], T]) -> T:
        return (Tracer if self.records else Handler).once(self, address, compute)

    def factor(self, address: int, score: float) -> None:
        self.factors += 1
        if self.factors < self.last_factor:
            self.muted = self.factors + 1 < self.last_factor
            return
        gained = self.log_weight + score
        if gained == -inf:
            raise Impossible
        if self.walker:
            self.log_weight = 0.0
            self.paused = self.pause(self.walker)
        self.log_weight = gained
        raise Stopped
