"""Statements as LLVM blocks. A variable has the kind of the first value that it is given."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from ppl.native.subset.expressions import Expressions, Linker, Method, Place
from ppl.native.subset.kinds import Kind
from ppl.native.subset.values import Body, Value, constant, llvm_type


class Statements(Expressions):
    def __init__(self, body: Body, scope: dict[str, Any], link: Linker, result: Kind) -> None:
        super().__init__(body, scope, link)
        self.result = result
        self.loops: list[tuple[str, str]] = []  # Where `continue` and `break` go.

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            try:
                self.statement(statement)
            except (AttributeError, LookupError, TypeError, ValueError) as problem:
                place = f"{self.scope['__file__']}:{statement.lineno}"
                raise SyntaxError(f"{place}: {problem!r}") from problem

    def statement(self, node: ast.stmt) -> None:
        body = self.body
        match node:
            case ast.Expr(expression):
                self.value(expression)
            case ast.Assign(targets, expression):
                value = self.value(expression)
                for target in targets:
                    self.assign(target, value)
            case ast.AugAssign(target, operator, expression):
                place = self.place(target)
                old, operand = self.load(place), self.value(expression)
                self.store(place, body.arithmetic(type(operator), old, operand))
            case ast.If(test, first, second):
                if_true, if_false, after = body.label(), body.label(), body.label()
                body.branch(self.value(test), if_true, if_false)
                for statements, following in ((first, if_false), (second, after)):
                    self.block(statements)
                    body.end(f"br label %{after}", following)
            case ast.While(test, statements, []):
                self.loop(lambda: self.value(test), statements)
            case ast.For(target, ast.Call(ast.Name("range"), bounds), statements, []):
                self.count(target, [self.value(bound) for bound in bounds], statements)
            case ast.Continue() | ast.Break():
                body.end(f"br label %{self.loops[-1][type(node) is ast.Break]}")
            case ast.Return(expression):
                self.give(expression and self.value(expression))
            case _:
                raise TypeError(f"{type(node).__name__} is not in the subset")

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, value, strict=True):
                self.assign(each, item)
        elif isinstance(target, ast.Name) and type(value) is Method:
            self.locals[target.id] = value
        elif not isinstance(target, ast.Name) or target.id != "_":
            if isinstance(target, ast.Name) and target.id not in self.locals:
                self.locals[target.id] = Place(value.kind, self.body.slot(value.kind))
            self.store(self.place(target), value)

    def loop(self, test: Callable[[], Value], statements: Sequence[ast.stmt]) -> None:
        body = self.body
        top, inside, after = body.label(), body.label(), body.label()
        body.end(f"br label %{top}", top)
        body.branch(test(), inside, after)
        self.loops.append((top, after))
        self.block(statements)
        self.loops.pop()
        body.end(f"br label %{top}", after)

    def count(self, target: ast.expr, bounds: list[Value], statements: Sequence[ast.stmt]) -> None:
        start, stop = bounds if len(bounds) > 1 else (constant(0), *bounds)
        counter = Place(int, self.body.slot(int))
        self.store(counter, start)

        def next_turn() -> Value:
            turn = self.load(counter)
            self.assign(target, turn)
            self.store(counter, self.body.let(int, f"add nsw {turn}, 1"))
            return self.body.compare(ast.Lt, turn, stop)

        self.loop(next_turn, statements)

    def give(self, value: Any) -> None:
        body, kind = self.body, self.result
        if kind is None:
            return body.end("ret void")
        if type(kind) is not tuple:
            return body.end(f"ret {body.convert(value, kind)}")
        packed = Value(kind, "poison")
        for place, item in enumerate(map(body.convert, value, kind)):
            packed = body.let(kind, f"insertvalue {packed}, {item}, {place}")
        return body.end(f"ret {llvm_type(kind)} {packed.text}")
