"""Finding the symbolic values inside arrays, objects, closures and distributions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple

from ppl.graph.model import Finite
from ppl.interpreter.closures import Box, closure_parts, with_captured
from ppl.interpreter.members import bind
from ppl.interpreter.values import (
    BlurredArray,
    BlurredObject,
    Column,
    Foreign,
    Missing,
    Null,
    Value,
    is_array,
)
from ppl.numeric.node import Node, Symbolic

SCALARS = frozenset([float, bool, str, type(None), Null, Missing])

_MOST_LISTED = 64


class Lazy(Symbolic):
    """A value with a compact form that some operations can use. The rest take `whole`."""

    def __init__(self, spell_out: Callable[[], Value]) -> None:
        self.spell_out = spell_out

    @cached_property
    def whole(self) -> Value:
        return self.spell_out()


def forced(value: Value) -> Value:
    return value.whole if isinstance(value, Lazy) else value


class Summary(NamedTuple):
    """What is symbolic in a value."""

    finites: tuple[Finite, ...] = ()  # The outermost ones.
    has_nodes: bool = False
    has_lazy: bool = False
    is_opaque: bool = False  # It has Finites that are not listed: too many, or behind a Box.


KNOWN = Summary()
_NODE, _LAZY = Summary(has_nodes=True), Summary(has_lazy=True)
_UNKNOWN = Summary((), True, False, True)


def parts_of(value: Value) -> Sequence[Value]:
    """The values directly inside a container of any kind."""
    if is_array(value):
        return value
    if isinstance(value, dict):
        return list(value.values())
    if type(value) is FunctionType:
        closure = closure_parts(value)
        return closure[1] if closure else vars(value).get("binding", ())[1:]
    return value.parts() if isinstance(value, Foreign) and type(value) is not Missing else ()


def with_parts(value: Value, parts: list[Value]) -> Value:
    if is_array(value):
        return Column(parts) if type(value) is Column else parts
    if isinstance(value, dict):
        return dict(zip(value, parts, strict=True))
    if type(value) is not FunctionType:
        return value.with_parts(parts)
    if closure_parts(value):
        return with_captured(value, parts)
    return bind(vars(value)["binding"][0], *parts)


class Contents:
    """Summarises values, each only once: nothing is mutated while a model is staged."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Value, Summary]] = {}
        self.is_over = False

    def blurred(self, value: Value, parts: list[Value]) -> Value:
        """The value remade of these parts, with no claim to the identity of the original."""
        made = with_parts(value, parts)
        if type(made) is Column or not isinstance(made, list | dict):
            return made
        made = BlurredArray(made) if isinstance(made, list) else BlurredObject(made)
        made.staging = self
        return made

    def blurred_throughout(self, value: Value) -> Value:
        if not is_array(value) and not isinstance(value, dict):
            return value
        return self.blurred(value, list(map(self.blurred_throughout, parts_of(value))))

    def close(self) -> None:
        self.is_over = True
        self._seen.clear()

    def of(self, value: Value) -> Summary:
        kind = type(value)
        if kind in SCALARS:
            return KNOWN
        if kind is Node:
            return _NODE
        seen = self._seen.get(id(value))
        if seen is None:
            seen = self._seen[id(value)] = value, self._summarise(value)
        return seen[1]

    def of_all(self, values: Iterable[Value]) -> Summary:
        finites: dict[Finite, None] = {}
        has_nodes = has_lazy = is_opaque = False
        for value in values:
            if type(value) not in SCALARS and (inside := self.of(value)) is not KNOWN:
                has_nodes |= inside.has_nodes
                has_lazy |= inside.has_lazy
                is_opaque |= inside.is_opaque
                finites.update(dict.fromkeys(inside.finites))
                if len(finites) > _MOST_LISTED:
                    return _UNKNOWN
        summary = Summary(tuple(finites), has_nodes, has_lazy, is_opaque)
        return KNOWN if summary == KNOWN else summary

    def inside(self, values: Sequence[Value]) -> Summary:
        return KNOWN if SCALARS.issuperset(map(type, values)) else self.of_all(values)

    def _summarise(self, value: Value) -> Summary:
        if type(value) is Finite:
            return Summary((value,), self.inside(value.outcomes).has_nodes)
        if isinstance(value, Lazy):
            return _LAZY
        if type(value) is Box:
            return KNOWN if self._leads_to_known(value) else _UNKNOWN
        return self.inside(parts_of(value))

    def _leads_to_known(self, box: Box) -> bool:
        """Boxes tie functions into cycles, so this is a search rather than a recursion."""
        pending: list[Value] = [box]
        visited: dict[int, Value] = {}
        while pending:
            value = pending.pop()
            if type(value) in SCALARS or id(value) in visited:
                continue
            visited[id(value)] = value
            if isinstance(value, Symbolic) or (type(value) is Box and not hasattr(value, "value")):
                return False
            if seen := self._seen.get(id(value)):
                if seen[1] is not KNOWN:
                    return False
            else:
                pending += [value.value] if type(value) is Box else parts_of(value)
        return True

    def replace(self, value: Value, by: Callable[[Any], Value]) -> Value:
        """The value with `by` applied to each outermost symbolic value in it. Parts that were
        one object stay one object."""
        done: dict[int, Value] = {}

        def visit(part: Value) -> Value:
            if type(part) is Box or self.of(part) is KNOWN:
                return part
            if id(part) not in done:
                if isinstance(part, Symbolic):
                    done[id(part)] = by(part)
                else:
                    old = parts_of(part)
                    new = [visit(each) for each in old]
                    same = all(a is b for a, b in zip(old, new, strict=True))
                    done[id(part)] = part if same else self.blurred(part, new)
            return done[id(part)]

        return visit(value)

    def spelt_out(self, value: Value) -> Value:
        """The value with nothing Lazy left in it."""

        def spell(part: Value) -> Value:
            return self.spelt_out(part.whole) if isinstance(part, Lazy) else part

        summary = self.of(value)
        return self.replace(value, spell) if summary.has_lazy or summary.is_opaque else value
