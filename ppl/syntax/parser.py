"""Runs the LALR tables over a text, which gives its surface tree."""

from __future__ import annotations

from typing import Any

from ppl import limits
from ppl.errors import Source, Span
from ppl.syntax import mistakes
from ppl.syntax.lexer import Lexer
from ppl.syntax.shapes import SHAPES
from ppl.syntax.tables import PASSED, SPLICED, TABLES
from ppl.syntax.tree import Node


def parse(source: Source, names: set[str]) -> Node:
    """The block of a file's statements. `names` are those of `not`, `and`, `or` that it binds."""
    limits.SOURCE.check(len(source.text), source.name)
    return _Parser(source).run(names)


class _Parser:
    """Three stacks in step: the states, the values of their symbols, and where those start."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.states = [TABLES.start]
        self.values: list[Any] = [None]
        self.starts = [0]

    def run(self, names: set[str]) -> Node:
        actions, rules = TABLES.actions, TABLES.rules
        states, values, starts = self.states, self.values, self.starts
        lexer = Lexer(self.source, names, self.fits)
        last_start = last_end = 0
        for terminal, value, start, end in lexer.tokens():
            while (action := actions[states[-1]].get(terminal)) is not None and action < 0:
                made, size, kind, picks = rules[~action]
                if size == 1 and kind == PASSED:
                    states[-1] = actions[states[-2]][made]
                    continue
                base = len(states) - size
                first = starts[base] if size else last_end
                values[base:] = [self._make(kind, picks, base, first, last_end)]
                starts[base:] = [first]
                states[base:] = [actions[states[base - 1]][made]]
            if action is None:
                found = Span(self.source, start, end)
                previous = Span(self.source, last_start, last_end)
                opening = lexer.open[-1] if lexer.open else None
                raise mistakes.unexpected(found, previous, opening, self.fits)
            states.append(action)
            values.append(value)
            starts.append(start)
            last_start, last_end = start, end
        program: Node = values[1]
        return program

    def _make(
        self, kind: str, picks: tuple[int | None, ...], base: int, start: int, end: int
    ) -> Any:
        parts: list[Any] = []
        for pick in picks:
            value = None if pick is None else self.values[base + pick]
            if type(value) is not list:
                parts.append(value)
            elif parts:
                parts += value
            else:
                parts = value  # Not copied, so that a long list is read in linear time.
        if kind == SPLICED:
            return parts
        if kind == PASSED:
            return parts[0]
        span = Span(self.source, start, end)
        shape = SHAPES.get(kind)
        return shape(span, *parts) if shape else Node(kind, span, *parts)

    def fits(self, terminal: str) -> bool:
        """Whether the terminal can come next. Its reductions are tried on a stack of their own."""
        actions, states = TABLES.actions, self.states
        height = len(states) - 1
        tried = [states[height]]
        while (action := actions[tried[-1]].get(terminal)) is not None and action < 0:
            made, size, _, _ = TABLES.rules[~action]
            if size < len(tried):
                del tried[len(tried) - size :]
            else:
                height -= size - len(tried) + 1
                tried = [states[height]]
            tried.append(actions[tried[-1]][made])
        return action is not None
