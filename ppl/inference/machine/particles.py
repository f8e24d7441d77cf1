"""Populations whose particles are on the machine, each known by its place in the latest list."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from ppl.inference.handler import FAILED
from ppl.inference.machine.core import entries, words
from ppl.inference.machine.core.chain import Chain
from ppl.inference.machine.gate import SPEED_UP
from ppl.inference.machine.sampling import Sampler
from ppl.inference.mcmc.trace import UNFINISHED
from ppl.inference.particles.guides import wants_guides
from ppl.inference.particles.population import MOVE_COST, Advanced, Population
from ppl.inference.particles.stepper import START, Particle
from ppl.interpreter.values import Value
from ppl.native.subset.kinds import structure_of
from ppl.numeric.random import ScalarRandom

_ENDINGS = {words.PAUSED: UNFINISHED, words.FAILED: FAILED}


class Sprinter:
    """As `particles.sprinter`."""

    def __init__(self, sampler: Sampler, random: ScalarRandom) -> None:
        self.sampler, self.random = sampler, random
        sampler.machine.registers.follows_guides = wants_guides(sampler.problem)
        self.latest: list[Particle] = []
        self.paused: list[Particle] = []

    def advance_all(self, particles: list[Particle], stride: int) -> list[tuple[Particle, float]]:
        machine, count = self.sampler.machine, len(particles)
        if particles is not self.latest:  # If it is, the last stride is being taken back.
            machine.registers.earlier_particles = machine.registers.particles
        self.latest, machine.registers.last_factor = particles, stride
        self.paused = self.paused or [Particle(UNFINISHED, place, None) for place in range(count)]
        pauses = [entries.FRESH if each is START else each.paused for each in particles]
        places = array("q", [entries.ENDED if place is None else place for place in pauses])
        given = self.sampler.model, places.buffer_info()[0], count
        gains = self.sampler.enter(self.random, entries.advance_particles, *given, room=count)[1]
        results = machine.results(_ENDINGS.get)
        advanced = [
            paused if new is UNFINISHED else old if place is None else Particle(new, None, None)
            for old, paused, place, new in zip(particles, self.paused, pauses, results, strict=True)
        ]
        return list(zip(advanced, gains, strict=True))


class _Trace(NamedTuple):
    value: Value
    place: int
    log_weight: float
    choices: int
    work: int


class Traces(Population):
    """For tempering, and for a filter with rejuvenation, which must run the model again anyway."""

    def __init__(self, sampler: Sampler, count: int) -> None:
        super().__init__(sampler.problem, count)
        self.sampler, self.registers = sampler, sampler.machine.registers
        self.address = sampler.new_chain(None)
        self.kernel = structure_of(Chain).from_address(self.address)

    def apply(self, particles: Sequence[Any], moves: int) -> list[_Trace]:
        """Unless the kernel is tuning, the results take the place of every particle."""
        count, registers = len(particles), self.registers
        places = array("q", [entries.FRESH if each is START else each.place for each in particles])
        given = self.address, places.buffer_info()[0], count, moves
        output = self.sampler.enter(self.random, entries.move_particles, *given, room=3 * count)[1]
        if not self.kernel.is_tuning:
            registers.earlier_particles = registers.particles
        values, sizes = self.sampler.machine.results(_ENDINGS.get), (output[1::3], output[2::3])
        return list(map(_Trace, values, range(count), output[::3], *sizes))

    def from_prior(self) -> list[Any]:
        return self.apply([START] * self.count, 0)

    def move(self, traces: list[Any]) -> list[Any]:
        trace = traces[int(self.random.integer(len(traces)))]
        self.kernel.is_tuning = True
        self.apply([trace], self.tuning_steps(int(trace.choices)))
        self.kernel.is_tuning = False
        traces = self.apply(traces, self.moves)
        self.work += self.moves * sum(each.work + MOVE_COST for each in traces) / SPEED_UP
        return traces

    def rejuvenate(self, factors: int) -> None:
        self.particles = self.move(self.particles)

    def walk(self, may_copy: bool) -> None:
        def advance(passed: int) -> tuple[Advanced, int]:
            self.registers.last_factor = passed + 1
            before = [0.0 if each is START else each.log_weight for each in self.particles]
            traces: list[Any] = self.apply(self.particles, 0)
            self.work += sum(each.work for each in traces) / SPEED_UP
            pairs = zip(traces, before, strict=True)
            return [(x, -inf if x.value is FAILED else x.log_weight - old) for x, old in pairs], 1

        self.registers.follows_guides = wants_guides(self.problem)
        self.filter(advance)
        self.registers.last_factor = 0

    def last_states(self, particles: list[Any], moves: int) -> list[Sequence[Any]]:
        rounds = [particles := self.apply(particles, 1) for _ in range(moves)]
        return list(zip(*rounds or [particles], strict=True))
