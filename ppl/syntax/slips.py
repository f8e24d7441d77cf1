"""Text that is a program, but does not mean what someone who knows R, Stan or Python takes it to.

Whatever WebPPL would run gets only a warning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ppl.errors import Error, Span
from ppl.syntax.core import Comparison
from ppl.syntax.scopes import Binding
from ppl.syntax.tree import Node, descendants

_EQUALITIES = ("==", "!=", "===", "!==")


class Slips:
    """One pass over a tree with resolved names. Each kind of node that matters has a method."""

    def __init__(self, program: Node) -> None:
        self.warnings: list[str] = []
        self.comparisons: list[Comparison] = []
        self.draws: list[Node] = []
        self.initial: dict[Binding, Node] = {}
        self.mentions: dict[Binding, set[Span]] = defaultdict(set)
        for node in descendants(program):
            method: Callable[[Node], None] | None = getattr(self, "_" + node.kind, None)
            if method:
                method(node)
        self.unread_draws = [name.span for name in self.draws if not self._is_read(name.note)]
        for name in self.draws:
            if name.note.hides:
                self._judge_draw(name, name.note.hides)

    def _warn(self, span: Span, message: str) -> None:
        self.warnings.append(f"{span}: {message}")

    def _name(self, node: Node) -> None:
        if node.note:
            self.mentions[node.note].add(node.span)

    def _is_read(self, binding: Binding) -> bool:
        return len(self.mentions[binding]) > 1

    def _declare(self, node: Node) -> None:
        keyword, pattern, value = node.parts
        if pattern.kind == "name":
            self.initial[pattern.note] = value
            if keyword == "~":
                self.draws.append(pattern)

    def _judge_draw(self, name: Node, old: Binding) -> None:
        """`~` makes a new variable. Elsewhere it observes the old one, or assigns to it."""
        new, text, first = name.note, name.parts[0], self.initial.get(old)
        is_near, is_inner = old.scope.depth == new.scope.depth, old.scope is not new.scope
        is_step = any(node.note is old for node in descendants(self.initial[new]))
        has_value = not (first and _is_placeholder(first))
        restarts_each_turn = is_near and is_step and old.scope.loops < new.scope.loops
        replaces_data = is_near and has_value and old.keyword != "~" and not is_step
        if replaces_data or restarts_each_turn or (is_inner and not self._is_read(new)):
            raise _redrawn(name.span)
        is_earlier = all(place.start < name.span.start for place in self.mentions[old])
        if has_value and is_earlier and not self._is_read(old):
            self._warn(name.span, f"`~` makes a new `{text}`, and the old one is never used")

    def _block(self, node: Node) -> None:
        for statement, following in zip(node.parts, node.parts[1:], strict=False):
            is_written = following.span.start >= statement.span.end < following.span.end
            if (
                statement.kind == "return"
                and following.kind in ("evaluate", "return")
                and is_written
            ):
                self._warn(following.span, "this comes after `return`, so it never runs")

    def _evaluate(self, node: Node) -> None:
        value = node.parts[0]
        if value.kind == "binary" and value.parts[0] in _EQUALITIES:
            self._warn(value.span, "this test has no effect; `condition(...)` would require it")
        elif _is_arrow(value):
            advice = "define with `let x = ...`, and assign with `=`"
            if value.parts[1].kind == "name" and not value.parts[1].note:
                raise Error("`<-` is not part of the language", at=value.span, help=advice)
            self._warn(value.span, f"`<-` is read as `< -`; {advice}")

    def _return(self, node: Node) -> None:
        value = node.parts[0]
        if value.kind == "sequence" and value.parts[0].kind in ("name", "member"):
            self._warn(value.span, "only the last of these is returned; write `{a, b}` or `[a, b]`")

    def _member(self, node: Node) -> None:
        key = node.parts[1]
        if key.kind == "sequence":
            self._warn(key.span, "only the last of these indexes counts; write `[i][j]`")
        elif key.kind == "constant" and type(key.parts[0]) is float and key.parts[0] < 0:
            self._warn(key.span, f"an array has no such index; write `.at({key.span.text})`")

    def _call(self, node: Node) -> None:
        callee, *arguments = node.parts
        is_extreme = callee.member_name() in ("min", "max") and callee.parts[0].is_name("Math")
        if is_extreme and len(arguments) == 1 and arguments[0].kind != "spread":
            name = callee.span.text
            self._warn(node.span, f"`{name}` compares its arguments; write `{name}(...array)`")

    def _binary(self, node: Node) -> None:
        operator, left, right = node.parts
        if operator == "^" and _looks_like_a_power(node):
            self._warn(node.span, "`^` is a bitwise exclusive or; a power is `**`")
        if operator not in _EQUALITIES:
            return
        for one, other in ((left, right), (right, left)):
            if _is_array(one) and (_is_array(other) or self._holds_array(other)):
                self._warn(node.span, f"`{operator}` does not look into arrays; use `_.isEqual`")
                return
            if other.kind == "constant" and type(other.parts[0]) in (str, float, bool):
                if self._holds_array(one):
                    advice = f"use `.map(x => x {operator} {other.span.text})`"
                    self._warn(node.span, f"this compares the array as a whole; {advice}")
                if type(other.parts[0]) is str and (field := _field_name(one)):
                    self.comparisons.append(Comparison(field, other.parts[0], other.span))

    def _holds_array(self, node: Node) -> bool:
        binding = node.note if node.kind == "name" else None
        first = self.initial.get(binding) if binding and not binding.assignments else None
        return first is not None and _is_array(first)


def _redrawn(name: Span) -> Error:
    return Error(
        f"`{name.text}` is already defined, and `~` would replace it with a new draw",
        at=name,
        help=f"if it is data, write `observe(distribution, {name.text})`; "
        f"to change it, `{name.text} = sample(distribution)`",
    )


def _field_name(node: Node) -> str | None:
    """The `group` of `row.group` or of `data.group[i]`."""
    return node.member_name() or (node.parts[0].member_name() if node.kind == "member" else None)


def _is_arrow(node: Node) -> bool:
    """Whether this is R's assignment, `x <- value`."""
    if node.kind != "binary" or node.parts[0] != "<":
        return False
    return node.span.source.text[node.parts[1].span.end : node.span.end].lstrip().startswith("<-")


def _is_placeholder(value: Node) -> bool:
    return value.kind == "function" or (value.kind == "constant" and value.parts[0] is None)


def _is_array(node: Node) -> bool:
    return node.kind == "array" or (node.kind == "constant" and type(node.parts[0]) is list)


def _looks_like_a_power(xor: Node) -> bool:
    """As in `x^2 + 1` or `3 * 10^-k`, where `^` binds more loosely than its writer thinks."""
    _, before, after = xor.parts
    while before.kind == "binary":
        before = before.parts[2]
    while after.kind == "binary":
        after = after.parts[1]
    base, exponent = (n.parts[0] if n.kind == "constant" else None for n in (before, after))
    return base in (2, 10) or (type(exponent) is float and 0 < exponent < 10 and exponent != 1)
