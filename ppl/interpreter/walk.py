"""The tree walk, which defines the language. Its executions can be paused and copied."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, NoReturn

from ppl import limits
from ppl.interpreter import intrinsics
from ppl.interpreter.builtins import Builtin, builtin_of, lookup
from ppl.interpreter.closures import Box, closure_parts
from ppl.interpreter.convert import to_string, truthy
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.execution import Uncopyable as Uncopyable
from ppl.interpreter.frames import (
    Bindings,
    BlockFrame,
    Frame,
    LoopFrame,
    MapFrame,
    Site,
    State,
    ValueFrame,
)
from ppl.interpreter.locate import EXHAUSTION, FAULTS, located, not_a_function, too_deep
from ppl.interpreter.members import callee_of
from ppl.interpreter.names import read_before_declaration, read_global
from ppl.interpreter.operators import OPERATORS
from ppl.interpreter.translate import maker_of, site_of
from ppl.interpreter.values import MISSING_TYPES, Value, has_gaps, is_function
from ppl.syntax import core
from ppl.syntax.core import Atom, Block, Step, Variable


class Effectful(Exception):
    """A call that was tried in translated code reached an effect, and had none before."""


class Trap(Execution):
    """Stands in for an execution while a call is tried that may turn out to have no effect."""

    def __init__(self, execution: Execution) -> None:
        self.session, self.random, self.parent = execution.session, execution.random, execution
        self.store, self.memo = execution.store, execution.memo

    def sample(self, *_: Any, **__: Any) -> NoReturn:
        raise Effectful

    factor = observe = effect = once = sample


class Paused(NamedTuple):
    """An execution stopped at a choice or a factor. It can be resumed any number of times."""

    frame: Frame
    store: dict[str, Value]
    memo: dict[Any, Value]
    log_weight: Any


def read(atoms: Sequence[Atom], bindings: Bindings) -> list[Value]:
    return [bindings[atom] if type(atom) is Variable else atom.value for atom in atoms]  # type: ignore[union-attr]


class Walker:
    """Walks a program for an execution, whose handler may call `fork` at a choice or a factor.

    With `translating`, each function is first tried as translated code, and is walked from then
    on if that reaches an effect.
    """

    def __init__(self, execution: Execution, translating: bool = True) -> None:
        self.execution = execution
        self.translating = translating
        self.walked: set[object] = set()
        self.epoch = object()
        self.frame: Frame = None  # What follows the built-in that is running.
        self.step: Step | None = None
        self.site = Site(None, 0, None)
        self.trap = Trap(execution)

    def start(self, model: Value, address: int) -> Value:
        return self.run(self.call(model, (), Site(None, address, None), None))[0]

    def evaluate(
        self, block: Block, bindings: Bindings | None = None, address: int = UNADDRESSED
    ) -> Sequence[Value]:
        """The results of top-level code, which runs too seldom to be worth translating."""
        return self.run(self.enter(block, bindings or {}, Site(None, address, None)))

    def fork(self) -> Paused:
        execution = self.execution
        self.epoch, execution.has_copies = object(), True
        return Paused(self.frame, {**execution.store}, {**execution.memo}, execution.log_weight)

    def resume(self, paused: Paused, value: Value) -> Value:
        execution = self.execution
        self.epoch, execution.has_copies = object(), True
        execution.store, execution.memo = {**paused.store}, {**paused.memo}
        execution.log_weight = paused.log_weight
        return self.run((paused.frame, (value,)))[0]

    def enter(self, block: Block, bindings: Bindings, site: Site, after: Frame = None) -> State:
        return BlockFrame(block, 0, bindings, self.epoch, site, after), ()

    def run(self, state: State) -> Sequence[Value]:
        """Walk until no frame is left, and give the last values."""
        frame, values = state
        try:
            while frame is not None:
                if type(frame) is BlockFrame:
                    frame, values = self.advance(frame, values)
                elif type(frame) is MapFrame:
                    frame, values = self.next_item(frame, values)
                elif type(frame) is LoopFrame:
                    frame, values = self.next_turn(frame, values)
                elif type(frame) is ValueFrame:
                    values = (frame.value,)
                    frame = frame.next
        except (*FAULTS, *EXHAUSTION) as problem:
            steps = chain([self.step] if self.step else [], self.site.steps())
            raise located(problem, steps) from problem.__cause__ or problem
        return values

    def advance(self, frame: BlockFrame, values: Sequence[Value]) -> State:
        """Carry out the block's steps, as far as one that needs a frame of its own."""
        block, site = frame.block, frame.site
        bindings = frame.bindings if frame.epoch is self.epoch else frame.bindings.copy()
        steps, self.site = block.steps, site
        if frame.index:
            bindings.update(zip(steps[frame.index - 1].targets, values, strict=True))
        for index in range(frame.index, len(steps)):
            step = self.step = steps[index]
            expression = step.expression
            if type(expression) is core.Operation:
                operands = read(expression.operands, bindings)
                bindings[step.targets[0]] = self.operate(expression.operator, operands)
            elif type(expression) not in _CONTROL:
                bindings[step.targets[0]] = self.make(step, bindings)
            elif index + 1 == len(steps) and step.targets == block.results:
                return self.control(step, bindings, site, frame.next)
            else:
                after = BlockFrame(block, index + 1, bindings, self.epoch, site, frame.next)
                return self.control(step, bindings, site, after)
        return frame.next, read(block.results, bindings)

    def operate(self, operator: str, operands: list[Value]) -> Value:
        return OPERATORS[operator](*operands)

    def make(self, step: Step, bindings: Bindings) -> Value:
        match step.expression:
            case core.Global(name):
                return read_global(self.execution, name, step)
            case core.Function() as function:
                return maker_of(function, self.execution.session)(
                    *read(function.captured, bindings)
                )
            case core.ArrayOf(items):
                return read(items, bindings)
            case core.ObjectOf(keys, values):
                return self.make_object(read(keys, bindings), read(values, bindings))
            case core.Literal(value):
                return intrinsics.fresh_copy(value)
            case core.NewBox():
                return Box()
            case core.FillBox(box, value):
                return self.fill(bindings[box], *read([value], bindings))
            case core.OpenBox(box, name):
                if not hasattr(bindings[box], "value"):
                    return read_before_declaration(self.execution, name, step)
                return bindings[box].value
        raise AssertionError(step)

    def make_object(self, keys: list[Value], values: list[Value]) -> Value:
        return dict(zip(map(to_string, keys), values, strict=True))

    def fill(self, box: Box, value: Value) -> Value:
        if self.execution.has_copies and getattr(box, "value", value) is not value:
            raise Uncopyable
        box.value = value
        return value

    def control(self, step: Step, bindings: Bindings, site: Site, after: Frame) -> State:
        expression = step.expression
        if type(expression) is core.Branch:
            (test,) = read([expression.test], bindings)
            return self.branch(test, expression, bindings, site, after)
        if type(expression) is core.Loop:
            first = LoopFrame(step, 0, bindings, self.epoch, site, after)
            return first, [True, *read(expression.initial, bindings)]
        called = Site(step, site.address and hash((site.address, site_of(step))), site)
        if type(expression) is core.Call:
            callee, *arguments = read((expression.callee, *expression.arguments), bindings)
            return self.call(callee, arguments, called, after)
        assert type(expression) is core.Invoke
        receiver, *arguments = read((expression.receiver, *expression.arguments), bindings)
        return self.invoke(receiver, expression.name, arguments, called, after)

    def branch(
        self, test: Value, branch: core.Branch, bindings: Bindings, site: Site, after: Frame
    ) -> State:
        return self.enter(branch.then if truthy(test) else branch.otherwise, bindings, site, after)

    def next_turn(self, frame: LoopFrame, values: Sequence[Value]) -> State:
        if not values[0]:
            return frame.next, values[1:]
        step, site, loop = frame.step, frame.site, frame.step.expression
        assert type(loop) is core.Loop
        if frame.turn >= limits.ITERATIONS.value:
            self.step = step
            raise limits.ITERATIONS.error("this loop does not end")
        bindings = frame.bindings if frame.epoch is self.epoch else frame.bindings.copy()
        bindings.update(zip(loop.carried, values[1:], strict=True))
        turn = Site(None, site.address and hash((site.address, site_of(step), frame.turn)), site)
        after = LoopFrame(step, frame.turn + 1, bindings, self.epoch, site, frame.next)
        return self.enter(loop.body, bindings, turn, after)

    def invoke(
        self, receiver: Value, name: str, arguments: list[Value], site: Site, after: Frame
    ) -> State:
        callee, before = callee_of(receiver, name)
        return self.call(callee, [*before, *arguments], site, after)

    def call(self, callee: Value, arguments: Sequence[Value], site: Site, after: Frame) -> State:
        if not is_function(callee):
            written = site.step.expression if site.step else None
            if isinstance(written, core.Call | core.Invoke):
                raise not_a_function(written.places[0])
            intrinsics.require_function(callee)
        parts = closure_parts(callee)
        if parts is None:
            if builtin := builtin_of(callee):
                # A built-in can pause only once, and these values take several choices.
                if builtin.name == "observe" and len(arguments) > 1 and has_gaps(arguments[1]):
                    return self.call(lookup("$observeEach"), arguments, site, after)
                return self.call_builtin(builtin, builtin.fit(arguments, None), site, after)
            method, receiver = callee.binding
            return self.call(method, [receiver, *arguments], site, after)
        function, captured = parts
        value = self.attempt(function, callee, arguments, site)
        if value is not NotImplemented:
            return after, (value,)
        if site.depth > limits.DEPTH.value:
            raise too_deep()
        bindings: Bindings = dict.fromkeys(function.parameters)
        bindings.update(zip(function.parameters, arguments, strict=False))
        bindings.update(zip(function.captured, captured, strict=True))
        if function.rest:
            bindings[function.rest] = list(arguments[len(function.parameters) :])
        if function.itself:
            bindings[function.itself] = callee
        return self.enter(function.body, bindings, site, after)

    def attempt(self, code: object, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        """The value of a call that has no effect, from translated code; else NotImplemented."""
        if self.translating and code not in self.walked:
            self.trap.store, self.trap.memo = self.execution.store, self.execution.memo
            try:
                return self.at_once(callee, arguments, site)
            except Effectful:
                self.walked.add(code)
        return NotImplemented

    def at_once(self, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        return callee(self.trap, site.address, *arguments)

    def call_builtin(
        self, builtin: Builtin, arguments: Sequence[Value], site: Site, after: Frame
    ) -> State:
        function = builtin.function
        if not builtin.effectful:
            return after, (function(*arguments),)
        if function is intrinsics.apply:
            intrinsics.require_function(arguments[0])
            return self.call(arguments[0], intrinsics.spread(arguments[1]), site, after)
        if function is intrinsics.map_over:
            return self.map(arguments[0], arguments[1:], site, after)
        if function is intrinsics.each:
            return self.map(arguments[0], arguments[1:], site, ValueFrame(None, after))
        # After a pause at its factor, `observe` still has to give the observed value.
        observed = (
            builtin.name == "observe"
            and len(arguments) > 1
            and type(arguments[1]) not in MISSING_TYPES
        )
        self.frame = ValueFrame(arguments[1], after) if observed else after
        return after, (function(self.execution, site.address, *arguments),)

    def map(self, function: Value, arrays: Sequence[Value], site: Site, after: Frame) -> State:
        return MapFrame(function, intrinsics.columns_of(function, arrays), 0, None, site, after), ()

    def next_item(self, frame: MapFrame, values: Sequence[Value]) -> State:
        index, site, columns = frame.index, frame.site, frame.columns
        results: Any = (values[0], frame.results) if index else None
        if index < len(columns[0]):
            after = MapFrame(frame.function, columns, index + 1, results, site, frame.next)
            turn = Site(None, site.address and hash((site.address, index)), site)
            self.step, self.site = None, site
            return self.call(frame.function, [column[index] for column in columns], turn, after)
        items = []
        while results is not None:
            item, results = results
            items.append(item)
        return frame.next, (items[::-1],)


class ScriptWalker(Walker):
    """For an execution that never pauses, so that each function and loop is translated."""

    def at_once(self, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        return callee(self.execution, site.address, *arguments)

    def control(self, step: Step, bindings: Bindings, site: Site, after: Frame) -> State:
        if type(step.expression) is not core.Loop:
            return super().control(step, bindings, site, after)
        function = core.as_function(Block((step,), step.targets), step.span)
        loop = maker_of(function, self.execution.session)(*read(function.captured, bindings))
        return after, self.at_once(loop, (), site)


_CONTROL = (core.Call, core.Invoke, core.Branch, core.Loop)
