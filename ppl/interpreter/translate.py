"""A function's tree as Python code, which runs whenever the execution need not pause.

Each step becomes one line, so that a traceback names the step. Nothing of the user's text
enters the code: variables are numbered, and strings are passed as constants.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import isfinite
from types import CodeType
from typing import Any

from ppl import limits
from ppl.errors import Error
from ppl.interpreter.builtins import builtin_of
from ppl.interpreter.closures import RECORD, Box, Translation
from ppl.interpreter.convert import to_string, truthy
from ppl.interpreter.intrinsics import fresh_copy, require_function
from ppl.interpreter.members import callee_of, method_of, namespace_of, own_member
from ppl.interpreter.names import fixed_global, read_before_declaration, read_global
from ppl.interpreter.operators import OPERATORS
from ppl.interpreter.session import Session
from ppl.interpreter.shortcuts import NAMES, shortcut
from ppl.interpreter.values import Procedure, Value, is_function
from ppl.syntax import core
from ppl.syntax.core import Atom, Block, Constant, Step, Variable

# Python refuses 20 nested loops or 100 indents; a deeper block becomes a function of its own.
_DEEPEST = 16

# What to do with a block's results.
Finish = Callable[[Sequence[Atom]], None]


def site_of(step: Step) -> int:
    """The step's part in an address."""
    source, start, end = step.span
    return hash((len(source.text), start, end))


def maker_of(function: core.Function, session: Session) -> Callable[..., Procedure]:
    """What makes this function's closures from their captured values."""
    if function.translation is None:
        function.translation = Writer(function, session).translate()
    record: Translation = function.translation
    return record.make


class _Methods(dict[type, Procedure]):
    """For one method name, what to call for each type of receiver."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __missing__(self, owner: type) -> Procedure:
        method = method_of(owner, self.name)
        has_fields = issubclass(owner, dict) or owner.__name__ in ("function", "Namespace")
        self[owner] = self.search if method is None or has_fields else method
        return self[owner]

    def search(self, execution: Any, address: int, receiver: Value, *arguments: Value) -> Value:
        function, before = callee_of(receiver, self.name)
        require_function(function)
        return function(execution, address, *before, *arguments)


def _too_many_turns() -> None:
    raise limits.ITERATIONS.error("this loop does not end")


class Writer:
    """In the code, `x` is the execution and `a` the address."""

    def __init__(self, function: core.Function, session: Session) -> None:
        self.function = function
        self.session = session
        self.lines: list[str] = []
        self.steps: list[Step | None] = [None]
        self.step: Step | None = None
        self.indent = self.base = 0
        self.address = "a"
        self.names: dict[Variable, str] = {}
        self.fixed: dict[Variable, Value] = {}  # Variables that hold a known built-in.
        self.scope: dict[str, Any] = {"truthy": truthy, **NAMES}
        self.proofs: dict[Variable, str] = {}  # The flags that earlier steps have set.

    def translate(self) -> Translation:
        function = self.function
        captured = [self.atom(variable) for variable in function.captured]
        name = self.atom(function.itself or Variable())
        parameters = "".join(f"{self.atom(each)}=None, " for each in function.parameters)
        rest = self.atom(function.rest or Variable())
        self.open(f"def make({', '.join(captured)}):")
        self.open(f"def {name}(x, a, {parameters}*{rest}):")
        if function.rest:
            self.write(f"{rest} = [*{rest}]")
        self.block(function.body, self.give)
        self.indent -= 1
        self.write(f"return {name}")
        exec(compile("\n".join(self.lines), "<ppl>", "exec"), self.scope)
        make = self.scope["make"]
        free = next(c for c in make.__code__.co_consts if type(c) is CodeType).co_freevars
        cells = {variable: index for index, variable in enumerate(free)}
        self.scope[RECORD] = Translation(
            function, make, tuple(map(cells.get, captured)), self.steps, self.names
        )
        return self.scope[RECORD]  # type: ignore[no-any-return]

    def write(self, line: str) -> None:
        self.lines.append(" " * self.indent + line)
        self.steps.append(self.step)

    def open(self, line: str) -> None:
        self.write(line)
        self.indent += 1

    def constant(self, value: Any) -> str:
        if value is None or type(value) is bool:
            return repr(value)
        if type(value) is float and isfinite(value):
            return f"({value!r})"
        name = f"k{len(self.scope)}"
        self.scope[name] = value
        return name

    def atom(self, atom: Atom) -> str:
        if isinstance(atom, Constant):
            return self.constant(atom.value)
        return self.names.get(atom) or self.names.setdefault(atom, f"v{len(self.names)}")

    def atoms(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(map(self.atom, atoms))

    def give(self, results: Sequence[Atom]) -> None:
        self.write(f"return {self.atoms(results)}")

    def assign(self, targets: Sequence[Variable], values: Sequence[Atom]) -> None:
        self.write(f"{self.atoms(targets)} = {self.atoms(values)}" if targets else "pass")

    def block(self, block: Block, finish: Finish) -> None:
        if self.indent - self.base > _DEEPEST:
            return self.outline(block, finish)
        for step in block.steps:
            is_last = step is block.steps[-1] and step.targets == block.results
            if is_last and type(step.expression) is core.Branch:
                self.step = step
                return self.branch(step.expression, finish)
            self.carry_out(step)
        return finish(block.results)

    def carry_out(self, step: Step) -> None:
        self.step, expression = step, step.expression
        if type(expression) is core.Branch:
            self.branch(expression, lambda values: self.assign(step.targets, values))
        elif type(expression) is core.Loop:
            self.loop(expression, step)
        else:
            self.simple(step)

    def outline(self, block: Block, finish: Finish) -> None:
        assert self.step is not None
        results = tuple(Variable() for _ in block.results)
        part = core.as_function(block, self.step.span)
        self.write(f"[{self.atoms(results)}] = {self.closure(part)}(x, {self.address})")
        finish(results)

    def branch(self, branch: core.Branch, finish: Finish) -> None:
        step, proofs = self.step, self.proofs
        for head, block in (
            (f"if {self.truth(branch.test)}:", branch.then),
            ("else:", branch.otherwise),
        ):
            self.step = step
            self.open(head)
            self.block(block, finish)
            self.proofs = proofs
            self.indent -= 1

    def truth(self, test: Atom) -> str:
        name = self.atom(test)
        quick = "" if isinstance(test, Constant) else f"{name} is True or {name} is not False and "
        return f"{quick}truthy({name})"

    def loop(self, loop: core.Loop, step: Step) -> None:
        def next_turn(results: Sequence[Atom]) -> None:
            again, values = results[0], results[1:]
            if again != Constant(True):
                self.open(f"if not {self.atom(again)}:")
                self.assign(step.targets, values)
                self.write("break")
                self.indent -= 1
            if again != Constant(False):
                self.assign(loop.carried, values)

        outer, turn, inner = self.address, self.atom(Variable()), self.atom(Variable())
        self.assign(loop.carried, loop.initial)
        self.open(f"for {turn} in range({limits.ITERATIONS.value}):")
        self.write(f"{inner} = {outer} and hash(({outer}, {site_of(step)}, {turn}))")
        self.address, proofs = inner, self.proofs
        self.block(loop.body, next_turn)
        self.address, self.step, self.proofs = outer, step, proofs
        self.indent -= 1
        self.write(f"else: {self.constant(_too_many_turns)}()")

    def simple(self, step: Step) -> None:
        (target,) = step.targets
        value = self.fixed_value(step)
        if type(opened := step.expression) is core.OpenBox:
            early, name = self.constant(read_before_declaration), self.constant(opened.name)
            self.write(f"try: {self.atom(target)} = {self.atom(opened.box)}.value")
            self.write(
                f"except AttributeError: {self.atom(target)} = "
                f"{early}(x, {name}, {self.constant(step)})"
            )
        elif value is NotImplemented:
            self.write(f"{self.atom(target)} = {self.expression(step)}")
        else:
            self.fixed[target] = value
            self.names[target] = self.constant(value)

    def fixed_value(self, step: Step) -> Value:
        """The built-in that a name or a member of a namespace stands for, or NotImplemented."""
        match step.expression:
            case core.Global(name):
                return fixed_global(name, step, self.session)
            case core.Operation("get", (Variable() as owner, Constant(str(name)))):
                return self.fixed_member(owner, name)
        return NotImplemented

    def fixed_member(self, owner: Atom, name: str) -> Value:
        value = self.fixed.get(owner) if isinstance(owner, Variable) else None
        return own_member(value, name) if namespace_of(value) else NotImplemented

    def expression(self, step: Step) -> str:
        match step.expression:
            case core.Operation() as operation:
                return self.operation(operation, step.targets[0])
            case core.Call(callee, arguments):
                known = self.fixed.get(callee) if isinstance(callee, Variable) else None
                return self.call(self.variable(callee), known, arguments, step)
            case core.Invoke(receiver, name, arguments):
                return self.invoke(receiver, name, arguments, step)
            case core.Function() as function:
                return self.closure(function)
            case core.ArrayOf(items):
                return f"[{self.atoms(items)}]"
            case core.ObjectOf(keys, values):
                pairs = zip(map(self.key, keys), map(self.atom, values), strict=True)
                return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
            case core.Literal(value):
                inner = value.values() if type(value) is dict else value
                if {list, dict}.isdisjoint(map(type, inner)):
                    return f"{self.constant(value)}.copy()"
                return f"{self.constant(fresh_copy)}({self.constant(value)})"
            case core.Global(name):
                return (
                    f"{self.constant(read_global)}(x, {self.constant(name)}, {self.constant(step)})"
                )
            case core.NewBox():
                return f"{self.constant(Box)}()"
            case core.FillBox(box, value):
                return f"{self.atom(box)}.value = {self.atom(value)}"
        raise AssertionError(step)

    def variable(self, atom: Atom) -> str:
        """A name for the atom, where Python would object to a literal."""
        if isinstance(atom, Variable):
            return self.atom(atom)
        name = f"k{len(self.scope)}"
        self.scope[name] = atom.value
        return name

    def key(self, key: Atom) -> str:
        if isinstance(key, Constant):
            return self.constant(to_string(key.value))
        return f"{self.constant(to_string)}({self.atom(key)})"

    def closure(self, function: core.Function) -> str:
        """Code that makes the closure. The function is translated when that first runs."""
        scope, session = self.scope, self.session

        def first_time(*captured: Value) -> Procedure:
            make = scope[name] = maker_of(function, session)
            return make(*captured)

        name = self.constant(first_time)
        return f"{name}({self.atoms(function.captured)})"

    def address_of(self, step: Step) -> str:
        return f"{self.address} and hash(({self.address}, {site_of(step)}))"

    def call(self, callee: str, known: Value, arguments: Sequence[Atom], step: Step) -> str:
        builtin = builtin_of(known)
        if builtin is None:
            return f"{callee}(x, {self.address_of(step)}, {self.atoms(arguments)})"
        address = self.address_of(step) if builtin.is_addressed else "0"
        fitted = builtin.fit(arguments, Constant(None))
        if builtin.draws_from and all(type(each) is Constant for each in fitted):
            with suppress(Error):  # It is raised again if the call is reached.
                distribution = builtin.draws_from(*[each.value for each in fitted])
                return f"x.sample({address}, {self.constant(distribution)}, None)"
        context = f"x, {address}, " if builtin.effectful else ""
        return f"{self.constant(builtin.function)}({context}{self.atoms(fitted)})"

    def invoke(self, receiver: Atom, name: str, arguments: Sequence[Atom], step: Step) -> str:
        known = self.fixed_member(receiver, name)
        if is_function(known):
            return self.call(self.constant(known), known, arguments, step)
        owner, key = self.variable(receiver), self.constant(name)
        field = self.call(f"{owner}[{key}]", None, arguments, step)
        methods = f"{self.constant(_Methods(name))}[type({owner})]"
        method = self.call(methods, None, (receiver, *arguments), step)
        return f"{field} if type({owner}) is dict and {key} in {owner} else {method}"

    def operation(self, operation: core.Operation, target: Variable) -> str:
        operator, operands = operation
        written = [self.atom(each) for each in operands]
        general = f"{self.constant(OPERATORS[operator])}({', '.join(written)})"
        quick = shortcut(operator, target, operands, written, self.proofs)
        if quick is None or (operator == "get" and operands[0] in self.fixed):
            return general
        test = quick.test
        if quick.floats:
            flag = self.atom(Variable())
            test = f"({flag} := {test})"
            self.proofs = self.proofs | dict.fromkeys(quick.floats, flag)
        return f"{quick.value} if {test} else {general}"
