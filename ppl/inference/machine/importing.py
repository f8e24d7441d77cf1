"""Python's values as the machine's words. Each becomes an old cell, which always stands for it."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Sequence
from functools import partial
from struct import Struct
from types import FunctionType
from typing import Any, NoReturn

from ppl.distributions import finite
from ppl.distributions.base import Distribution
from ppl.distributions.family import Family
from ppl.distributions.independent import Independent
from ppl.distributions.tensor import Tensor
from ppl.inference.machine import builtins
from ppl.inference.machine.core import families, primitives, words
from ppl.inference.machine.core.describing import NUMBERS, SHALLOW
from ppl.inference.machine.core.words import CELL, HEADER, PAYLOAD, TEXT, UNDEFINED, Word
from ppl.inference.machine.gate import Declined, TooMuchData
from ppl.inference.machine.memory import Memory
from ppl.inference.mcmc.metropolis import way_of
from ppl.inference.memo import Table, tables_in
from ppl.interpreter.builtins import Builtin, builtin_of, lookup
from ppl.interpreter.closures import Box, closure_parts
from ppl.interpreter.execution import Execution
from ppl.interpreter.values import NULL, Column, Missing, Procedure, Record, Value, is_array
from ppl.posterior.answers import Draws, Factored
from ppl.posterior.marginal import Marginal
from ppl.syntax.core import Function

CONSTANTS = {None: UNDEFINED, NULL: words.NULL, False: words.FALSE, True: words.TRUE}

# In the order of `core/families.py`.
_OWN_FAMILIES = (
    *(finite.Bernoulli, finite.RandomInteger, finite.Discrete),
    *(finite.Categorical, finite.UniformDraw, finite.Delta, Marginal, Independent),
)
_CELL_COST, _ITEM_COST, _DRAW_COST = 5000, 150, 500  # Nanoseconds.
_MOST_TEXTS = 4_000_000
_MOST_JOINT = 10_000

_pack, _unpack = Struct("d").pack, Struct("q").unpack


class Numbering:
    """Gives each thing the next number."""

    def __init__(self, first: Sequence[Hashable] = ()) -> None:
        self.things: list[Any] = list(first)
        self.numbers = {thing: number for number, thing in enumerate(first)}

    def __call__(self, thing: Any) -> int:
        number = self.numbers.setdefault(thing, len(self.things))
        if number == len(self.things):
            self.things.append(thing)
        return number


class Importer:
    def __init__(self, memory: Memory, caller: Execution, memoised: dict[Any, Value]) -> None:
        self.memory = memory
        self.caller = caller
        self.memoising = tables_in(memoised)
        self.texts, self.classes = Numbering(words.FIRST_TEXTS), Numbering(_OWN_FAMILIES)
        self.dims = Numbering()
        self.words: dict[int, Word] = {}  # By `id`.
        self.values: dict[Word, Value] = {word: value for value, word in CONSTANTS.items()}
        self.askers: dict[Word, Procedure] = {}
        self.tags: dict[Hashable, int] = {}  # Of each function's code, and each shape.
        self.tagged: dict[int, Any] = {}

    def word(self, value: Value) -> Word:
        kind = type(value)
        if kind is float:
            return _unpack(_pack(value))[0]  # type: ignore[no-any-return]
        if kind is str:
            if len(self.texts.things) > _MOST_TEXTS:
                raise Declined("the program makes too many different strings")
            return TEXT << 48 | self.texts(value)
        if kind is bool or value is None or value is NULL:
            return CONSTANTS[value]
        return self.words.get(id(value)) or self._new(value)

    def all_or_none(self, values: Sequence[Value]) -> None:
        """If one is declined, no cell that was left unfinished is known afterwards."""
        count = len(self.words)
        try:
            for value in values:
                self.word(value)
        except Declined:
            while len(self.words) > count:
                self.words.popitem()
            raise

    def _new(self, value: Value) -> Word:
        if value is self.caller.store:
            raise Declined("`globalStore` is held in a variable")
        if type(value) is FunctionType and (builtin := builtin_of(value)):
            return self._know(value, self._builtin(builtin))
        if type(value) is Table:
            is_known = value in self.memoising or value.shares_objects()
            fields = [len(self.values), self.word(value.most), value.is_random, is_known]
            return self._know(value, self.cell(words.TABLE, 0, fields))
        opaque = words.OPAQUE, 2 * len(self.values) + (type(value) is Missing), ()
        kind, tag, items = self.contents(value) or opaque
        registers = self.memory.registers
        cost = _CELL_COST + _ITEM_COST * len(items)
        has_rows = kind == words.ARRAY and items and isinstance(items[0], list | dict)
        if registers.credit < cost + (_CELL_COST * len(items) if has_rows else 0):
            raise TooMuchData("the values would take too long to copy")
        registers.credit -= cost
        # It is known before its items are, since one of them may hold it.
        count = 1 if kind == words.BOX else len(items)
        word = self._know(value, self.cell(kind, tag, [words.ABSENT] * count))
        is_numbers = len(items) > 8 and {float}.issuperset(map(type, items))
        filled = array("q", array("d", items).tobytes()) if is_numbers else [*map(self.word, items)]
        self.memory.old.write((word & PAYLOAD) + 8 * HEADER, filled)
        return word

    def _know(self, value: Value, word: Word) -> Word:
        self.words[id(value)], self.values[word] = word, value
        return word

    def cell(self, kind: int, tag: int, items: Sequence[Word]) -> Word:
        memory = self.memory
        address = memory.reserve_old(HEADER + len(items))
        header = kind, tag, len(items), memory.old.start - address - 1, 0, 0, address + 8 * HEADER
        memory.old.write(address, (*header, *items))
        return CELL << 48 | address

    def asker(
        self, function: Any, manner: int, primitive: int = primitives.ASKED, drawn: Word = UNDEFINED
    ) -> Word:
        """A built-in for the machine, whose plans come from this function of its arguments."""
        word = self.cell(words.BUILTIN, len(self.askers), [primitive, manner, drawn])
        self.askers[word] = function
        return word

    def refusal(self, reason: str) -> Word:
        """A built-in that declines the job."""

        def refuse(*_: Value) -> NoReturn:
            raise Declined(reason)

        return self.asker(refuse, SHALLOW)

    def _builtin(self, builtin: Builtin) -> Word:
        if substitute := builtins.SUBSTITUTES.get(builtin.name):
            return self.word(lookup(substitute))
        primitive, drawn = builtins.primitive_of(builtin), UNDEFINED
        if builtin.effectful and primitive == primitives.ASKED:
            return self.refusal(f"`{builtin.name}` has an effect")
        if builtin.draws_from:
            family, make = builtins.DRAWS.get(builtin.name, primitives.ASKED), builtin.draws_from
            drawn = self.asker(lambda *given: make(*builtin.fit(given, None)), NUMBERS, family)
        function = partial(builtin.value, self.caller, 0)
        return self.asker(function, builtins.manner_of(builtin), primitive, drawn)

    def contents(self, value: Value) -> tuple[int, int, Sequence[Value]] | None:
        """The kind, tag and items of the value's cell. None if the machine cannot look into it."""
        kind = type(value)
        if is_array(value):
            return words.ARRAY, kind is Column, value
        if isinstance(value, dict):
            if not {str}.issuperset(map(type, value)):
                return None  # It has hidden fields.
            return words.OBJECT, self.shape((*value,), kind is Record), [*value.values()]
        if kind is FunctionType:
            parts = closure_parts(value)
            return (words.CLOSURE, self.code(parts[0]), parts[1]) if parts else None
        if kind is Box:
            return words.BOX, 0, [value.value] if hasattr(value, "value") else []
        if kind is Tensor:
            return words.TENSOR, 2 * self.dims(value.dims) + (value.dims[1:] == (1,)), value.data
        return self._distribution(value) if isinstance(value, Distribution) else None

    def _distribution(self, value: Distribution) -> tuple[int, int, Sequence[Value]] | None:
        tag = self.classes(type(value)) * families.CLASS
        if isinstance(value, Marginal):
            answer = value.answer
            draws = answer.count if isinstance(answer, Draws) else 0
            if draws * _DRAW_COST > self.memory.registers.credit:
                raise TooMuchData("the draws would take too long to list")
            listed = answer.joint(_MOST_JOINT) if isinstance(answer, Factored) else answer.listed()
            if listed is None:
                return None
            lists = [*listed.values], [*map(float, listed.log_probs)]
            return words.DISTRIBUTION, tag, [*lists, value.posterior.log_evidence, *[None] * 5]
        if isinstance(value, Independent):
            self.word(value.family)  # So that a plan finds it among the old.
            return words.DISTRIBUTION, tag, [value.family, *value.arguments]
        if not isinstance(value, Family):
            return None
        tag |= families.SCALAR * bool(value.is_scalar) | families.IMPROPER * (not value.is_proper)
        return words.DISTRIBUTION, tag | way_of(value), Family.parts(value)

    def shape(self, keys: tuple[str, ...], is_record: bool = False) -> int:
        if (keys, is_record) not in self.tags:
            texts = self.cell(words.ARRAY, 0, [*map(self.word, keys)])
            self._tag((keys, is_record), self.cell(words.INNER, 0, [texts, UNDEFINED]) & PAYLOAD)
        return self.tags[keys, is_record]

    def code(self, function: Function) -> int:
        """Its instructions are written when it is first called."""
        if function not in self.tags:
            self._tag(function, self.memory.add_old([0] * 4))
        return self.tags[function]

    def _tag(self, thing: Hashable, address: int) -> None:
        tag = self.tags[thing] = (address - self.memory.old.start) >> 3
        self.tagged[tag] = thing
