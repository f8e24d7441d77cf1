"""Reads a Bayesian network in the Bayesian Interchange Format.

Networks run to megabytes of numbers, so this cuts the text up with regular expressions.
"""

from __future__ import annotations

import re
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl import limits
from ppl.errors import Error, Source, Span, did_you_mean

# Files round their probabilities, so a row need only sum to one this nearly.
_ROUNDING = 0.02

_IGNORED = re.compile(r'"[^"\n]*"|(//[^\n]*|/\*.*?\*/|\bproperty\s(?:"[^"\n]*"|[^;"])*;)', re.S)
_BLOCK = re.compile(
    r"\s*(network|variable|probability)\b\s*([^{}]*)\{([^{}]*(?:\{[^{}]*\}[^{}]*)?)\}"
)
_STATES = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]*)\}\s*;\s*")
_ENTRY = re.compile(r"\s*(?:\(([^\n]*)\)|(table|default)\b)(.*)", re.S)
_WORD = re.compile(r'"[^"]*"|[^\s"]+')


class Variable(NamedTuple):
    """`table` has an axis for each parent and then one for the variable. Each row sums to one."""

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: NDArray[np.float64]
    span: Span


class Network(NamedTuple):
    variables: dict[str, Variable]  # In the order of the file.
    order: list[str]  # Parents come first.


def read_network(source: Source) -> Network:
    return _Reader(source).network()


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        if "/" in self.text or "property" in self.text:
            self.text = _IGNORED.sub(lambda m: " " * len(m[0]) if m[1] else m[0], self.text)
        self.states: dict[str, tuple[str, ...]] = {}
        self.tables: dict[Any, NDArray[np.float64]] = {}  # Large networks repeat their tables.
        self.cells = 0

    def network(self) -> Network:
        blocks = self.blocks()
        spans = {}
        for block in blocks:
            if block[1] == "variable":
                spans[self.declare(block)] = self.span(*block.span(2))
        if not spans:
            raise Error("this network has no variables", at=self.span(0, 0))
        found: dict[str, Variable] = {}
        for block in blocks:
            if block[1] == "probability":
                variable = self.variable(block)
                if found.setdefault(variable.name, variable) is not variable:
                    raise Error(f"`{variable.name}` already has probabilities", at=variable.span)
        for name, span in spans.items():
            if name not in found:
                raise Error(f"`{name}` has no `probability` block", at=span)
        variables = {name: found[name] for name in spans}
        sorter = TopologicalSorter({name: each.parents for name, each in variables.items()})
        try:
            return Network(variables, list(sorter.static_order()))
        except CycleError as error:
            cycle = error.args[1]
            message = f"the network has a cycle: {' -> '.join(cycle)}"
            raise Error(message, at=variables[cycle[0]].span) from None

    def blocks(self) -> list[re.Match[str]]:
        blocks, end = [], 0
        while block := _BLOCK.match(self.text, end):
            blocks.append(block)
            end = block.end()
        if word := _WORD.search(self.text, end):
            if re.match(r"(network|variable|probability)\b", word[0]):
                raise Error("the braces of this block do not match", at=self.span(*word.span()))
            message = "expected `network`, `variable` or `probability`"
            raise Error(message, at=self.span(*word.span()))
        return blocks

    def declare(self, block: re.Match[str]) -> str:
        name, at = _unquoted(block[2]), self.span(*block.span(2))
        declaration = _STATES.fullmatch(block[3])
        if not name or not declaration:
            form = "variable NAME { type discrete [ 2 ] { yes, no }; }"
            raise Error("this is no discrete variable", at=at, help=f"write `{form}`")
        count = int(declaration[1])
        states = _names(declaration[2], count)
        if name in self.states:
            raise Error(f"`{name}` is declared twice", at=at)
        if len(states) != count or not all(states) or not states:
            listed = sum(map(bool, states))
            raise Error(f"`{name}` is said to have {count} states, but lists {listed}", at=at)
        if len(set(states)) < count:
            raise Error(f"`{name}` lists a state twice", at=at)
        self.states[name] = states
        return name

    def variable(self, block: re.Match[str]) -> Variable:
        head, at = block[2].strip(), self.span(*block.span(2))
        if not (head.startswith("(") and head.endswith(")") and head[1:-1].strip()):
            raise Error("expected `( VARIABLE | PARENT, ... )`", at=at)
        listed = head[1:-1].replace("|", ",")
        name, *parents = _names(listed, 1 if _unquoted(listed) in self.states else None)
        for each in (name, *parents):
            if each not in self.states:
                message = f"there is no variable `{each}`"
                raise Error(message, at=at, help=did_you_mean(each, self.states))
        if len(set(parents)) < len(parents):
            raise Error(f"`{name}` lists a parent twice", at=at)
        axes = tuple(self.states[each] for each in (*parents, name))
        self.cells += prod(map(len, axes))
        if self.cells > limits.TABLE.value or len(axes) > 32:
            error = limits.TABLE.error(f"the table of `{name}` is too large")
            error.at = at
            raise error
        key = (block[3], axes)
        if key not in self.tables:
            self.tables[key] = self.table(block, parents, axes)
        return Variable(name, axes[-1], tuple(parents), self.tables[key], at)

    def table(
        self, block: re.Match[str], parents: list[str], axes: tuple[tuple[str, ...], ...]
    ) -> NDArray[np.float64]:
        shape = tuple(map(len, axes))
        size, count = shape[-1], prod(shape[:-1])
        rows: dict[int, list[float]] = {}
        default = None
        start = block.start(3)
        *entries, rest = block[3].split(";")
        for entry in entries:
            try:
                parts = _ENTRY.match(entry)
                if not parts:
                    raise Error("expected `(STATE, ...)`, `table` or `default`, then probabilities")
                labels, keyword, text = parts.groups()
                numbers = _numbers(text, size * count if keyword == "table" else size)
                if keyword == "default":
                    default = _checked(numbers)
                elif keyword == "table":  # The variable's own state changes most slowly.
                    rows = {row: _checked(numbers[row::count]) for row in range(count)}
                elif rows.setdefault(_row(labels, parents, axes), _checked(numbers)) is not numbers:
                    raise Error("these states already have a row")
            except Error as error:
                error.at = self.span(start, start + len(entry))
                raise
            start += len(entry) + 1
        if rest.strip():
            raise Error("expected `;` after this", at=self.span(start, start + len(rest)))
        if default is None and len(rows) < count:
            missing = np.unravel_index(next(r for r in range(count) if r not in rows), shape[:-1])
            names = ", ".join(states[place] for states, place in zip(axes, missing, strict=False))
            message = f"there is no row for ({names})" if parents else "there is no `table`"
            raise Error(message, at=self.span(*block.span(2)))
        table = np.array([rows.get(row, default) for row in range(count)])
        return np.reshape(table / table.sum(1, keepdims=True), shape)

    def span(self, start: int, end: int) -> Span:
        """The place, without the white space around it."""
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        return Span(self.source, start, start + len(text.strip()))


def _row(labels: str, parents: list[str], axes: tuple[tuple[str, ...], ...]) -> int:
    names = _names(labels, len(parents))
    if len(names) != len(parents):
        raise Error(f"expected a state of each of the {len(parents)} parents, not {len(names)}")
    row = 0
    for parent, states, name in zip(parents, axes, names, strict=False):
        if name not in states:
            raise Error(f"`{parent}` has no state `{name}`", help=did_you_mean(name, states))
        row = row * len(states) + states.index(name)
    return row


def _numbers(text: str, count: int) -> list[float]:
    try:
        numbers = list(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise Error("expected only numbers up to the next `;`") from None
    if len(numbers) != count:
        raise Error(f"expected {count} probabilities, not {len(numbers)}")
    return numbers


def _checked(row: list[float]) -> list[float]:
    if min(row) < 0:
        raise Error("a probability cannot be negative")
    if not abs(sum(row) - 1) <= _ROUNDING:
        raise Error(f"these probabilities sum to {sum(row):.6g}, not 1")
    return row


def _names(text: str, count: int | None) -> tuple[str, ...]:
    """Names are separated by commas or, in old files, by spaces."""
    names = text.split(",") if "," in text or count == 1 else _WORD.findall(text)
    return tuple(map(_unquoted, names))


def _unquoted(name: str) -> str:
    return name.strip().strip('"')
