"""Takes particles from factor to factor in translated code, where they need no history."""

from __future__ import annotations

from math import inf

from ppl.inference.handler import FAILED, Handler, Impossible
from ppl.inference.mcmc.trace import UNFINISHED, Stopped
from ppl.inference.particles.guides import draw_weighted, wants_guides
from ppl.inference.particles.stepper import START, Particle
from ppl.inference.problem import Problem
from ppl.interpreter.execution import UNADDRESSED
from ppl.interpreter.unwind import Unwinder
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom


class Sprinter(Handler):
    """Raises Unresumable if the program pauses where only the walk can."""

    def __init__(self, problem: Problem, random: ScalarRandom) -> None:
        super().__init__(problem, random)
        self.follows_guides = wants_guides(problem)
        self.unwinder = Unwinder(self)
        self.has_copies = True
        self.left = 0  # The factors that the running particle has yet to pass.

    def advance_all(self, particles: list[Particle], stride: int) -> list[tuple[Particle, float]]:
        """Each particle that many factors on, or at its end, with the log-weight that it gained."""
        unwinder, advanced = self.unwinder, []
        for particle in particles:
            self.log_weight = 0.0
            if particle.value is UNFINISHED:
                self.left = stride
                try:
                    if particle is START:
                        self.restart()
                        value = unwinder.start(self.problem.model)
                    else:
                        rest, value, store, memo = particle.paused
                        self.store, self.memo = store.copy(), memo.copy()
                        value = unwinder.resume(rest, value)
                    particle = Particle(self.result(value), None, None)
                except Stopped as stop:
                    assert stop.__traceback__
                    rest, value = unwinder.capture(stop.__traceback__.tb_next)
                    self.share_memo()
                    particle = Particle(UNFINISHED, (rest, value, self.store, self.memo), None)
                except Impossible:
                    particle, self.log_weight = Particle(FAILED, None, None), -inf
            advanced.append((particle, self.log_weight))
        return advanced

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        if options:
            return draw_weighted(self, UNADDRESSED, distribution, options)
        return distribution.draw(self.random)

    def observe(self, address: int, distribution: Value, value: Value) -> None:
        self.factor(address, distribution.log_likelihood(value))

    def factor(self, address: int, score: float) -> None:
        if score == -inf:
            raise Impossible
        self.log_weight += score
        self.left -= 1
        if not self.left:
            raise Stopped
