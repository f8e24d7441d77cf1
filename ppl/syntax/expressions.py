"""Turns expressions and patterns into core steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ppl.errors import Span
from ppl.syntax import core
from ppl.syntax.core import NULL, Atom, Constant
from ppl.syntax.scopes import Binding
from ppl.syntax.steps import UNDEFINED, Results, Steps
from ppl.syntax.tree import Node

_UNARY = {"-": "negate", "+": "plus"}

# Changing a value that nothing else holds is no mutation, and need not slow inference down.
_WITHOUT_MUTATION = {"sort": "toSorted", "reverse": "toReversed", "fill": "$filled"}
_COPYING_METHODS = {"concat", "filter", "flat", "keys", "map", "range", "slice", "split", "values"}
_COPYING_FUNCTIONS = {"Array", "filter", "map", "map2", "mapIndexed", "mapN", "repeat"}


class Expressions(Steps):
    """Each kind of expression has a method, which writes its steps and gives its value."""

    def body(self, statement: Node) -> Results:
        """Write the statements of a function."""
        raise NotImplementedError

    def value(self, node: Node) -> Atom:
        method: Callable[[Node], Atom] = getattr(self, "_" + node.kind)
        return method(node)

    def _values(self, nodes: Sequence[Node]) -> Results:
        values = [self.value(node) for node in nodes]  # A generator would use up the C stack.
        return tuple(values)

    def _constant(self, node: Node) -> Atom:
        value = node.parts[0]
        if isinstance(value, list | dict):
            return self.emit(core.Literal(value), node.span)
        return Constant(value)

    def _hole(self, node: Node) -> Atom:
        return UNDEFINED

    def _name(self, node: Node) -> Atom:
        return self.read(node.note, node.span) if node.note else self._builtin(node)

    def _builtin(self, node: Node) -> Atom:
        return self.emit(core.Global(node.parts[0]), node.span)

    def _sequence(self, node: Node) -> Atom:
        return self._values(node.parts)[-1]

    def _template(self, node: Node) -> Atom:
        parts = [part for part in self._values(node.parts) if part != Constant("")]
        return self.operate("text", node.span, *parts)

    def _unary(self, node: Node) -> Atom:
        operator, operand = node.parts
        if operator == "typeof" and operand.kind == "name" and not operand.note:
            value: Atom = self.call("%lookup", operand.span, Constant(operand.parts[0]))
        else:
            value = self.value(operand)
        return self.operate(_UNARY.get(operator, operator), node.span, value)

    def _binary(self, node: Node) -> Atom:
        operator, left, right = node.parts
        return self.operate(operator, node.span, self.value(left), self.value(right))

    def _logical(self, node: Node) -> Atom:
        operator, left, right = node.parts
        return self._short_circuit(operator, self.value(left), lambda: self.value(right), node.span)

    def _short_circuit(
        self, operator: str, left: Atom, right: Callable[[], Atom], span: Span
    ) -> Atom:
        if operator == "||":
            return self.choose(left, lambda: left, right, span)
        test = left if operator == "&&" else self.operate("==", span, left, Constant(NULL))
        return self.choose(test, right, lambda: left, span)

    def _conditional(self, node: Node) -> Atom:
        test, then, otherwise = node.parts
        return self.choose(
            self.value(test), lambda: self.value(then), lambda: self.value(otherwise), node.span
        )

    def _member(self, node: Node) -> Atom:
        return self.operate("get", node.span, self.value(node.parts[0]), self.value(node.parts[1]))

    def _optional(self, node: Node) -> Atom:
        value, subject, chain = node.parts
        subject.note = self.value(value)
        is_absent = self.operate("==", value.span, subject.note, Constant(NULL))
        return self.choose(is_absent, lambda: UNDEFINED, lambda: self.value(chain), node.span)

    def _subject(self, node: Node) -> Atom:
        subject: Atom = node.note
        return subject

    def _array(self, node: Node) -> Atom:
        return self._gather(node.parts, node.span)

    def _gather(self, items: Sequence[Node], span: Span) -> Atom:
        """The array of some items, any of which may be a spread."""
        pieces: list[Atom] = []
        loose: list[Atom] = []
        for item in items:
            if item.kind != "spread":
                loose.append(self.value(item))
                continue
            if loose:
                pieces.append(self.emit(core.ArrayOf(tuple(loose)), span))
                loose = []
            pieces.append(self.operate("items", item.span, self.value(item.parts[0])))
        if not pieces:
            return self.emit(core.ArrayOf(tuple(loose)), span)
        if loose:
            pieces.append(self.emit(core.ArrayOf(tuple(loose)), span))
        return self.operate("concat", span, *pieces)

    def _object(self, node: Node) -> Atom:
        if any(entry.kind == "spread" for entry in node.parts):
            pieces = [
                self.value(entry.parts[0])
                if entry.kind == "spread"
                else self._entries([entry], entry.span)
                for entry in node.parts
            ]
            return self.operate("merge", node.span, *pieces)
        return self._entries(node.parts, node.span)

    def _entries(self, entries: Sequence[Node], span: Span) -> Atom:
        keys, values = [], []
        for entry in entries:
            key, value = entry.parts
            atom = self.value(key)
            if isinstance(atom, Constant) and not isinstance(atom.value, str):
                atom = self.operate("text", key.span, atom)
            keys.append(atom)
            if value.kind == "function" and isinstance(atom, Constant):
                values.append(self.closure(value, atom.value))
            else:
                values.append(self.value(value))
        return self.emit(core.ObjectOf(tuple(keys), tuple(values)), span)

    # Calls

    def _call(self, node: Node) -> Atom:
        callee, *arguments = node.parts
        if node.note and node.note.grows:
            self.push(node)
            return self.operate(
                "get", node.span, self.read(node.note, node.span), Constant("length")
            )
        if callee.is_name("observe") and not callee.note and _is_one_equation(arguments):
            callee, arguments = (
                Node("builtin", callee.span, "%observeEqual"),
                arguments[0].parts[1:],
            )
        if any(argument.kind == "spread" for argument in arguments):
            return self.call(
                "%apply", node.span, self.value(callee), self._gather(arguments, node.span)
            )
        places = (callee.span, *[argument.span for argument in arguments])
        if (method := callee.member_name()) is not None:
            if _fills_new_object(callee, arguments):
                return self.operate("merge", node.span, *self._values(arguments))
            if _is_new_array(callee.parts[0]):
                method = _WITHOUT_MUTATION.get(method, method)
            receiver = self.value(callee.parts[0])
            return self.emit(
                core.Invoke(receiver, method, self._values(arguments), places), node.span
            )
        return self.emit(core.Call(self.value(callee), self._values(arguments), places), node.span)

    def push(self, call: Node) -> None:
        """`xs.push(...)`, on an array that only `xs` holds."""
        span, items = call.span, call.parts[1:]
        if any(item.kind == "spread" for item in items):
            added = self._gather(items, span)
            longer = self.operate("concat", span, self.read(call.note, span), added)
        else:
            values = self._values(items)
            longer = self.call("%push", span, self.read(call.note, span), *values)
        self.write(call.note, longer)

    # Functions

    def _function(self, node: Node) -> Atom:
        return self.closure(node, "")

    def closure(self, node: Node, name: str, declared_as: Binding | None = None) -> Atom:
        own_name, parameters, body, _ = node.parts
        aliases = [binding for binding in (declared_as, own_name and own_name.note) if binding]
        name = own_name.parts[0] if own_name else name
        return self.function(
            name, parameters, lambda: self.body(body), node.span, aliases, node.note
        )

    def function(
        self,
        name: str,
        parameters: Node,
        body: Callable[[], Results],
        span: Span,
        aliases: Sequence[Binding] = (),
        arguments: Binding | None = None,
    ) -> Atom:
        """A closure, which knows itself by the `aliases`."""
        self.captures.append({})
        patterns = [] if arguments else [p for p in parameters.parts if p.kind != "spread"]
        has_rest = arguments or len(patterns) < len(parameters.parts)
        variables = tuple(self.variable() for _ in patterns)
        rest = self.variable() if has_rest else None
        itself = self.variable(name)

        def fill() -> Results:
            for alias in aliases:
                self.write(alias, itself)
            if arguments and rest:
                self.write(arguments, rest)
                self.bind(parameters, rest)
            for pattern, variable in zip(patterns, variables, strict=True):
                self.bind(pattern, variable)
            if rest and not arguments:
                self.bind(parameters.parts[-1].parts[0], rest)
            return body()

        block, _ = self.block(fill)
        captured = tuple(self.captures.pop())
        recursive = itself if itself in self.used else None
        return self.emit(
            core.Function(name, variables, rest, captured, recursive, block, span), span
        )

    # Patterns and assignments

    def bind(self, pattern: Node, value: Atom) -> None:
        span = pattern.span
        if pattern.kind == "name":
            self.write(pattern.note, value)
            if box := self.boxes.pop(pattern.note, None):
                self.emit(core.FillBox(box, value), span)
        elif pattern.kind == "default":
            target, default = pattern.parts
            is_missing = self.operate("===", span, value, UNDEFINED)
            self.bind(
                target, self.choose(is_missing, lambda: self.value(default), lambda: value, span)
            )
        elif pattern.kind == "array_pattern":
            items = self.operate("items", span, value)
            for index, part in enumerate(pattern.parts):
                position = Constant(float(index))
                if part.kind == "spread":
                    self.bind(part.parts[0], self.operate("drop", part.span, items, position))
                elif part.kind != "hole":
                    self.bind(part, self.operate("get", part.span, items, position))
        else:
            keys: list[Atom] = []
            for part in pattern.parts:
                if part.kind == "spread":
                    self.bind(part.parts[0], self.operate("omit", part.span, value, *keys))
                else:
                    keys.append(self.value(part.parts[0]))
                    self.bind(part.parts[1], self.operate("get", part.span, value, keys[-1]))

    def _assign(self, node: Node) -> Atom:
        value = self.value(node.parts[1])
        self.bind(node.parts[0], value)
        return value

    def _update(self, node: Node) -> Atom:
        """A compound assignment or a step, or any assignment to a field of `globalStore`."""
        target, operator, operand, gives_old = node.parts
        span = node.span
        key = self.value(target.parts[1]) if target.kind == "member" else None

        def store(value: Atom) -> Atom:
            if key:
                self.call("%store", span, key, value)
            else:
                self.write(target.note, value)
            return value

        if not operator:
            return store(self.value(operand))
        old: Atom = (
            self.operate("get", span, self.value(target.parts[0]), key)
            if key
            else self.value(target)
        )
        if operator in ("&&", "||", "??"):
            return self._short_circuit(operator, old, lambda: store(self.value(operand)), span)
        if operator in ("++", "--"):
            # Subtraction, because `+` would join a string.
            new = store(self.operate("-", span, old, Constant(-1.0 if operator == "++" else 1.0)))
            return old if gives_old else new
        return store(self.operate(operator, span, old, self.value(operand)))


def _is_new_array(node: Node) -> bool:
    if node.kind != "call":
        return node.kind in ("array", "constant")
    callee = node.parts[0]
    if callee.kind == "name":
        return not callee.note and callee.parts[0] in _COPYING_FUNCTIONS
    method = callee.member_name()
    return method in _COPYING_METHODS or (
        method in _WITHOUT_MUTATION and _is_new_array(callee.parts[0])
    )


def _fills_new_object(callee: Node, arguments: Sequence[Node]) -> bool:
    """Whether this is `Object.assign({...}, ...)`, or lodash's form of it."""
    owner, target = callee.parts[0], arguments[0] if arguments else callee
    is_builtin = (owner.is_name("Object") or owner.is_name("_")) and not owner.note
    is_new = target.kind == "object" or (
        target.kind == "constant" and type(target.parts[0]) is dict
    )
    return is_builtin and is_new and callee.member_name() in ("assign", "extend")


def _is_one_equation(arguments: Sequence[Node]) -> bool:
    return len(arguments) == 1 and arguments[0].kind == "binary" and arguments[0].parts[0] == "=="
