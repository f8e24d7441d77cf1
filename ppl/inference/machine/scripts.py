"""Top-level code, with a race for each step that makes calls."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ppl.inference.machine.gate import Declined
from ppl.inference.machine.racing import Overtaken, racing
from ppl.interpreter.execution import Execution
from ppl.interpreter.frames import Bindings
from ppl.interpreter.values import Value
from ppl.interpreter.walk import ScriptWalker, read
from ppl.syntax import core
from ppl.syntax.core import Block

_MANY_CALLS = 2000  # A step that made as many may have made more data than is worth copying.


class Start(NamedTuple):
    """The execution as it was before a step."""

    step: int
    store: dict[str, Value]
    memo_size: int
    generator: tuple[Any, ...]
    outputs: int


def run_script(block: Block, execution: Execution) -> Sequence[Value]:
    settings = execution.session.settings
    amendments = settings.method, settings.samples, settings.chains, settings.burn, settings.lag
    if type(execution) is not Execution or any(each is not None for each in amendments):
        return ScriptWalker(execution).evaluate(block)
    try:
        return Script(block, execution).run()
    finally:
        execution.session.outputs = execution.session.outputs_shown


class Script:
    def __init__(self, block: Block, execution: Execution) -> None:
        self.block = block
        self.execution = execution
        self.walker = ScriptWalker(execution)
        self.bindings: Bindings = {}
        self.earlier: Start | None = None  # From where the machine would rather begin.

    def run(self) -> Sequence[Value]:
        done = 0
        while done < len(self.block.steps):
            expression = self.block.steps[done].expression
            makes_calls = isinstance(expression, core.Call | core.Invoke | core.Branch | core.Loop)
            done = self.race(done) if makes_calls else self.walk(done, 0)
        return read(self.block.results, self.bindings)

    def walk(self, place: int, address: int) -> int:
        step = self.block.steps[place]
        values = self.walker.evaluate(Block((step,), step.targets), self.bindings, address)
        self.bindings.update(zip(step.targets, values, strict=True))
        return place + 1

    def race(self, place: int) -> int:
        """Take that step, and as many more as the machine can. Gives the place of the next."""
        execution, generator = self.execution, self.execution.random.generator
        state = {**execution.store}, len(execution.memo), generator.getstate()
        start = Start(place, *state, execution.session.outputs)

        def attempt(work: float, largest: float) -> int:
            from ppl.inference.machine.finishing import finish_steps

            earlier, self.earlier = self.earlier, None
            with suppress(Declined):
                if earlier:
                    return finish_steps(self, earlier, place, work, largest)
            return finish_steps(self, start, place, work, largest)

        try:
            with racing(execution.session, attempt) as race:
                self.walk(place, race)
        except Overtaken as overtaken:
            return overtaken.args[1]  # type: ignore[no-any-return]
        if not race.is_undisturbed or race.has_rung:
            self.earlier = None
        elif race.calls > _MANY_CALLS:
            self.earlier = self.earlier or start
        return place + 1
