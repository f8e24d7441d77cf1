"""Translated code that passes continuations, so that a choice can return more than once.

Only the calls that have been seen to lead to a choice are written that way. The rest stay as
`translate.py` has them, and a choice inside one raises Unforeseen: the caller then has `learn`
note the calls that led there, and starts again. Code of this kind has no addresses, and its
errors have no chain of calls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

from ppl import limits
from ppl.interpreter import intrinsics
from ppl.interpreter.builtins import builtin_of, lookup
from ppl.interpreter.closures import RECORD, Box, Translation
from ppl.interpreter.execution import UNADDRESSED, Uncopyable
from ppl.interpreter.members import callee_of
from ppl.interpreter.session import Session
from ppl.interpreter.translate import Writer
from ppl.interpreter.values import Procedure, Value, has_gaps
from ppl.syntax import core
from ppl.syntax.core import Atom, Block, Constant, Step, Variable

Continuation = Callable[[Value], None]

# Takes the callee, the execution, the continuation and then the arguments.
Version = Callable[..., None]

# What an execution's `sample` gives, after it has taken its `then` and called that with each value.
PASSED: Value = object()

_DEEPEST = 70  # Indents. Python refuses 100.


class Unforeseen(Exception):
    """A choice was made inside a call that has no continuation."""


class Versions(dict[int, Version]):
    """The passing version of each function, by the `id` of its globals."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.choosing: dict[int, Step] = {}  # The calls that lead to a choice, by `id`.
        self._scopes: dict[int, object] = {}  # Keeps each `id` from being used again.

    def of(self, callee: Procedure) -> Version:
        scope = callee.__globals__
        if id(scope) not in self:
            record = scope.get(RECORD)
            self[id(scope)] = _PassingWriter(record, self).version() if record else self._call
            self._scopes[id(scope)] = scope
        return self[id(scope)]

    def learn(self, traceback: TracebackType | None) -> None:
        """Note the calls through which Unforeseen came."""
        while traceback is not None:
            record: Translation | None = traceback.tb_frame.f_globals.get(RECORD)
            step = record.steps[traceback.tb_lineno] if record else None
            if record and step and id(step) not in self.choosing:
                self.choosing[id(step)] = step
                self.pop(id(record.make.__globals__), None)
            traceback = traceback.tb_next

    def invoke(self, x: Any, then: Continuation, receiver: Value, name: str, *given: Value) -> None:
        callee, before = callee_of(receiver, name)
        self.of(callee)(callee, x, then, *before, *given)

    def _call(self, callee: Any, x: Any, then: Continuation, *given: Value) -> None:
        """The version of every function that is written in Python."""
        builtin = builtin_of(callee)
        if builtin is None:
            method, receiver = callee.binding
            return self.of(method)(method, x, then, receiver, *given)
        if builtin.function is intrinsics.apply:
            function, arguments = builtin.fit(given, None)
            return self.of(function)(function, x, then, *intrinsics.spread(arguments))
        if builtin.function is intrinsics.map_over:
            return self._map(x, then, given[0], given[1:])
        if builtin.function is intrinsics.each:
            return self._map(x, lambda _: then(None), given[0], given[1:])
        if builtin.name == "observe" and len(given) > 1 and has_gaps(given[1]):
            return self.of(each := lookup("$observeEach"))(each, x, then, *given)
        x.then = then
        value = callee(x, UNADDRESSED, *given)
        return None if value is PASSED else _unchosen(x, value)

    def _map(self, x: Any, then: Continuation, function: Value, arrays: Sequence[Value]) -> None:
        rows = list(zip(*intrinsics.columns_of(function, arrays), strict=True))
        if not rows:
            return then([])
        version, results, last = self.of(function), [None] * len(rows), len(rows) - 1

        # Branches are taken depth first, so each may overwrite the results of the one before.
        def visit(index: int) -> None:
            def after(value: Value) -> None:
                results[index] = value
                return then(results.copy()) if index == last else visit(index + 1)

            match rows[index]:  # A spread would use the C stack.
                case (a,):
                    version(function, x, after, a)
                case (a, b):
                    version(function, x, after, a, b)
                case row:
                    version(function, x, after, *row)

        return visit(0)


def _unchosen(x: Any, value: Value) -> None:
    """Go on from a built-in that could have made a choice, and did not."""
    then, x.then = x.then, None
    if then is None:
        raise Uncopyable  # It made one, and went on to do more.
    then(value)


def _fill(box: Box, value: Value) -> Value:
    if getattr(box, "value", value) is not value:
        raise Uncopyable
    box.value = value
    return value


class _PassingWriter(Writer):
    """In the code, `f` is the closure and `k` its continuation. Every call of one is the last."""

    def __init__(self, record: Translation, versions: Versions) -> None:
        super().__init__(record.function, versions.session)
        self.record, self.versions = record, versions
        self.scope |= {"known": versions.get, "of": versions.of, "PASSED": PASSED, "a": 0}

    def version(self) -> Version:
        function = self.function
        parameters = "".join(f"{self.atom(each)}=None, " for each in function.parameters)
        rest = self.atom(function.rest or Variable())
        self.open(f"def version(f, x, k, {parameters}*{rest}):")
        if function.rest:
            self.write(f"{rest} = [*{rest}]")
        if function.itself:
            self.write(f"{self.atom(function.itself)} = f")
        for variable, cell in zip(function.captured, self.record.cells, strict=True):
            if cell is not None:
                self.write(f"{self.atom(variable)} = f.__closure__[{cell}].cell_contents")
        self.passing(function.body, "k")
        exec(compile("\n".join(self.lines), "<ppl>", "exec"), self.scope)
        self.scope[RECORD] = self.record._replace(steps=self.steps, names=self.names)
        return self.scope["version"]  # type: ignore[no-any-return]

    def chooses(self, step: Step) -> bool:
        inner = (each for block in core.blocks_in(step) for each in block.steps)
        return id(step) in self.versions.choosing or any(map(self.chooses, inner))

    def passing(self, block: Block, then: str) -> None:
        """Write the block so that it gives its results to the function of that name."""
        self.base = self.indent
        if self.indent > _DEEPEST:
            raise Uncopyable
        for index, step in enumerate(block.steps):
            if self.chooses(step):
                later = Block(block.steps[index + 1 :], block.results)
                if later.steps or step.targets != later.results:
                    then = self.continuation(step.targets, later, then)
                self.step = step
                return self.choice(step, then)
            self.leave_if_false(step)
            self.carry_out(step)
        self.step = None
        return self.write(f"return {then}({self.atoms(block.results)})")

    def continuation(self, parameters: Sequence[Variable], body: Block, then: str) -> str:
        name, proofs = self.atom(Variable()), self.proofs
        self.open(f"def {name}({self.atoms(parameters)}):")
        self.passing(body, then)
        self.indent, self.proofs = self.indent - 1, proofs
        return name

    def choice(self, step: Step, then: str) -> None:
        match step.expression:
            case core.Branch(test, first, second):
                proofs = self.proofs
                for head, block in ((f"if {self.truth(test)}:", first), ("else:", second)):
                    self.step = step
                    self.open(head)
                    self.passing(block, then)
                    self.indent, self.proofs = self.indent - 1, proofs
            case core.Loop(carried, initial, body):
                turn, again, count = (self.atom(Variable()) for _ in range(3))
                self.open(f"def {turn}({count}, {self.atoms(carried)}):")
                self.write(f"if {count} > {limits.ITERATIONS.value}: raise RecursionError")
                values = self.atoms([Variable() for _ in carried])
                self.open(f"def {again}(more, {values}):")
                self.write(f"return {turn}({count} + 1, {values}) if more else {then}({values})")
                self.indent -= 1
                self.passing(body, again)
                self.indent -= 1
                self.write(f"return {turn}(1, {self.atoms(initial)})")
            case core.Call(callee, arguments):
                known = self.fixed.get(callee) if isinstance(callee, Variable) else None
                self.pass_to(self.variable(callee), known, arguments, step, then)
            case core.Invoke(receiver, name, arguments):
                if (known := self.fixed_member(receiver, name)) is not NotImplemented:
                    return self.pass_to(self.constant(known), known, arguments, step, then)
                given = self.atoms([receiver, Constant(name), *arguments])
                self.write(f"return {self.constant(self.versions.invoke)}(x, {then}, {given})")
        return None

    def pass_to(
        self, callee: str, known: Value, arguments: Sequence[Atom], step: Step, then: str
    ) -> None:
        builtin = builtin_of(known)
        if builtin and builtin.staging == "numeric" and builtin.name != "observe":
            self.write(f"x.then = {then}; value = {self.call(callee, known, arguments, step)}")
            self.write(f"if value is not PASSED: {self.constant(_unchosen)}(x, value)")
        else:
            version = f"(known(id({callee}.__globals__)) or of({callee}))"
            self.write(f"return {version}({callee}, x, {then}, {self.atoms(arguments)})")

    def leave_if_false(self, step: Step) -> None:
        """Before a `condition`: to return ends the execution, and costs less than to raise."""
        match step.expression:
            case core.Call(Variable() as callee, (Variable() as test,)):
                if self.fixed.get(callee) is lookup("condition"):
                    self.write(f"if {self.variable(test)} is False: return")

    def address_of(self, step: Step) -> str:
        return "0"

    def expression(self, step: Step) -> str:
        if type(filled := step.expression) is core.FillBox:
            return f"{self.constant(_fill)}({self.atoms(filled)})"
        return super().expression(step)
