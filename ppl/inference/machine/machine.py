"""One machine, for one job: its memory, its code, and Python's answers to its requests."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Callable, Generator, Mapping
from typing import Any

from ppl.inference.machine import bytecode
from ppl.inference.machine.core import entries, running, state
from ppl.inference.machine.core.inferring import MOST_WORK
from ppl.inference.machine.core.words import Word
from ppl.inference.machine.formulas import Formula
from ppl.inference.machine.gate import Declined
from ppl.inference.machine.helpers import helpers
from ppl.inference.machine.importing import Importer
from ppl.inference.machine.memory import Memory
from ppl.inference.machine.planning import Planner
from ppl.inference.machine.reading import Reading
from ppl.inference.mcmc import metropolis
from ppl.interpreter.execution import Execution
from ppl.interpreter.values import Value
from ppl.native.subset import library
from ppl.numeric import random

_SOURCES = (os.path.dirname(entries.__file__), metropolis.__file__, random.__file__)
_REQUEST = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)
_REASONS = {
    state.UNUSUAL: "the program does something that only the interpreter can",
    state.TOO_LARGE: "the job is too large",
    state.TOO_SLOW: "the program spends its time in Python's built-ins",
    state.REFUSED: "it was stopped",
}


class Machine:
    """Runs on behalf of `caller`, from that store and those memoised values.

    `credit` is how many nanoseconds it may lose to the interpreter before it declines.
    """

    gives_way = False  # Whether it declines once the user asks to stop.

    def __init__(
        self, caller: Execution, store: dict[str, Value], memoised: dict[Any, Value], credit: int
    ) -> None:
        self.session = caller.session
        self.entries = library.load(entries.ENTRIES, _SOURCES, self.session.host.notice)
        self.memory = memory = Memory()
        self.registers = m = memory.registers
        m.credit, m.most_work, m.fuel = credit, MOST_WORK, running.FUEL
        self.importer = importer = Importer(memory, caller, memoised)
        self.word = importer.word
        self.planner = Planner(importer, Formula())
        self.names = bytecode.Names(importer)
        self.problem: BaseException | None = None
        # With no cycle through it, its memory goes back as soon as it is dropped.
        next(answers := _answers(weakref.proxy(self)))
        self._request = _REQUEST(answers.send)
        weakref.finalize(self, memory.close)
        m.python = ctypes.cast(self._request, ctypes.c_void_p).value
        asked = helpers(caller, memoised, self.planner.formula, importer.word)
        m.helpers = memory.add_old([importer.asker(*asked[number]) for number in sorted(asked)])
        m.halt = memory.add_old([0, running.HALT]) + 8
        m.store = self.word(dict(store))

    def enter(self, entry: Callable[..., int], *arguments: Any) -> int:
        """Call one of `entries`. After Declined, what was unfinished is of no use."""
        count: int = self.entries[entry](self.memory.address, *arguments)
        problem, self.problem = self.problem, None
        if count >= 0:
            return count
        if isinstance(problem, Declined) or (problem and not isinstance(problem, Exception)):
            raise problem
        raise Declined(repr(problem) if problem else _REASONS[self.registers.reason])

    def results(self, stand_in: Callable[[Word], Value] = lambda word: None) -> list[Value]:
        return Reading(self.importer, stand_in).given[0]  # type: ignore[no-any-return]

    def answer(self, request: int) -> float:
        """Zero makes the machine decline."""
        if request == state.WRITE_PLAN:
            return self.memory.plans.write(self.registers.argument, self.planner.plan())
        if request == state.WRITE_CODE:
            self.write_code(self.registers.argument)
        elif request == state.PRINT:
            reading = Reading(self.importer, lambda word: None)
            self.importer.askers[reading.words[0]](*reading.given)
        return not (self.gives_way and self.session.stopping)

    def write_code(self, tag: int, known: Mapping[Any, Value] = {}) -> bytecode.Writer:
        function = self.importer.tagged[tag]
        writer = bytecode.Writer(function, self.names, known)
        start, old = self.memory.add_old(writer.code), self.memory.old
        record = start, writer.size, len(function.parameters), function.rest is not None
        self.registers.largest_frame = max(self.registers.largest_frame, writer.size)
        old.write(old.start + 8 * tag, record)
        return writer


def _answers(machine: Machine) -> Generator[float, int, None]:
    """No exception may pass through native code. An interrupt is raised as soon as Python runs
    again: on entry to a function that is outside any `try`, but in a generator it is inside."""
    while True:
        try:
            request = yield 0.0
            while True:
                request = yield machine.answer(request)
        except GeneratorExit:
            return
        except BaseException as problem:
            machine.problem = problem
