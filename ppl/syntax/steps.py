"""Writes core steps, and knows the current value of each binding."""

from __future__ import annotations

from collections.abc import Callable

from ppl.errors import Span
from ppl.syntax import core
from ppl.syntax.core import Atom, Block, Constant, Step, Variable
from ppl.syntax.scopes import Binding

Results = tuple[Atom, ...]
UNDEFINED = Constant(None)


class Steps:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.values: dict[Binding, Atom] = {}
        self.boxes: dict[Binding, Variable] = {}
        self.trail: list[tuple[Binding, Atom | None]] = []  # Earlier values, to go back to.
        self.captures: list[dict[Variable, None]] = []  # For each function being written.
        self.depths: dict[Variable, int] = {}  # How many functions are around each variable.
        self.used: set[Variable] = set()

    def variable(self, name: str = "") -> Variable:
        variable = Variable(name)
        self.depths[variable] = len(self.captures)
        return variable

    def emit(self, expression: core.Expression, span: Span) -> Variable:
        target = self.variable()
        self.steps.append(Step((target,), expression, span))
        return target

    def operate(self, operator: str, span: Span, *operands: Atom) -> Variable:
        return self.emit(core.Operation(operator, operands), span)

    def call(self, builtin: str, span: Span, *arguments: Atom) -> Variable:
        callee = self.emit(core.Global(builtin), span)
        return self.emit(core.Call(callee, arguments, (span,) * (1 + len(arguments))), span)

    def read(self, binding: Binding, span: Span) -> Atom:
        if binding not in self.values:
            return self.emit(core.OpenBox(self._capture(self.boxes[binding]), binding.name), span)
        value = self.values[binding]
        return self._capture(value) if isinstance(value, Variable) else value

    def _capture(self, variable: Variable) -> Variable:
        self.used.add(variable)
        for captured in self.captures[self.depths[variable] :]:
            captured[variable] = None
        return variable

    def write(self, binding: Binding, value: Atom) -> None:
        if isinstance(value, Variable) and not value.name and binding.name[0] != "%":
            value.name = binding.name
        self.trail.append((binding, self.values.get(binding)))
        self.values[binding] = value

    def block(self, fill: Callable[[], Results]) -> tuple[Block, dict[Binding, Atom]]:
        """The block that `fill` writes, and the bindings that it changed, which are put back."""
        outer, self.steps, mark = self.steps, [], len(self.trail)
        results = fill()
        block, self.steps = Block(tuple(self.steps), results), outer
        changes = {binding: self.values[binding] for binding, _ in self.trail[mark:]}
        while len(self.trail) > mark:
            binding, earlier = self.trail.pop()
            if earlier is None:
                del self.values[binding]
            else:
                self.values[binding] = earlier
        return block, changes

    def branch(
        self, test: Atom, then: Callable[[], Results], otherwise: Callable[[], Results], span: Span
    ) -> Results:
        """A branch whose sides give all that matters of them as their results."""
        return self._join(test, self.block(then)[0], self.block(otherwise)[0], span)

    def choose(
        self, test: Atom, then: Callable[[], Atom], otherwise: Callable[[], Atom], span: Span
    ) -> Atom:
        """A branch between two expressions, which may also assign to variables."""
        sides = self.block(lambda: (then(),)), self.block(lambda: (otherwise(),))
        changed = list(sides[0][1] | sides[1][1])
        blocks = [
            Block(
                block.steps,
                (*block.results, *[changes.get(b) or self.read(b, span) for b in changed]),
            )
            for block, changes in sides
        ]
        value, *merged = self._join(test, blocks[0], blocks[1], span)
        self.write_all(changed, tuple(merged))
        return value

    def write_all(self, bindings: list[Binding], values: Results) -> None:
        for binding, value in zip(bindings, values, strict=True):
            self.write(binding, value)

    def _join(self, test: Atom, then: Block, otherwise: Block, span: Span) -> Results:
        targets = tuple(self.variable() for _ in then.results)
        self.steps.append(Step(targets, core.Branch(test, then, otherwise), span))
        return targets
