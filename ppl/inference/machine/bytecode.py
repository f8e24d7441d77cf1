"""A function's tree as the instructions of `core/running.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from ppl.inference.machine import builtins
from ppl.inference.machine.core import primitives, running, state, words
from ppl.inference.machine.core.describing import CONTENT, NUMBERS, SHALLOW
from ppl.inference.machine.core.words import SLOT, UNDEFINED, Word
from ppl.inference.machine.helpers import make_object
from ppl.inference.machine.importing import Importer
from ppl.interpreter.builtins import lookup
from ppl.interpreter.convert import to_string
from ppl.interpreter.intrinsics import fresh_copy
from ppl.interpreter.members import namespace_of, own_member
from ppl.interpreter.names import ByPlace, fixed_global
from ppl.interpreter.operators import OPERATORS
from ppl.interpreter.translate import site_of
from ppl.interpreter.values import Value
from ppl.syntax import core
from ppl.syntax.core import Atom, Block, Constant, Step, Variable

_BINARY = {
    operator: running.ADD + place
    for place, operator in enumerate(
        ["+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "===", "!==", "get"]
    )
}
_SIGNS = {"negate": -1.0, "plus": 1.0}


class Names:
    """The words for the built-ins that no program holds."""

    def __init__(self, importer: Importer) -> None:
        self.importer = importer
        self.operator, self.own = cache(self._operator), cache(self._own)
        self.make_object = importer.asker(make_object, SHALLOW)
        self.copy = importer.asker(fresh_copy, CONTENT)

    def _operator(self, operator: str) -> Word:
        manner = SHALLOW if operator in builtins.SHALLOW_OPERATORS else NUMBERS
        primitive = builtins.OPERATOR_PRIMITIVES.get(operator, primitives.ASKED)
        return self.importer.asker(OPERATORS[operator], manner, primitive)

    def _own(self, name: str) -> Word:
        return self.importer.asker(None, CONTENT, builtins.OWN_PRIMITIVES[name])


class Writer:
    """Each variable has a slot of its own, unless its value is `known` or is a built-in."""

    def __init__(self, function: core.Function, names: Names, known: Mapping[Atom, Value]) -> None:
        self.names, self.importer = names, names.importer
        self.code: list[int] = []
        self.operands: dict[Variable, Word] = {}
        self.fixed = dict(known)
        self.stores: set[Atom] = set()  # The variables that hold `globalStore`.
        self.calls: list[int] = []  # Where each has the size of the frame.
        self.size, self.address = state.FIRST, state.ADDRESS
        if function.itself:
            self.operands[function.itself] = SLOT << 48 | state.ITSELF
        rest = [function.rest] if function.rest else []
        for variable in (*function.parameters, *rest, *function.captured):
            self.slot(variable)
        self.block(function.body, None)
        for place in self.calls:
            self.code[place] = self.size

    def slot(self, variable: Variable | None = None) -> int:
        if variable not in self.operands:
            self.size += 1
            if variable is None:
                return self.size - 1
            self.operands[variable] = SLOT << 48 | self.size - 1
        return self.operands[variable] & words.PAYLOAD

    def operand(self, atom: Atom) -> Word:
        if isinstance(atom, Constant):
            return self.importer.word(atom.value)
        if atom in self.stores:  # The interpreter's would show later writes, and this would not.
            return self.call(self.importer.refusal("`globalStore` is passed on"), [], self.slot())
        return self.importer.word(self.fixed[atom]) if atom in self.fixed else self.operands[atom]

    def move(self, targets: Sequence[Variable], values: Sequence[Atom]) -> None:
        for target, value in zip(targets, values, strict=True):
            operand = self.operand(value)
            self.code += running.MOVE, operand, self.slot(target)

    def jump(self, operation: int, *test: Word) -> Callable[[], None]:
        """Gives what to call at the place where it is to land."""
        start = len(self.code)
        self.code += operation, 0, *test
        return lambda: self.code.__setitem__(start + 1, len(self.code) - start)

    def block(self, block: Block, targets: Sequence[Variable] | None) -> None:
        """Its results go to the targets or, without any, are returned."""
        for step in block.steps:
            is_last = step is block.steps[-1] and step.targets == block.results
            if isinstance(step.expression, core.Branch):
                self.branch(step.expression, targets if is_last else step.targets)
                if is_last:
                    return
            elif isinstance(step.expression, core.Loop):
                self.loop(step.expression, step)
            else:
                self.simple(step, is_tail=is_last and targets is None)
        if targets is None:
            result = self.operand(block.results[0])
            self.code += running.RETURN, result
        else:
            self.move(targets, block.results)

    def branch(self, branch: core.Branch, targets: Sequence[Variable] | None) -> None:
        otherwise = self.jump(running.UNLESS, self.operand(branch.test))
        self.block(branch.then, targets)
        end = self.jump(running.JUMP)
        otherwise()
        self.block(branch.otherwise, targets)
        end()

    def loop(self, loop: core.Loop, step: Step) -> None:
        outer, turn, again = self.address, self.slot(), Variable()
        self.move(loop.carried, loop.initial)
        self.code += running.MOVE, 0, turn
        top, self.address = len(self.code), self.slot()
        self.code += running.TURN, turn, outer, site_of(step), self.address
        self.block(loop.body, (again, *step.targets))
        end = self.jump(running.UNLESS, self.operand(again))
        self.move(loop.carried, step.targets)
        self.code += running.JUMP, top - len(self.code)
        end()
        self.address = outer

    def simple(self, step: Step, is_tail: bool) -> None:
        (target,) = step.targets
        match step.expression:
            case core.Global(name):
                self.read_global(name, step)
            case core.Operation("get", (owner, Constant(str(name)))) if (
                member := self.fixed_member(owner, name)
            ) is not NotImplemented:
                self.fixed[target] = member
            case core.Operation(operator, operands):
                self.operate(operator, operands, self.slot(target))
            case core.Call() | core.Invoke():
                self.program_call(step, is_tail)
            case core.Function() as function:
                self.make(words.CLOSURE, self.importer.code(function), function.captured, target)
            case core.ArrayOf(items):
                self.make(words.ARRAY, 0, items, target)
            case core.ObjectOf(keys, values):
                self.make_object(keys, values, target)
            case core.Literal(value):
                self.call(self.names.copy, [self.importer.word(value)], self.slot(target))
            case core.NewBox():
                self.code += running.MAKE, words.BOX, 0, 1, words.ABSENT, self.slot(target)
            case core.FillBox(box, value):
                self.code += [running.FILL, self.operand(box), self.operand(value)]
                self.move([target], [value])
            case core.OpenBox(box):
                self.code += [running.OPEN, self.operand(box), self.slot(target)]

    def read_global(self, name: str, step: Step) -> None:
        (target,), session = step.targets, self.importer.caller.session
        if name in builtins.OWN_PRIMITIVES and (step.span.source.internal or name[0] == "%"):
            self.operands[target] = self.names.own(name)
            return
        value = fixed_global(builtins.RENAMED.get(name, name), step, session)
        if value is NotImplemented:
            value = session.names.get(name, NotImplemented)
        if value is NotImplemented and name == "globalStore":
            self.stores.add(target)
        elif value is NotImplemented or isinstance(value, ByPlace):
            self.call(self.importer.refusal(f"`{name}` has no one value"), [], self.slot(target))
        else:
            self.fixed[target] = value

    def fixed_member(self, owner: Atom, name: str) -> Value:
        value = self.fixed.get(owner)
        return own_member(value, name) if namespace_of(value) else NotImplemented

    def operate(self, operator: str, atoms: Sequence[Atom], target: int) -> None:
        if operator in _SIGNS:
            operator, atoms = "*", (*atoms, Constant(_SIGNS[operator]))
        if operator == "get" and atoms[0] in self.stores:
            store = self.call(self.names.own("%readStore"), [], self.slot())
            operands = [store, self.operand(atoms[1])]
        else:
            operands = list(map(self.operand, atoms))
        if operator == "!":
            self.code += running.NOT, *operands, target
        elif operator in _BINARY:
            self.code += _BINARY[operator], *operands, self.names.operator(operator), target
        else:
            self.call(self.names.operator(operator), operands, target)

    def make(self, kind: int, tag: int, items: Sequence[Atom], target: Variable) -> None:
        operands = list(map(self.operand, items))
        self.code += running.MAKE, kind, tag, len(items), *operands, self.slot(target)

    def make_object(self, keys: Sequence[Atom], values: Sequence[Atom], target: Variable) -> None:
        names = {to_string(key.value): None for key in keys if isinstance(key, Constant)}
        if len(names) == len(keys):
            return self.make(words.OBJECT, self.importer.shape((*names,)), values, target)
        self.make(words.ARRAY, 0, values, held := Variable())
        self.call(self.names.make_object, list(map(self.operand, [*keys, held])), self.slot(target))
        return None

    def program_call(self, step: Step, is_tail: bool) -> None:
        call, name = step.expression, UNDEFINED
        assert isinstance(call, core.Call | core.Invoke)
        if isinstance(call, core.Call):
            is_map = self.fixed.get(call.callee) is lookup("$map")
            substitute = builtins.MAPS.get(len(call.arguments)) if is_map else None
            callee = (
                self.importer.word(lookup(substitute)) if substitute else self.operand(call.callee)
            )
        elif (member := self.fixed_member(call.receiver, call.name)) is not NotImplemented:
            callee = self.importer.word(member)
        else:
            callee, name = self.operand(call.receiver), self.importer.word(call.name)
        arguments = list(map(self.operand, call.arguments))
        start = len(self.code)
        self.call(callee, arguments, self.slot(step.targets[0]), site_of(step), name)
        if is_tail:
            self.code[start] = running.TAIL_CALL

    def call(
        self, callee: Word, given: list[Word], target: int, site: int = 0, name: Word = UNDEFINED
    ) -> Word:
        self.calls.append(len(self.code) + 5)
        self.code += running.CALL, callee, name, self.address, site, 0, len(given), *given, target
        self.size = max(self.size, len(given))  # There is room for a frame as large again.
        return SLOT << 48 | target
