"""The machine's latest description, as Python's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ppl.distributions.independent import Independent
from ppl.distributions.tensor import Tensor
from ppl.inference.exact.survey import cut_short
from ppl.inference.machine.core import words
from ppl.inference.machine.core.families import CLASS
from ppl.inference.machine.core.inferring import FORWARD
from ppl.inference.machine.core.words import PAYLOAD, TEXT, VISITED, Word
from ppl.inference.machine.importing import Importer
from ppl.inference.memo import Table
from ppl.interpreter.closures import Box
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Column, Record, Value
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.marginal import Marginal
from ppl.posterior.posterior import Posterior


class Reading:
    """`given` has the values described, and `cells` each one that was opened.

    `stand_in` gives what to read for a hole, or for any other word that is no value.
    """

    def __init__(self, importer: Importer, stand_in: Callable[[Word], Value]) -> None:
        self.importer = importer
        key, registers = importer.memory.key, importer.memory.registers
        length = registers.key_length
        self.words: list[int] = key.words[:length].tolist()
        # Every word that is not a number is a NaN. Holes are met here in the order of their slots.
        self.items: list[Value] = key.numbers[:length].tolist()
        texts, known, items = importer.texts.things, importer.values, self.items
        for place, word in enumerate(self.words):
            if words.CELL << 48 <= word < 0 and place:
                if word >> 48 == TEXT:
                    items[place] = texts[word & PAYLOAD]
                elif word >> 48 == VISITED:
                    items[place] = word & PAYLOAD  # No value is an int.
                else:
                    items[place] = known[word] if word in known else stand_in(word)
        self.starts: list[int] = []
        start = end = 2 + (self.words[1] >> 4)
        while start < length:
            self.starts.append(start)
            start += 1 + (self.words[start] >> 4 & 2**26 - 1)
        self.cells: list[Value] = [None] * len(self.starts)
        self.boxes: list[tuple[Box, int]] = []
        self.given = self.values(2, end)
        while self.boxes:  # Only a box can lead back to what holds it.
            box, place = self.boxes.pop()
            if self.words[place] != words.ABSENT:
                (box.value,) = self.values(place, place + 1)

    def values(self, start: int, stop: int) -> list[Value]:
        items = self.items[start:stop]
        if int in map(type, items):
            return [self.cell(item) if type(item) is int else item for item in items]
        return items

    def cell(self, number: int) -> Value:
        if self.cells[number] is None:
            self.cells[number] = self.make(self.starts[number])
        return self.cells[number]

    def make(self, start: int) -> Value:
        header, importer = self.words[start], self.importer
        kind, tag = header & 15, header >> 30
        if kind == words.BOX:
            self.boxes.append((box := Box(), start + 1))
            return box
        items = self.values(start + 1, start + 1 + (header >> 4 & 2**26 - 1))
        if kind == words.ARRAY:
            return Column(items) if tag else items
        if kind == words.OBJECT:
            keys, is_record = importer.tagged[tag]
            return (Record if is_record else dict)(zip(keys, items, strict=True))
        if kind == words.CLOSURE:
            return maker_of(importer.tagged[tag], importer.caller.session)(*items)
        if kind == words.TENSOR:
            return Tensor(importer.dims.things[tag // 2], items)
        if kind == words.TABLE:
            most = items[1]
            table = Table(importer.caller, most if type(most) is float and most >= 1 else None)
            table.is_random = bool(self.words[start + 3])
            return table
        return _distribution(importer.classes.things[tag // CLASS], items)


def _posterior(*fields: Value) -> Posterior:
    """From those of a `core.tallies.Marginal`."""
    values, log_probs, log_evidence, method, draws, is_exact, cut_at, _ = fields
    if draws is not None:
        return Posterior("forward" if method == FORWARD else "rejection", Draws(draws))
    notes = [] if cut_at is None else [cut_short(int(cut_at))]
    answer = Outcomes(values, log_probs)
    return Posterior("enumerate", answer, exact=is_exact, log_evidence=log_evidence, notes=notes)


def _distribution(family: Any, items: list[Value]) -> Value:
    if family is Marginal:
        return Marginal(_posterior(*items))
    return Independent(items[0], items[1:]) if family is Independent else family(*items)
