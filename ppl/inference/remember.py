"""Remembering the results of exact inference, so that nested reasoning takes polynomial time.

A model is known by its code and the values that it captured. Those are compared first by
identity, which is quick, and then by structure, since a program makes many equal closures.
"""

from __future__ import annotations

from collections.abc import Hashable
from math import copysign
from types import FunctionType
from typing import Any, NamedTuple

from ppl.inference.problem import Problem
from ppl.interpreter.closures import Box, closure_parts
from ppl.interpreter.execution import Execution
from ppl.interpreter.identity import strict_equals
from ppl.interpreter.values import Foreign, Missing, Value, View
from ppl.posterior.answers import Outcomes
from ppl.posterior.marginal import Marginal

CAPACITY = 2_000_000  # Outcomes and parts of keys held at once.
LARGEST_KEY = 400
_FIRST_CREDIT = 5 * LARGEST_KEY

# After so many calls of a model without a repeat, only one in a few of its small ones is kept.
_PATIENCE, _SMALL_WORK, _SELDOM = 500, 200, 16


class State(NamedTuple):
    """The store and parameters from which a call started."""

    store: dict[str, Value]
    parameters: dict[str, Value]

    @staticmethod
    def of(execution: Execution) -> State:
        return State({**execution.store}, {**execution.session.parameters})

    def holds_in(self, execution: Execution) -> bool:
        """Whether the call would start from the same; if so, it counts as reading them."""
        execution.effect("state")
        now = execution.store, execution.session.parameters
        return all(
            old.keys() == new.keys() and all(_is_same(old[key], new[key]) for key in old)
            for old, new in zip(self, now, strict=True)
        )


def _is_same(a: Value, b: Value) -> bool:
    return a is b or (type(a) in (float, str) and strict_equals(a, b))


class _Entry(NamedTuple):
    marginal: Marginal
    work: int
    state: State | None  # If the result depends on it.
    pinned: list[tuple[int, Value]]  # Which of a key's numbered parts the result holds.
    model: Value  # Keeps alive whatever the keys know by its `id`.


class _Site:
    """The work that structural keys may still cost one model: a part of what it has taken."""

    __slots__ = ("credit", "misses")

    def __init__(self) -> None:
        self.credit = _FIRST_CREDIT
        self.misses = 0


class _Memory:
    def __init__(self) -> None:
        self.entries: dict[Hashable, _Entry] = {}
        self.sites: dict[Hashable, _Site] = {}
        self.size = 0

    def keep(self, key: Hashable, entry: _Entry, size: int) -> None:
        self.size += size + 20
        if self.size > CAPACITY:
            self.entries, self.size = {}, 0
        self.entries[key] = entry


class Recollection:
    """One call of `Infer`. `marginal` is its result, if an equal call has been made."""

    def __init__(self, model: Value, manner: Hashable, execution: Execution) -> None:
        self.marginal: Marginal | None = None
        self.model = model
        self.key: Hashable = None
        self.shape: _Shape | None = None
        parts = closure_parts(model)
        if parts is None:
            return
        remembered = execution.session.remembered
        self.memory: _Memory = remembered.get(_Memory) or remembered.setdefault(_Memory, _Memory())
        memory = self.memory
        self.key = parts[0], manner, *map(_by_identity, parts[1])
        self.site = site = memory.sites.get(parts[0]) or memory.sites.setdefault(parts[0], _Site())
        entry = memory.entries.get(self.key)
        if entry and (entry.state is None or entry.state.holds_in(execution)):
            self.marginal, site.misses = entry.marginal, 0
            return
        site.misses += 1
        if site.credit > 0:
            self.search_by_shape(manner, execution)

    def search_by_shape(self, manner: Hashable, execution: Execution) -> None:
        for opens_containers in (True, False):
            shape = _Shape(self.model, manner, opens_containers)
            self.site.credit -= len(shape.parts)
            if shape.is_whole:
                break
        else:
            return
        self.shape = shape
        entry = self.memory.entries.get(shape.key)
        if entry is None or any(shape.numbered[n] is not value for n, value in entry.pinned):
            return
        if entry.state is None or entry.state.holds_in(execution):
            self.marginal, self.site.misses = entry.marginal, 0
            self.site.credit += entry.work
            self.memory.keep(self.key, entry._replace(model=self.model), 0)

    def keep(self, marginal: Marginal, problem: Problem) -> None:
        """Remember the result, unless finding it involved more than the model and the state."""
        if self.key is None or not problem.effects <= {"state"} or marginal.posterior.problems:
            return
        misses = self.site.misses
        if (
            misses > _PATIENCE
            and misses % _SELDOM
            and 0 < problem.work < _SMALL_WORK
            and not self.shape
        ):
            return
        answer = marginal.answer
        is_listed = isinstance(answer, Outcomes)
        values = answer.values if isinstance(answer, Outcomes) else ()
        state = State.of(problem.parent) if problem.effects else None
        entry = _Entry(marginal, problem.work or CAPACITY // 100, state, [], self.model)
        self.site.credit += entry.work // 4 + 1
        self.memory.keep(self.key, entry, len(values) if is_listed else CAPACITY // 100)
        if self.shape and is_listed:
            held = held_by(values)
            pinned = [(n, part) for n, part in enumerate(self.shape.numbered) if id(part) in held]
            self.memory.keep(self.shape.key, entry._replace(pinned=pinned), len(self.shape.parts))


def _by_identity(value: Value) -> Hashable:
    kind = type(value)
    if kind is float:
        return value or (copysign(1, value),)
    # An `id` is an int, which could equal a float or a bool.
    return value if kind is str else (None, id(value))


def _inside(value: Value) -> tuple[Any, Any] | None:
    """What kind of thing a value is, and the values in it; None if it has none to compare."""
    kind = type(value)
    if kind is FunctionType:
        return closure_parts(value)
    if kind is Box:
        return kind, [value.value] if hasattr(value, "value") else []
    if kind is View or isinstance(value, list):
        return kind, value
    if isinstance(value, dict):
        return (kind, *value), value.values()
    if isinstance(value, Foreign) and kind is not Missing and kind is not Marginal:
        return kind, value.parts()
    return None


class _Shape:
    """A model's captured values, written out with each shared part numbered."""

    def __init__(self, model: Value, manner: Hashable, opens_containers: bool) -> None:
        self.parts: list[Hashable] = [manner]
        self.numbered: list[Value] = []
        parts = self.parts
        numbers: dict[int, int] = {}
        waiting = [model]
        while waiting and len(parts) + len(waiting) < LARGEST_KEY:
            value = waiting.pop()
            kind = type(value)
            if id(value) in numbers:
                parts.append((Box, numbers[id(value)]))
                continue
            opens = kind is FunctionType or kind is Box or opens_containers
            inside = _inside(value) if opens and kind is not float and kind is not str else None
            if inside is None:
                parts.append(_by_identity(value))
            elif len(inside[1]) > LARGEST_KEY:
                waiting.append(value)
                break
            else:
                numbers[id(value)] = len(self.numbered)
                self.numbered.append(value)
                parts += inside[0], len(inside[1])
                waiting += inside[1]
        self.is_whole = not waiting
        self.key = tuple(parts)


def held_by(values: Any) -> dict[int, Value]:
    """Everything within the values, by `id`."""
    held: dict[int, Value] = {}
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if type(value) is not float and type(value) is not str and id(value) not in held:
            held[id(value)] = value
            inside = (Marginal, value.parts()) if type(value) is Marginal else _inside(value)
            waiting += inside[1] if inside else ()
    return held
