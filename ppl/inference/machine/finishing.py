"""The machine's side of a race: some steps of a script, or one enumeration."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from ppl.inference import memo
from ppl.inference.handler import Handler
from ppl.inference.machine.core import entries
from ppl.inference.machine.core.inferring import MOST_WORK
from ppl.inference.machine.core.words import CLOSURE
from ppl.inference.machine.gate import Declined, credit_for
from ppl.inference.machine.importing import Importer
from ppl.inference.machine.machine import Machine
from ppl.inference.machine.scripts import Script, Start
from ppl.inference.problem import Problem
from ppl.interpreter.builtins import lookup
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.execution import Execution
from ppl.interpreter.frames import Bindings
from ppl.interpreter.values import Value
from ppl.posterior.posterior import Posterior
from ppl.syntax import core
from ppl.syntax.core import Block, Constant, Step, Variable

_CELL_COST, _WORD_COST = 1000, 150  # Nanoseconds, to read them.
_MOST_STEPS = 2000  # That are written ahead, and may never be reached.
_MARGIN = 8  # An enumeration may be so many times larger than was foreseen.


class _Ending(NamedTuple):
    steps: int  # How many the machine finished.
    bound: Bindings  # By those, and still needed.
    store: dict[str, Value]
    memoised: dict[Any, Value]


def finish_steps(script: Script, start: Start, through: int, work: float, largest: float) -> int:
    """Take the script from the start to past that step, and give the place of the next to take."""
    caller, whole = script.execution, script.block
    memoised = dict(islice(caller.memo.items(), start.memo_size))
    machine = _machine(caller, start.store, memoised, work, largest)
    machine.memory.take_generator(start.generator)
    rest = Block(whole.steps[start.step :], whole.results)
    session = caller.session
    outputs, session.outputs = session.outputs, start.outputs
    try:
        ending = _run(machine, rest, script.bindings, through + 1 - start.step)
        outputs = start.outputs + machine.registers.saved_outputs
    finally:
        session.outputs = outputs
    script.bindings.update(ending.bound)
    caller.store.clear()
    caller.store.update(ending.store)
    caller.memo = memoised | ending.memoised
    machine.memory.return_generator(caller.random)
    return start.step + ending.steps


def enumerate_model(problem: Problem, work: float, largest: float) -> Posterior:
    parent, parts = problem.parent, closure_parts(problem.model)
    if parts is None or not problem.effects <= {"state", "noise"}:
        raise Declined("the model has effects")
    infer, options, model, marginal = (Variable() for _ in range(4))
    call = Step((marginal,), core.Call(infer, (options, model), ()), parts[0].span)
    order = {name: problem.option(name) for name in ("maxExecutions", "strategy")}
    order = {name: float(x) if type(x) is int else x for name, x in order.items()}
    given = {infer: lookup("Infer"), options: order, model: problem.model}
    machine = _machine(parent, parent.store, parent.memo, work, largest)
    machine.memory.take_generator(parent.random.generator.getstate())
    ending = _run(machine, Block((call,), (marginal,)), given, 1)
    if machine.registers.noises:
        Handler(problem, None).effect("noise")
        machine.memory.return_generator(parent.random)
    memo.assume_all_was_read(problem)
    return ending.bound[marginal].posterior  # type: ignore[no-any-return]


def _machine(caller: Execution, store: Any, memoised: Any, work: float, largest: float) -> Machine:
    machine = Machine(caller, store, memoised, credit_for(work))
    machine.gives_way, machine.registers.most_work = True, int(max(MOST_WORK, _MARGIN * largest))
    return machine


def _run(machine: Machine, block: Block, bindings: Bindings, fewest: int) -> _Ending:
    importer, registers = machine.importer, machine.registers
    known = {each: bindings[each] for each in core.free_variables(block)}
    steps = _affordable(importer, block.steps[: fewest + _MOST_STEPS], known, fewest)
    body = Block(
        tuple(each for step in steps for each in (step, *_passing(step))), (Constant(None),)
    )
    tag = importer.code(core.Function("", (), None, (), None, body, steps[0].span))
    writer = machine.write_code(tag, known)
    try:
        machine.enter(entries.execute, importer.cell(CLOSURE, tag, ()))
    except Declined:
        if registers.passed < fewest:
            raise
    count = registers.passed
    needed = set(core.free_variables(Block(block.steps[count:], block.results)))
    live = [target for step in steps[:count] for target in step.targets if target in needed]
    if not writer.stores.isdisjoint(live):
        raise Declined("`globalStore` is held in a variable")
    machine.enter(entries.gather, machine.memory.add_old([*map(writer.operand, live)]), len(live))
    cost = _CELL_COST * registers.visited_count + _WORD_COST * registers.key_length
    if cost > registers.saved:
        raise Declined("the results would take too long to copy")
    values, store, memoised, cached = machine.results()
    for table, arguments, result in _triples(cached):
        memo.share(table, arguments, result)
    keyed = {memo.key_of(table, given): result for table, given, result in _triples(memoised)}
    return _Ending(count, dict(zip(live, values, strict=True)), store, keyed)


def _affordable(
    importer: Importer, steps: Sequence[Step], known: Bindings, fewest: int
) -> Sequence[Step]:
    """Those before the first that needs a value which cannot be copied."""
    for place, step in enumerate(steps):
        needed = core.free_variables(Block((step,), ()))
        try:
            importer.all_or_none([known[each] for each in needed if each in known])
        except Declined:
            if place < fewest:
                raise
            return steps[:place]
    return steps


def _passing(step: Step) -> tuple[Step, Step]:
    callee, span = Variable(), step.span
    call = Step((Variable(),), core.Call(callee, (), (span,)), span)
    return Step((callee,), core.Global("%pass"), span), call


def _triples(items: list[Value]) -> list[list[Value]]:
    return [items[start : start + 3] for start in range(0, len(items), 3)]
