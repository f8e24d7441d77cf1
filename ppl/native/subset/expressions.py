"""Expressions as LLVM instructions.

One gives a Value, a list of them for a tuple, or something known while compiling: a function,
a module, a class or a Method.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from ppl.native.subset.intrinsics import INTRINSICS
from ppl.native.subset.kinds import ITEMS, Kind, fields_of
from ppl.native.subset.values import Body, Value, constant, llvm_type, widest


class Method(NamedTuple):
    function: FunctionType
    receiver: Value


class Place(NamedTuple):
    """Somewhere to load from and store to. In a record, a `bool` takes a whole word."""

    kind: Kind
    pointer: str
    is_field: bool = False


class Signature(NamedTuple):
    name: str
    parameters: tuple[Kind, ...]
    result: Kind


Linker = Callable[[FunctionType, Sequence[Kind]], Signature]


class Expressions:
    def __init__(self, body: Body, scope: dict[str, Any], link: Linker) -> None:
        self.body = body
        self.scope = scope
        self.link = link
        self.locals: dict[str, Place | Method] = {}

    def load(self, place: Place) -> Value:
        kind = int if place.is_field and place.kind is bool else place.kind
        value = self.body.let(kind, f"load {llvm_type(kind)}, ptr {place.pointer}")
        return self.body.truth(value) if place.kind is bool else value

    def store(self, place: Place, value: Value) -> None:
        value = self.body.convert(value, place.kind)
        if place.is_field and place.kind is bool:
            value = self.body.convert(value, int)
        self.body.let(None, f"store {value}, ptr {place.pointer}")

    def value(self, node: ast.expr) -> Any:
        body = self.body
        match node:
            case ast.Constant(known):
                return _known(known)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                found = self.place(node)
                return self.load(found) if type(found) is Place else found
            case ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.BinOp(left, operator, right):
                return body.arithmetic(type(operator), self.value(left), self.value(right))
            case ast.UnaryOp(operator, operand):
                return self.unary(operator, self.value(operand))
            case ast.BoolOp(operator, operands):
                tests = [lambda each=each: self.value(each) for each in operands]
                return self.connect(type(operator) is ast.And, tests)
            case ast.Compare():
                return self.compare(node)
            case ast.IfExp(test, first, second):
                arms = lambda: self.value(first), lambda: self.value(second)
                return self.choose(self.value(test), *arms)
            case ast.Call(function, arguments, []):
                return self.call(self.value(function), [self.value(each) for each in arguments])
        raise TypeError(f"{type(node).__name__} is not in the subset")

    def place(self, node: ast.expr) -> Any:
        """A Place, unless the name or attribute is known while compiling."""
        match node:
            case ast.Name(name) if name in self.locals:
                return self.locals[name]
            case ast.Name(name):
                return _known(self.scope[name] if name in self.scope else getattr(builtins, name))
            case ast.Subscript(array, index):
                owner = self.value(array)
                return self.offset(owner, ITEMS[owner.kind], self.value(index))
        assert isinstance(node, ast.Attribute)
        owner = self.value(node.value)
        if type(owner) is not Value:
            return _known(getattr(owner, node.attr))
        fields = fields_of(owner.kind)
        if node.attr not in fields:
            return Method(getattr(owner.kind, node.attr), owner)
        return self.offset(owner, fields[node.attr], constant([*fields].index(node.attr)))

    def offset(self, owner: Value, kind: Kind, words: Value) -> Place:
        instruction = f"getelementptr inbounds i64, {owner}, {self.body.convert(words, int)}"
        return Place(kind, self.body.let(owner.kind, instruction).text, is_field=True)

    def unary(self, operator: ast.unaryop, operand: Value) -> Value:
        body = self.body
        if type(operator) is ast.Not:
            return body.let(bool, f"xor {body.truth(operand)}, true")
        if type(operator) is not ast.USub:
            raise TypeError(f"{type(operator).__name__} is not in the subset")
        if operand.kind is float:
            return body.let(float, f"fneg {operand}")
        return body.arithmetic(ast.Sub, constant(0), operand)

    def compare(self, node: ast.Compare) -> Value:
        latest = self.value(node.left)

        def link(operator: ast.cmpop, operand: ast.expr) -> Value:
            nonlocal latest
            left, latest = latest, self.value(operand)
            if type(operator) is not ast.In:
                return self.body.compare(type(operator), left, latest)
            tests = [lambda x=x: self.body.compare(ast.Eq, left, x) for x in latest]
            return self.connect(False, tests)

        pairs = zip(node.ops, node.comparators, strict=True)
        return self.connect(True, [lambda pair=pair: link(*pair) for pair in pairs])

    def connect(self, is_and: bool, tests: Sequence[Callable[..., Value]]) -> Value:
        """Unlike Python's, `and` and `or` always give a `bool`."""
        first = self.body.truth(tests[0]())
        if len(tests) == 1:
            return first
        others, settled = lambda: self.connect(is_and, tests[1:]), lambda: constant(not is_and)
        arms = (others, settled) if is_and else (settled, others)
        return self.body.truth(self.choose(first, *arms))

    def choose(self, test: Value, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        body = self.body
        if_true, if_false, ends, after = body.label(), body.label(), [], body.label()
        body.branch(test, if_true, if_false)
        for arm, following in ((first, if_false), (second, None)):
            value, ending = arm(), body.label()
            ends.append((value, ending))
            body.end(f"br label %{ending}", following or ends[0][1])
        # Each arm is converted in a block of its own, once both kinds are known.
        is_tuple = type(ends[0][0]) is list
        rows = [value if is_tuple else [value] for value, _ in ends]
        kinds = [widest(*column) for column in zip(*rows, strict=True)]
        places = [Place(kind, body.slot(kind)) for kind in kinds]
        for row, following in zip(rows, (ends[1][1], after), strict=True):
            for place, value in zip(places, row, strict=True):
                self.store(place, value)
            body.end(f"br label %{after}", following)
        results = list(map(self.load, places))
        return results if is_tuple else results[0]

    def call(self, callee: Any, arguments: list[Any]) -> Any:
        if type(callee) is Method:
            callee, arguments = callee.function, [callee.receiver, *arguments]
        if callee in INTRINSICS:
            return INTRINSICS[callee](self.body, *arguments)
        name, parameters, kind = self.link(callee, [each.kind for each in arguments])
        given = ", ".join(map(str, map(self.body.convert, arguments, parameters)))
        result = self.body.let(kind, f"call {llvm_type(kind)} @{name}({given})")
        if type(kind) is not tuple:
            return result
        return [self.body.let(each, f"extractvalue {result}, {k}") for k, each in enumerate(kind)]


def _known(thing: Any) -> Any:
    if type(thing) is tuple:
        return list(map(_known, thing))
    return constant(thing) if isinstance(thing, int | float) else thing
