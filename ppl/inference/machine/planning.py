"""Learning a built-in by example: it is called once, with stand-ins where the key has holes.

What it then computes and builds is the plan for every call with that key. So the machine has all
of the library, and every family, from their one definition.
"""

from __future__ import annotations

from ppl.distributions.base import Distribution
from ppl.distributions.finite import Listed
from ppl.inference.machine.core import asking, words
from ppl.inference.machine.core.describing import CONTENT
from ppl.inference.machine.core.words import SLOT, VISITED, Word
from ppl.inference.machine.formulas import Formula
from ppl.inference.machine.importing import Importer
from ppl.inference.machine.reading import Reading
from ppl.interpreter.builtins import builtin_of
from ppl.interpreter.locate import FAULTS
from ppl.interpreter.values import NULL, Value
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable
from ppl.posterior.marginal import Marginal

_PASS_ON = [asking.GIVE, words.ABSENT]
_PLAIN = frozenset([float, str, bool, type(None), type(NULL)])


class _Item(Symbolic):
    """Any value at all, which a built-in may move but not look into."""

    def __init__(self, operand: Word) -> None:
        self.operand = operand

    def __bool__(self) -> bool:
        raise Unstageable("a built-in needs the value of an item")

    def __eq__(self, other: object) -> bool:
        return bool(self)


class Planner:
    def __init__(self, importer: Importer, formula: Formula) -> None:
        self.importer = importer
        self.formula = formula
        self.operands: dict[int, Word] = {}  # Of the containers so far, by `id`.
        self.kept: list[Value] = []  # So that no `id` is used again.
        self.is_open = False

    def plan(self) -> list[int]:
        """For the key that the machine has just described."""
        memory = self.importer.memory
        self.formula.restart(0)
        reading = Reading(self.importer, self.stand_in)
        self.is_open = reading.words[1] & 15 != CONTENT
        try:
            code = self.instructions(reading)
        except (Unstageable, *FAULTS):
            if not self.is_open:
                raise
            code = _PASS_ON
        memory.registers.credit -= asking.WORD_COST * len(code)
        return code

    def stand_in(self, word: Word) -> Value:
        if word not in (words.NUMBER_HOLE, words.ITEM_HOLE):
            return None
        operand = SLOT << 48 | self.formula.slots
        self.formula.slots += 1
        return self.formula.node(operand) if word == words.NUMBER_HOLE else _Item(operand)

    def instructions(self, reading: Reading) -> list[int]:
        cells, has_holes = reading.cells, self.formula.slots > 0
        # Equal outcomes are merged, and it is not known which open numbers are equal.
        if has_holes and any(isinstance(x, Listed | Marginal) for x in cells + reading.given):
            return _PASS_ON
        self.operands = {id(cell): VISITED << 48 | number for number, cell in enumerate(cells)}
        self.kept = []
        result = self.operand(self.importer.askers[reading.words[0]](*reading.given))
        return [*self.formula.code, asking.GIVE, result]

    def operand(self, value: Value) -> Word:
        kind, formula = type(value), self.formula
        if kind in _PLAIN:
            return self.importer.word(value)
        if kind is _Item:
            return value.operand  # type: ignore[no-any-return]
        if kind is Node:
            if value.size:
                return formula.write(asking.TRUTH, value.data, 0, 0)
            is_hole = value.data & words.PAYLOAD < self.importer.memory.registers.slot_count
            if self.is_open and not is_hole:
                formula.require(ops.equal(value, value))  # Known numbers might give an error here.
            return value.data  # type: ignore[no-any-return]
        known = self.operands.get(id(value)) or self.importer.words.get(id(value))
        return known or self.make(value)

    def make(self, value: Value) -> Word:
        contents = self.importer.contents(value)
        if contents is None:
            if self.formula.slots and not builtin_of(value):
                raise Unstageable("the result may hold a stand-in")
            return self.importer.word(value)
        if isinstance(value, Distribution):
            for truth in value.requirements():
                self.formula.require(truth)
        kind, tag, items = contents
        operands = [self.operand(item) for item in items]
        self.kept.append(value)
        header = kind | len(operands) << 4 | tag << 30
        operand = self.operands[id(value)] = self.formula.write(asking.MAKE, header, *operands)
        return operand
