"""Stand-ins on the machine for a stream of executions, and for a Markov chain."""

from __future__ import annotations

from array import array
from typing import Any

from ppl.inference.machine.core import entries, state
from ppl.inference.machine.core.chain import Chain as ChainRecord
from ppl.inference.machine.core.chain import Trace as TraceRecord
from ppl.inference.machine.gate import credit_for
from ppl.inference.machine.machine import Machine
from ppl.inference.mcmc.trace import STEP_WORK, Stretch, Trace
from ppl.inference.memo import assume_all_was_read
from ppl.inference.parallel import ROUND
from ppl.inference.problem import Problem
from ppl.interpreter.values import Value
from ppl.native.subset.kinds import structure_of
from ppl.numeric.random import ScalarRandom

_PROBATION = 1 / 30


class Sampler:
    """One machine for a model, made when first needed: a copy sent to a cluster makes its own.

    A job that may use several processes first does `probation` of its work on the side. Once it is
    trusted it is never too slow, since that would depend on how the work was shared out.
    """

    def __init__(self, problem: Problem, work: float) -> None:
        self.problem = problem
        self.probation = min(work * _PROBATION, ROUND)
        self.credit = credit_for(self.probation)
        self._machine: Machine | None = None
        self.model = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_machine": None}

    @property
    def machine(self) -> Machine:
        if self._machine is None:
            parent = self.problem.parent
            machine = Machine(parent, parent.store, parent.memo, self.credit)
            self.model, self._machine = machine.word(self.problem.model), machine
        return self._machine

    def trust(self) -> None:
        self.credit = self.machine.registers.credit = 2**62

    def enter(self, random: ScalarRandom, entry: Any, *given: Any, room: int) -> tuple[int, Any]:
        """Call it with that generator and so much room for output. Gives its count, and that."""
        machine, output = self.machine, array("d", bytes(8 * room))
        machine.memory.take_generator(random.generator.getstate())
        count = machine.enter(entry, *given, output.buffer_info()[0])
        machine.memory.return_generator(random)
        if machine.registers.store_uses or machine.registers.reach < 0:
            assume_all_was_read(self.problem)
        return count, output

    def new_chain(self, values: list[Value] | None) -> int:
        """The address of its record. Its trace is that of the execution with those choices."""
        machine = self.machine
        pin, store = machine.memory.pin, machine.word(dict(self.problem.parent.store))
        traces = {"trace": pin(TraceRecord), "spare": pin(TraceRecord)}
        address = pin(
            ChainRecord, machine=machine.memory.address, model=self.model, store=store, **traces
        )
        machine.enter(entries.start_chain, address, machine.word(values))
        return address

    def chain(self, number: int, trace: Trace, random: ScalarRandom) -> Chain:
        return Chain(self, number, trace, random)

    def weigh(
        self, random: ScalarRandom, runs: int, least: float, method: str, follows_guides: bool
    ) -> tuple[list[Value], list[float], float, int, bool]:
        """The results that were kept, their marks, the greatest log-weight, the work, and whether
        `forward` met evidence."""
        registers = self.machine.registers
        registers.mode = state.FORWARD if method == "forward" else state.WEIGHING
        registers.follows_guides = follows_guides
        given = self.model, runs, least, method == "rejection"
        count, output = self.enter(random, entries.weigh, *given, room=2 + runs)
        marks, (top, work) = output[2 : 2 + count].tolist(), output[:2]
        return self.machine.results(), marks, top, int(work), bool(registers.has_evidence)


class Chain:
    """Goes on from a trace of the interpreter's, and tunes itself afresh."""

    def __init__(self, sampler: Sampler, number: int, trace: Trace, random: ScalarRandom) -> None:
        self.sampler, self.number, self.random = sampler, number, random
        self.values = [choice.value for choice in trace.choices]
        self.address = 0

    def __call__(self, counts: list[int], thinning: int, is_tuning: bool) -> Stretch:
        sampler, draws = self.sampler, counts[self.number]
        self.address = self.address or sampler.new_chain(self.values)
        record = structure_of(ChainRecord).from_address(self.address)
        record.is_tuning, record.accepted = is_tuning, 0
        given = self.address, draws, thinning
        count, output = sampler.enter(self.random, entries.run_chain, *given, room=1 + 3 * draws)
        repeats, scores, log_weights = (output[k : 1 + 3 * count : 3] for k in (1, 2, 3))
        work = int(output[0]) + draws * (sampler.problem.plain_work + STEP_WORK)
        values, runs = sampler.machine.results(), array("q", map(int, repeats))
        return Stretch(values, runs, scores, log_weights, record.accepted, work * thinning)
