"""The body of one LLVM function, and arithmetic on its values with Python's meaning."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from ppl.native.subset.kinds import Kind
from ppl.native.subset.primitives import bits_of, wrapped

_ON_INTEGERS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_ON_FLOATS: dict[type, str] = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_COMPARISONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("eq", "oeq"),
    ast.NotEq: ("ne", "une"),
    ast.Is: ("eq", "oeq"),
    ast.IsNot: ("ne", "une"),
    ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"),
    ast.Gt: ("sgt", "ogt"),
    ast.GtE: ("sge", "oge"),
}
_NUMBERS = (bool, int, float)  # Each can stand for those after it.


class Value(NamedTuple):
    kind: Kind
    text: str

    def __str__(self) -> str:
        return f"{llvm_type(self.kind)} {self.text}"


def llvm_type(kind: Kind) -> str:
    if type(kind) is tuple:
        return "{" + ", ".join(map(llvm_type, kind)) + "}"
    return {int: "i64", float: "double", bool: "i1", None: "void"}.get(kind, "ptr")


def constant(number: Any) -> Value:
    if isinstance(number, float):
        return Value(float, f"0x{bits_of(number) % 2**64:016X}")
    return Value(bool if type(number) is bool else int, str(wrapped(number)))


def widest(*values: Value) -> Kind:
    kinds = {value.kind for value in values}
    return kinds.pop() if len(kinds) == 1 else max(kinds, key=_NUMBERS.index)


class Body:
    """`flags` are LLVM's liberties with floats. `declarations` is shared by a module."""

    def __init__(self, flags: str, declarations: set[str]) -> None:
        self.flags = flags
        self.declarations = declarations
        self.lines: list[str] = []
        self.slots: list[str] = []
        self.block = "start"
        self.labels = 0

    def let(self, kind: Kind, instruction: str) -> Value:
        name = f"%v{len(self.lines)}"
        self.lines.append(instruction if kind is None else f"{name} = {instruction}")
        return Value(kind, name)

    def label(self) -> str:
        self.labels += 1
        return f"b{self.labels}"

    def end(self, instruction: str, following: str | None = None) -> None:
        """Close this block. Without a label, the next one is reached by nothing."""
        self.block = following or self.label()
        self.lines += [instruction, f"{self.block}:"]

    def branch(self, test: Value, if_true: str, if_false: str) -> None:
        self.end(f"br {self.truth(test)}, label %{if_true}, label %{if_false}", if_true)

    def slot(self, kind: Kind) -> str:
        name = f"%s{len(self.slots)}"
        self.slots.append(f"{name} = alloca {llvm_type(kind)}")
        return name

    def external(self, kind: Kind, name: str, *arguments: Value, attributes: str = "") -> Value:
        """A call of the C library, or of an intrinsic."""
        kinds = ", ".join(llvm_type(each.kind) for each in arguments)
        self.declarations.add(f"declare {llvm_type(kind)} @{name}({kinds}) nounwind {attributes}")
        return self.let(kind, f"call {llvm_type(kind)} @{name}({', '.join(map(str, arguments))})")

    def convert(self, value: Value, kind: Kind) -> Value:
        """Only where nothing is lost."""
        if value.kind is bool and kind in (int, float):
            value = self.let(int, f"zext {value} to i64")
        if value.kind is int and kind is float:
            return self.let(float, f"sitofp {value} to double")
        if value.kind != kind and not issubclass(value.kind, kind):
            raise TypeError(f"{value.kind} is given where {kind} is wanted")
        return value

    def truth(self, value: Value) -> Value:
        return value if value.kind is bool else self.compare(ast.NotEq, value, constant(0))

    def select(self, test: Value, a: Value, b: Value) -> Value:
        kind = widest(a, b)
        return self.let(kind, f"select {test}, {self.convert(a, kind)}, {self.convert(b, kind)}")

    def compare(self, operator: type, a: Value, b: Value) -> Value:
        kind = a.kind if operator in (ast.Is, ast.IsNot) else widest(a, b, constant(0))
        on_integers, on_floats = _COMPARISONS[operator]
        instruction = f"fcmp {on_floats}" if kind is float else f"icmp {on_integers}"
        return self.let(
            bool, f"{instruction} {self.convert(a, kind)}, {self.convert(b, kind).text}"
        )

    def arithmetic(self, operator: type, a: Value, b: Value) -> Value:
        if operator is ast.Pow and a.text.isdecimal() and b.text.isdecimal():
            return constant(int(a.text) ** int(b.text))
        kind = float if operator in (ast.Div, ast.Pow) else widest(a, b, constant(0))
        a, b = self.convert(a, kind), self.convert(b, kind)
        if operator is ast.Pow:
            return self.external(float, "pow", a, b)
        if kind is float and operator is ast.FloorDiv:
            return self.external(float, "llvm.floor.f64", self.arithmetic(ast.Div, a, b))
        if kind is float:
            return self.let(float, f"{_ON_FLOATS[operator]} {self.flags} {a}, {b.text}")
        if operator not in (ast.Mod, ast.FloorDiv):
            return self.let(int, f"{_ON_INTEGERS[operator]} {a}, {b.text}")
        # The divisor is positive, and Python's remainder is never negative.
        signed = self.let(int, f"srem {a}, {b.text}")
        is_negative = self.compare(ast.Lt, signed, constant(0))
        remainder = self.select(is_negative, self.arithmetic(ast.Add, signed, b), signed)
        if operator is ast.Mod:
            return remainder
        return self.let(int, f"sdiv {self.arithmetic(ast.Sub, a, remainder)}, {b.text}")
